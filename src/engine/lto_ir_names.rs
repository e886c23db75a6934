//! Lists the functions and variables that exist only as LTO-IR, with one small link for each entry.

use std::collections::HashSet;

use crate::inspect::index::{FunctionIndex, IndexSnapshots};
use crate::inspect::{CodeFile, ParallelScan};
use crate::link;
use crate::model::{Cancelled, CodeKind};
use crate::toolkit::ToolContext;

/// Each entry takes a link of its own. Up to these limits, entries are listed unasked.
const MAX_QUICK_COUNT: usize = 32;
const MAX_QUICK_SIZE: u64 = 1 << 20;

/// Returns the selected LTO-IR entries whose fatbin has no selected entry with a symbol table.
pub(crate) fn entries_to_list(file: &CodeFile, selected: &[usize]) -> Vec<usize> {
    let mut entries = selected.to_vec();
    entries.retain(|&entry| file.entries[entry].kind == CodeKind::LtoIr);
    if entries.is_empty() {
        return entries;
    }
    let fatbin_of = |entry: usize| file.entry(entry).fatbin.entries.start;
    let mut readable = HashSet::new();
    for &entry in selected {
        if file.entries[entry].kind.has_symbols() {
            readable.insert(fatbin_of(entry));
        }
    }
    entries.retain(|&entry| !readable.contains(&fatbin_of(entry)));
    entries
}

/// Returns true if listing these entries usually takes a few seconds at most.
pub(crate) fn is_quick<'a>(
    files: impl IntoIterator<Item = (&'a CodeFile, &'a Vec<usize>)>,
) -> bool {
    let mut count = 0;
    let mut size = 0_u64;
    for (file, entries) in files {
        count += entries.len();
        for &entry in entries {
            size = size.saturating_add(file.entries[entry].size());
        }
    }
    count <= MAX_QUICK_COUNT && size <= MAX_QUICK_SIZE
}

/// Adds the symbols of these LTO-IR entries to `index`. Each entry is cached by itself, so a run
/// that was interrupted continues where it stopped.
pub(crate) fn add_to_index(
    index: FunctionIndex,
    file: &CodeFile,
    entries: &[usize],
    scan: ParallelScan,
    snapshots: IndexSnapshots,
    context: ToolContext,
) -> Result<FunctionIndex, Cancelled> {
    index.with_lto_ir(file, entries, scan, snapshots, |entry| {
        link::names_in_lto_ir(entry, context)
    })
}
