//! The query and the results of an instruction search.

use crate::code::Search;
use crate::inspect::Fault;
use crate::inspect::index::{Name, Words};
use crate::model::Function;

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub search: &'a Search,
    /// The words that a function's name must contain.
    pub words: &'a Words,
}

pub(crate) struct Hit {
    pub entry: usize,
    pub name: String,
    pub count: usize,
}

#[derive(Default)]
pub(crate) struct Hits {
    pub hits: Vec<Hit>,
    /// The entries that could not be read.
    pub faults: Vec<Fault>,
    /// In a search for spills, the number of functions that do not record their spills.
    pub unmarked: usize,
}

impl Query<'_> {
    pub(super) fn selects(&self, function: &Function) -> bool {
        self.words.are_in(&Name::new(function.name.as_str().into()))
    }

    pub(super) fn lacks_spill_marks(&self, function: &Function) -> bool {
        self.search.wants_spills()
            && function.resources.spills.is_none()
            && function.resources.frame > Some(0)
    }
}

impl Hits {
    pub(super) fn merge(&mut self, other: Self) {
        self.hits.extend(other.hits);
        self.faults.extend(other.faults);
        self.unmarked += other.unmarked;
    }

    pub(super) fn add(&mut self, entry: usize, name: String, count: usize) {
        if count > 0 {
            self.hits.push(Hit { entry, name, count });
        }
    }

    /// Returns the result for an entry. If it could not be read, records why and returns the default.
    pub(super) fn ok_or_record<T: Default>(&mut self, result: Result<T, Fault>) -> T {
        let result = result.map_err(|error| self.faults.push(error));
        result.unwrap_or_default()
    }
}
