//! What the newest link is compared with, and the list of its functions, changes and kept calls.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Subject, Tab, Workbench, instances};
use crate::explain::Report;
use crate::format::ptx;
use crate::listing::diff::{self, Side, Status};
use crate::listing::{Role, Span};
use crate::model::{Function, name};

/// Up to this much PTX, the lines that changed are counted after every link.
const QUICK_TO_COMPARE: usize = 128 << 10;

/// Instances whose names are no longer than this can be told apart as they are.
const SHORT_NAME: usize = 16;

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
    /// What the instances of a template share, above them.
    Family(usize, String),
    /// With its number among them, and its own arguments.
    Instance(usize, usize, String),
    Change(usize, Vec<Span>),
    /// With the index of the kept call.
    Call(usize, usize),
}

impl LinkedRow {
    pub fn function(&self) -> usize {
        let (Self::Function(function)
        | Self::Family(function, _)
        | Self::Instance(function, ..)
        | Self::Change(function, _)
        | Self::Call(function, _)) = *self;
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
            (_, Some(report)) if report.preview.is_some() => {
                return self.complain("A preview cannot be pinned");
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
        if self.is_unlinked() {
            return self
                .complain("The build compiles this source with no link, so there is no LTO");
        }
        let is_on_show = self.viewer.subject == Subject::Link && self.viewer.tab == Tab::Diff;
        self.baseline = match self.baseline {
            Baseline::WithoutLto if is_on_show => Baseline::Previous,
            _ => Baseline::WithoutLto,
        };
        (self.viewer.link_tab, self.is_dirty) = (Tab::Diff, true);
        self.look_at_link();
    }

    /// Lists the result on show if it is another, and keeps the cursor on the same function.
    pub(super) fn follow_result(&mut self) {
        self.link.aim_at(self.chosen_function.as_deref());
        let now = [
            self.link.last_good().cloned(),
            self.baseline_report().cloned(),
        ];
        let address = |report: &Option<Arc<Report>>| report.as_ref().map(Arc::as_ptr);
        if now.iter().map(address).ne(self.listed.iter().map(address)) {
            let rows = now[0]
                .as_ref()
                .map(|report| rows_of(report, now[1].as_deref()));
            (self.linked_rows, self.listed, self.is_dirty) = (rows.unwrap_or_default(), now, true);
        }
        if let Some(report) = self.link.last_good()
            && let Some(file) = self.wanted_file.take()
        {
            self.chosen_function = report
                .first_kernel_of(&file)
                .or(self.chosen_function.take());
        }
        if self.selected_function().map(|function| &function.name) != self.chosen_function.as_ref()
            || self.chosen_function.is_none()
            || self.is_dirty
        {
            self.place_cursor();
        }
    }

    fn place_cursor(&mut self) {
        let (functions, chosen) = (
            self.linked_functions(),
            self.chosen_function.clone().unwrap_or_default(),
        );
        // The mangled name of a kernel in an unnamed namespace changes with every compile.
        let namesake = || {
            let readable = name::demangle(&chosen);
            functions
                .iter()
                .position(|function| name::demangle(&function.name) == readable)
        };
        let index = functions
            .iter()
            .position(|function| function.name == chosen)
            .or_else(namesake);
        if index.is_none()
            || self
                .linked_rows
                .get(self.linked.cursor)
                .map(LinkedRow::function)
                != index
        {
            let is_own = |row: &LinkedRow| {
                !matches!(row, LinkedRow::Family(..))
                    && index.is_none_or(|index| row.function() == index)
            };
            self.linked.cursor = self.linked_rows.iter().position(is_own).unwrap_or(0);
        }
        if index.is_some() || self.chosen_function.is_none() {
            self.chosen_function = self
                .selected_function()
                .map(|function| function.name.clone());
        }
    }
}

fn rows_of(report: &Report, baseline: Option<&Report>) -> Vec<LinkedRow> {
    let functions = report
        .product
        .as_ref()
        .map_or(&[][..], |product| &product.functions);
    let mut changes = baseline.map(|old| changes(old, report)).unwrap_or_default();
    let mut calls_of: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, call) in report.kept_calls.iter().enumerate() {
        calls_of.entry(&call.caller).or_default().push(index);
    }
    let mut rows = Vec::new();
    for members in families(functions) {
        let symbols = Vec::from_iter(members.iter().map(|&index| functions[index].name.as_str()));
        let is_long = |symbol: &&str| name::without_parameters(symbol).len() > SHORT_NAME;
        let labels =
            (members.len() > 1 && symbols.iter().any(is_long)).then(|| instances::labels(&symbols));
        rows.extend(
            labels
                .as_ref()
                .map(|labels| LinkedRow::Family(members[0], labels.shared.clone())),
        );
        for (place, index) in members.into_iter().enumerate() {
            rows.push(match &labels {
                Some(labels) => LinkedRow::Instance(index, place + 1, labels.own[place].clone()),
                None => LinkedRow::Function(index),
            });
            rows.extend(
                changes
                    .remove(&index)
                    .map(|change| LinkedRow::Change(index, change)),
            );
            let calls = calls_of.get(symbols[place]).into_iter().flatten();
            rows.extend(calls.map(|&call| LinkedRow::Call(index, call)));
        }
    }
    rows
}

/// The indices of the instances of each template, in the order of the first of each.
fn families(functions: &[Function]) -> Vec<Vec<usize>> {
    let (mut places, mut families) = (HashMap::new(), Vec::<Vec<usize>>::new());
    for (index, function) in functions.iter().enumerate() {
        let family = (
            function.kernel,
            name::family(&name::without_parameters(&function.name)),
        );
        let place = *places.entry(family).or_insert(families.len());
        families.resize_with(families.len().max(place + 1), Vec::new);
        families[place].push(index);
    }
    families
}

/// What has changed, by the index of each function that has.
fn changes(old: &Report, new: &Report) -> HashMap<usize, Vec<Span>> {
    let (Some(before), Some(after)) = (&old.product, &new.product) else {
        return HashMap::new();
    };
    let readable = |function: &Function| name::demangle(&function.name);
    let earlier: HashMap<_, _> = before
        .functions
        .iter()
        .map(|old| (readable(old), old))
        .collect();
    let is_recoded = |function: &Function| {
        let [old, new] =
            [before, after].map(|product| product.fingerprint.of_function(&function.name));
        old.zip(new).is_some_and(|(old, new)| old != new)
    };
    let edits = line_counts(old, new, &is_recoded);
    let mut changes = HashMap::new();
    for (index, function) in after.functions.iter().enumerate() {
        let old = earlier.get(&readable(function));
        let mut change = old
            .map(|old| diff::deltas(&old.resources, &function.resources, true))
            .unwrap_or_default();
        match edits.get(&function.name) {
            Some((added, removed)) => {
                change.push(Role::Type.span(format!("+{added} -{removed} lines")))
            }
            // A link moves addresses about in functions that nobody touched.
            None if change.is_empty() && new.plan().is_unlinked() && is_recoded(function) => {
                change.push(Role::Type.span("other code"))
            }
            None => {}
        }
        changes.extend((!change.is_empty()).then_some((index, change)));
    }
    changes
}

/// The lines of PTX added and removed: in all functions if that is quick, else in the recoded ones.
fn line_counts(
    old: &Report,
    new: &Report,
    is_recoded: &dyn Fn(&Function) -> bool,
) -> HashMap<String, (usize, usize)> {
    let texts = [old, new].map(|report| {
        report
            .product
            .as_ref()
            .and_then(|product| product.ptx.as_deref())
    });
    let [Some(before), Some(after)] = texts else {
        return HashMap::new();
    };
    let sides = if before.len().max(after.len()) < QUICK_TO_COMPARE && new.preview.is_none() {
        [old, new].map(ptx_side)
    } else {
        let recoded = [before, after].map(|text| {
            let functions = ptx::symbols(text).functions.into_iter().filter(is_recoded);
            functions
                .map(|function| format!("{}\n", &text[function.extent]))
                .collect::<String>()
        });
        recoded.map(|text| {
            let mut side = Side::default();
            side.add_ptx(if text.len() < QUICK_TO_COMPARE {
                &text
            } else {
                ""
            });
            side
        })
    };
    let diffs = diff::compare(&sides[0], &sides[1]).into_iter();
    let changed = diffs.filter(|diff| diff.status == Status::Changed);
    changed
        .map(|diff| (diff.name, (diff.lines_added, diff.lines_removed)))
        .collect()
}
