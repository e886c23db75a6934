//! The table of variables and undefined symbols.

use std::cmp::Reverse;

use super::filter::{NameFilter, tally};
use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::listing::{TableColumn, table};

#[derive(Default)]
pub(super) struct VariableTable {
    in_scope: usize,
    filter: NameFilter,
}

impl TableModel for VariableTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        self.filter.set(source, filter);
        let row = |position: u32| &source.indexed.index.data[position as usize];
        let scope = source.entries();
        let mut shown: Vec<u32> = (0..source.indexed.index.data.len() as u32)
            .filter(|&position| scope.contains(&(row(position).entry as usize)))
            .collect();
        self.in_scope = shown.len();
        shown.retain(|&position| {
            self.filter
                .passes(source, row(position).entry, row(position).name)
        });
        // Undefined symbols come first, then the variables from largest to smallest.
        shown.sort_by_key(|&position| {
            let size = row(position).variable.map(|(_, size)| size);
            (row(position).linkage.is_some(), Reverse(size))
        });
        shown
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let name = |name, width| source.short_name(name, width);
        table::variables(&source.indexed.file, &source.indexed.index, shown, name)
            .into_screen_columns()
    }

    fn summary(&self, _: &TableSource, shown: usize) -> String {
        tally(shown, self.in_scope, "symbol") + ": variables and undefined symbols"
    }

    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        Some(source.location(source.indexed.index.data[position].entry, None))
    }

    fn identity(&self, source: &TableSource, position: usize) -> u64 {
        let row = &source.indexed.index.data[position];
        u64::from(row.entry) << 32 | u64::from(row.name)
    }
}
