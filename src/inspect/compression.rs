//! Measures what compressing a file's uncompressed entries would save.

use super::{CodeFile, EntryRef, ParallelScan};
use crate::format::{PayloadUnpacker, share};
use crate::model::{Cancelled, Compression};

/// The option of nvcc that compresses every entry with zstd.
pub(crate) const NVCC_FLAG: &str = "--compress-mode=size";

/// nvcc's own level packs a little tighter, and takes a hundred times as long.
const ZSTD_LEVEL: i32 = 3;
/// Of more code than this, an even sample of this size is compressed.
const SAMPLE_SIZE: u64 = 64 << 20;
/// Even a compressed build has a few plain entries, such as the stub of its link step.
const MIN_SAVING: u64 = 4 << 10;
const MIN_SAVING_PERCENT: u64 = 5;

#[derive(Clone, Copy, Default)]
pub(crate) struct CompressionSaving {
    /// The number of entries that are stored with no compression.
    pub entries: usize,
    pub stored: u64,
    /// The size that those entries would have.
    pub packed: u64,
    /// The part of `stored` that was really compressed.
    pub measured: u64,
}

impl CompressionSaving {
    /// Returns `None` if compression would gain next to nothing.
    pub fn measure(file: &CodeFile, scan: ParallelScan) -> Result<Option<Self>, Cancelled> {
        // The flag has no effect on code outside fatbins.
        let plain = file.select_entries(|entry| {
            entry.has_header() && entry.payload.compression == Compression::None
        });
        let stored = plain.iter().map(|&entry| file.entries[entry].size()).sum();
        if !is_worthwhile(stored, file) {
            return Ok(None);
        }
        let mut measured = 0;
        let mut saved = 0;
        for sizes in scan.map(file, &sample(file, &plain, stored), compress)? {
            // Damage is reported by the commands that need the entry's code.
            let (before, after) = sizes.unwrap_or_default();
            measured += before;
            saved += before.saturating_sub(after);
        }
        let saved = share(stored, saved, measured);
        Ok(is_worthwhile(saved, file).then_some(Self {
            entries: plain.len(),
            stored,
            packed: stored - saved,
            measured,
        }))
    }

    pub fn saved(&self) -> u64 {
        self.stored - self.packed
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            entries: self.entries + other.entries,
            stored: self.stored + other.stored,
            packed: self.packed + other.packed,
            measured: self.measured + other.measured,
        }
    }
}

fn is_worthwhile(saved: u64, file: &CodeFile) -> bool {
    let device_code = file.entries.iter().map(|entry| entry.packed_size()).sum();
    saved >= MIN_SAVING.max(share(device_code, MIN_SAVING_PERCENT, 100))
}

/// Picks entries from all over the file. `total` is the size of all of them.
fn sample(file: &CodeFile, entries: &[usize], total: u64) -> Vec<usize> {
    let mut picked = Vec::new();
    let mut picked_size = 0;
    let mut passed_size = 0;
    for &entry in entries {
        let size = file.entries[entry].size();
        if picked_size <= share(SAMPLE_SIZE, passed_size, total) {
            picked.push(entry);
            picked_size += size;
        }
        passed_size += size;
    }
    picked
}

/// Returns an entry's size before and after compression.
fn compress(entry: EntryRef, unpacker: &mut PayloadUnpacker) -> Option<(u64, u64)> {
    let bytes = entry.unpack_with(&entry.member.region, unpacker).ok()?;
    let packed = zstd::bulk::compress(bytes, ZSTD_LEVEL).ok()?;
    Some((bytes.len() as u64, packed.len() as u64))
}
