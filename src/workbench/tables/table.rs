//! The data source and the interface that all tables share.

use std::sync::Arc;

use super::opcode_query::OpcodeMatches;
use crate::engine::compare::CodeComparison;
use crate::listing::TableColumn;
use crate::model::Arch;
use crate::workbench::files::IndexedFile;
use crate::workbench::gpu_tab::GpuTabResult;
use crate::workbench::node::FilePart;

/// The data that a table is built from.
#[derive(Clone)]
pub(crate) struct TableSource {
    pub indexed: IndexedFile,
    pub part: FilePart,
    pub gpu: Arch,
    /// The comparison with the pinned file, for the Diff tab.
    pub comparison: Option<Arc<CodeComparison>>,
    /// The result for the GPU tab, or a line that says why there is none yet.
    pub gpu_check: Option<Result<Arc<GpuTabResult>, String>>,
    /// The result of the filter's opcode search.
    pub opcode_matches: OpcodeMatches,
}

impl TableSource {
    pub(super) fn entries(&self) -> std::ops::Range<usize> {
        self.part.entries(&self.indexed.file)
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.indexed.index, &other.indexed.index)
            && Arc::ptr_eq(&self.indexed.twins, &other.indexed.twins)
            && self.gpu == other.gpu
            && match (&self.gpu_check, &other.gpu_check) {
                (Some(Ok(one)), Some(Ok(other))) => Arc::ptr_eq(one, other),
                (Some(Err(one)), Some(Err(other))) => one == other,
                (one, other) => one.is_none() && other.is_none(),
            }
            && self.opcode_matches == other.opcode_matches
            && self.comparison.as_ref().map(Arc::as_ptr)
                == other.comparison.as_ref().map(Arc::as_ptr)
    }

    pub(super) fn short_name(&self, name: u32, width: usize) -> String {
        let index = &self.indexed.index;
        index.instances.fit(index.name(name).demangled(), width)
    }

    pub(super) fn location(&self, entry: u32, name: Option<u32>) -> EntryOrFunction {
        EntryOrFunction {
            entry: entry as usize,
            function: name.map(|name| Arc::clone(&self.indexed.index.name(name).mangled)),
        }
    }
}

/// An entry of a file, and optionally the mangled name of a function in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EntryOrFunction {
    pub entry: usize,
    pub function: Option<Arc<str>>,
}

/// The rows of one kind of table. A `position` is an index into all rows, including hidden ones.
pub(super) trait TableModel {
    /// Returns the positions of the rows to show, in display order.
    fn select(&mut self, source: &TableSource, filter: &str) -> Vec<u32>;
    fn columns<'a>(&'a self, source: &'a TableSource, shown: &'a [u32]) -> Vec<TableColumn<'a>>;
    /// Returns the summary line above the table. `shown` is the number of rows that pass the
    /// filter.
    fn summary(&self, source: &TableSource, shown: usize) -> String;
    fn location(&self, source: &TableSource, position: usize) -> Option<EntryOrFunction>;
    /// Returns a number that identifies this row, even in a newer source.
    fn identity(&self, source: &TableSource, position: usize) -> u64;

    /// Returns the text that precedes the row's full name below the table.
    fn name_prefix(&self, _source: &TableSource, _place: usize) -> String {
        String::new()
    }

    /// Sorts or groups by this column, or by the next column if `heading` is `None`.
    fn order_by(&mut self, _heading: Option<usize>) {}
    fn reverse(&mut self) {}

    /// Opens the level below this row. Returns false if there is none.
    fn descend(&mut self, _source: &TableSource, _place: usize) -> bool {
        false
    }

    /// Goes up a level, if there is one, and returns the row to select there.
    fn ascend(&mut self) -> Option<usize> {
        None
    }
}
