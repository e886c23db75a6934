//! Which of a bundle's entries goes into a link, by nvJitLink's own order of preference.

use crate::inspect::{Bundle, CodeFile};
use crate::model::{Arch, CodeKind};
use crate::project::{CompileCommand, Mode, Target};

/// One form in which a bundle offers its code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    /// The entry's index in its file.
    pub entry: usize,
    pub kind: CodeKind,
    pub arch: Arch,
    /// The linker skips whole-program machine code, without a word.
    pub is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Pick {
    /// A source, to be compiled.
    Source,
    /// Several only where one fatbin holds several LTO-IR modules.
    Entries(Vec<usize>),
    NotRelocatable,
    /// Only its LTO-IR fits, and LTO is off.
    NeedsLto,
    NoFit,
}

pub(super) fn offers(file: &CodeFile, bundle: &Bundle) -> Vec<Offer> {
    let entries = file.entries_in(bundle.entries.clone());
    let offer = |entry: crate::inspect::EntryRef| Offer {
        entry: entry.index,
        kind: entry.kind,
        arch: entry.arch,
        is_final: entry.is_final(),
    };
    entries.map(offer).collect()
}

impl Offer {
    pub fn fits(&self, target: Arch) -> bool {
        match self.kind {
            CodeKind::Sass => self.arch.sass_fits(target),
            CodeKind::Ptx | CodeKind::LtoIr => self.arch.portable_fits(target),
            CodeKind::TileIr | CodeKind::Unknown(_) => false,
        }
    }
}

/// LTO-IR if LTO is on. Then code for this very GPU before code for an older one, and among
/// those, SASS before PTX.
pub(super) fn best(offers: &[Offer], target: Arch, lto: bool) -> Option<&Offer> {
    let usable = |offer: &&Offer| offer.fits(target) && (lto || offer.kind != CodeKind::LtoIr);
    let merit = |offer: &&Offer| {
        let is = |kind| offer.kind == kind;
        (
            is(CodeKind::LtoIr),
            offer.arch.sm == target.sm,
            is(CodeKind::Sass),
            offer.arch,
        )
    };
    offers.iter().rev().filter(usable).max_by_key(merit)
}

/// What to compile a source to: of all that its build makes, what the linker would take.
pub(super) fn form_of(command: &CompileCommand, target: Arch, lto: bool) -> Target {
    let targets = &command.targets.listed;
    let offers = Vec::from_iter(targets.iter().enumerate().map(|(entry, target)| Offer {
        entry,
        kind: target.kind,
        arch: target.arch,
        is_final: false,
    }));
    let kind = match (command.is_from_build(), lto) {
        (false, true) => CodeKind::LtoIr,
        (false, false) => CodeKind::Ptx,
        (true, true) if command.mode == Mode::Lto => CodeKind::LtoIr,
        (true, _) => CodeKind::Sass,
    };
    best(&offers, target, lto).map_or(Target::new(kind, target), |offer| targets[offer.entry])
}

pub(super) fn pick(offers: &[Offer], target: Arch, lto: bool) -> Pick {
    match best(offers, target, lto) {
        Some(offer) if offer.is_final => Pick::NotRelocatable,
        Some(offer) if offer.kind == CodeKind::LtoIr => {
            let peers = offers
                .iter()
                .filter(|peer| (peer.kind, peer.arch) == (offer.kind, offer.arch));
            Pick::Entries(peers.map(|peer| peer.entry).collect())
        }
        Some(offer) => Pick::Entries(vec![offer.entry]),
        None if offers.iter().all(|offer| offer.is_final) => Pick::NotRelocatable,
        None if best(offers, target, true).is_some() => Pick::NeedsLto,
        None => Pick::NoFit,
    }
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
            Offer {
                entry,
                kind: kinds.into_iter().find(|kind| kind.slug() == slug).unwrap(),
                arch: arch.parse().unwrap(),
                is_final: false,
            }
        };
        let offers: Vec<Offer> = words.iter().enumerate().map(offer).collect();
        let picked = best(&offers, target.parse().unwrap(), lto).map(|offer| words[offer.entry]);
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
