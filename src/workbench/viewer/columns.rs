//! The cursors of the side-by-side view. One column leads, and the other two follow it.

use std::sync::Arc;

use crate::listing::SideBySide;
use crate::listing::side_by_side::{RelatedRows, SASS, SOURCE};
use crate::model::DiagnosticLocation;
use crate::workbench::scroll::{CursorMotion, ScrollState};

pub(crate) struct SideBySideState {
    pub texts: Arc<SideBySide>,
    pub leader: usize,
    pub scrolls: [ScrollState; 3],
    pub highlight: RelatedRows,
}

impl SideBySideState {
    /// Creates the view. After a rebuild, it stays on the source line that `earlier` was on.
    pub(super) fn new(texts: Arc<SideBySide>, earlier: Option<&Self>) -> Self {
        let mut columns = Self {
            leader: SASS,
            scrolls: Default::default(),
            highlight: RelatedRows::default(),
            texts,
        };
        columns.move_cursor(CursorMotion::To(columns.texts.first_row()));
        let sources = &columns.texts.sources;
        if let Some(earlier) = earlier
            && let Some(location) = earlier.location()
            && let Some(source) = sources.iter().position(|(path, _)| *path == location.path)
        {
            columns.highlight.source = source;
            columns.scrolls[SOURCE] = earlier.scrolls[SOURCE];
        }
        if !columns.texts.sources.is_empty() {
            columns.leader = SOURCE;
            columns.move_cursor(CursorMotion::To(columns.scrolls[SOURCE].cursor));
        }
        columns
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        let listing = self.texts.column(self.leader, self.highlight.source);
        let scroll = &mut self.scrolls[self.leader];
        scroll.apply(motion, listing.map_or(0, |listing| listing.len()));
        self.highlight = self
            .texts
            .related_rows(self.leader, self.highlight.source, scroll.cursor);
        for column in (0..self.scrolls.len()).filter(|&column| column != self.leader) {
            // The column scrolls to the longest run, since a line's first instruction is often
            // hoisted far from the rest.
            let runs = self.highlight.rows[column].chunk_by(|above, below| above + 2 >= *below);
            if let Some(longest) = runs.rev().max_by_key(|run| run.len()) {
                self.scrolls[column].show(longest[0]);
            }
        }
    }

    pub(super) fn lead_with_sass(&mut self, row: usize) {
        self.leader = SASS;
        self.scrolls[SASS].show(row);
        self.move_cursor(CursorMotion::To(row));
    }

    /// Makes the neighbouring column the leader. Returns false at either edge.
    pub fn change_leader(&mut self, by: isize) -> bool {
        let exists = |&column: &usize| {
            column <= SASS && self.texts.column(column, self.highlight.source).is_some()
        };
        let next = self.leader.checked_add_signed(by).filter(exists);
        self.leader = next.unwrap_or(self.leader);
        next.is_some()
    }

    pub fn location(&self) -> Option<DiagnosticLocation> {
        let (path, _) = self.texts.sources.get(self.highlight.source)?;
        Some(DiagnosticLocation::line(
            path,
            self.scrolls[SOURCE].cursor + 1,
        ))
    }
}
