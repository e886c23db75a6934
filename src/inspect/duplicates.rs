//! Finds the entries and the kernels that a file stores more than once.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::index::FunctionIndex;
use super::{CodeFile, EntryRef};
use crate::format::share;

/// A set of identical entries.
pub(crate) struct DuplicateEntries {
    pub entries: Vec<usize>,
    /// The stored size of all copies but one.
    pub wasted: u64,
}

/// Returns the sets that waste the most bytes first. Only entries with equal sizes are read.
pub(crate) fn identical_entries(file: &CodeFile) -> Vec<DuplicateEntries> {
    let mut same_size: HashMap<_, Vec<EntryRef>> = HashMap::new();
    for entry in file.all_entries() {
        let packed_size = entry.part.is_none().then_some(entry.payload.packed_size);
        let key = (entry.kind, entry.arch, entry.size(), packed_size);
        same_size.entry(key).or_default().push(entry);
    }
    let mut same: HashMap<_, Vec<usize>> = HashMap::new();
    same_size.retain(|_, entries| entries.len() > 1);
    for (key, entries) in same_size {
        for entry in entries {
            if let Ok(digest) = entry.stored_digest() {
                same.entry((key, digest)).or_default().push(entry.index);
            }
        }
    }
    let mut duplicates = Vec::new();
    for entries in same.into_values().filter(|entries| entries.len() > 1) {
        let copies = entries[1..].iter();
        let wasted = copies.map(|&entry| file.entries[entry].packed_size()).sum();
        duplicates.push(DuplicateEntries { entries, wasted });
    }
    duplicates.sort_by_key(|set| (Reverse(set.wasted), set.entries[0]));
    duplicates
}

/// A kernel that appears in several fatbins, typically because it is defined in a header.
pub(crate) struct RepeatedKernel {
    pub name: u32,
    /// The highest number of copies for any one architecture.
    pub copies: usize,
    /// The stored size of all copies but one, summed over all architectures.
    pub wasted: u64,
}

/// Returns the most wasteful kernels first. Copies have the same name, kind, architecture and size.
pub(crate) fn repeated_kernels(file: &CodeFile, index: &FunctionIndex) -> Vec<RepeatedKernel> {
    let mut copies: HashMap<_, (usize, u64)> = HashMap::new();
    for row in index.rows.iter().filter(|row| row.kernel) {
        let entry = file.entry(row.entry as usize);
        // The size of PTX is ignored, because its label numbers vary from module to module.
        let size = row.resources.code_size.unwrap_or(0);
        let is_relocatable = entry.fatbin.is_relocatable();
        let key = (row.name, entry.kind, entry.arch, size, is_relocatable);
        let (count, wasted) = copies.entry(key).or_default();
        if *count > 0 {
            *wasted += share(entry.packed_size(), row.bytes.into(), entry.size());
        }
        *count += 1;
    }
    let mut repeats: HashMap<u32, RepeatedKernel> = HashMap::new();
    for ((name, ..), (count, wasted)) in copies.into_iter().filter(|(_, (count, _))| *count > 1) {
        let repeat = repeats.entry(name).or_insert(RepeatedKernel {
            name,
            copies: 0,
            wasted: 0,
        });
        repeat.copies = repeat.copies.max(count);
        repeat.wasted += wasted;
    }
    let mut repeats: Vec<_> = repeats.into_values().collect();
    repeats.sort_by_key(|repeat| (Reverse(repeat.wasted), &index.name(repeat.name).mangled));
    repeats
}
