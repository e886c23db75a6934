//! Searching the viewer's text.

use std::sync::Arc;

use crate::listing::{Listing, Query};

pub(crate) struct Search {
    pub query: Query,
    /// The lines of `listing` that match.
    pub lines: Vec<usize>,
    listing: Option<Arc<Listing>>,
}

impl Search {
    pub(super) fn new(text: &str) -> Option<Self> {
        Query::new(text).map(|query| Self {
            query,
            lines: Vec::new(),
            listing: None,
        })
    }

    pub(super) fn follow(&mut self, listing: Option<Arc<Listing>>) {
        if self.listing.as_ref().map(Arc::as_ptr) != listing.as_ref().map(Arc::as_ptr) {
            self.lines = listing
                .iter()
                .flat_map(|listing| listing.matching_lines(&self.query))
                .collect();
            self.listing = listing;
        }
    }

    /// The first match from this line on. Like the next, it wraps around.
    pub(super) fn onward_from(&self, line: usize) -> Option<usize> {
        self.lines
            .iter()
            .find(|&&found| found >= line)
            .or(self.lines.first())
            .copied()
    }

    pub(super) fn before(&self, line: usize) -> Option<usize> {
        self.lines
            .iter()
            .rfind(|&&found| found < line)
            .or(self.lines.last())
            .copied()
    }
}
