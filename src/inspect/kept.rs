//! What has been worked out from a large file's entries, in the cache.
//!
//! A stamp finds it, and a hash of the entries confirms it: a write through a mapping, or a file
//! system with a coarse clock, can leave even the time of change as it was.

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use super::catalog::CodeFile;
use crate::store::Key;

/// Fewer unpacked bytes than this are read again as quickly.
const WORTH_KEEPING: u64 = 16 << 20;
/// Small enough to stay in the processor's cache between the read and the hash.
const CHUNK: usize = 128 << 10;

pub(super) struct Kept {
    key: Key,
    content: String,
}

impl Kept {
    /// Make it before reading the entries, so that a change meanwhile shows the next time.
    /// `None` if there is nothing to gain.
    pub fn of(file: &CodeFile, entries: &[usize], purpose: &str) -> Option<Self> {
        let size: u64 = entries
            .iter()
            .map(|&entry| file.entries[entry].size())
            .sum();
        if size < WORTH_KEEPING || file.is_in_memory() || !Key::has_cache() {
            return None;
        }
        let stamps = Vec::from_iter(file.stamps.iter().map(|(_, stamp)| stamp));
        // The layout is that of this very program.
        let key = Key::new(purpose)
            .with_tool(&std::env::current_exe().ok()?)
            .with(format!("{stamps:?} {entries:?}"));
        let hashes = entries.par_iter().map_init(
            || vec![0; CHUNK],
            |buffer, &entry| hash_of(file, entry, buffer),
        );
        let mut all = Xxh3::new();
        hashes
            .collect::<Option<Vec<u128>>>()?
            .iter()
            .for_each(|hash| all.update(&hash.to_le_bytes()));
        Some(Self {
            key,
            content: all.digest128().to_string(),
        })
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let (content, bytes): (String, _) = self.key.load()?;
        postcard::from_bytes(&bytes)
            .ok()
            .filter(|_| content == self.content)
    }

    pub fn store(&self, value: &impl Serialize) {
        // Growing to tens of megabytes would take twice the time and memory.
        let size = postcard::experimental::serialized_size(value);
        if let Ok(bytes) = size.and_then(|size| postcard::to_io(value, Vec::with_capacity(size))) {
            self.key.store(&self.content, &bytes);
        }
    }
}

fn hash_of(file: &CodeFile, entry: usize, buffer: &mut [u8]) -> Option<u128> {
    let (entry, mut hasher) = (file.entry(entry), Xxh3::new());
    let end = entry.payload.offset + entry.payload.packed_size;
    for at in (entry.extent.start.min(entry.payload.offset)..end).step_by(CHUNK) {
        let chunk = &mut buffer[..CHUNK.min((end - at) as usize)];
        entry.member.region.read_into(at, chunk, "an entry").ok()?;
        hasher.update(chunk);
    }
    Some(hasher.digest128())
}
