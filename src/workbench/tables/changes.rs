//! The functions that differ between the pinned file and another, the worst first.

use std::sync::Arc;

use super::filter::tally;
use super::table::{Heading, Source, Spot, Table, heading};
use crate::engine::compare::{Change, Comparison, Status};
use crate::inspect::index::Words;
use crate::listing::{Role, Span, diff};
use crate::model::{Delta, Metric, Reach, name};
use crate::workbench::subject::ChangeKey;

#[derive(Default)]
pub(super) struct Changes {
    comparison: Option<Arc<Comparison>>,
    /// Each function's place in the comparison, with its title in lower case.
    differing: Vec<(usize, String)>,
    shown: Vec<ChangeKey>,
}

impl Changes {
    fn row(&self, row: usize) -> Option<&Change> {
        self.comparison
            .as_ref()?
            .functions
            .get(self.shown[row].place)
    }
}

impl Table for Changes {
    fn refresh(&mut self, source: &Source, filter: &str) {
        let Some(comparison) = &source.comparison else {
            return;
        };
        if !self
            .comparison
            .as_ref()
            .is_some_and(|old| Arc::ptr_eq(old, comparison))
        {
            let places = comparison.worst_first().into_iter();
            self.differing = places
                .map(|place| (place, searchable(&comparison.functions[place])))
                .collect();
            self.comparison = Some(Arc::clone(comparison));
        }
        let words = Words::new(filter);
        self.shown.clear();
        for (place, text) in &self.differing {
            let item = comparison.functions[*place].item();
            if words.are_in_text(text) && words.allow(item.arch) {
                self.shown.push(ChangeKey {
                    place: *place,
                    name: item.name.clone(),
                    arch: item.arch,
                });
            }
        }
    }

    fn headings(&self) -> Vec<Heading> {
        let words = [
            heading("name", 0, false, 0),
            heading("arch", 7, false, 0),
            heading("status", 7, false, 0),
        ];
        let figures = Metric::within(Reach::Wide).map(|metric| {
            heading(
                metric.heading,
                metric.heading.len().max(5) + 1,
                true,
                metric.reach as u8 + 1,
            )
        });
        words.into_iter().chain(figures).collect()
    }

    fn len(&self) -> usize {
        self.shown.len()
    }

    fn cells(&self, _: &Source, row: usize, width: usize) -> Vec<Span> {
        let Some(change) = self.row(row) else {
            return Vec::new();
        };
        let status = match change.status {
            Status::Changed => Role::Warning,
            Status::Added => Role::Good,
            Status::Removed => Role::Removed,
            Status::Same => Role::Faint,
        };
        let mut cells = vec![
            Role::Plain.span(diff::title(change, width)),
            Role::Type.span(change.item().arch.to_string()),
            status.span(change.status.slug()),
        ];
        let deltas = change.deltas();
        for metric in Metric::within(Reach::Wide) {
            let delta = deltas
                .iter()
                .find(|delta| delta.metric.heading == metric.heading);
            cells.push(delta.map_or_else(|| Role::Faint.span("·"), growth));
        }
        cells
    }

    fn summary(&self, _: &Source) -> String {
        match &self.comparison {
            Some(comparison) if self.shown.len() == self.differing.len() => diff::tally(comparison),
            _ => tally(self.shown.len(), self.differing.len(), "difference"),
        }
    }

    fn whole_name(&self, _: &Source, row: usize) -> String {
        self.row(row)
            .map(|change| diff::title(change, usize::MAX))
            .unwrap_or_default()
    }

    /// In the new file.
    fn spot(&self, _: &Source, row: usize) -> Option<Spot> {
        let item = self.row(row)?.sides[1].as_ref()?;
        Some(Spot {
            entry: item.entry,
            function: Some(item.name.as_str().into()),
        })
    }

    fn change(&self, row: usize) -> Option<ChangeKey> {
        self.shown.get(row).cloned()
    }

    fn identity(&self, row: usize) -> u64 {
        self.shown[row].place as u64
    }
}

fn searchable(change: &Change) -> String {
    let item = change.item();
    let member = item.member.as_deref().unwrap_or_default();
    format!(
        "{} {member} {}",
        name::demangle(&item.name),
        change.status.slug()
    )
    .to_ascii_lowercase()
}

fn growth(delta: &Delta) -> Span {
    diff::role_of(delta).span(format!("{:+}", delta.growth()))
}
