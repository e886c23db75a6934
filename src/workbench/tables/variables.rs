//! The variables, and the names that are left undefined.

use std::cmp::Reverse;

use super::filter::{Filter, tally};
use super::table::{Heading, Source, Spot, Table, heading};
use crate::inspect::index::DataRow;
use crate::listing::{Role, Span};
use crate::model::name;

#[derive(Default)]
pub(super) struct Variables {
    shown: Vec<DataRow>,
    in_scope: usize,
    filter: Filter,
}

impl Table for Variables {
    fn refresh(&mut self, source: &Source, filter: &str) {
        self.filter.set(source, filter);
        let scope = source.entries();
        let rows = source
            .indexed
            .index
            .data
            .iter()
            .filter(|row| scope.contains(&(row.entry as usize)));
        self.in_scope = rows.clone().count();
        self.shown = rows
            .filter(|row| self.filter.passes(source, row.entry, row.name))
            .copied()
            .collect();
        // Undefined names first, then the largest.
        self.shown.sort_by_key(|row| {
            (
                row.linkage.is_some(),
                Reverse(row.variable.map(|(_, size)| size)),
            )
        });
    }

    fn headings(&self) -> Vec<Heading> {
        let words = [
            ("name", 0),
            ("arch", 7),
            ("kind", 4),
            ("linkage", 9),
            ("space", 8),
        ];
        let words = words.map(|(title, width)| heading(title, width, false, 0));
        words
            .into_iter()
            .chain([heading("size", 8, true, 0)])
            .collect()
    }

    fn len(&self) -> usize {
        self.shown.len()
    }

    fn cells(&self, source: &Source, place: usize, width: usize) -> Vec<Span> {
        let row = &self.shown[place];
        let [linkage, space, size] = row.cells();
        vec![
            Role::Plain.span(name::shorten(&self.whole_name(source, place), width)),
            Role::Type.span(
                source.indexed.file.entries[row.entry as usize]
                    .arch
                    .to_string(),
            ),
            Role::Faint.span(
                source.indexed.file.entries[row.entry as usize]
                    .kind
                    .to_string(),
            ),
            if row.linkage.is_some() {
                Role::Faint
            } else {
                Role::Warning
            }
            .span(linkage),
            Role::Faint.span(space),
            Role::Plain.span(size),
        ]
    }

    fn summary(&self, _: &Source) -> String {
        tally(self.shown.len(), self.in_scope, "symbol") + ": variables, and what is left undefined"
    }

    fn whole_name(&self, source: &Source, row: usize) -> String {
        source
            .indexed
            .index
            .name(self.shown[row].name)
            .readable()
            .to_owned()
    }

    fn spot(&self, source: &Source, row: usize) -> Option<Spot> {
        Some(source.spot(self.shown[row].entry, None))
    }

    fn identity(&self, row: usize) -> u64 {
        u64::from(self.shown[row].entry) << 32 | u64::from(self.shown[row].name)
    }
}
