//! The viewer's tables. Each keeps only row numbers, and words the few rows that are on screen.

mod coverage;
mod filter;
mod functions;
mod sizes;
mod variables;

use std::sync::Arc;

use super::indices::Indexed;
use super::{Motion, Node, Part, Scroll, Tab};
use crate::listing::Span;
use crate::model::Arch;

pub(crate) struct Heading {
    pub title: String,
    /// 0 for the one column that takes the rest.
    pub width: usize,
    pub is_figure: bool,
    /// In a narrow pane the higher ranks go first.
    pub rank: u8,
}

fn heading(title: &str, width: usize, is_figure: bool, rank: u8) -> Heading {
    let title = title.to_owned();
    Heading {
        title,
        width,
        is_figure,
        rank,
    }
}

/// What a table is made from.
#[derive(Clone)]
pub(crate) struct Source {
    pub indexed: Indexed,
    pub part: Part,
    pub gpu: Arch,
}

/// A place in a file: an entry, and perhaps a function in it by its mangled name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub entry: usize,
    pub function: Option<Arc<str>>,
}

pub(crate) trait Table {
    /// Derives the rows again, from a newer source or after a change of filter or order.
    fn refresh(&mut self, source: &Source, filter: &str);
    fn headings(&self) -> Vec<Heading>;
    fn len(&self) -> usize;
    /// One per heading. `width` is that of the column that takes the rest.
    fn cells(&self, source: &Source, row: usize, width: usize) -> Vec<Span>;
    /// A line above the rows.
    fn summary(&self, source: &Source) -> String;
    /// The row's name in full, for under the rows.
    fn whole_name(&self, source: &Source, row: usize) -> String;
    fn spot(&self, source: &Source, row: usize) -> Option<Spot>;
    /// Tells a row from all others, across refreshes.
    fn identity(&self, row: usize) -> u64;

    /// Sorts or groups by the column under this heading, or by the next one.
    fn order_by(&mut self, _heading: Option<usize>) {}
    fn reverse(&mut self) {}

    /// Returns whether there was a level below this row.
    fn descend(&mut self, _source: &Source, _row: usize) -> bool {
        false
    }

    /// Returns the row to come back to, if there was a level above.
    fn ascend(&mut self) -> Option<usize> {
        None
    }
}

/// A table with its cursor and its filter.
pub(crate) struct Sheet {
    pub(super) key: (Node, Tab),
    pub source: Source,
    pub table: Box<dyn Table>,
    pub scroll: Scroll,
    pub filter: String,
}

impl Source {
    fn entries(&self) -> std::ops::Range<usize> {
        self.part.entries(&self.indexed.file)
    }

    fn is_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.indexed, &other.indexed);
        Arc::ptr_eq(&ours.index, &theirs.index)
            && Arc::ptr_eq(&ours.twins, &theirs.twins)
            && self.gpu == other.gpu
    }

    fn spot(&self, entry: u32, name: Option<u32>) -> Spot {
        Spot {
            entry: entry as usize,
            function: name.map(|name| Arc::clone(&self.indexed.index.name(name).mangled)),
        }
    }
}

fn new_table(tab: Tab) -> Box<dyn Table> {
    match tab {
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

    pub(super) fn spot(&self) -> Option<Spot> {
        self.table.spot(&self.source, self.cursor_row()?)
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
