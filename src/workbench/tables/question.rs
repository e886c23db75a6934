//! The part of a filter that asks for instructions: `op:HMMA`.

use std::collections::HashMap;
use std::sync::Arc;

const PREFIX: &str = "op:";

/// By entry and function, how many instructions match.
pub(crate) type Counts = HashMap<usize, HashMap<String, usize>>;

#[derive(Clone, PartialEq)]
pub(crate) struct Question {
    pub pattern: String,
    pub entries: Vec<usize>,
}

#[derive(Clone)]
pub(crate) enum Answer {
    Unasked,
    /// With why there is none yet.
    Missing(String),
    Counted(Arc<Counts>),
}

/// The words for the names, and the pattern.
pub(super) fn split(filter: &str) -> (String, Option<String>) {
    let (patterns, words): (Vec<_>, Vec<_>) = filter
        .split_whitespace()
        .partition(|word| word.starts_with(PREFIX));
    let patterns: Vec<_> = patterns.iter().map(|word| &word[PREFIX.len()..]).collect();
    let pattern = (!patterns.is_empty()).then(|| patterns.join(","));
    (words.join(" "), pattern)
}

impl Answer {
    /// `None` if nothing was asked.
    pub(super) fn count(&self, entry: u32, name: &str) -> Option<usize> {
        match self {
            Self::Unasked => None,
            Self::Missing(_) => Some(0),
            Self::Counted(counts) => {
                let count = counts.get(&(entry as usize)).and_then(|own| own.get(name));
                Some(count.copied().unwrap_or(0))
            }
        }
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unasked, Self::Unasked) => true,
            (Self::Missing(one), Self::Missing(other)) => one == other,
            (Self::Counted(one), Self::Counted(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}
