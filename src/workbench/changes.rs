//! What the newest link is compared with, and keeping the user's place in it.

use std::collections::HashSet;
use std::sync::Arc;

use super::linked_rows::{LinkedRow, rows_of};
use super::{Subject, Tab, Workbench};
use crate::engine::Report;
use crate::model::{Function, name};

#[derive(Clone, Default)]
pub(crate) enum Baseline {
    /// The last link whose code differed.
    #[default]
    Previous,
    Pinned(Arc<Report>),
    /// The same set, linked without LTO.
    WithoutLto,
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
            if let (Some(old), Some(new)) = (&self.listed[0], &now[0])
                && !Arc::ptr_eq(old, new)
                && std::mem::take(&mut self.awaits_instance)
            {
                self.chosen_function = first_added(old, new).or(self.chosen_function.take());
            }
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

fn first_added(old: &Report, new: &Report) -> Option<String> {
    let readable = |function: &Function| name::demangle(&function.name);
    let known = HashSet::<String>::from_iter(old.product.as_ref()?.functions.iter().map(readable));
    let mut functions = new.product.as_ref()?.functions.iter();
    let added = functions.find(|function| !known.contains(&readable(function)))?;
    Some(added.name.clone())
}
