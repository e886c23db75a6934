//! The table of variables and undefined symbols.

use std::cmp::Reverse;

use super::filter::{Filter, tally};
use super::table::{SheetRows, Source, Spot};
use crate::listing::{TableColumn, table};

#[derive(Default)]
pub(super) struct Variables {
    in_scope: usize,
    filter: Filter,
}

impl SheetRows for Variables {
    fn select(&mut self, source: &Source, filter: &str) -> Vec<u32> {
        self.filter.set(source, filter);
        let row = |place: u32| &source.indexed.index.data[place as usize];
        let scope = source.entries();
        let mut shown: Vec<u32> = (0..source.indexed.index.data.len() as u32)
            .filter(|&place| scope.contains(&(row(place).entry as usize)))
            .collect();
        self.in_scope = shown.len();
        shown.retain(|&place| {
            self.filter
                .passes(source, row(place).entry, row(place).name)
        });
        // Undefined symbols come first, then the variables from largest to smallest.
        shown.sort_by_key(|&place| {
            let size = row(place).variable.map(|(_, size)| size);
            (row(place).linkage.is_some(), Reverse(size))
        });
        shown
    }

    fn columns<'a>(&'a self, source: &'a Source, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let name = |name, width| source.short_name(name, width);
        table::variables(&source.indexed.file, &source.indexed.index, shown, name)
            .into_screen_columns()
    }

    fn summary(&self, _: &Source, shown: usize) -> String {
        tally(shown, self.in_scope, "symbol") + ": variables and undefined symbols"
    }

    fn spot(&self, source: &Source, place: usize) -> Option<Spot> {
        Some(source.spot(source.indexed.index.data[place].entry, None))
    }

    fn identity(&self, source: &Source, place: usize) -> u64 {
        let row = &source.indexed.index.data[place];
        u64::from(row.entry) << 32 | u64::from(row.name)
    }
}
