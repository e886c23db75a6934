//! The disk cache for results of NVIDIA's tools and for file indices, keyed by a hash of all
//! inputs.
//!
//! The cache never fails a command: an entry that cannot be read or written counts as missing.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::FileStamp;
use super::read::read_at_most;
use crate::platform;

/// The version of the format. Entries of other versions are in other folders, and never read.
const FORMAT: &str = "v3";

/// Entries are spread over 16 folders, so that pruning after a write lists only a few.
const FOLDER_LIMIT: u64 = CACHE_LIMIT / 16;
pub(crate) const CACHE_LIMIT: u64 = 1 << 30;

/// The prefixes of the environment variables that NVIDIA's compilers and linkers read.
const TOOL_VARIABLES: [&str; 7] = [
    "NV_", "NVRTC_", "NVVM_", "LIBNVVM_", "LLVM_", "EDG_", "PTXAS_",
];

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// Turns the cache on. Until then, nothing is stored or found.
pub(crate) fn enable_cache() {
    IS_ENABLED.store(true, Ordering::Relaxed);
}

#[derive(Clone)]
pub(crate) struct CacheKey(blake3::Hasher);

impl CacheKey {
    pub fn new(purpose: &str) -> Self {
        Self(blake3::Hasher::new())
            .with(purpose)
            .with(env!("CARGO_PKG_VERSION"))
    }

    /// Adds a tool's file stamp, so that an upgrade in place changes the key, and the environment
    /// variables that the tool may read.
    pub fn with_tool(self, tool: &Path) -> Self {
        let mut variables: Vec<_> = std::env::vars_os().collect();
        variables.retain(|(name, _)| {
            let name = name.to_string_lossy();
            TOOL_VARIABLES.iter().any(|start| name.starts_with(start))
        });
        variables.sort();
        self.with(format!("{tool:?} {:?} {variables:?}", FileStamp::of(tool)))
    }

    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let bytes = part.as_ref();
        self.0.update(&bytes.len().to_le_bytes()).update(bytes);
        self
    }

    pub fn has_cache() -> bool {
        IS_ENABLED.load(Ordering::Relaxed)
    }

    fn path(&self) -> Option<PathBuf> {
        let folder = platform::cache_folder().filter(|_| Self::has_cache())?;
        let name = self.0.finalize().to_hex();
        Some(folder.join(FORMAT).join(&name[..1]).join(name.as_str()))
    }

    /// Reads the entry, which is stored as a checksum, a line of JSON, and raw bytes.
    pub fn load<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let path = self.path()?;
        let mut stored = read_at_most(&path, FOLDER_LIMIT).ok()?;
        let (checksum, body) = stored.split_first_chunk()?;
        let body = (blake3::hash(body) == *checksum).then_some(body)?;
        let (head, bytes) = body.split_at(memchr::memchr(b'\n', body)? + 1);
        let head = serde_json::from_slice(head).ok()?;
        let start = stored.len() - bytes.len();
        if let Ok(file) = File::options().write(true).open(path) {
            let _ = file.set_modified(SystemTime::now());
        }
        stored.drain(..start);
        Some((head, stored))
    }

    pub fn store(&self, head: &impl Serialize, bytes: &[u8]) -> Option<()> {
        let path = self.path()?;
        let folder = path.parent()?;
        if bytes.len() as u64 >= FOLDER_LIMIT * 7 / 8 {
            return None;
        }
        let mut head = serde_json::to_vec(head).ok()?;
        head.push(b'\n');
        let checksum = blake3::Hasher::new().update(&head).update(bytes).finalize();
        fs::create_dir_all(folder).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        for part in [checksum.as_bytes(), &head[..], bytes] {
            file.write_all(part).ok()?;
        }
        file.persist(&path).ok()?;
        prune(folder)
    }
}

/// Removes the least recently used entries past the limit.
fn prune(folder: &Path) -> Option<()> {
    let described = folder.read_dir().ok()?.flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        let size = metadata.len().next_multiple_of(4096);
        Some((metadata.modified().ok()?, size, entry.path()))
    });
    let mut entries: Vec<_> = described.collect();
    entries.sort_unstable_by(|older, newer| newer.cmp(older));
    let mut total = 0;
    for (_, size, path) in entries {
        total += size;
        if total > FOLDER_LIMIT {
            let _ = fs::remove_file(path);
        }
    }
    Some(())
}
