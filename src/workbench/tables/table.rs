//! What every table is made from, and what it can do.

use std::sync::Arc;

use super::question::Answer;
use crate::engine::compare::Comparison;
use crate::listing::TableColumn;
use crate::model::{Arch, name};
use crate::workbench::files::Indexed;
use crate::workbench::node::Part;

/// What a table is made from.
#[derive(Clone)]
pub(crate) struct Source {
    pub indexed: Indexed,
    pub part: Part,
    pub gpu: Arch,
    /// With the pinned file, for the Diff tab.
    pub comparison: Option<Arc<Comparison>>,
    /// To what the filter asks of the instructions.
    pub answer: Answer,
}

impl Source {
    pub(super) fn entries(&self) -> std::ops::Range<usize> {
        self.part.entries(&self.indexed.file)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.indexed.index, &other.indexed.index)
            && Arc::ptr_eq(&self.indexed.twins, &other.indexed.twins)
            && self.gpu == other.gpu
            && self.answer == other.answer
            && self.comparison.as_ref().map(Arc::as_ptr)
                == other.comparison.as_ref().map(Arc::as_ptr)
    }

    pub(super) fn short_name(&self, name: u32, width: usize) -> String {
        name::shorten(self.indexed.index.name(name).readable(), width)
    }

    pub(super) fn spot(&self, entry: u32, name: Option<u32>) -> Spot {
        Spot {
            entry: entry as usize,
            function: name.map(|name| Arc::clone(&self.indexed.index.name(name).mangled)),
        }
    }
}

/// A place in a file: an entry, and perhaps a function in it by its mangled name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Spot {
    pub entry: usize,
    pub function: Option<Arc<str>>,
}

/// The rows of one kind of table. A `place` is an index into all of them, shown or not.
pub(super) trait SheetRows {
    /// The places of the rows to show, in their order.
    fn select(&mut self, source: &Source, filter: &str) -> Vec<u32>;
    fn columns<'a>(&'a self, source: &'a Source, shown: &'a [u32]) -> Vec<TableColumn<'a>>;
    /// The line above the rows, of which `shown` pass the filter.
    fn summary(&self, source: &Source, shown: usize) -> String;
    fn spot(&self, source: &Source, place: usize) -> Option<Spot>;
    /// A number that tells this row from all others, also in a newer source.
    fn identity(&self, source: &Source, place: usize) -> u64;

    /// What stands before the row's full name, under the table.
    fn name_prefix(&self, _source: &Source, _place: usize) -> String {
        String::new()
    }

    /// Sorts or groups by the column under this heading, or by the next one.
    fn order_by(&mut self, _heading: Option<usize>) {}
    fn reverse(&mut self) {}

    /// Returns whether there was a level below this row.
    fn descend(&mut self, _source: &Source, _place: usize) -> bool {
        false
    }

    /// Returns the row to come back to, if there was a level above.
    fn ascend(&mut self) -> Option<usize> {
        None
    }
}
