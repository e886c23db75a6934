//! The list of problems from the build, the files, the project and the analysis.

use super::scroll::{CursorMotion, ScrollState};
use crate::model::{Diagnostic, SuggestedFix};

pub(crate) struct ProblemList {
    list: Vec<Diagnostic>,
    scroll: ScrollState,
    /// The diagnostics from startup, which stay for the whole session.
    notes: Vec<Diagnostic>,
}

impl ProblemList {
    pub(super) fn new(notes: Vec<Diagnostic>) -> Self {
        Self {
            list: Vec::new(),
            scroll: ScrollState::default(),
            notes,
        }
    }

    pub fn list(&self) -> &[Diagnostic] {
        &self.list
    }

    pub fn cursor(&self) -> usize {
        self.scroll.cursor
    }

    pub fn selected(&self) -> Option<&Diagnostic> {
        self.list.get(self.scroll.cursor)
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        self.scroll.apply(motion, self.list.len());
    }

    pub(super) fn replace(&mut self, problems: Vec<Diagnostic>) {
        self.list = problems;
        self.list.extend(self.notes.iter().cloned());
        self.list.sort_by_key(|problem| problem.severity);
        self.scroll.cursor = self.scroll.cursor.min(self.list.len().saturating_sub(1));
    }

    /// Returns the selected problem's fix, or else the first available fix, with the problem's
    /// index.
    pub(super) fn fix(&self) -> Option<(usize, &SuggestedFix)> {
        let mut positions = std::iter::once(self.scroll.cursor).chain(0..self.list.len());
        positions.find_map(|position| Some((position, self.list.get(position)?.fix.as_ref()?)))
    }
}
