//! What the newest link is compared with, and the list of its functions, changes and kept calls.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Subject, Tab, Workbench};
use crate::explain::Report;
use crate::listing::diff::{self, Side, Status};
use crate::listing::{Role, Span};

/// Up to this much PTX, the lines that changed are counted after every link.
const QUICK_TO_COMPARE: usize = 128 << 10;

#[derive(Clone, Default)]
pub(crate) enum Baseline {
    /// The last link whose code differed.
    #[default]
    Previous,
    Pinned(Arc<Report>),
    /// The same set, linked without LTO.
    WithoutLto,
}

/// A row of the list of linked functions. Each has the index of its function.
pub(crate) enum LinkedRow {
    Function(usize),
    Change(usize, Vec<Span>),
    /// With the index of the kept call.
    Call(usize, usize),
}

impl LinkedRow {
    pub fn function(&self) -> usize {
        let (Self::Function(function) | Self::Change(function, _) | Self::Call(function, _)) =
            *self;
        function
    }
}

/// A link's PTX: the optimized one, or with LTO off the inputs'.
pub(super) fn ptx_side(report: &Report) -> Side {
    let mut side = Side::default();
    if let Some(product) = &report.product {
        side.add_ptx(&report.prepared.ptx_of(product));
        side.add_resources(&product.functions);
        side.retain_linked();
    }
    side
}

impl Workbench {
    /// The link to compare with, unless it has yet to be made.
    pub(super) fn baseline_report(&self) -> Option<&Arc<Report>> {
        match &self.baseline {
            Baseline::Previous => self.link.previous(),
            Baseline::Pinned(report) => Some(report),
            Baseline::WithoutLto => None,
        }
    }

    pub fn toggle_pin(&mut self) {
        let (baseline, words) = match (&self.baseline, self.link.last_good()) {
            (Baseline::Pinned(_), _) | (_, None) => {
                (Baseline::Previous, "Comparing with the previous link")
            }
            (_, Some(report)) => (
                Baseline::Pinned(Arc::clone(report)),
                "Pinned: later links are compared with this one",
            ),
        };
        (self.baseline, self.is_dirty) = (baseline, true);
        self.inform(words);
    }

    pub fn toggle_lto_comparison(&mut self) {
        let is_on_show = self.viewer.subject == Subject::Link && self.viewer.tab == Tab::Diff;
        self.baseline = match self.baseline {
            Baseline::WithoutLto if is_on_show => Baseline::Previous,
            _ => Baseline::WithoutLto,
        };
        (self.viewer.link_tab, self.is_dirty) = (Tab::Diff, true);
        self.look_at_link();
    }

    pub(super) fn list_linked(&self) -> Vec<LinkedRow> {
        let Some(report) = self.link.last_good() else {
            return Vec::new();
        };
        let size = |report: &Report| {
            report
                .product
                .as_ref()
                .and_then(|product| product.ptx.as_ref())
                .map_or(usize::MAX, |ptx| ptx.len())
        };
        let baseline = self.baseline_report();
        let comparable = baseline.filter(|old| size(old).max(size(report)) < QUICK_TO_COMPARE);
        let diffs = comparable
            .map(|old| diff::compare(&ptx_side(old), &ptx_side(report)))
            .unwrap_or_default();
        let edits: HashMap<&str, _> = diffs
            .iter()
            .filter(|diff| diff.status == Status::Changed)
            .map(|diff| (&*diff.name, diff))
            .collect();
        let earlier = baseline
            .and_then(|old| old.product.as_ref())
            .into_iter()
            .flat_map(|product| &product.functions);
        let earlier: HashMap<&str, _> = earlier.map(|old| (&*old.name, old)).collect();
        let mut calls_of: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, call) in report.kept_calls.iter().enumerate() {
            calls_of.entry(&call.caller).or_default().push(index);
        }

        let mut rows = Vec::new();
        for (index, function) in self.linked_functions().iter().enumerate() {
            rows.push(LinkedRow::Function(index));
            let old = earlier.get(&*function.name);
            let mut change = old
                .map(|old| diff::deltas(&old.resources, &function.resources, true))
                .unwrap_or_default();
            let edited = edits.get(&*function.name);
            change.extend(edited.map(|diff| {
                Role::Type.span(format!(
                    "+{} -{} lines",
                    diff.lines_added, diff.lines_removed
                ))
            }));
            rows.extend((!change.is_empty()).then_some(LinkedRow::Change(index, change)));
            let calls = calls_of.get(&*function.name).into_iter().flatten();
            rows.extend(calls.map(|&call| LinkedRow::Call(index, call)));
        }
        rows
    }
}
