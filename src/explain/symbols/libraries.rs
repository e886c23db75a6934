//! Definitions that are only in a shared library, which no device link reaches.

use std::collections::BTreeMap;
use std::path::Path;

use super::missing::{Missing, names_of};
use crate::explain::facts::Facts;
use crate::link::resolve::ModuleSymbols;

use crate::model::{Code, Diagnostic, FileKind};
use crate::source::MentionKind;

pub(super) fn is_shared(facts: &Facts, holder: &ModuleSymbols) -> bool {
    facts.module(holder).file.kind == FileKind::SharedLibrary
}

/// A library's own relocatable copies may be linked with each other, but serve no other input.
pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    if !facts.linked().any(|holder| is_shared(facts, holder)) {
        return Vec::new();
    }
    let mut by_library = BTreeMap::<_, Vec<Missing>>::new();
    for needer in facts.linked() {
        for need in needer.needs() {
            let homes = facts.exports_of(&need.name);
            let is_out_of_reach = |home: &ModuleSymbols| {
                is_shared(facts, home) && facts.path(home) != facts.path(needer)
            };
            if !homes.is_empty() && homes.iter().all(|home| is_out_of_reach(home.holder)) {
                let needers = vec![needer];
                let group = by_library.entry(facts.path(homes[0].holder)).or_default();
                group.push(Missing { need, needers });
            }
        }
    }
    by_library
        .into_iter()
        .map(|(library, group)| only_in(facts, library, &group))
        .collect()
}

pub(super) fn only_in(facts: &Facts, library: &Path, group: &[Missing]) -> Diagnostic {
    let needers = facts.labels(group.iter().map(Missing::first));
    let message = format!(
        "{needers} needs {}, which only the shared library {} has",
        names_of(group),
        library.display()
    );
    let note = "device code does not link across shared libraries: nvlink ignores them, and a copy of their code would have variables of its own";
    let help =
        "build the library as a static archive with -rdc=true and link that, or link its sources";
    let mut diagnostic = Diagnostic::error(Code::SharedLibraryInput, message);
    diagnostic.symbols = group.iter().map(|m| m.need.name.clone()).collect();
    diagnostic.location = facts.line_of(group[0].first(), &group[0].need.name, MentionKind::Use);
    diagnostic.note(note).help(help).about(library)
}
