//! Caches the results computed from a large file's entries.
//!
//! The file's stamp is the key, and a hash of the entries confirms a hit. A write through a
//! mapping, or a file system with a coarse clock, can leave even the change time as it was.

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use super::catalog::CodeFile;
use crate::store::CacheKey;

/// Below this unpacked size, reading the entries again is as fast as the cache.
const MIN_CACHED_SIZE: u64 = 16 << 20;
/// A chunk is small enough to stay in the CPU cache between the read and the hash.
const CHUNK: usize = 128 << 10;

pub(super) struct IndexCache {
    key: CacheKey,
    content: String,
}

impl IndexCache {
    /// Returns `None` if caching would gain nothing. Call this before reading the entries, so that
    /// a change during the read is noticed next time.
    pub fn of(file: &CodeFile, entries: &[usize], purpose: &str) -> Option<Self> {
        let sizes = entries.iter().map(|&entry| file.entries[entry].size());
        let has_notes = file.members.iter().any(|it| !it.notes.launches.is_empty());
        if sizes.sum::<u64>() < MIN_CACHED_SIZE
            || file.is_in_memory()
            || has_notes
            || !CacheKey::has_cache()
        {
            return None;
        }
        let stamps: Vec<_> = file.stamps.iter().map(|(_, stamp)| stamp).collect();
        // The serialized layout is valid only for this build of fatscope.
        let key = CacheKey::new(purpose)
            .with_tool(&std::env::current_exe().ok()?)
            .with(format!("{stamps:?} {entries:?}"));
        let hashes = entries.par_iter().map_init(
            || vec![0; CHUNK],
            |buffer, &entry| hash_of(file, entry, buffer),
        );
        let mut all = Xxh3::new();
        for hash in hashes.collect::<Option<Vec<u128>>>()? {
            all.update(&hash.to_le_bytes());
        }
        let content = all.digest128().to_string();
        Some(Self { key, content })
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let (content, bytes): (String, _) = self.key.load()?;
        let value = postcard::from_bytes(&bytes).ok();
        value.filter(|_| content == self.content)
    }

    pub fn store(&self, value: &impl Serialize) {
        // Growing a vector to tens of megabytes would take twice the time and memory.
        let size = postcard::experimental::serialized_size(value);
        if let Ok(bytes) = size.and_then(|size| postcard::to_io(value, Vec::with_capacity(size))) {
            self.key.store(&self.content, &bytes);
        }
    }
}

fn hash_of(file: &CodeFile, entry: usize, buffer: &mut [u8]) -> Option<u128> {
    let entry = file.entry(entry);
    let mut hasher = Xxh3::new();
    let end = entry.payload.offset + entry.payload.packed_size;
    for at in (entry.extent.start.min(entry.payload.offset)..end).step_by(CHUNK) {
        let chunk = &mut buffer[..CHUNK.min((end - at) as usize)];
        entry.member.region.read_into(at, chunk, "an entry").ok()?;
        hasher.update(chunk);
    }
    Some(hasher.digest128())
}
