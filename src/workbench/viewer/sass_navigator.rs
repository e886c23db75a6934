//! The state of SASS navigation: the highlighted register, the followed branches, and the findings.

use std::sync::Arc;

use crate::code::Access;
use crate::engine::analysis::Insight;
use crate::listing::{Life, Listing, MachineCode, Role, Span};
use crate::model::text;

/// A kind of place in SASS that the user can jump to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landmark {
    Loop,
    Spill,
    Finding,
}

#[derive(Default)]
pub(crate) struct Reading {
    listing: Option<Arc<Listing>>,
    analysis: Option<Arc<Insight>>,
    /// The highlighted register's uses, with the row where it was chosen and its index in that row.
    highlight: Option<(Life, (usize, usize))>,
    /// The rows of the branches that the user has followed.
    history: Vec<usize>,
}

impl Reading {
    pub(super) fn update(&mut self, listing: Option<Arc<Listing>>, analysis: Option<Arc<Insight>>) {
        if self.listing.as_ref().map(Arc::as_ptr) != listing.as_ref().map(Arc::as_ptr) {
            self.listing = listing;
            self.highlight = None;
            self.history.clear();
        }
        self.analysis = analysis;
    }

    pub fn code(&self) -> Option<&MachineCode> {
        self.listing.as_ref()?.machine.as_ref()
    }

    pub fn can_go_back(&self) -> bool {
        self.highlight.is_some() || !self.history.is_empty()
    }

    pub fn light(&self, row: usize, spans: &mut [Span]) {
        if let Some((life, _)) = &self.highlight {
            life.light(row, spans);
        }
    }

    pub fn finding_at(&self, row: usize) -> Option<Span> {
        let (function, offset) = self.code()?.address(row)?;
        let code = self.analysis.as_ref()?.mark(function, offset)?;
        Some(Role::Error.span(format!("◂ {}", code.slug())))
    }

    /// Returns the message of the finding on this row.
    pub(in crate::workbench) fn message_at(&self, row: usize) -> Option<&str> {
        let (function, offset) = self.code()?.address(row)?;
        let mut findings = self.analysis.as_ref()?.study(function)?.findings.iter();
        let finding = findings.find(|finding| finding.offsets.contains(&offset))?;
        Some(&finding.diagnostic.message)
    }

    pub fn rows_of(&self, landmark: Landmark) -> Vec<usize> {
        let Some(code) = self.code() else {
            return Vec::new();
        };
        match landmark {
            Landmark::Loop => code.loop_rows(),
            Landmark::Spill => code.spill_rows(),
            Landmark::Finding => {
                let mut rows = Vec::new();
                for analyzed in self.analysis.iter().flat_map(|analysis| &analysis.studies) {
                    let offsets = analyzed.findings.iter().filter_map(|f| f.offsets.first());
                    rows.extend(offsets.filter_map(|&at| code.row_of(&analyzed.function.name, at)));
                }
                rows
            }
        }
    }

    /// Returns the rows that use the highlighted register, if there is one.
    pub(super) fn highlighted_rows(&self) -> Option<Vec<usize>> {
        Some(self.highlight.as_ref()?.0.uses.keys().copied().collect())
    }

    /// Highlights the row's first or next register. After the last register, it clears the
    /// highlight.
    pub(super) fn highlight_next(&mut self, row: usize) -> Option<String> {
        let nth = match self.highlight {
            Some((_, (same, nth))) if same == row => nth + 1,
            _ => 0,
        };
        self.highlight = self.code()?.life(row, nth).map(|life| (life, (row, nth)));
        let (life, _) = self.highlight.as_ref()?;
        let [writes, reads] = [Access::Write, Access::Read].map(|wanted| {
            let rows = life.uses.values();
            let rows = rows.filter(|uses| uses.iter().any(|(_, access)| *access == wanted));
            text::count(rows.count(), "place")
        });
        let name = &life.name;
        Some(format!("{name} is written in {writes} and read in {reads}"))
    }

    pub(super) fn clear_highlight(&mut self) -> bool {
        self.highlight.take().is_some()
    }

    pub(super) fn follow_branch(&mut self, row: usize) -> Option<usize> {
        let target = self.code()?.target(row)?;
        self.history.push(row);
        Some(target)
    }

    pub(super) fn return_from_branch(&mut self) -> Option<usize> {
        self.history.pop()
    }
}
