//! The table of how each kernel runs on the chosen GPU.

use super::filter::NameFilter;
use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::listing::{TableColumn, table};
use crate::model::text;
use crate::workbench::files::IndexedFile;
use crate::workbench::gpu_tab::{self, GpuTabResult};

#[derive(Default)]
pub(super) struct CoverageTable {
    filter: NameFilter,
}

fn result(source: &TableSource) -> Option<&GpuTabResult> {
    source.gpu_check.as_ref()?.as_deref().ok()
}

impl TableModel for CoverageTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        let Some(result) = result(source) else {
            return Vec::new();
        };
        let source = &TableSource {
            indexed: result.indexed.clone(),
            ..source.clone()
        };
        self.filter.set(source, filter);
        (0..)
            .zip(&result.coverage.kernels)
            .filter(|(_, kernel)| self.filter.passes(source, kernel.entry as u32, kernel.name))
            .map(|(position, _)| position)
            .collect()
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let (IndexedFile { file, index, .. }, kernels) = match result(source) {
            Some(result) => (&result.indexed, &result.coverage.kernels[..]),
            None => (&source.indexed, &[][..]),
        };
        table::coverage(file, index, &index.instances, kernels, shown).into_screen_columns()
    }

    fn summary(&self, source: &TableSource, _: usize) -> String {
        let state = match &source.gpu_check {
            Some(Ok(result)) => match result.verdict.unchecked().len() {
                0 => result.coverage.counts().summary(),
                parts => {
                    let tally = result.coverage.counts().summary();
                    format!("{} not checked; {tally}", text::count(parts, "part"))
                }
            },
            Some(Err(state)) => state.clone(),
            None => String::new(),
        };
        format!("On {}, {state}", source.gpu)
    }

    fn name_prefix(&self, source: &TableSource, position: usize) -> String {
        result(source).map_or_else(String::new, |result| {
            result.coverage.kernels[position].description(&result.indexed.file) + ": "
        })
    }

    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        let result = result(source)?;
        let IndexedFile { file, index, .. } = &result.indexed;
        let kernel = &result.coverage.kernels[position];
        Some(EntryOrFunction {
            entry: gpu_tab::same_entry(kernel.entry, file, &source.indexed.file)?,
            function: Some(index.name(kernel.name).mangled.clone()),
        })
    }

    fn identity(&self, source: &TableSource, position: usize) -> u64 {
        result(source).map_or(0, |result| result.coverage.kernels[position].name.into())
    }
}
