//! What every table is made from, and what it can do.

use std::sync::Arc;

use super::question::Answer;
use crate::engine::compare::Comparison;
use crate::listing::Span;
use crate::model::Arch;
use crate::workbench::files::Indexed;
use crate::workbench::node::Part;
use crate::workbench::subject::ChangeKey;

pub(crate) struct Heading {
    pub title: String,
    /// 0 for the one column that takes the rest.
    pub width: usize,
    pub is_figure: bool,
    /// In a narrow pane the higher ranks go first.
    pub rank: u8,
}

pub(super) fn heading(title: &str, width: usize, is_figure: bool, rank: u8) -> Heading {
    let title = title.to_owned();
    Heading {
        title,
        width,
        is_figure,
        rank,
    }
}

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
        let (ours, theirs) = (&self.indexed, &other.indexed);
        Arc::ptr_eq(&ours.index, &theirs.index)
            && Arc::ptr_eq(&ours.twins, &theirs.twins)
            && self.gpu == other.gpu
            && self.answer == other.answer
            && self.comparison.as_ref().map(Arc::as_ptr)
                == other.comparison.as_ref().map(Arc::as_ptr)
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

pub(crate) trait Table {
    /// Derives the rows again, from a newer source or after a change of filter or order.
    fn refresh(&mut self, source: &Source, filter: &str);
    fn headings(&self) -> Vec<Heading>;
    fn len(&self) -> usize;
    /// One per heading. `width` is that of the column that takes the rest.
    fn cells(&self, source: &Source, row: usize, width: usize) -> Vec<Span>;
    /// A line above the rows.
    fn summary(&self, source: &Source) -> String;
    /// The row's name in full, for under the rows.
    fn whole_name(&self, source: &Source, row: usize) -> String;
    fn spot(&self, source: &Source, row: usize) -> Option<Spot>;
    /// The function that a row of a comparison is about.
    fn change(&self, _row: usize) -> Option<ChangeKey> {
        None
    }

    /// Tells a row from all others, across refreshes.
    fn identity(&self, row: usize) -> u64;

    /// Sorts or groups by the column under this heading, or by the next one.
    fn order_by(&mut self, _heading: Option<usize>) {}
    fn reverse(&mut self) {}

    /// Returns whether there was a level below this row.
    fn descend(&mut self, _source: &Source, _row: usize) -> bool {
        false
    }

    /// Returns the row to come back to, if there was a level above.
    fn ascend(&mut self) -> Option<usize> {
        None
    }
}
