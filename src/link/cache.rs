//! Results of NVIDIA's tools, kept on disk under a hash of everything that went into them.
//!
//! Nothing here can fail a link: an entry that cannot be read or written is simply not there.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::log;
use crate::inspect::Stamp;
use crate::platform;
use crate::toolkit::linker::{Input, Output, Reply};
use crate::toolkit::{Library, Limits, Linker, ToolError, worker};

/// The format's version. Another release's entries are in another folder, and never read.
const FORMAT: &str = "v2";

/// Entries are spread over 16 folders, so that pruning after a write lists only a few.
const FOLDER_LIMIT: u64 = (1 << 30) / 16;

#[derive(Clone)]
pub(super) struct Key(blake3::Hasher);

impl Key {
    /// A tool is known by its file, so that an upgrade in place is a new tool.
    pub fn new(purpose: &str, tool: &Library) -> Self {
        let identity = format!(
            "{purpose} {} {tool:?} {:?}",
            env!("CARGO_PKG_VERSION"),
            Stamp::of(&tool.path)
        );
        Self(blake3::Hasher::new()).with(identity)
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let bytes = part.as_ref();
        self.0.update(&bytes.len().to_le_bytes()).update(bytes);
        self
    }

    fn path(&self) -> Option<PathBuf> {
        // Without workers we do not see the errors on standard error, so a result may be unsound.
        let folder = platform::cache_folder().filter(|_| worker::is_enabled())?;
        let name = self.0.finalize().to_hex();
        Some(folder.join(FORMAT).join(&name[..1]).join(name.as_str()))
    }

    /// An entry is a checksum, a line of JSON, and raw bytes.
    pub fn load<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let path = self.path()?;
        let stored = fs::read(&path).ok()?;
        let (checksum, body) = stored.split_first_chunk()?;
        let body = (blake3::hash(body) == *checksum).then_some(body)?;
        let (head, bytes) = body.split_at(memchr::memchr(b'\n', body)? + 1);
        let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        Some((serde_json::from_slice(head).ok()?, bytes.to_vec()))
    }

    pub fn store(&self, head: &impl Serialize, bytes: &[u8]) -> Option<()> {
        let path = self.path()?;
        let folder = path.parent()?;
        let body = [&serde_json::to_vec(head).ok()?, &b"\n"[..], bytes].concat();
        fs::create_dir_all(folder).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(blake3::hash(&body).as_bytes())
            .and_then(|()| file.write_all(&body))
            .ok()?;
        file.persist(&path).ok()?;
        prune(folder)
    }
}

/// Removes the least recently used entries past the limit.
fn prune(folder: &Path) -> Option<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((
            metadata.modified().ok()?,
            metadata.len().next_multiple_of(4096),
            entry.path(),
        ))
    };
    let mut entries: Vec<_> = folder
        .read_dir()
        .ok()?
        .flatten()
        .filter_map(describe)
        .collect();
    entries.sort_unstable_by(|older, newer| newer.cmp(older));
    let mut kept = 0;
    for (_, size, path) in entries {
        kept += size;
        if kept > FOLDER_LIMIT {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}

/// [`Linker::link`], unless it has been done before. Only sound links are kept: a failure may
/// be the machine's, and is quick to repeat.
pub(super) fn link(
    linker: &Linker,
    flags: &[String],
    inputs: &[Input],
    output: Output,
    limits: &Limits,
) -> Result<Reply, ToolError> {
    let mut key = Key::new("link", linker)
        .with([output as u8])
        .with(flags.join("\0"));
    for input in inputs {
        key = key
            .with(&input.name)
            .with([input.kind as u8])
            .with(&**input.bytes);
    }
    if let Some((reply, output)) = key.load() {
        return Ok(Reply { output, ..reply });
    }
    let reply = linker.link(flags, inputs, output, limits)?;
    if log::succeeded(&reply) && !flags.iter().any(|flag| flag == "-time") {
        key.store(&reply, &reply.output);
    }
    Ok(reply)
}
