//! The viewer's tables. Each keeps only row numbers, and words the few rows that are on screen.

mod changes;
mod coverage;
mod filter;
mod functions;
mod question;
mod sizes;
mod table;
mod variables;

pub(crate) use question::{Answer, Counts, Question};
pub(crate) use table::{Heading, Source, Spot, Table};

use super::node::Node;
use super::scroll::{Motion, Scroll};
use super::subject::{ChangeKey, Tab};
use crate::inspect::index::Words;

/// A table with its cursor and its filter.
pub(crate) struct Sheet {
    pub(super) key: (Node, Tab),
    pub source: Source,
    pub table: Box<dyn Table>,
    pub scroll: Scroll,
    pub filter: String,
}

fn new_table(tab: Tab) -> Box<dyn Table> {
    match tab {
        Tab::Diff => Box::<changes::Changes>::default(),
        Tab::Size => Box::<sizes::Sizes>::default(),
        Tab::Gpu => Box::<coverage::Kernels>::default(),
        Tab::Variables => Box::<variables::Variables>::default(),
        _ => Box::<functions::Functions>::default(),
    }
}

impl Sheet {
    pub(super) fn new(key: (Node, Tab), source: Source) -> Self {
        let mut table = new_table(key.1);
        table.refresh(&source, "");
        Self {
            key,
            source,
            table,
            scroll: Scroll::default(),
            filter: String::new(),
        }
    }

    /// Keeps the cursor on its row while others stream in around it.
    pub(super) fn follow(&mut self, source: Source) {
        if self.source.is_same(&source) {
            return;
        }
        let cursor = self.scroll.cursor;
        let selected = (1..self.table.len())
            .contains(&cursor)
            .then(|| self.table.identity(cursor));
        self.source = source;
        self.table.refresh(&self.source, &self.filter);
        if let Some(row) = selected
            .and_then(|id| (0..self.table.len()).find(|&row| self.table.identity(row) == id))
        {
            self.scroll
                .jump(row, cursor.saturating_sub(self.scroll.top));
        }
    }

    pub fn set_filter(&mut self, text: &str) {
        text.clone_into(&mut self.filter);
        self.restart_at(0);
    }

    pub fn order_by(&mut self, heading: Option<usize>) {
        self.table.order_by(heading);
        self.restart_at(0);
    }

    pub fn reverse(&mut self) {
        self.table.reverse();
        self.restart_at(0);
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        self.scroll.apply(motion, self.table.len());
    }

    pub fn cursor_row(&self) -> Option<usize> {
        Some(self.scroll.cursor).filter(|&row| row < self.table.len())
    }

    /// What the filter asks of the instructions.
    pub(super) fn question(&self) -> Option<Question> {
        let (words, pattern) = question::split(&self.filter);
        let (pattern, words) = (
            pattern.filter(|_| self.key.1 == Tab::Functions)?,
            Words::new(&words),
        );
        let is_allowed = |&entry: &usize| words.allow(self.source.indexed.file.entries[entry].arch);
        Some(Question {
            search: pattern.parse(),
            entries: self.source.entries().filter(is_allowed).collect(),
        })
    }

    pub(super) fn spot(&self) -> Option<Spot> {
        self.table.spot(&self.source, self.cursor_row()?)
    }

    pub(super) fn change(&self) -> Option<ChangeKey> {
        self.table.change(self.cursor_row()?)
    }

    pub(super) fn descend(&mut self) -> bool {
        let descended = self
            .cursor_row()
            .is_some_and(|row| self.table.descend(&self.source, row));
        if descended {
            self.set_filter("");
        }
        descended
    }

    /// Clears the filter, or else goes up a level. Returns whether there was either.
    pub(super) fn back(&mut self) -> bool {
        let row = if self.filter.is_empty() {
            self.table.ascend()
        } else {
            Some(0)
        };
        if let Some(row) = row {
            self.filter.clear();
            self.restart_at(row);
        }
        row.is_some()
    }

    fn restart_at(&mut self, row: usize) {
        self.table.refresh(&self.source, &self.filter);
        self.scroll.jump(row, 3);
    }
}
