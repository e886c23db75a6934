//! Searching the viewer's text.

use std::sync::Arc;

use super::Viewer;
use crate::listing::{Listing, Query};

pub(crate) struct Search {
    pub query: Query,
    /// The lines of `listing` that match.
    pub lines: Vec<usize>,
    listing: Option<Arc<Listing>>,
}

impl Viewer {
    /// Searches for `text`, and goes to its first match from `line` on.
    pub fn search_from(&mut self, text: &str, line: usize) {
        self.search = Query::new(text).map(|query| Search {
            query,
            lines: Vec::new(),
            listing: None,
        });
        self.refresh_search();
        let lines = self.search.as_ref().map_or(&[][..], |search| &search.lines);
        let found = lines.iter().find(|&&found| found >= line).or(lines.first());
        self.show_line(found.copied().unwrap_or(line));
    }

    /// Wraps around at either end.
    pub fn next_match(&mut self, forward: bool) {
        let (Some(search), Some(document)) = (&self.search, self.document()) else {
            return;
        };
        let (lines, cursor) = (&search.lines, document.scroll.cursor);
        let found = if forward {
            lines.iter().find(|&&line| line > cursor).or(lines.first())
        } else {
            lines.iter().rfind(|&&line| line < cursor).or(lines.last())
        };
        found
            .copied()
            .into_iter()
            .for_each(|line| self.show_line(line));
    }

    fn show_line(&mut self, line: usize) {
        if let Some(document) = self.document_mut() {
            document.scroll.show(line);
        }
    }

    pub(super) fn refresh_search(&mut self) {
        let listing = self.listing().cloned();
        let address = |listing: &Option<Arc<Listing>>| listing.as_ref().map(Arc::as_ptr);
        if let Some(search) = self
            .search
            .as_mut()
            .filter(|s| address(&s.listing) != address(&listing))
        {
            search.lines = listing
                .iter()
                .flat_map(|l| l.matching_lines(&search.query))
                .collect();
            search.listing = listing;
        }
    }
}
