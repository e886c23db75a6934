//! The table of functions that differ between the pinned file and another, the worst first.

use std::sync::Arc;

use super::filter::tally;
use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::engine::compare::{ChangeStatus, CodeComparison, SymbolChange};
use crate::inspect::index::WordFilter;
use crate::listing::{TableBuilder, TableColumn, TextRole, diff};
use crate::model::{Metric, MetricVisibility, name};

#[derive(Default)]
pub(super) struct ChangeTable {
    comparison: Option<Arc<CodeComparison>>,
    /// Each function's index in the comparison, with its searchable text in lower case.
    differing: Vec<(usize, String)>,
}

fn changes(source: &TableSource) -> &[SymbolChange] {
    let comparison = source.comparison.as_ref();
    comparison.map_or(&[], |comparison| &comparison.functions)
}

impl TableModel for ChangeTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        let Some(comparison) = &source.comparison else {
            return Vec::new();
        };
        if self.comparison.as_ref().map(Arc::as_ptr) != Some(Arc::as_ptr(comparison)) {
            let positions = comparison.worst_first().into_iter();
            self.differing = positions
                .map(|position| (position, searchable(&comparison.functions[position])))
                .collect();
            self.comparison = Some(Arc::clone(comparison));
        }
        let words = WordFilter::new(filter);
        let mut shown = Vec::new();
        for (position, text) in &self.differing {
            if words.matches_text(text)
                && words.allows_arch(comparison.functions[*position].item().arch)
            {
                shown.push(*position as u32);
            }
        }
        shown
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let mut table = TableBuilder::of_selection(changes(source), shown)
            .text("arch", |change| change.item().arch)
            .on_screen(7, 0, |_| TextRole::Type)
            .text("status", |change| change.status.slug())
            .on_screen(7, 0, |change| match change.status {
                ChangeStatus::Changed => TextRole::Warning,
                ChangeStatus::Added => TextRole::Good,
                ChangeStatus::Removed => TextRole::Removed,
                ChangeStatus::Same => TextRole::Faint,
            });
        for metric in Metric::within(MetricVisibility::Wide) {
            let delta = move |change: &SymbolChange| {
                let mut deltas = change.deltas().into_iter();
                deltas.find(|delta| delta.metric.key == metric.key)
            };
            let width = metric.heading.len().max(5) + 1;
            table = table
                .number(metric.heading, move |change| {
                    delta(change).map_or("·".to_owned(), |delta| format!("{:+}", delta.growth()))
                })
                .on_screen(width, metric.min_width as u8 + 1, move |change| {
                    delta(change)
                        .as_ref()
                        .map_or(TextRole::Faint, diff::role_of)
                });
        }
        let table = table.name("name", diff::title);
        table
            .on_screen(0, 0, |_| TextRole::Plain)
            .into_screen_columns()
    }

    fn summary(&self, _: &TableSource, shown: usize) -> String {
        match &self.comparison {
            Some(comparison) if shown == self.differing.len() => diff::status_counts(comparison),
            _ => tally(shown, self.differing.len(), "difference"),
        }
    }

    /// Returns the function's location in the new file.
    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        let item = changes(source)[position].sides[1].as_ref()?;
        Some(EntryOrFunction {
            entry: item.entry,
            function: Some(item.name.as_str().into()),
        })
    }

    fn identity(&self, _: &TableSource, position: usize) -> u64 {
        position as u64
    }
}

fn searchable(change: &SymbolChange) -> String {
    let item = change.item();
    let member = item.member.as_deref().unwrap_or_default();
    let name = name::demangle(&item.name);
    format!("{name} {member} {}", change.status.slug()).to_ascii_lowercase()
}
