//! Stores the files of a recording. Equal content is stored once, and every name is sanitized.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use blake3::Hash;

use super::job::NamedBytes;
use crate::format::ByteRegion;
use crate::format::detect::{DetectedFormat, detect};
use crate::model::text;
use crate::store::{OutputFolder, SaveError};

pub(super) type SaveResult<T> = Result<T, SaveError>;

pub(super) struct RecordingFiles {
    pub folder: OutputFolder,
    code: HashMap<Hash, PathBuf>,
    /// The files that were written under a given path, as opposed to a name made from their hash.
    written: HashMap<PathBuf, Hash>,
}

fn short_hex(hash: &Hash) -> String {
    hash.to_hex()[..10].to_owned()
}

pub(super) fn short_hash(bytes: &[u8]) -> String {
    short_hex(&blake3::hash(bytes))
}

/// Returns one short hash for a sequence of byte strings.
pub(super) fn hash_of_all<'a>(parts: impl Iterator<Item = &'a [u8]>) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(blake3::hash(part).as_bytes());
    }
    short_hex(&hasher.finalize())
}

/// Accepts only a relative path that stays inside its folder.
pub(super) fn safe_relative_path(name: &str) -> Option<&Path> {
    let is_safe = |part: Component| {
        matches!(part, Component::Normal(part) if part.len() <= 255) || part == Component::CurDir
    };
    let path = Path::new(name);
    (path.file_name().is_some()
        && name.len() < 2048
        && !name.contains(text::is_control)
        && !name.contains('\\')
        && path.components().all(is_safe))
    .then_some(path)
}

/// Maps a path of the recorded program into a mirror of its disk, without resolving links.
pub(super) fn mirror_path(folder: &str, path: &str) -> PathBuf {
    let mut parts = PathBuf::new();
    for part in Path::new(folder).join(path).components() {
        match part {
            Component::Normal(name) => parts.push(name),
            Component::ParentDir => drop(parts.pop()),
            _ => {}
        }
    }
    parts
}

impl RecordingFiles {
    pub fn new(folder: OutputFolder) -> Self {
        Self {
            folder,
            code: HashMap::new(),
            written: HashMap::new(),
        }
    }

    /// Returns the path of a file or a folder inside the recording.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path.join(name)
    }

    /// Returns the path, inside the recording, of the code that was stored with this hash.
    pub fn path_of(&self, hash: &Hash) -> Option<String> {
        let path = self.code.get(hash)?.strip_prefix(&self.folder.path).ok()?;
        Some(path.display().to_string())
    }

    pub fn has(&self, bytes: &[u8]) -> bool {
        self.code.contains_key(&blake3::hash(bytes))
    }

    /// Stores bytes with an extension detected from their content, since programs misstate it.
    pub fn store(&mut self, name: &str, bytes: &[u8]) -> SaveResult<PathBuf> {
        let hash = blake3::hash(bytes);
        if let Some(known) = self.code.get(&hash) {
            return Ok(known.clone());
        }
        let start = ByteRegion::from_bytes(bytes[..bytes.len().min(4 << 10)].to_vec());
        let extension = match detect(&start) {
            Ok(DetectedFormat::Cubin) => "cubin",
            Ok(DetectedFormat::Ptx) => "ptx",
            Ok(DetectedFormat::LtoIr) => "ltoir",
            Ok(DetectedFormat::Fatbin) => "fatbin",
            Ok(DetectedFormat::HostElf) => "o",
            Ok(DetectedFormat::Archive { .. }) => "a",
            Ok(DetectedFormat::Source | DetectedFormat::OtherText) => "txt",
            _ => "bin",
        };
        let file_name = format!("{}-{}.{extension}", stem(name), short_hex(&hash));
        let path = self.path("files").join(file_name);
        let ptx_text = bytes.strip_suffix(&[0]).filter(|_| extension == "ptx");
        self.folder.write(&path, ptx_text.unwrap_or(bytes))?;
        self.code.insert(hash, path.clone());
        Ok(path)
    }

    /// Writes headers into the first disk mirror that has no conflicting content at their paths.
    pub fn mirror(
        &mut self,
        folder: &str,
        headers: &[NamedBytes],
    ) -> SaveResult<(PathBuf, Vec<(PathBuf, Hash)>)> {
        let headers: Vec<_> = headers
            .iter()
            .map(|header| (mirror_path(folder, &header.name), &header.bytes))
            .filter(|(path, _)| safe_relative_path(&path.to_string_lossy()).is_some())
            .map(|(path, bytes)| (path, bytes, blake3::hash(bytes)))
            .collect();
        let mut disks = (1..).map(|number| self.path(&format!("disk-{number}")));
        let disk = disks.find(|disk| {
            headers.iter().all(|(path, _, hash)| {
                let known = self.written.get(&disk.join(path));
                known.is_none_or(|known| known == hash)
            })
        });
        let disk = disk.unwrap_or_default();
        let mut written = Vec::new();
        for (path, bytes, _) in headers {
            written.push(self.write_once(disk.join(path), bytes)?);
        }
        Ok((disk, written))
    }

    /// Writes a file at `path`, unless one has been written there before.
    pub fn write_once(&mut self, path: PathBuf, bytes: &[u8]) -> SaveResult<(PathBuf, Hash)> {
        if !self.written.contains_key(&path) {
            self.folder.write(&path, bytes)?;
            self.written.insert(path.clone(), blake3::hash(bytes));
        }
        Ok((path.clone(), self.written[&path]))
    }
}

pub(super) fn stem(name: &str) -> String {
    let stem = text::sanitized_stem(Path::new(name)).replace(' ', "_");
    let stem = stem[..stem.floor_char_boundary(40)].trim_matches(['_', '.', '-']);
    if stem.is_empty() { "unnamed" } else { stem }.to_owned()
}
