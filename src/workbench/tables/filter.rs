//! Incremental filtering of rows by the words in their names.

use std::sync::{Arc, Weak};

use super::table::TableSource;
use crate::inspect::CodeFile;
use crate::inspect::index::WordFilter;
use crate::model::text;
use crate::workbench::files::IndexedFile;

/// A filter that caches whether each name matches. Several rows share a name. Typing a letter can
/// only remove matches, and deleting one can only add them.
#[derive(Default)]
pub(super) struct NameFilter {
    words: WordFilter,
    results: Vec<Option<bool>>,
    /// The file whose names the cached results are for.
    file: Weak<CodeFile>,
}

impl NameFilter {
    pub fn set(&mut self, source: &TableSource, text: &str) {
        let words = WordFilter::new(text);
        let file = Arc::downgrade(&source.indexed.file);
        if !file.ptr_eq(&self.file) {
            self.results.clear();
        }
        let keeps_misses = words.is_narrower_than(&self.words);
        let keeps_matches = self.words.is_narrower_than(&words);
        for result in &mut self.results {
            result.take_if(|passed| {
                if *passed {
                    !keeps_matches
                } else {
                    !keeps_misses
                }
            });
        }
        self.results.resize(source.indexed.index.names.len(), None);
        self.words = words;
        self.file = file;
    }

    pub fn passes(&mut self, source: &TableSource, entry: u32, name: u32) -> bool {
        let IndexedFile { file, index, .. } = &source.indexed;
        *self.results[name as usize].get_or_insert_with(|| self.words.matches(index.name(name)))
            && self.words.allows_arch(file.entries[entry as usize].arch)
    }
}

/// Formats a count such as `12 of 130,498 functions`.
pub(super) fn tally(shown: usize, all: usize, noun: &str) -> String {
    let total = text::count(all, noun);
    if shown == all {
        total
    } else {
        format!("{} of {total}", text::number(shown))
    }
}
