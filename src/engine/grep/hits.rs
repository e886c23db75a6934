//! The query and the results of an instruction search.

use crate::code::OpcodeSearch;
use crate::inspect::ReadError;
use crate::inspect::index::{SymbolName, WordFilter};
use crate::model::FunctionSymbol;

#[derive(Clone, Copy)]
pub(crate) struct GrepQuery<'a> {
    pub search: &'a OpcodeSearch,
    /// The words that a function's name must contain.
    pub words: &'a WordFilter,
}

pub(crate) struct GrepHit {
    pub entry: usize,
    pub name: String,
    pub count: usize,
}

#[derive(Default)]
pub(crate) struct GrepResults {
    pub hits: Vec<GrepHit>,
    /// The entries that could not be read.
    pub read_errors: Vec<ReadError>,
    /// In a search for spills, the number of functions that do not record their spills.
    pub without_spill_marks: usize,
}

impl GrepQuery<'_> {
    pub(super) fn selects(&self, function: &FunctionSymbol) -> bool {
        self.words
            .matches(&SymbolName::new(function.name.as_str().into()))
    }

    pub(super) fn lacks_spill_marks(&self, function: &FunctionSymbol) -> bool {
        self.search.wants_spills()
            && function.resources.spills.is_none()
            && function.resources.frame > Some(0)
    }
}

impl GrepResults {
    pub(super) fn merge(&mut self, other: Self) {
        self.hits.extend(other.hits);
        self.read_errors.extend(other.read_errors);
        self.without_spill_marks += other.without_spill_marks;
    }

    pub(super) fn add(&mut self, entry: usize, name: String, count: usize) {
        if count > 0 {
            self.hits.push(GrepHit { entry, name, count });
        }
    }

    /// Returns the result for an entry. If it could not be read, records why and returns the default.
    pub(super) fn ok_or_record<T: Default>(&mut self, result: Result<T, ReadError>) -> T {
        let result = result.map_err(|error| self.read_errors.push(error));
        result.unwrap_or_default()
    }
}
