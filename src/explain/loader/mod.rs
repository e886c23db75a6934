//! Explains why a program or a library does not load, and what the loader will bind wrongly.

mod causes;
mod interposition;
mod libraries;
mod survey;
mod symbols;
mod wording;

use crate::loader::LoadFacts;
use crate::model::Diagnostic;

pub(crate) use interposition::explain_interpositions;
pub(crate) use libraries::loaded_stubs;
pub(crate) use survey::explain_survey;
pub(crate) use wording::LoaderWording;

/// Returns one error for each cause of a failed load.
pub(crate) fn explain_load(facts: &LoadFacts, wording: &LoaderWording) -> Vec<Diagnostic> {
    let mut diagnostics = libraries::missing_libraries(facts, wording);
    diagnostics.extend(symbols::unresolved_names(facts, wording).problems);
    diagnostics
}
