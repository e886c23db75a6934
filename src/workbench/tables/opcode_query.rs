//! The part of a table's filter that searches for instructions, such as `op:HMMA`.

use std::collections::HashMap;
use std::sync::Arc;

const PREFIX: &str = "op:";

/// The number of matching instructions, by entry and function.
pub(crate) type OpcodeCounts = HashMap<usize, HashMap<String, usize>>;

#[derive(Clone, PartialEq)]
pub(crate) struct OpcodeQuery {
    pub pattern: String,
    pub entries: Vec<usize>,
}

#[derive(Clone)]
pub(crate) enum OpcodeMatches {
    NotRequested,
    /// The search is still running or has failed, as the text says.
    Missing(String),
    Counted(Arc<OpcodeCounts>),
}

/// Splits a filter into the words that match names and the opcode pattern.
pub(super) fn split(filter: &str) -> (String, Option<String>) {
    let (patterns, words): (Vec<_>, Vec<_>) = filter
        .split_whitespace()
        .partition(|word| word.starts_with(PREFIX));
    let patterns: Vec<_> = patterns.iter().map(|word| &word[PREFIX.len()..]).collect();
    let pattern = (!patterns.is_empty()).then(|| patterns.join(","));
    (words.join(" "), pattern)
}

impl OpcodeMatches {
    /// Returns the function's number of matches, or `None` if the filter has no opcode pattern.
    pub(super) fn count(&self, entry: u32, name: &str) -> Option<usize> {
        match self {
            Self::NotRequested => None,
            Self::Missing(_) => Some(0),
            Self::Counted(counts) => {
                let count = counts
                    .get(&(entry as usize))
                    .and_then(|counts| counts.get(name));
                Some(count.copied().unwrap_or(0))
            }
        }
    }
}

impl PartialEq for OpcodeMatches {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NotRequested, Self::NotRequested) => true,
            (Self::Missing(one), Self::Missing(other)) => one == other,
            (Self::Counted(one), Self::Counted(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}
