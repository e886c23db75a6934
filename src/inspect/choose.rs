//! Which of several entries serves a purpose best. Nothing else ranks entries.

use std::cmp::Reverse;

use super::EntryRef;
use crate::model::{Arch, CodeKind};

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// As nvJitLink does: LTO-IR if LTO is on, then code for this very GPU before code for an
    /// older one, and among those SASS before PTX.
    Link { target: Arch, lto: bool },
    /// As the driver does on this GPU: the newest SASS that fits, or else the newest PTX.
    Load(Arch),
    /// Code of this kind: for this architecture or the nearest, and with none the newest.
    Show(CodeKind, Option<Arch>),
    /// The one that tells most cheaply what its module defines and needs for this target.
    Symbols(Arch),
}

/// What a choice goes by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    /// The entry's index in its file.
    pub entry: usize,
    pub kind: CodeKind,
    pub arch: Arch,
    pub size: u64,
    pub is_spare_copy: bool,
}

impl From<EntryRef<'_>> for Candidate {
    fn from(entry: EntryRef) -> Self {
        Self {
            entry: entry.index,
            kind: entry.kind,
            arch: entry.arch,
            size: entry.size(),
            is_spare_copy: entry.is_spare_copy(),
        }
    }
}

impl Candidate {
    pub fn fits(&self, target: Arch) -> bool {
        match self.kind {
            CodeKind::Sass => self.arch.sass_fits(target),
            CodeKind::Ptx | CodeKind::LtoIr => self.arch.portable_fits(target),
            CodeKind::TileIr | CodeKind::Unknown(_) => false,
        }
    }
}

/// Of equals, the first.
pub(crate) fn choose<T: Into<Candidate> + Copy>(
    entries: impl IntoIterator<Item = T>,
    purpose: Purpose,
) -> Option<T> {
    let all = entries.into_iter();
    match purpose {
        Purpose::Link { target, lto } => best(all, |one| {
            let (is_lto_ir, is_sass) = (one.kind == CodeKind::LtoIr, one.kind == CodeKind::Sass);
            let merit = (is_lto_ir, one.arch.sm == target.sm, is_sass, one.arch);
            (one.fits(target) && (lto || !is_lto_ir)).then_some(merit)
        }),
        Purpose::Load(gpu) => best(all, |one| {
            let is_loadable = match one.kind {
                CodeKind::Sass => one.arch.sass_runs_on(gpu),
                CodeKind::Ptx => one.arch.ptx_runs_on(gpu),
                _ => false,
            };
            is_loadable.then_some((one.kind == CodeKind::Sass, one.arch))
        }),
        Purpose::Show(kind, near) => best(all, |one| {
            let distance = near.map(|near| (one.arch.sm.abs_diff(near.sm), one.arch != near));
            (one.kind == kind).then_some((Reverse(distance), one.arch, !one.is_spare_copy))
        }),
        Purpose::Symbols(target) => best(all, |one| {
            let has_tables = matches!(one.kind, CodeKind::Sass | CodeKind::Ptx);
            let cost = (one.arch.sm.abs_diff(target.sm), one.size);
            (has_tables || one.kind == CodeKind::LtoIr).then_some((
                has_tables,
                one.fits(target),
                Reverse(cost),
            ))
        }),
    }
}

fn best<T: Into<Candidate> + Copy, M: Ord + Copy>(
    entries: impl Iterator<Item = T>,
    merit: impl Fn(Candidate) -> Option<M>,
) -> Option<T> {
    let rated = entries.filter_map(|entry| Some((Reverse(merit(entry.into())?), entry)));
    rated
        .min_by_key(|(merit, _)| *merit)
        .map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `entries` and `expected` are written like `sass:90a`.
    fn check(entries: &str, target: &str, lto: bool, expected: Option<&str>) {
        let words: Vec<&str> = entries.split(' ').collect();
        let offer = |(entry, word): (usize, &&str)| {
            let (slug, arch) = word.split_once(':').unwrap();
            let kinds = [CodeKind::Sass, CodeKind::Ptx, CodeKind::LtoIr];
            Candidate {
                entry,
                kind: kinds.into_iter().find(|kind| kind.slug() == slug).unwrap(),
                arch: arch.parse().unwrap(),
                size: 0,
                is_spare_copy: false,
            }
        };
        let offers: Vec<Candidate> = words.iter().enumerate().map(offer).collect();
        let picked = choose(
            offers,
            Purpose::Link {
                target: target.parse().unwrap(),
                lto,
            },
        )
        .map(|offer| words[offer.entry]);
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
        check(
            "ltoir:100 ltoir:100f ltoir:100a",
            "100",
            true,
            Some("ltoir:100f"),
        );
        check("ltoir:90", "90", false, None);
    }
}
