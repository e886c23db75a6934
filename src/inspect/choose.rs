//! Picks the entry that best serves a purpose. This is the only place that ranks entries.

use std::cmp::Reverse;

use super::EntryRef;
use crate::model::{Arch, CodeKind};

#[derive(Clone, Copy)]
pub(crate) enum EntryPurpose {
    /// Picks as nvJitLink does: LTO-IR if LTO is on, then code for the exact target before code for
    /// an older one, and then SASS before PTX.
    Link { target: Arch, lto: bool },
    /// Picks as the driver does on this GPU: the newest compatible SASS, or else PTX, or else Tile IR.
    Load(Arch),
    /// Picks code of this kind for the nearest architecture, or the newest if none is given.
    Show(CodeKind, Option<Arch>),
    /// Picks the entry from which the module's symbols for this target are cheapest to read.
    Symbols(Arch),
}

/// The properties of an entry that the choice depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CandidateEntry {
    /// The entry's index in its file.
    pub entry: usize,
    pub kind: CodeKind,
    pub arch: Arch,
    pub size: u64,
    pub is_relocatable_copy: bool,
}

impl From<EntryRef<'_>> for CandidateEntry {
    fn from(entry: EntryRef) -> Self {
        Self {
            entry: entry.index,
            kind: entry.kind,
            arch: entry.arch,
            size: entry.size(),
            is_relocatable_copy: entry.is_relocatable_copy(),
        }
    }
}

impl CandidateEntry {
    pub fn fits(&self, target: Arch) -> bool {
        match self.kind {
            CodeKind::Sass => self.arch.sass_fits(target),
            CodeKind::Ptx | CodeKind::LtoIr => self.arch.ir_fits(target),
            CodeKind::TileIr | CodeKind::Unknown(_) => false,
        }
    }
}

/// Returns the best entry for the purpose. If several are equally good, the first one wins.
pub(crate) fn choose<T: Into<CandidateEntry> + Copy>(
    entries: impl IntoIterator<Item = T>,
    purpose: EntryPurpose,
) -> Option<T> {
    let all = entries.into_iter();
    match purpose {
        EntryPurpose::Link { target, lto } => best(all, |entry| {
            let is_lto_ir = entry.kind == CodeKind::LtoIr;
            let is_sass = entry.kind == CodeKind::Sass;
            let rank = (is_lto_ir, entry.arch.sm == target.sm, is_sass, entry.arch);
            (entry.fits(target) && (lto || !is_lto_ir)).then_some(rank)
        }),
        EntryPurpose::Load(gpu) => best(all, |entry| {
            let is_loadable = match entry.kind {
                CodeKind::Sass => entry.arch.sass_runs_on(gpu),
                CodeKind::Ptx => entry.arch.ptx_runs_on(gpu),
                CodeKind::TileIr => gpu >= Arch::OLDEST_FOR_TILE_IR && entry.arch.ptx_runs_on(gpu),
                _ => false,
            };
            let is_ptx = entry.kind == CodeKind::Ptx;
            is_loadable.then_some((entry.kind == CodeKind::Sass, is_ptx, entry.arch))
        }),
        EntryPurpose::Show(kind, near) => best(all, |entry| {
            let distance = near.map(|near| (entry.arch.sm.abs_diff(near.sm), entry.arch != near));
            (entry.kind == kind).then_some((
                Reverse(distance),
                entry.arch,
                !entry.is_relocatable_copy,
            ))
        }),
        EntryPurpose::Symbols(target) => best(all, |entry| {
            let cost = (entry.arch.sm.abs_diff(target.sm), entry.size);
            let rank = (entry.kind.has_symbols(), entry.fits(target), Reverse(cost));
            (entry.kind.has_symbols() || entry.kind == CodeKind::LtoIr).then_some(rank)
        }),
    }
}

fn best<T: Into<CandidateEntry> + Copy, M: Ord + Copy>(
    entries: impl Iterator<Item = T>,
    rank: impl Fn(CandidateEntry) -> Option<M>,
) -> Option<T> {
    let rated = entries.filter_map(|entry| Some((Reverse(rank(entry.into())?), entry)));
    rated.min_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `entries` and `expected` are written like `sass:90a`.
    fn check(entries: &str, target: &str, lto: bool, expected: Option<&str>) {
        let words: Vec<&str> = entries.split(' ').collect();
        let candidate = |(entry, word): (usize, &&str)| {
            let (slug, arch) = word.split_once(':').unwrap();
            let kinds = [CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr];
            CandidateEntry {
                entry,
                kind: kinds.into_iter().find(|kind| kind.slug() == slug).unwrap(),
                arch: arch.parse().unwrap(),
                size: 0,
                is_relocatable_copy: false,
            }
        };
        let candidates: Vec<CandidateEntry> = words.iter().enumerate().map(candidate).collect();
        let target = target.parse().unwrap();
        let picked = choose(candidates, EntryPurpose::Link { target, lto });
        let picked = picked.map(|candidate| words[candidate.entry]);
        assert_eq!(picked, expected, "{entries} for {target}");
    }

    #[test]
    fn picks_as_nvjitlink_does() {
        check("sass:90 ptx:90 ltoir:80", "90", false, Some("sass:90"));
        check("sass:90 ptx:90 ltoir:80", "90", true, Some("ltoir:80"));
        check("sass:80 ptx:80 ltoir:90", "80", true, Some("sass:80"));
        check("sass:80 sass:86 ptx:80", "89", false, Some("sass:86"));
        check("sass:80 ptx:86", "86", false, Some("ptx:86"));
        check("sass:80 ptx:80 ptx:86", "90", false, Some("ptx:86"));
        check("ltoir:80 ltoir:86 ltoir:90", "89", true, Some("ltoir:86"));
        check("sass:90a sass:90", "90a", false, Some("sass:90a"));
        check("sass:90a", "90", false, None);
        let suffixed = "ltoir:100 ltoir:100f ltoir:100a";
        check(suffixed, "100", true, Some("ltoir:100f"));
        check("ltoir:90", "90", false, None);
    }
}
