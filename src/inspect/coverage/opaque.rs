//! Finds the fatbins whose kernels cannot be listed, because their code is opaque.

use super::fatbin::FatbinLoader;
use crate::inspect::{CandidateEntry, EntryRef, Fatbin};
use crate::model::CodeKind;

/// Returns the first opaque entry of each such fatbin. `fatbins` are those of one member.
pub(super) fn unchecked_entries(loader: &FatbinLoader, fatbins: &[Fatbin]) -> Vec<usize> {
    let mut unchecked = Vec::new();
    for fatbin in fatbins {
        let entries = loader.file.entries_in(fatbin.entries.clone());
        // LTO-IR has the same kernels as the SASS or the PTX beside it.
        let has_symbols = entries.clone().any(|entry| entry.kind.has_symbols());
        let mut opaque = entries.filter(|entry| match entry.kind {
            CodeKind::LtoIr => !has_symbols,
            kind => !kind.has_symbols(),
        });
        if let Some(first) = opaque.clone().next()
            && loader.loaded(fatbin).is_none()
            && !opaque.any(|entry| was_linked(loader, entry, fatbins))
        {
            unchecked.push(first.index);
        }
    }
    unchecked
}

/// Returns true for a relocatable copy whose kernels are judged in the SASS that was linked from it.
fn was_linked(loader: &FatbinLoader, copy: EntryRef, fatbins: &[Fatbin]) -> bool {
    if !copy.is_relocatable_copy() {
        return false;
    }
    let mut linked = fatbins.iter().filter(|fatbin| !fatbin.is_relocatable());
    linked.any(|fatbin| {
        let judged = match loader.loaded(fatbin) {
            Some(loaded) => loaded.index..loaded.index + 1,
            None => fatbin.entries.clone(),
        };
        let mut targets = loader.file.entries_in(judged);
        targets.any(|target| {
            target.kind == CodeKind::Sass && CandidateEntry::from(copy).fits(target.arch.gpu())
        })
    })
}
