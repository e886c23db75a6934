//! Parses the assembler's errors, and finds the code that they are about.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::explain::facts::{LinkFacts, short_name};
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, text};

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:line (\d+); |ptxas )(?:error|fatal) *: *(.*)")
        .expect("the pattern is valid")
});

/// One error in the assembler's log.
#[derive(Clone, Copy)]
pub(crate) struct AssemblerError<'a> {
    pub line: Option<usize>,
    pub message: &'a str,
}

impl<'a> AssemblerError<'a> {
    pub fn all(log: &'a str) -> impl Iterator<Item = Self> {
        let all = ERROR.captures_iter(log).filter_map(|found| {
            Some(Self {
                line: found.get(1).and_then(|line| line.as_str().parse().ok()),
                message: found.get(2)?.as_str().trim(),
            })
        });
        all.filter(|error| !error.message.contains("assembly aborted"))
    }

    /// Returns the first word that the error quotes, which is how the code spells it.
    pub fn spelling(&self) -> &'a str {
        let quoted = self.message.split('\'').nth(1).unwrap_or_default();
        quoted.split(' ').next().unwrap_or_default()
    }

    /// Parses the word that follows `phrase`.
    pub fn value_after<T: FromStr>(&self, phrase: &str) -> Option<T> {
        let (_, rest) = self.message.split_once(phrase)?;
        rest.split(' ').next()?.parse().ok()
    }
}

/// Adds the functions that contain `spelling` to a diagnostic, and points it at the first such
/// line.
pub(super) fn point_at(
    facts: &LinkFacts,
    mut diagnostic: Diagnostic,
    module: &ResolvedModule,
    spelling: &str,
) -> Diagnostic {
    if !spelling.is_empty() {
        let functions = facts.functions_with(module, spelling);
        if !functions.is_empty() {
            let names = text::list(functions.iter().map(|f| short_name(&f.name)), 3);
            diagnostic = diagnostic.note(format!("it is in {names}"));
        }
        diagnostic.location = facts.line_with(module, spelling);
    }
    diagnostic.about(facts.path(module))
}
