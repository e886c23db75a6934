//! The table of kernels and device functions, with their resource usage.

use std::cmp::Reverse;
use std::sync::Arc;

use super::filter::{Filter, tally};
use super::question::{self, Answer};
use super::table::{SheetRows, Source, Spot};
use crate::inspect::index::{Index, Row};
use crate::inspect::order::Column;
use crate::listing::{Role, TableColumn, table};
use crate::model::Reach;

#[derive(Default)]
pub(super) struct Functions {
    index: Arc<Index>,
    /// The column to sort by. `None` means file order.
    column: Option<usize>,
    reversed: bool,
    /// All rows in scope, sorted. It is reset when the order or the index changes.
    sorted: Option<Vec<u32>>,
    filter: Filter,
}

/// Returns how many of the function's instructions match the filter's `op:` pattern, if there is
/// one.
fn matches(source: &Source, row: &Row) -> Option<usize> {
    let name = source.indexed.index.name(row.name);
    source.answer.count(row.entry, &name.mangled)
}

impl SheetRows for Functions {
    fn select(&mut self, source: &Source, filter: &str) -> Vec<u32> {
        if !Arc::ptr_eq(&self.index, &source.indexed.index) {
            self.index = Arc::clone(&source.indexed.index);
            self.sorted = None;
        }
        let sorted = self.sorted.get_or_insert_with(|| {
            let rows = self.index.rows_of(source.entries());
            let mut places: Vec<u32> = rows.map(|place| place as u32).collect();
            let mut columns = Column::within(Reach::Wide);
            if let Some(column) = self.column.and_then(|place| columns.nth(place)) {
                column.sort(&mut places, &source.indexed.file, &self.index);
            }
            if self.reversed {
                places.reverse();
            }
            places
        });
        self.filter.set(source, &question::split(filter).0);
        let mut shown = sorted.clone();
        shown.retain(|&place| {
            let row = &self.index.rows[place as usize];
            self.filter.passes(source, row.entry, row.name) && matches(source, row) != Some(0)
        });
        if source.answer != Answer::Unasked && self.column.is_none() {
            let rows = &self.index.rows;
            shown.sort_by_cached_key(|&place| Reverse(matches(source, &rows[place as usize])));
        }
        shown
    }

    fn columns<'a>(&'a self, source: &'a Source, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let name = |name, width| source.short_name(name, width);
        let mut table = table::functions(&source.indexed.file, &self.index, shown, name);
        if source.answer != Answer::Unasked {
            table = table
                .number("found", |row| matches(source, row).unwrap_or(0))
                .on_screen(6, 0, |_| Role::Warning);
        }
        let mut columns = table.into_screen_columns();
        if let Some(sorted) = self.column {
            let sorted = &mut columns[sorted];
            let is_ascending = sorted.is_number == self.reversed;
            sorted.title.push(if is_ascending { '▴' } else { '▾' });
            sorted.rank = 0;
        }
        columns
    }

    fn summary(&self, _: &Source, shown: usize) -> String {
        tally(shown, self.sorted.as_ref().map_or(0, Vec::len), "function")
    }

    fn spot(&self, source: &Source, place: usize) -> Option<Spot> {
        let row = &self.index.rows[place];
        Some(source.spot(row.entry, Some(row.name)))
    }

    fn identity(&self, _: &Source, place: usize) -> u64 {
        let row = &self.index.rows[place];
        u64::from(row.entry) << 32 | u64::from(row.name)
    }

    /// Sets the sort column. Cycling starts at the registers, which users sort by most often.
    fn order_by(&mut self, heading: Option<usize>) {
        self.reversed = heading.is_some() && heading == self.column && !self.reversed;
        let count = Column::within(Reach::Wide).count();
        self.column = heading.or(match self.column {
            None => Some(3),
            Some(2) => None,
            Some(column) => Some((column + 1) % count),
        });
        self.column.take_if(|column| *column >= count);
        self.sorted = None;
    }

    fn reverse(&mut self) {
        self.reversed ^= true;
        self.sorted = None;
    }
}
