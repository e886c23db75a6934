//! Chooses the code that a fatbin or a source contributes to a link.

use crate::inspect::{CandidateEntry, EntryPurpose, choose};
use crate::model::{Arch, CodeKind};
use crate::project::{CompileCommand, CompileMode, GencodeTarget};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EntryChoice {
    /// The module is a source, which has to be compiled.
    Source,
    /// These entries are linked. There are several only if a fatbin has several LTO-IR modules.
    Entries(Vec<usize>),
    NotRelocatable,
    /// Only its LTO-IR is compatible with the target, and LTO is off.
    NeedsLto,
    Incompatible,
}

/// Returns what to compile a source to: the target of its build that the linker would choose.
pub(super) fn compile_target_for(
    command: &CompileCommand,
    target: Arch,
    lto: bool,
) -> GencodeTarget {
    let recorded = command
        .recorded()
        .map(|r| [GencodeTarget::new(r.kind, r.arch)]);
    let targets = match &recorded {
        Some(recorded) => &recorded[..],
        None => &command.targets.listed,
    };
    let kind = match (command.is_from_build(), lto) {
        (false, true) => CodeKind::LtoIr,
        (false, false) => CodeKind::Ptx,
        (true, true) if command.mode == CompileMode::Lto => CodeKind::LtoIr,
        (true, _) => CodeKind::Sass,
    };
    choose(candidates_of(targets), EntryPurpose::Link { target, lto })
        .map_or(GencodeTarget::new(kind, target), |candidate| {
            targets[candidate.entry]
        })
}

fn candidates_of(targets: &[GencodeTarget]) -> Vec<CandidateEntry> {
    let numbered = targets.iter().enumerate();
    let candidates = numbered.map(|(entry, target)| CandidateEntry {
        entry,
        kind: target.kind,
        arch: target.arch,
        size: 0,
        is_relocatable_copy: false,
    });
    candidates.collect()
}

/// Returns why the link could not use the object that a build makes with this command.
pub(super) fn unusable_object(
    command: &CompileCommand,
    target: Arch,
    lto: bool,
) -> Option<EntryChoice> {
    if !command.is_from_build() || command.targets.is_open() {
        return None;
    }
    match pick(&candidates_of(&command.targets.listed), &[], target, lto) {
        EntryChoice::Entries(_) => None,
        unusable => Some(unusable),
    }
}

/// Chooses a fatbin's entries. The linker silently skips those in `non_relocatable`.
pub(super) fn pick(
    candidates: &[CandidateEntry],
    non_relocatable: &[usize],
    target: Arch,
    lto: bool,
) -> EntryChoice {
    let best = |lto| {
        choose(
            candidates.iter().copied(),
            EntryPurpose::Link { target, lto },
        )
    };
    match best(lto) {
        Some(candidate) if non_relocatable.contains(&candidate.entry) => {
            EntryChoice::NotRelocatable
        }
        Some(candidate) if candidate.kind == CodeKind::LtoIr => {
            let peers = candidates
                .iter()
                .filter(|peer| (peer.kind, peer.arch) == (candidate.kind, candidate.arch));
            EntryChoice::Entries(peers.map(|peer| peer.entry).collect())
        }
        Some(candidate) => EntryChoice::Entries(vec![candidate.entry]),
        None if non_relocatable.len() == candidates.len() => EntryChoice::NotRelocatable,
        None if best(true).is_some() => EntryChoice::NeedsLto,
        None => EntryChoice::Incompatible,
    }
}
