//! Every kernel and device function, with its resources.

use std::cmp::Reverse;
use std::sync::Arc;

use super::filter::{Filter, tally};
use super::question::{self, Answer};
use super::table::{Heading, Source, Spot, Table, heading};
use crate::inspect::index::{Index, Row};
use crate::inspect::order::Column;
use crate::listing::{Role, Span};
use crate::model::{Metric, Reach, name, text};

#[derive(Default)]
pub(super) struct Functions {
    index: Arc<Index>,
    /// `None` is file order.
    column: Option<usize>,
    reversed: bool,
    /// All rows in scope, sorted. Dropped when the order or the index changes.
    sorted: Option<Vec<u32>>,
    shown: Vec<u32>,
    filter: Filter,
    is_counted: bool,
}

impl Functions {
    fn row(&self, row: usize) -> &Row {
        &self.index.rows[self.shown[row] as usize]
    }
}

impl Table for Functions {
    fn refresh(&mut self, source: &Source, filter: &str) {
        if !Arc::ptr_eq(&self.index, &source.indexed.index) {
            (self.index, self.sorted) = (Arc::clone(&source.indexed.index), None);
        }
        let sorted = self.sorted.get_or_insert_with(|| {
            let mut places: Vec<u32> = self
                .index
                .rows_of(source.entries())
                .map(|place| place as u32)
                .collect();
            if let Some(column) = self
                .column
                .and_then(|place| Column::within(Reach::Wide).nth(place))
            {
                column.sort(&mut places, &source.indexed.file, &self.index);
            }
            if self.reversed {
                places.reverse();
            }
            places
        });
        self.filter.set(source, &question::split(filter).0);
        self.is_counted = source.answer != Answer::Unasked;
        let count = |row: &Row| {
            source
                .answer
                .count(row.entry, &self.index.name(row.name).mangled)
        };
        let passes = |&place: &u32| {
            let row = &self.index.rows[place as usize];
            self.filter.passes(source, row.entry, row.name) && count(row) != Some(0)
        };
        self.shown = sorted.iter().copied().filter(passes).collect();
        if self.is_counted && self.column.is_none() {
            self.shown
                .sort_by_cached_key(|&place| Reverse(count(&self.index.rows[place as usize])));
        }
    }

    fn headings(&self) -> Vec<Heading> {
        let describe = |(place, column): (usize, Column)| {
            let (title, width, rank) = match column {
                Column::Name => ("name", 0, 0),
                Column::Arch => ("arch", 7, 0),
                Column::Kind => ("kind", 6, 0),
                Column::Figure(metric) => {
                    let width = (metric.heading.len() + 1).max(if metric.adds_up { 7 } else { 0 });
                    (metric.heading, width, metric.reach as u8 + 1)
                }
            };
            let is_figure = matches!(column, Column::Figure(_));
            match self.column == Some(place) {
                true => heading(
                    &format!(
                        "{title}{}",
                        if is_figure != self.reversed {
                            '▾'
                        } else {
                            '▴'
                        }
                    ),
                    width,
                    is_figure,
                    0,
                ),
                false => heading(title, width, is_figure, rank),
            }
        };
        let count = self.is_counted.then(|| heading("found", 6, true, 0));
        Column::within(Reach::Wide)
            .enumerate()
            .map(describe)
            .chain(count)
            .collect()
    }

    fn len(&self) -> usize {
        self.shown.len()
    }

    fn cells(&self, source: &Source, row: usize, width: usize) -> Vec<Span> {
        let row = self.row(row);
        let entry = source.indexed.file.entry(row.entry as usize);
        let kind = match (entry.is_spare_copy(), row.kernel) {
            (true, _) => "copy".to_owned(),
            (false, false) => "device".to_owned(),
            (false, true) => entry.kind.to_string(),
        };
        let name_role = if row.kernel && !entry.is_spare_copy() {
            Role::Plain
        } else {
            Role::Faint
        };
        let words = [
            name_role.span(name::shorten(self.index.name(row.name).readable(), width)),
            Role::Type.span(entry.arch.to_string()),
            Role::Faint.span(kind),
        ];
        let figures = Metric::within(Reach::Wide).map(|metric| match (metric.of)(&row.resources) {
            figure @ Some(1..) => Role::Plain.span(text::figure(figure)),
            figure => Role::Faint.span(text::figure(figure)),
        });
        let count = source
            .answer
            .count(row.entry, &self.index.name(row.name).mangled);
        let count = count.map(|count| Role::Warning.span(count.to_string()));
        words.into_iter().chain(figures).chain(count).collect()
    }

    fn summary(&self, _: &Source) -> String {
        tally(
            self.shown.len(),
            self.sorted.as_ref().map_or(0, Vec::len),
            "function",
        )
    }

    fn whole_name(&self, _: &Source, row: usize) -> String {
        self.index.name(self.row(row).name).readable().to_owned()
    }

    fn spot(&self, source: &Source, row: usize) -> Option<Spot> {
        Some(source.spot(self.row(row).entry, Some(self.row(row).name)))
    }

    fn identity(&self, row: usize) -> u64 {
        u64::from(self.row(row).entry) << 32 | u64::from(self.row(row).name)
    }

    /// Stepping starts at the registers, which is what people sort by most.
    fn order_by(&mut self, heading: Option<usize>) {
        self.reversed = heading.is_some() && heading == self.column && !self.reversed;
        self.column = heading.or(match self.column {
            None => Some(3),
            Some(2) => None,
            Some(column) => Some((column + 1) % Column::within(Reach::Wide).count()),
        });
        self.column
            .take_if(|column| *column >= Column::within(Reach::Wide).count());
        self.sorted = None;
    }

    fn reverse(&mut self) {
        (self.reversed, self.sorted) = (!self.reversed, None);
    }
}
