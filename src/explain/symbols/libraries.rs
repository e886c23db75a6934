//! Reports definitions that are only in a shared library, which a device link cannot use.

use std::collections::BTreeMap;
use std::path::Path;

use super::missing::{MissingSymbol, names_of};
use crate::explain::facts::LinkFacts;
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, DiagnosticCode, FileKind};
use crate::source::MentionKind;

pub(super) fn is_shared(facts: &LinkFacts, module: &ResolvedModule) -> bool {
    facts.input(module).file.kind == FileKind::SharedLibrary
}

/// A library's relocatable modules may use each other's symbols, but no other input may.
pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    if !facts.linked().any(|module| is_shared(facts, module)) {
        return Vec::new();
    }
    let mut by_library = BTreeMap::<_, Vec<MissingSymbol>>::new();
    for referrer in facts.linked() {
        for need in referrer.required_symbols() {
            let definers = facts.exports_of(&need.name);
            let is_out_of_reach = |definer: &ResolvedModule| {
                is_shared(facts, definer) && facts.path(definer) != facts.path(referrer)
            };
            if !definers.is_empty()
                && definers
                    .iter()
                    .all(|definer| is_out_of_reach(definer.module))
            {
                let referrers = vec![referrer];
                let group = by_library
                    .entry(facts.path(definers[0].module))
                    .or_default();
                group.push(MissingSymbol { need, referrers });
            }
        }
    }
    by_library
        .into_iter()
        .map(|(library, group)| only_in(facts, library, &group))
        .collect()
}

pub(super) fn only_in(facts: &LinkFacts, library: &Path, group: &[MissingSymbol]) -> Diagnostic {
    let referrers = facts.labels(group.iter().map(MissingSymbol::first));
    let message = format!(
        "{referrers} needs {}, which only the shared library {} has",
        names_of(group),
        library.display()
    );
    let note = "device code does not link across shared libraries: nvlink ignores them, and a copy of their code would have variables of its own";
    let help =
        "build the library as a static archive with -rdc=true and link that, or link its sources";
    let mut diagnostic = Diagnostic::error(DiagnosticCode::SharedLibraryInput, message);
    diagnostic.symbols = group.iter().map(|m| m.need.name.clone()).collect();
    diagnostic.location = facts.line_of(group[0].first(), &group[0].need.name, MentionKind::Use);
    diagnostic.note(note).help(help).about(library)
}
