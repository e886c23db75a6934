//! Incremental filtering of rows by the words in their names.

use std::sync::{Arc, Weak};

use super::table::Source;
use crate::inspect::CodeFile;
use crate::inspect::index::Words;
use crate::model::text;
use crate::workbench::files::Indexed;

/// A filter that caches whether each name matches. Several rows share a name, and typing one more
/// letter can only remove matches.
#[derive(Default)]
pub(super) struct Filter {
    text: String,
    words: Words,
    verdicts: Vec<Option<bool>>,
    /// The file whose names the cached results are for.
    file: Weak<CodeFile>,
}

impl Filter {
    pub fn set(&mut self, source: &Source, text: &str) {
        let words = Words::new(text);
        let file = Arc::downgrade(&source.indexed.file);
        if !file.ptr_eq(&self.file) || !words.narrow(&self.words) {
            self.verdicts.clear();
        } else if text != self.text {
            for verdict in &mut self.verdicts {
                verdict.take_if(|passed| *passed);
            }
        }
        self.verdicts.resize(source.indexed.index.names.len(), None);
        self.text = text.to_owned();
        self.words = words;
        self.file = file;
    }

    pub fn passes(&mut self, source: &Source, entry: u32, name: u32) -> bool {
        let Indexed { file, index, .. } = &source.indexed;
        *self.verdicts[name as usize].get_or_insert_with(|| self.words.are_in(index.name(name)))
            && self.words.allow(file.entries[entry as usize].arch)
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
