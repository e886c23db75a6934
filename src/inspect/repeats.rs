//! What a file stores more than once: whole entries, and kernels.

use std::collections::HashMap;

use super::index::Index;
use super::{CodeFile, EntryRef};
use crate::format::host::SectionKind;
use crate::format::share;

/// Entries that are stored more than once.
pub(crate) struct Twins {
    pub entries: Vec<usize>,
    /// The stored bytes of all but one.
    pub wasted: u64,
}

/// The most wasteful first. Only entries whose sizes agree are read.
pub(crate) fn identical_entries(file: &CodeFile) -> Vec<Twins> {
    let mut alike: HashMap<_, Vec<EntryRef>> = HashMap::new();
    for entry in file.all_entries() {
        let packed_size = entry.part.is_none().then_some(entry.payload.packed_size);
        alike
            .entry((entry.kind, entry.arch, entry.size(), packed_size))
            .or_default()
            .push(entry);
    }
    let mut same: HashMap<_, Vec<usize>> = HashMap::new();
    for (key, entries) in alike.into_iter().filter(|(_, entries)| entries.len() > 1) {
        for entry in entries {
            if let Ok(digest) = entry.stored_digest() {
                same.entry((key, digest)).or_default().push(entry.index);
            }
        }
    }
    let twins = same
        .into_values()
        .filter(|entries| entries.len() > 1)
        .map(|entries| Twins {
            wasted: entries[1..]
                .iter()
                .map(|&entry| file.entries[entry].packed_size())
                .sum(),
            entries,
        });
    let mut twins: Vec<Twins> = twins.collect();
    twins.sort_by_key(|twins| (std::cmp::Reverse(twins.wasted), twins.entries[0]));
    twins
}

/// A kernel that several fatbins have, as one from a header does.
pub(crate) struct Repeat {
    pub name: u32,
    /// The most that any one architecture has.
    pub copies: usize,
    /// The stored bytes of all but one, over all architectures.
    pub wasted: u64,
}

/// The most wasteful first. Copies have the same name, kind, architecture and size.
pub(crate) fn repeated_kernels(file: &CodeFile, index: &Index) -> Vec<Repeat> {
    let mut copies: HashMap<_, (usize, u64)> = HashMap::new();
    for row in index.rows.iter().filter(|row| row.kernel) {
        let entry = file.entry(row.entry as usize);
        // PTX numbers its labels by the place in the module.
        let size = row.resources.code_size.unwrap_or(0);
        let (count, wasted) = copies
            .entry((
                row.name,
                entry.kind,
                entry.arch,
                size,
                entry.bundle.role() == Some(SectionKind::Relocatable),
            ))
            .or_default();
        *wasted += if *count > 0 {
            share(entry.packed_size(), row.bytes.into(), entry.size())
        } else {
            0
        };
        *count += 1;
    }
    let mut repeats: HashMap<u32, Repeat> = HashMap::new();
    for ((name, ..), (count, wasted)) in copies.into_iter().filter(|(_, (count, _))| *count > 1) {
        let repeat = repeats.entry(name).or_insert(Repeat {
            name,
            copies: 0,
            wasted: 0,
        });
        (repeat.copies, repeat.wasted) = (repeat.copies.max(count), repeat.wasted + wasted);
    }
    let mut repeats = Vec::from_iter(repeats.into_values());
    repeats.sort_by_key(|repeat| {
        (
            std::cmp::Reverse(repeat.wasted),
            &index.name(repeat.name).mangled,
        )
    });
    repeats
}
