//! The rules for symbols that are undefined, defined twice, or not defined as declared.

mod copies;
mod duplicates;
mod libraries;
mod mismatch;
mod missing;
mod near_miss;
pub(super) mod providers;
mod undefined;

pub(crate) use undefined::unresolved_names;

use super::facts::LinkFacts;
use crate::link::resolve::SymbolCoverage;
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    [
        undefined::explain,
        duplicates::explain,
        mismatch::explain,
        copies::explain,
        libraries::explain,
        unchecked,
    ]
    .into_iter()
    .flat_map(|rule| rule(facts))
    .collect()
}

/// Notes the modules whose symbols the other rules could not check.
fn unchecked(facts: &LinkFacts) -> Vec<Diagnostic> {
    let notes = facts.linked().filter_map(|module| {
let label = facts.label(module);
let is_refused = !module.assembler_errors.is_empty();
let message = match &module.coverage {
SymbolCoverage::Complete => return None,
_ if is_refused && facts.product.is_none() => return None,
_ if is_refused => format!("{label} has unused code that the assembler rejects for {}, so its symbols could not be listed", facts.arch),
SymbolCoverage::Only(names) if names.is_empty() => format!("{label} is too large to list its symbols, and the link left none in doubt"),
SymbolCoverage::Only(names) => format!("{label} is too large to list its symbols, so it was checked only for {}", text::count(names.len(), "name")),
// If the linker could not read it either, another rule has reported that.
SymbolCoverage::Unlisted(_) if facts.product.is_none() => return None,
SymbolCoverage::Unlisted(why) => format!("the symbols of {label} could not be listed: {why}"),
};
let note = "its variables, the calls that it makes, and the prototypes of its other functions were not checked";
let diagnostic = Diagnostic::new(Severity::Note, DiagnosticCode::UncheckedSymbols, message);
Some(diagnostic.note(note).about(facts.path(module)))
});
    notes.collect()
}
