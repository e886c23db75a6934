//! One line of the assembler's log, and the code that it is about.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::explain::facts::{Facts, short_name};
use crate::link::resolve::ModuleSymbols;
use crate::model::{Diagnostic, text};

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:line (\d+); |ptxas )(?:error|fatal) *: *(.*)")
        .expect("the pattern is valid")
});

/// An error.
#[derive(Clone, Copy)]
pub(in crate::explain) struct Complaint<'a> {
    pub line: Option<usize>,
    pub words: &'a str,
}

impl<'a> Complaint<'a> {
    pub fn all(log: &'a str) -> impl Iterator<Item = Self> {
        let all = COMPLAINT.captures_iter(log).filter_map(|found| {
            Some(Self {
                line: found.get(1).and_then(|line| line.as_str().parse().ok()),
                words: found.get(2)?.as_str().trim(),
            })
        });
        all.filter(|complaint| !complaint.words.contains("assembly aborted"))
    }

    /// The first word of that, as code would have it.
    pub fn spelling(&self) -> &'a str {
        let quoted = self.words.split('\'').nth(1).unwrap_or_default();
        quoted.split(' ').next().unwrap_or_default()
    }

    /// Parses the word that follows `phrase`.
    pub fn value_after<T: FromStr>(&self, phrase: &str) -> Option<T> {
        let (_, rest) = self.words.split_once(phrase)?;
        rest.split(' ').next()?.parse().ok()
    }
}

/// Names the functions that have this text, and points at its line.
pub(super) fn pin(
    facts: &Facts,
    mut diagnostic: Diagnostic,
    holder: &ModuleSymbols,
    spelling: &str,
) -> Diagnostic {
    if !spelling.is_empty() {
        let functions = facts.functions_with(holder, spelling);
        if !functions.is_empty() {
            let names = text::list(functions.iter().map(|f| short_name(&f.name)), 3);
            diagnostic = diagnostic.note(format!("it is in {names}"));
        }
        diagnostic.location = facts.line_with(holder, spelling);
    }
    diagnostic.about(facts.path(holder))
}
