//! The table of how each kernel runs on the chosen GPU.

use super::filter::NameFilter;
use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::inspect::coverage::GpuCoverage;
use crate::listing::{TableColumn, table};
use crate::model::text;
use crate::workbench::files::IndexedFile;

#[derive(Default)]
pub(super) struct CoverageTable {
    made_from: Option<TableSource>,
    coverage: GpuCoverage,
    filter: NameFilter,
}

impl TableModel for CoverageTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        let made_from = self.made_from.as_ref();
        if made_from.is_none_or(|old| !old.is_same(source)) {
            let IndexedFile { file, index, .. } = &source.indexed;
            let hosts = &source.indexed.hosts;
            // An incomplete index would report the unread entries as damaged.
            self.coverage = match index.is_complete() {
                true => GpuCoverage::of(file, index, hosts, source.entries(), source.gpu),
                false => GpuCoverage::default(),
            };
            self.made_from = Some(source.clone());
        }
        self.filter.set(source, filter);
        (0..)
            .zip(&self.coverage.kernels)
            .filter(|(_, kernel)| self.filter.passes(source, kernel.entry as u32, kernel.name))
            .map(|(position, _)| position)
            .collect()
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let IndexedFile { file, index, .. } = &source.indexed;
        table::coverage(file, index, &self.coverage.kernels, shown).into_screen_columns()
    }

    fn summary(&self, source: &TableSource, _: usize) -> String {
        let opaque = match self.coverage.opaque_entries {
            0 => String::new(),
            count => format!("; {} unchecked", text::count(count, "opaque entry")),
        };
        let tally = self.coverage.counts().summary();
        format!("On {}, {tally}{opaque}", source.gpu)
    }

    fn name_prefix(&self, source: &TableSource, position: usize) -> String {
        self.coverage.kernels[position].description(&source.indexed.file) + ": "
    }

    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        let kernel = &self.coverage.kernels[position];
        Some(source.location(kernel.entry as u32, Some(kernel.name)))
    }

    fn identity(&self, _: &TableSource, position: usize) -> u64 {
        self.coverage.kernels[position].name.into()
    }
}
