//! The table of how each kernel runs on the chosen GPU.

use super::filter::Filter;
use super::table::{SheetRows, Source, Spot};
use crate::inspect::coverage::Coverage;
use crate::listing::{TableColumn, table};
use crate::model::text;
use crate::workbench::files::Indexed;

#[derive(Default)]
pub(super) struct Kernels {
    made_from: Option<Source>,
    coverage: Coverage,
    filter: Filter,
}

impl SheetRows for Kernels {
    fn select(&mut self, source: &Source, filter: &str) -> Vec<u32> {
        let made_from = self.made_from.as_ref();
        if made_from.is_none_or(|old| !old.is_same(source)) {
            let Indexed { file, index, .. } = &source.indexed;
            let hosts = &source.indexed.hosts;
            // An incomplete index would report the unread entries as damaged.
            self.coverage = match index.is_complete() {
                true => Coverage::of(file, index, hosts, source.entries(), source.gpu),
                false => Coverage::default(),
            };
            self.made_from = Some(source.clone());
        }
        self.filter.set(source, filter);
        (0..)
            .zip(&self.coverage.kernels)
            .filter(|(_, kernel)| self.filter.passes(source, kernel.entry as u32, kernel.name))
            .map(|(place, _)| place)
            .collect()
    }

    fn columns<'a>(&'a self, source: &'a Source, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let Indexed { file, index, .. } = &source.indexed;
        table::coverage(file, index, &self.coverage.kernels, shown).into_screen_columns()
    }

    fn summary(&self, source: &Source, _: usize) -> String {
        let opaque = match self.coverage.opaque_entries {
            0 => String::new(),
            count => format!("; {} unchecked", text::count(count, "opaque entry")),
        };
        let tally = self.coverage.tally().summary();
        format!("On {}, {tally}{opaque}", source.gpu)
    }

    fn name_prefix(&self, source: &Source, place: usize) -> String {
        self.coverage.kernels[place].how(&source.indexed.file) + ": "
    }

    fn spot(&self, source: &Source, place: usize) -> Option<Spot> {
        let kernel = &self.coverage.kernels[place];
        Some(source.spot(kernel.entry as u32, Some(kernel.name)))
    }

    fn identity(&self, _: &Source, place: usize) -> u64 {
        self.coverage.kernels[place].name.into()
    }
}
