//! Where the bytes go, as bars that open one inside another, down to the code.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::table::{Heading, Source, Spot, Table, heading};
use crate::inspect::index::Words;
use crate::inspect::size::{self, Axis, Group, Piece};
use crate::listing::{Role, Span};
use crate::model::{name, text};
use crate::workbench::node::Part;

const BAR_WIDTH: usize = 14;

/// A group that has been opened. It is found again by its label while the index grows.
struct Step {
    axis: Axis,
    label: String,
    row: usize,
}

pub(super) struct Sizes {
    path: Vec<Step>,
    axis: Axis,
    /// What `pieces` and `groups` were made from; `None` after a change of path or axis.
    made_from: Option<Source>,
    pieces: Vec<Piece>,
    groups: Vec<Group>,
    /// Each group's label in lower case.
    searchable: Vec<String>,
    shown: Vec<usize>,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            path: Vec::new(),
            axis: Axis::Arch,
            made_from: None,
            pieces: Vec::new(),
            groups: Vec::new(),
            searchable: Vec::new(),
            shown: Vec::new(),
        }
    }
}

impl Sizes {
    fn group(&self, source: &Source, chosen: &[u32], axis: Axis) -> Vec<Group> {
        size::group(
            &source.indexed.file,
            &source.indexed.index,
            &self.pieces,
            chosen,
            axis,
        )
    }

    fn regroup(&mut self, source: &Source) {
        self.pieces = size::pieces(&source.indexed.file, &source.indexed.index);
        let mut chosen = match source.part {
            Part::Member(member) => size::select(&self.pieces, None, Some(member)),
            Part::Entry(_) => size::select(&self.pieces, Some(source.entries()), None),
            _ => size::select(&self.pieces, None, None),
        };
        for step in &self.path {
            let opened = self
                .group(source, &chosen, step.axis)
                .into_iter()
                .find(|group| group.label == step.label);
            chosen = opened.map(|group| group.pieces).unwrap_or_default();
        }
        self.groups = self.group(source, &chosen, self.axis);
        self.searchable = self
            .groups
            .iter()
            .map(|group| group.label.to_ascii_lowercase())
            .collect();
        self.made_from = Some(source.clone());
    }

    fn total(&self, figure: fn(&Group) -> u64) -> u64 {
        self.groups.iter().map(figure).sum()
    }

    fn row(&self, row: usize) -> &Group {
        &self.groups[self.shown[row]]
    }

    /// The first entry that this row's entry is a copy of.
    fn original(&self, source: &Source, row: usize) -> Option<usize> {
        let entry = self
            .spot(source, row)
            .filter(|_| self.axis == Axis::Entry)?
            .entry;
        let twins = source
            .indexed
            .twins
            .iter()
            .find(|twins| twins.entries[1..].contains(&entry))?;
        Some(twins.entries[0])
    }
}

impl Table for Sizes {
    fn refresh(&mut self, source: &Source, filter: &str) {
        if !self
            .made_from
            .as_ref()
            .is_some_and(|old| old.is_same(source))
        {
            self.regroup(source);
        }
        let words = Words::literal(filter);
        self.shown = (0..self.groups.len())
            .filter(|&group| words.are_in_text(&self.searchable[group]))
            .collect();
    }

    fn headings(&self) -> Vec<Heading> {
        vec![
            heading(&format!("by {}", self.axis.slug()), 0, false, 0),
            heading("stored", 8, true, 0),
            heading("share", 6, true, 2),
            heading("", BAR_WIDTH, false, 1),
            heading("unpacked", 8, true, 1),
        ]
    }

    fn len(&self) -> usize {
        self.shown.len()
    }

    fn cells(&self, source: &Source, row: usize, width: usize) -> Vec<Span> {
        let group = self.row(row);
        let label = match self.original(source, row) {
            Some(original) => {
                Role::Warning.span(format!("same as #{}: {}", original + 1, group.label))
            }
            None if group.label.starts_with('(') && !group.label.starts_with("(anon") => {
                Role::Faint.span(&group.label)
            }
            None => Role::Plain.span(name::shorten(&group.label, width)),
        };
        vec![
            label,
            Role::Plain.span(text::size(group.stored)),
            Role::Faint.span(text::percent(
                group.stored,
                self.total(|group| group.stored),
            )),
            Role::Type.span(text::bar(group.stored, self.groups[0].stored, BAR_WIDTH)),
            Role::Faint.span(text::size(group.unpacked)),
        ]
    }

    fn summary(&self, source: &Source) -> String {
        let trail: String = self
            .path
            .iter()
            .map(|step| name::shorten(&step.label, 28) + " › ")
            .collect();
        let (stored, unpacked) = (
            self.total(|group| group.stored),
            self.total(|group| group.unpacked),
        );
        let twins = &source.indexed.twins;
        let repeats: usize = twins.iter().map(|twins| twins.entries.len() - 1).sum();
        let wasted = text::size(twins.iter().map(|twins| twins.wasted).sum());
        let is_top = self.path.is_empty() && source.part == Part::Whole;
        let remark = (is_top && repeats > 0).then(|| {
            format!(
                "; {} take {wasted}",
                text::count(repeats, "identical entry")
            )
        });
        format!(
            "{trail}{}, or {} unpacked{}",
            text::size(stored),
            text::size(unpacked),
            remark.unwrap_or_default()
        )
    }

    fn whole_name(&self, _: &Source, row: usize) -> String {
        self.row(row).label.clone()
    }

    /// A function if the row is one; else the entry of its first piece.
    fn spot(&self, source: &Source, row: usize) -> Option<Spot> {
        let pieces = &self.row(row).pieces;
        let mut code = pieces
            .iter()
            .filter_map(|&piece| self.pieces[piece as usize].code());
        let (entry, name) = code.next()?;
        Some(source.spot(
            entry as u32,
            name.filter(|_| code.all(|(_, other)| other == name)),
        ))
    }

    fn identity(&self, row: usize) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.row(row).label)
    }

    fn order_by(&mut self, _: Option<usize>) {
        let axes = Axis::ALL
            .into_iter()
            .cycle()
            .skip_while(|&axis| axis != self.axis);
        let mut members = self
            .made_from
            .iter()
            .flat_map(|source| &source.indexed.file.members);
        let has_members = members.any(|member| member.name.is_some());
        let next = axes
            .skip(1)
            .find(|&axis| has_members || axis != Axis::Member);
        (self.axis, self.made_from) = (next.unwrap_or(self.axis), None);
    }

    /// Opens the row by the first axis that splits it.
    fn descend(&mut self, source: &Source, row: usize) -> bool {
        let group = self.row(row);
        let mut axes = Axis::ALL.into_iter();
        let Some(next) = axes.find(|&axis| self.group(source, &group.pieces, axis).len() > 1)
        else {
            return false;
        };
        let step = Step {
            axis: self.axis,
            label: group.label.clone(),
            row: self.shown[row],
        };
        self.path.push(step);
        (self.axis, self.made_from) = (next, None);
        true
    }

    fn ascend(&mut self) -> Option<usize> {
        let step = self.path.pop()?;
        (self.axis, self.made_from) = (step.axis, None);
        Some(step.row)
    }
}
