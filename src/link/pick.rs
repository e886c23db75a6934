//! What a fatbin or a source brings into a link.

use crate::inspect::{Candidate, Purpose, choose};
use crate::model::{Arch, CodeKind};
use crate::project::{CompileCommand, Mode, Target};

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

/// What to compile a source to: of all that its build makes, what the linker would take.
pub(super) fn form_of(command: &CompileCommand, target: Arch, lto: bool) -> Target {
    let recorded = command.recorded().map(|r| [Target::new(r.kind, r.arch)]);
    let targets = match &recorded {
        Some(recorded) => &recorded[..],
        None => &command.targets.listed,
    };
    let offers = targets.iter().enumerate().map(|(entry, target)| Candidate {
        entry,
        kind: target.kind,
        arch: target.arch,
        size: 0,
        is_spare_copy: false,
    });
    let kind = match (command.is_from_build(), lto) {
        (false, true) => CodeKind::LtoIr,
        (false, false) => CodeKind::Ptx,
        (true, true) if command.mode == Mode::Lto => CodeKind::LtoIr,
        (true, _) => CodeKind::Sass,
    };
    choose(offers, Purpose::Link { target, lto })
        .map_or(Target::new(kind, target), |offer| targets[offer.entry])
}

/// The linker skips `finals`, which are whole-program machine code, without a word.
pub(super) fn pick(offers: &[Candidate], finals: &[usize], target: Arch, lto: bool) -> Pick {
    let best = |lto| choose(offers.iter().copied(), Purpose::Link { target, lto });
    match best(lto) {
        Some(offer) if finals.contains(&offer.entry) => Pick::NotRelocatable,
        Some(offer) if offer.kind == CodeKind::LtoIr => {
            let peers = offers
                .iter()
                .filter(|peer| (peer.kind, peer.arch) == (offer.kind, offer.arch));
            Pick::Entries(peers.map(|peer| peer.entry).collect())
        }
        Some(offer) => Pick::Entries(vec![offer.entry]),
        None if finals.len() == offers.len() => Pick::NotRelocatable,
        None if best(true).is_some() => Pick::NeedsLto,
        None => Pick::NoFit,
    }
}
