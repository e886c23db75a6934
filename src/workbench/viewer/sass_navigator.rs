//! The state of SASS navigation: the highlighted register, the followed branches, and the findings.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::columns::SideBySideState;
use crate::code::RegisterAccess;
use crate::engine::analysis::{AnalyzedAccess, CodeAnalysis, FunctionAnalysis};
use crate::listing::analysis::access_notes;
use crate::listing::{Listing, RegisterUses, SassRows, TextRole, TextSpan};
use crate::model::{DiagnosticCode, text};

/// A kind of place in SASS that the user can jump to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SassLandmark {
    Loop,
    Spill,
    Finding,
}

#[derive(Default)]
pub(crate) struct SassNavigator {
    listing: Option<Arc<Listing>>,
    analysis: Option<Arc<CodeAnalysis>>,
    /// The highlighted register's uses, with the row where it was chosen and its index in that row.
    highlight: Option<(RegisterUses, (usize, usize))>,
    /// The rows of the branches that the user has followed.
    history: Vec<usize>,
}

impl SassNavigator {
    pub(super) fn update(
        &mut self,
        listing: Option<Arc<Listing>>,
        analysis: Option<Arc<CodeAnalysis>>,
    ) {
        if self.listing.as_ref().map(Arc::as_ptr) != listing.as_ref().map(Arc::as_ptr) {
            self.listing = listing;
            self.highlight = None;
            self.history.clear();
        }
        self.analysis = analysis;
    }

    pub fn code(&self) -> Option<&SassRows> {
        self.listing.as_ref()?.sass_rows.as_ref()
    }

    pub fn can_go_back(&self) -> bool {
        self.highlight.is_some() || !self.history.is_empty()
    }

    pub fn apply_highlight(&self, row: usize, spans: &mut [TextSpan]) {
        if let Some((life, _)) = &self.highlight {
            life.highlight(row, spans);
        }
    }

    /// Returns the notes for the end of a row, the most important first, as the last may not fit.
    pub fn notes_at(&self, row: usize) -> Vec<TextSpan> {
        let finding = self.finding_code_at(row);
        let mut notes = Vec::from_iter(finding.map(finding_note));
        if finding != Some(DiagnosticCode::SpillInLoop) {
            let remark = self.listing.as_ref().and_then(|it| it.remark_at(row));
            notes.extend(remark.cloned());
        }
        notes.extend(self.costs_at(row).unwrap_or_default());
        let wait = self.code().and_then(|code| code.wait_at(row));
        notes.extend(wait.map(|wait| TextRole::Faint.span(wait)));
        notes
    }

    fn costs_at(&self, row: usize) -> Option<Vec<TextSpan>> {
        let (function, offset) = self.code()?.address(row)?;
        let analyzed = self.analysis.as_ref()?.function(function)?;
        Some(access_notes(&analyzed.shapes, &analyzed.accesses, offset))
    }

    /// Returns the analysis of the function that `columns` shows.
    fn analysis_of(&self, columns: &SideBySideState) -> Option<&FunctionAnalysis> {
        let (name, _) = self.code()?.address(columns.texts.opening_row())?;
        self.analysis.as_ref()?.function(name)
    }

    /// Returns the worst access of each row of the source that `columns` shows.
    pub fn worst_accesses(&self, columns: &SideBySideState) -> BTreeMap<usize, &AnalyzedAccess> {
        let accesses = self.analysis_of(columns).map_or(&[][..], |it| &it.accesses);
        columns
            .texts
            .worst_accesses(columns.highlight.source, accesses)
    }

    /// Returns a note for each row of that source which has a finding.
    pub fn findings_in_source(&self, columns: &SideBySideState) -> BTreeMap<usize, TextSpan> {
        let source = columns.texts.sources.get(columns.highlight.source);
        let findings = self.analysis_of(columns).map_or(&[][..], |it| &it.findings);
        let mut notes = BTreeMap::new();
        for finding in findings.iter().rev().map(|found| &found.diagnostic) {
            if let Some(location) = &finding.location
                && source.is_some_and(|(path, _)| *path == location.path)
            {
                notes.insert(location.line.saturating_sub(1), finding_note(finding.code));
            }
        }
        notes
    }

    pub fn finding_code_at(&self, row: usize) -> Option<DiagnosticCode> {
        let (function, offset) = self.code()?.address(row)?;
        self.analysis.as_ref()?.finding_at(function, offset)
    }

    /// Returns the message of the finding on this row.
    pub(in crate::workbench) fn message_at(&self, row: usize) -> Option<&str> {
        let (function, offset) = self.code()?.address(row)?;
        let mut findings = self.analysis.as_ref()?.function(function)?.findings.iter();
        let finding = findings.find(|finding| finding.offsets.contains(&offset))?;
        Some(&finding.diagnostic.message)
    }

    pub fn rows_of(&self, landmark: SassLandmark) -> Vec<usize> {
        let Some(code) = self.code() else {
            return Vec::new();
        };
        match landmark {
            SassLandmark::Loop => code.loop_rows.clone(),
            SassLandmark::Spill => code.spill_rows.clone(),
            SassLandmark::Finding => {
                let mut rows = Vec::new();
                for analyzed in self
                    .analysis
                    .iter()
                    .flat_map(|analysis| &analysis.functions)
                {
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
        self.highlight = self
            .code()?
            .register_uses(row, nth)
            .map(|life| (life, (row, nth)));
        let (life, _) = self.highlight.as_ref()?;
        let [writes, reads] = [RegisterAccess::Write, RegisterAccess::Read].map(|wanted| {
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

fn finding_note(code: DiagnosticCode) -> TextSpan {
    TextRole::Warning.span(format!("◂ {}", code.slug()))
}
