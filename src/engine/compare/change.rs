//! What became of one function or variable.

use std::cmp::Reverse;

use super::items::Item;
use crate::code::diff::Drawing;
use crate::model::{CodeKind, Delta, Resources};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Changed,
    Added,
    Removed,
    /// At most its registers and labels have been renamed, one to one.
    Same,
}

#[derive(Clone)]
pub(crate) struct Change {
    /// The old one and the new one. At least one is there.
    pub sides: [Option<Item>; 2],
    pub status: Status,
    /// Whether its bytes, its relocations and the data that it reaches are equal.
    pub is_identical: bool,
    /// Whether only its code can tell. Until that is read, it counts as changed.
    pub(super) is_open: bool,
    /// Those added and those removed, once its code has been read.
    pub lines: Option<(usize, usize)>,
    pub drawing: Option<Drawing>,
    /// The differences that no line shows.
    pub remarks: Vec<&'static str>,
}

impl Status {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Changed => "changed",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Same => "same",
        }
    }

    pub(super) fn of_presence(sides: &[Option<Item>; 2]) -> Option<Self> {
        match sides {
            [None, _] => Some(Self::Added),
            [_, None] => Some(Self::Removed),
            _ => None,
        }
    }
}

impl Change {
    /// As far as the digests tell.
    pub(super) fn of(sides: [Option<Item>; 2]) -> Self {
        let digests = sides.each_ref().map(|side| Some(side.as_ref()?.digests));
        let is_identical = matches!(digests, [Some(old), Some(new)] if old == new);
        let may_be_same = matches!(digests, [Some(old), Some(new)] if old.fixed == new.fixed);
        let both = if is_identical {
            Status::Same
        } else {
            Status::Changed
        };
        Self {
            status: Status::of_presence(&sides).unwrap_or(both),
            is_identical,
            is_open: may_be_same && !is_identical,
            lines: is_identical.then_some((0, 0)),
            drawing: None,
            remarks: Vec::new(),
            sides,
        }
    }

    /// The new one, if there is one.
    pub fn item(&self) -> &Item {
        let newest = self.sides.iter().flatten().last();
        newest.expect("a change is made from at least one side")
    }

    /// Returns `get` of the old item and of the new one.
    pub(super) fn map_sides<T>(&self, get: impl Fn(&Item) -> T) -> [Option<T>; 2] {
        self.sides.each_ref().map(|side| side.as_ref().map(&get))
    }

    pub(super) fn is_partly_stored(&self) -> bool {
        self.sides.iter().flatten().any(|item| item.is_stored)
    }

    pub fn figures(&self) -> [Resources; 2] {
        let resources = self.map_sides(|item| item.resources);
        resources.map(Option::unwrap_or_default)
    }

    pub fn deltas(&self) -> Vec<Delta> {
        let [old, new] = self.figures();
        Delta::between(&old, &new)
    }

    /// Whether there is nothing to say of it.
    pub fn is_quiet(&self) -> bool {
        self.status == Status::Same && self.deltas().is_empty()
    }

    /// Machine code that was not read counts as rewritten whole: the coarsest alignment there is.
    pub fn lines_at_most(&self) -> (usize, usize) {
        let [removed, added] = self.map_sides(|item| match item.kind {
            CodeKind::Sass if item.arch.sm >= 70 => item.size / 16,
            CodeKind::Sass => item.size / 8,
            _ => 0,
        });
        self.lines
            .unwrap_or((added.unwrap_or(0), removed.unwrap_or(0)))
    }

    /// By its gravest figure that grew, and then by how much.
    pub(super) fn rank(&self) -> (Reverse<Option<(u8, i64)>>, Status) {
        let worst = self.deltas().into_iter().find(Delta::is_regression);
        let severity = worst.map(|delta| (delta.metric.gravity, delta.growth()));
        (Reverse(severity), self.status)
    }
}
