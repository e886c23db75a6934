//! The table of kernels and device functions, with their resource usage.

use std::cmp::Reverse;
use std::sync::Arc;

use super::filter::{NameFilter, tally};
use super::opcode_query::{self, OpcodeMatches};
use super::table::{EntryOrFunction, TableModel, TableSource};
use crate::inspect::index::{FunctionIndex, FunctionRow};
use crate::inspect::sort::SortColumn;
use crate::listing::{TableColumn, TextRole, table};
use crate::model::MetricVisibility;

#[derive(Default)]
pub(super) struct ResourceTable {
    index: Arc<FunctionIndex>,
    /// The column to sort by. `None` means file order.
    column: Option<usize>,
    reversed: bool,
    /// All rows in scope, sorted. It is reset when the order or the index changes.
    sorted: Option<Vec<RowKey>>,
    filter: NameFilter,
}

/// The part of a row that the filter reads. Whole rows are too large to scan on every key.
struct RowKey {
    position: u32,
    entry: u32,
    name: u32,
}

/// Returns how many of the function's instructions match the filter's `op:` pattern, if there is
/// one.
fn matches(source: &TableSource, row: &FunctionRow) -> Option<usize> {
    let name = source.indexed.index.name(row.name);
    source.opcode_matches.count(row.entry, &name.mangled)
}

impl TableModel for ResourceTable {
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32> {
        if !Arc::ptr_eq(&self.index, &source.indexed.index) {
            self.index = Arc::clone(&source.indexed.index);
            self.sorted = None;
        }
        let sorted = self.sorted.get_or_insert_with(|| {
            let rows = self.index.rows_of(source.entries());
            let mut positions: Vec<u32> = rows.map(|position| position as u32).collect();
            let mut columns = SortColumn::within(MetricVisibility::Wide);
            if let Some(column) = self.column.and_then(|position| columns.nth(position)) {
                column.sort(&mut positions, &source.indexed.file, &self.index);
            }
            if self.reversed {
                positions.reverse();
            }
            let key = |position: u32| {
                let FunctionRow { entry, name, .. } = self.index.rows[position as usize];
                RowKey {
                    position,
                    entry,
                    name,
                }
            };
            positions.into_iter().map(key).collect()
        });
        self.filter.set(source, &opcode_query::split(filter).0);
        let mut shown = Vec::new();
        for key in sorted.iter() {
            if self.filter.passes(source, key.entry, key.name) {
                shown.push(key.position);
            }
        }
        if source.opcode_matches != OpcodeMatches::NotRequested {
            let found = |position: &u32| matches(source, &self.index.rows[*position as usize]);
            shown.retain(|position| found(position) != Some(0));
            if self.column.is_none() {
                shown.sort_by_cached_key(|position| Reverse(found(position)));
            }
        }
        shown
    }

    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>> {
        let name = |name, width| source.short_name(name, width);
        let mut table = table::functions(&source.indexed.file, &self.index, shown, name);
        if source.opcode_matches != OpcodeMatches::NotRequested {
            table = table
                .number("found", |row| matches(source, row).unwrap_or(0))
                .on_screen(6, 0, |_| TextRole::Warning);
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

    fn summary(&self, _: &TableSource, shown: usize) -> String {
        tally(shown, self.sorted.as_ref().map_or(0, Vec::len), "function")
    }

    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction> {
        let row = &self.index.rows[position];
        Some(source.location(row.entry, Some(row.name)))
    }

    fn identity(&self, _: &TableSource, position: usize) -> u64 {
        let row = &self.index.rows[position];
        u64::from(row.entry) << 32 | u64::from(row.name)
    }

    /// Sets the sort column. Cycling starts at the registers, which users sort by most often.
    fn order_by(&mut self, heading: Option<usize>) {
        self.reversed = heading.is_some() && heading == self.column && !self.reversed;
        let count = SortColumn::within(MetricVisibility::Wide).count();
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
