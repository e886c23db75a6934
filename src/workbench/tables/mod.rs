//! The viewer's tables. Each keeps row numbers, and formats only the rows that are on screen.

mod changes;
mod coverage;
mod filter;
mod functions;
mod opcode_query;
mod sizes;
mod table;
mod variables;

pub(crate) use opcode_query::{OpcodeCounts, OpcodeMatches, OpcodeQuery};
pub(crate) use table::{EntryOrFunction, TableSource};

use super::node::InputNode;
use super::scroll::{CursorMotion, ScrollState};
use super::subject::{ChangeKey, ViewerTab};
use crate::inspect::index::WordFilter;
use crate::listing::TableColumn;
use table::TableModel;

/// A table with its cursor and its filter.
pub(crate) struct TableState {
    pub(super) key: (InputNode, ViewerTab),
    pub source: TableSource,
    rows: Box<dyn TableModel>,
    shown: Vec<u32>,
    pub scroll: ScrollState,
    pub filter: String,
}

impl TableState {
    pub(super) fn new(key: (InputNode, ViewerTab), source: TableSource) -> Self {
        let mut rows: Box<dyn TableModel> = match key.1 {
            ViewerTab::Diff => Box::<changes::ChangeTable>::default(),
            ViewerTab::Size => Box::<sizes::SizeTable>::default(),
            ViewerTab::Gpu => Box::<coverage::CoverageTable>::default(),
            ViewerTab::Variables => Box::<variables::VariableTable>::default(),
            _ => Box::<functions::ResourceTable>::default(),
        };
        Self {
            key,
            shown: rows.select(&source, ""),
            rows,
            source,
            scroll: ScrollState::default(),
            filter: String::new(),
        }
    }

    /// Switches to a newer source, and keeps the cursor on its row while others are added around
    /// it.
    pub(super) fn update(&mut self, source: TableSource) {
        if self.source.is_same(&source) {
            return;
        }
        let cursor = self.scroll.cursor;
        let has_moved = (1..self.len()).contains(&cursor);
        let selected = has_moved.then(|| self.identity(cursor));
        self.source = source;
        self.shown = self.rows.select(&self.source, &self.filter);
        if let Some(id) = selected
            && let Some(row) = (0..self.len()).find(|&row| self.identity(row) == id)
        {
            self.scroll
                .jump(row, cursor.saturating_sub(self.scroll.top));
        }
    }

    fn identity(&self, row: usize) -> u64 {
        self.rows.identity(&self.source, self.shown[row] as usize)
    }

    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn columns(&self) -> Vec<TableColumn<'_>> {
        self.rows.columns(&self.source, &self.shown)
    }

    pub fn summary(&self) -> String {
        self.rows.summary(&self.source, self.len())
    }

    pub fn full_name(&self, row: usize) -> String {
        let position = self.shown[row] as usize;
        self.rows.name_prefix(&self.source, position) + &self.columns()[0].cell(row, usize::MAX)
    }

    pub fn set_filter(&mut self, text: &str) {
        text.clone_into(&mut self.filter);
        self.restart_at(0);
    }

    pub fn order_by(&mut self, heading: Option<usize>) {
        self.rows.order_by(heading);
        self.restart_at(0);
    }

    pub fn reverse(&mut self) {
        self.rows.reverse();
        self.restart_at(0);
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        self.scroll.apply(motion, self.len());
    }

    pub fn cursor_row(&self) -> Option<usize> {
        Some(self.scroll.cursor).filter(|&row| row < self.len())
    }

    /// Returns the opcode search that the filter's `op:` words request.
    pub(super) fn opcode_query(&self) -> Option<OpcodeQuery> {
        let (words, pattern) = opcode_query::split(&self.filter);
        let pattern = pattern.filter(|_| self.key.1 == ViewerTab::Functions)?;
        let words = WordFilter::new(&words);
        let is_allowed =
            |&entry: &usize| words.allows_arch(self.source.indexed.file.entries[entry].arch);
        let entries = self.source.entries().filter(is_allowed).collect();
        Some(OpcodeQuery { pattern, entries })
    }

    pub(super) fn location(&self) -> Option<EntryOrFunction> {
        self.location_at(self.scroll.cursor)
    }

    pub(super) fn location_at(&self, row: usize) -> Option<EntryOrFunction> {
        self.rows
            .location(&self.source, *self.shown.get(row)? as usize)
    }

    /// Returns the function under the cursor, if the table is a comparison.
    pub(super) fn change(&self) -> Option<ChangeKey> {
        let position = *self.shown.get(self.scroll.cursor)? as usize;
        let item = self.source.comparison.as_ref()?.functions[position].item();
        Some(ChangeKey {
            position,
            name: item.name.clone(),
            arch: item.arch,
        })
    }

    pub(super) fn descend(&mut self) -> bool {
        let position = self.shown.get(self.scroll.cursor);
        let descended =
            position.is_some_and(|&position| self.rows.descend(&self.source, position as usize));
        if descended {
            self.set_filter("");
        }
        descended
    }

    /// Clears the filter, or else goes up a level. Returns false if it did neither.
    pub(super) fn back(&mut self) -> bool {
        let row = match self.filter.is_empty() {
            true => self.rows.ascend(),
            false => Some(0),
        };
        if let Some(row) = row {
            self.filter.clear();
            self.restart_at(row);
        }
        row.is_some()
    }

    fn restart_at(&mut self, row: usize) {
        self.shown = self.rows.select(&self.source, &self.filter);
        self.scroll.jump(row, 3);
    }
}
