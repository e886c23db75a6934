//! Explains files that were not run, and says what could not be checked without running them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rayon::prelude::*;

use super::interposition::explain_interpositions;
use super::libraries::{loaded_stubs, missing_libraries};
use super::symbols::unresolved_names;
use super::wording::LoaderWording;
use crate::explain::host_names::readable_host_names;
use crate::inspect::ReadError;
use crate::loader::{FileSurvey, is_driver_library};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};

const MAX_NOTES: usize = 8;

pub(crate) fn explain_survey(survey: &FileSurvey, wording: &LoaderWording) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::from_iter(survey.read_errors.iter().map(ReadError::to_diagnostic));
    for error in &mut diagnostics {
        if error.code == DiagnosticCode::UnknownFileType {
            error.help =
                Some("to explain a link, give its command: `fatscope explain -- make`".to_owned());
        }
    }
    let verdicts = survey
        .loads
        .par_iter()
        .map(|facts| unresolved_names(facts, wording));
    let verdicts: Vec<_> = verdicts.collect();
    let mut open_names: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (facts, verdicts) in survey.loads.iter().zip(verdicts) {
        diagnostics.extend(missing_libraries(facts, wording));
        diagnostics.extend(verdicts.problems);
        diagnostics.extend(loaded_stubs(facts, false, wording));
        for name in verdicts.open_names {
            let user = &facts.loaded[name.referrer].path;
            open_names.entry(user).or_default().insert(&name.symbol);
        }
    }
    // Many files can need the same broken library.
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.message.clone()));
    let interpositions = survey.loads.iter().flat_map(|facts| &facts.interpositions);
    diagnostics.extend(explain_interpositions(interpositions, wording));

    let absent = survey.absent.iter().map(|(name, users)| {
        let users = BTreeSet::from_iter(users.iter().map(|user| wording.label(user)));
        let origin = if is_driver_library(name) {
            ", from NVIDIA's driver"
        } else {
            ""
        };
        format!("{name}{origin}, for {}", text::list(users, 1))
    });
    let what = "not found here, and may be optional or loaded by other means";
    diagnostics.extend(unchecked("library", what, absent.collect()));
    let open = open_names
        .into_iter()
        .map(|(user, names)| format!("{}: {}", wording.label(user), readable_host_names(names)));
    let what = "with undefined names that a host or an earlier load may supply";
    diagnostics.extend(unchecked("file", what, open.collect()));
    let skipped = survey
        .skipped
        .iter()
        .map(|(path, why)| format!("{}: {why}", wording.label(path)));
    let skipped = Vec::from_iter(BTreeSet::from_iter(skipped));
    diagnostics.extend(unchecked(
        "file",
        "that the model of the loader does not cover",
        skipped,
    ));
    diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    diagnostics
}

fn unchecked(noun: &str, what: &str, mut lines: Vec<String>) -> Option<Diagnostic> {
    if lines.is_empty() {
        return None;
    }
    let message = format!("not checked: {} {what}", text::count(lines.len(), noun));
    if lines.len() > MAX_NOTES {
        let rest = lines.drain(MAX_NOTES - 1..).count();
        lines.push(format!("and {} more", text::number(rest)));
    }
    let mut diagnostic = Diagnostic::new(Severity::Note, DiagnosticCode::LoadNotChecked, message);
    diagnostic.notes = lines;
    Some(diagnostic.help("`fatscope explain -- COMMAND` checks what a real run loads"))
}
