//! The size table, whose groups open level by level down to the code.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::inspect::index::WordFilter;
use crate::inspect::size::{self, SizeAxis, SizeGroup, SizePiece};
use crate::listing::{TableColumn, table};
use crate::model::{name, text};
use crate::workbench::files::IndexedFile;
use crate::workbench::node::FilePart;

const BAR_WIDTH: usize = 14;

/// A group that the user has opened. Its label finds it again while the index grows.
struct OpenedGroup {
    axis: SizeAxis,
    label: String,
    row: usize,
}

pub(super) struct SizeTable {
    path: Vec<OpenedGroup>,
    axis: SizeAxis,
    /// The source of `pieces` and `groups`. It is `None` after the path or the axis changes.
    made_from: Option<TableSource>,
    pieces: Vec<SizePiece>,
    groups: Vec<SizeGroup>,
    /// Each group's label in lower case.
    searchable: Vec<String>,
}

impl Default for SizeTable {
    fn default() -> Self {
        Self {
            path: Vec::new(),
            axis: SizeAxis::Arch,
            made_from: None,
            pieces: Vec::new(),
            groups: Vec::new(),
            searchable: Vec::new(),
        }
    }
}

impl SizeTable {
    fn group(&self, source: &TableSource, chosen: &[u32], axis: SizeAxis) -> Vec<SizeGroup> {
        let IndexedFile { file, index, .. } = &source.indexed;
        size::group(file, index, &self.pieces, chosen, axis)
    }

    fn regroup(&mut self, source: &TableSource) {
        self.pieces = size::pieces(&source.indexed.file, &source.indexed.index);
        let mut chosen = match source.part {
            FilePart::Member(member) => size::select(&self.pieces, None, Some(member)),
            FilePart::Entry(_) => size::select(&self.pieces, Some(source.entries()), None),
            _ => size::select(&self.pieces, None, None),
        };
        for step in &self.path {
            let groups = self.group(source, &chosen, step.axis);
            let opened = groups.into_iter().find(|group| group.label == step.label);
            chosen = opened.map(|group| group.pieces).unwrap_or_default();
        }
        self.groups = self.group(source, &chosen, self.axis);
        let labels = self.groups.iter().map(|group| &group.label);
        self.searchable = labels.map(|label| label.to_ascii_lowercase()).collect();
        self.made_from = Some(source.clone());
    }

    /// Returns the first entry that is identical to this group's entry, if that is a copy.
    fn original(&self, source: &TableSource, group: &SizeGroup) -> Option<usize> {
        if self.axis != SizeAxis::Entry {
            return None;
        }
        let (entry, _) = self.code_of(group).next()?;
        let mut twins = source.indexed.twins.iter();
        let copies = twins.find(|twins| twins.entries[1..].contains(&entry))?;
        Some(copies.entries[0])
    }

    /// Returns the entry of each piece of code in the group, with its function if it has one.
    fn code_of(&self, group: &SizeGroup) -> impl Iterator<Item = (usize, Option<u32>)> {
        let pieces = group.pieces.iter();
        pieces.filter_map(|&piece| self.pieces[piece as usize].code())
    }
}

impl TableModel for SizeTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        let made_from = self.made_from.as_ref();
        if made_from.is_none_or(|old| !old.is_same(source)) {
            self.regroup(source);
        }
        let words = WordFilter::literal(filter);
        (0..self.groups.len() as u32)
            .filter(|&group| words.matches_text(&self.searchable[group as usize]))
            .collect()
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let title = format!("by {}", self.axis.slug());
        let original = |group: &SizeGroup| self.original(source, group);
        let instances = &source.indexed.index.instances;
        table::sizes(&self.groups, shown, title, instances, BAR_WIDTH, original)
            .into_screen_columns()
    }

    fn summary(&self, source: &TableSource, _: usize) -> String {
        let labels = self.path.iter().map(|step| name::shorten(&step.label, 28));
        let breadcrumbs: String = labels.map(|label| label + " › ").collect();
        let stored = text::size(self.groups.iter().map(|group| group.stored).sum());
        let unpacked = text::size(self.groups.iter().map(|group| group.unpacked).sum());
        let mut summary = format!("{breadcrumbs}{stored}, or {unpacked} unpacked");
        let twins = &source.indexed.twins;
        if self.path.is_empty() && source.part == FilePart::Whole && !twins.is_empty() {
            let repeats = twins.iter().map(|twins| twins.entries.len() - 1).sum();
            let wasted = text::size(twins.iter().map(|twins| twins.wasted).sum());
            let repeats = text::count(repeats, "identical entry");
            summary += &format!("; {repeats} take {wasted}");
        }
        summary
    }

    /// Returns the entry of the row's first piece, and the function if the row is a single one.
    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        let mut code = self.code_of(&self.groups[position]);
        let (entry, name) = code.next()?;
        let function = name.filter(|_| code.all(|(_, other)| other == name));
        Some(source.location(entry as u32, function))
    }

    fn identity(&self, _: &TableSource, position: usize) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.groups[position].label)
    }

    fn order_by(&mut self, _: Option<usize>) {
        let file = self.made_from.take().map(|source| source.indexed.file);
        let has_members = file.is_some_and(|file| file.members.iter().any(|m| m.name.is_some()));
        let axes = SizeAxis::ALL.into_iter().cycle();
        let mut later = axes.skip_while(|&axis| axis != self.axis).skip(1);
        let next = later.find(|&axis| has_members || axis != SizeAxis::Member);
        self.axis = next.unwrap_or(self.axis);
    }

    /// Opens the row by the first axis that splits it.
    fn descend(&mut self, source: &TableSource, position: usize) -> bool {
        let group = &self.groups[position];
        let mut axes = SizeAxis::ALL.into_iter();
        let Some(next) = axes.find(|&axis| self.group(source, &group.pieces, axis).len() > 1)
        else {
            return false;
        };
        self.path.push(OpenedGroup {
            axis: self.axis,
            label: group.label.clone(),
            row: position,
        });
        self.axis = next;
        self.made_from = None;
        true
    }

    fn ascend(&mut self) -> Option<usize> {
        let step = self.path.pop()?;
        self.axis = step.axis;
        self.made_from = None;
        Some(step.row)
    }
}
