//! One line of the assembler's log, and the code that it is about.

use std::sync::LazyLock;

use regex::Regex;

use crate::explain::facts::{Facts, readable};
use crate::link::resolve::ModuleSymbols;
use crate::model::Diagnostic;
use crate::model::{name, text};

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

    /// The first thing that it quotes.
    pub fn subject(&self) -> &'a str {
        self.words.split('\'').nth(1).unwrap_or_default()
    }

    /// The first word of that, as code would have it.
    pub fn spelling(&self) -> &'a str {
        self.subject().split(' ').next().unwrap_or_default()
    }
}

/// Names the functions that have this text, and points at its line.
pub(super) fn pin(
    facts: &Facts,
    mut diagnostic: Diagnostic,
    holder: &ModuleSymbols,
    spelling: &str,
) -> Diagnostic {
    let functions = if spelling.is_empty() {
        Vec::new()
    } else {
        facts.functions_with(holder, spelling)
    };
    let names = text::list(
        functions
            .iter()
            .map(|function| readable(&name::without_parameters(&function.name))),
        3,
    );
    diagnostic
        .notes
        .extend((!names.is_empty()).then(|| format!("it is in {names}")));
    diagnostic.location = diagnostic.location.or_else(|| {
        facts
            .line_with(holder, spelling)
            .filter(|_| !spelling.is_empty())
    });
    diagnostic.about(facts.path(holder))
}
