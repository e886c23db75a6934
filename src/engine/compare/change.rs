//! The change to one function or variable between two files.

use std::cmp::Reverse;

use super::items::ComparedSymbol;
use super::renames::PairedBy;
use crate::code::diff::{LineDiff, OpcodeChanges};
use crate::model::instances::InstanceLabel;
use crate::model::{CodeKind, MetricDelta, ResourceUsage, name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ChangeStatus {
    Changed,
    Added,
    Removed,
    /// The code is identical, or differs only by a one-to-one renaming of registers and labels.
    Same,
}

#[derive(Clone)]
pub(crate) struct SymbolChange {
    /// The old and the new version. At least one is present.
    pub sides: [Option<ComparedSymbol>; 2],
    /// The name among the other compared functions. A variable has none.
    pub label: Option<InstanceLabel>,
    pub status: ChangeStatus,
    /// This is `None` if only one side has it.
    pub paired_by: Option<PairedBy>,
    /// Whether the bytes, the relocations and the referenced data are equal.
    pub is_identical: bool,
    /// Whether the status depends on reading the code. Until then, the status is `Changed`.
    pub(super) is_undecided: bool,
    /// The numbers of added and removed lines, once the code has been read.
    pub lines: Option<(usize, usize)>,
    pub diff: Option<LineDiff>,
    /// The changes by opcode, once the code has been read.
    pub opcodes: Vec<OpcodeChanges>,
    /// Descriptions of the differences that the line diff does not show.
    pub remarks: Vec<&'static str>,
}

impl ChangeStatus {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Same => "same",
        }
    }

    pub(super) fn of_presence(sides: &[Option<ComparedSymbol>; 2]) -> Option<Self> {
        match sides {
            [None, _] => Some(Self::Added),
            [_, None] => Some(Self::Removed),
            _ => None,
        }
    }
}

impl SymbolChange {
    /// Classifies a pair by its digests alone.
    pub(super) fn of(sides: [Option<ComparedSymbol>; 2], paired_by: Option<PairedBy>) -> Self {
        let digests = sides.each_ref().map(|side| Some(side.as_ref()?.digests));
        let is_identical = matches!(digests, [Some(old), Some(new)] if old == new);
        let may_be_same = matches!(digests, [Some(old), Some(new)] if old.fixed == new.fixed);
        let both = if is_identical {
            ChangeStatus::Same
        } else {
            ChangeStatus::Changed
        };
        Self {
            status: ChangeStatus::of_presence(&sides).unwrap_or(both),
            label: None,
            paired_by,
            is_identical,
            is_undecided: may_be_same && !is_identical,
            lines: is_identical.then_some((0, 0)),
            diff: None,
            opcodes: Vec::new(),
            remarks: Vec::new(),
            sides,
        }
    }

    pub fn readable_name(&self) -> String {
        name::demangle(&name::with_unnamed_namespace(&self.item().name))
    }

    /// Returns the new version, or the old one if it was removed.
    pub fn item(&self) -> &ComparedSymbol {
        let newest = self.sides.iter().flatten().last();
        newest.expect("a change is made from at least one side")
    }

    /// Returns the old name if the source gave it another. A name that only the build changed does not count.
    pub fn old_name(&self) -> Option<&str> {
        let [Some(old), Some(new)] = &self.sides else {
            return None;
        };
        let is_renamed = self.paired_by > Some(PairedBy::Member)
            && old.build_independent_name() != new.build_independent_name();
        is_renamed.then_some(&old.name)
    }

    /// Returns `get` of the old item and of the new one.
    pub(super) fn map_sides<T>(&self, get: impl Fn(&ComparedSymbol) -> T) -> [Option<T>; 2] {
        self.sides.each_ref().map(|side| side.as_ref().map(&get))
    }

    pub(super) fn has_snapshot_side(&self) -> bool {
        self.snapshot_side().is_some()
    }

    pub(super) fn snapshot_side(&self) -> Option<&ComparedSymbol> {
        let mut items = self.sides.iter().flatten();
        items.find(|item| item.is_from_snapshot)
    }

    /// Returns the metrics of both sides. Old sectors and wavefronts for another block are left out.
    pub fn resources(&self) -> [ResourceUsage; 2] {
        let resources = self.map_sides(|item| item.resources);
        let [mut old, new] = resources.map(Option::unwrap_or_default);
        if self.differing_blocks().is_some() {
            old.extra_sectors = None;
            old.extra_wavefronts = None;
        }
        [old, new]
    }

    pub fn has_measured_accesses(&self) -> bool {
        let mut items = self.sides.iter().flatten();
        items.any(|item| item.access_basis.is_some())
    }

    /// Returns the blocks for which the accesses of each side were measured, if they differ.
    pub(super) fn differing_blocks(&self) -> Option<[&str; 2]> {
        let [Some(old), Some(new)] = &self.sides else {
            return None;
        };
        let old = &old.access_basis.as_ref()?.blocks;
        let new = &new.access_basis.as_ref()?.blocks;
        (old != new).then_some([old, new])
    }

    pub fn deltas(&self) -> Vec<MetricDelta> {
        let [old, new] = self.resources();
        MetricDelta::between(&old, &new)
    }

    /// Returns whether neither the code, the metrics nor the name changed.
    pub fn is_unchanged(&self) -> bool {
        self.status == ChangeStatus::Same && self.deltas().is_empty() && self.old_name().is_none()
    }

    /// Returns the added and removed lines. SASS that was not read counts as completely rewritten.
    pub fn max_lines(&self) -> (usize, usize) {
        let [removed, added] = self.map_sides(|item| match item.kind {
            CodeKind::Sass if item.arch.sm >= 70 => item.size / 16,
            CodeKind::Sass => item.size / 8,
            _ => 0,
        });
        self.lines
            .unwrap_or((added.unwrap_or(0), removed.unwrap_or(0)))
    }

    /// Returns a sort key: the most severe metric that grew, then its growth, then the status.
    pub(super) fn rank(&self) -> (Reverse<Option<(u8, i64)>>, ChangeStatus) {
        let worst = self.deltas().into_iter().find(MetricDelta::is_regression);
        let severity = worst.map(|delta| (delta.metric.weight, delta.growth()));
        (Reverse(severity), self.status)
    }
}
