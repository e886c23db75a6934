//! The cursors of the side-by-side view. One column leads, and the other two follow it.

use std::sync::Arc;

use crate::listing::SideBySide;
use crate::listing::side_by_side::{Lit, SASS, SOURCE};
use crate::model::Location;
use crate::workbench::scroll::{Motion, Scroll};

pub(crate) struct Columns {
    pub texts: Arc<SideBySide>,
    pub leader: usize,
    pub scrolls: [Scroll; 3],
    pub lit: Lit,
}

impl Columns {
    /// Creates the view. After a rebuild, it stays on the source line that `earlier` was on.
    pub(super) fn new(texts: Arc<SideBySide>, earlier: Option<&Self>) -> Self {
        let mut columns = Self {
            leader: SASS,
            scrolls: Default::default(),
            lit: Lit::default(),
            texts,
        };
        columns.move_cursor(Motion::To(columns.texts.first_row()));
        let sources = &columns.texts.sources;
        if let Some(earlier) = earlier
            && let Some(location) = earlier.location()
            && let Some(source) = sources.iter().position(|(path, _)| *path == location.path)
        {
            columns.lit.source = source;
            columns.scrolls[SOURCE] = earlier.scrolls[SOURCE];
        }
        if !columns.texts.sources.is_empty() {
            columns.leader = SOURCE;
            columns.move_cursor(Motion::To(columns.scrolls[SOURCE].cursor));
        }
        columns
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        let listing = self.texts.column(self.leader, self.lit.source);
        let scroll = &mut self.scrolls[self.leader];
        scroll.apply(motion, listing.map_or(0, |listing| listing.len()));
        self.lit = self.texts.lit(self.leader, self.lit.source, scroll.cursor);
        for column in (0..self.scrolls.len()).filter(|&column| column != self.leader) {
            // The column scrolls to the longest run, since a line's first instruction is often
            // hoisted far from the rest.
            let runs = self.lit.rows[column].chunk_by(|above, below| above + 2 >= *below);
            if let Some(longest) = runs.rev().max_by_key(|run| run.len()) {
                self.scrolls[column].show(longest[0]);
            }
        }
    }

    pub(super) fn lead_with_sass(&mut self, row: usize) {
        self.leader = SASS;
        self.scrolls[SASS].show(row);
        self.move_cursor(Motion::To(row));
    }

    /// Makes the neighbouring column the leader. Returns false at either edge.
    pub fn change_leader(&mut self, by: isize) -> bool {
        let exists = |&column: &usize| {
            column <= SASS && self.texts.column(column, self.lit.source).is_some()
        };
        let next = self.leader.checked_add_signed(by).filter(exists);
        self.leader = next.unwrap_or(self.leader);
        next.is_some()
    }

    pub fn location(&self) -> Option<Location> {
        let (path, _) = self.texts.sources.get(self.lit.source)?;
        Some(Location::line(path, self.scrolls[SOURCE].cursor + 1))
    }
}
