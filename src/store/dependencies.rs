//! The files that a cached result depends on, which are checked before the result is used.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::read_bytes;
use crate::platform;

/// A set of paths and a hash of their contents. It ignores times, so a new checkout still matches.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileDependencies {
    /// The files whose content matters.
    read: Vec<PathBuf>,
    /// The paths at which it matters only whether a file, a folder or nothing is there.
    probed: Vec<PathBuf>,
    hash: String,
}

impl FileDependencies {
    /// Records the paths as they are now. Returns `None` if one of `read` cannot be read.
    pub fn record(read: Vec<PathBuf>, probed: Vec<PathBuf>) -> Option<Self> {
        let hash = hash_of(&read, &probed)?;
        Some(Self { read, probed, hash })
    }

    pub fn are_current(&self) -> bool {
        hash_of(&self.read, &self.probed).is_some_and(|hash| hash == self.hash)
    }
}

fn hash_of(read: &[PathBuf], probed: &[PathBuf]) -> Option<String> {
    let mut hasher = blake3::Hasher::new();
    for path in read {
        hasher.update(blake3::hash(&read_bytes(path).ok()?).as_bytes());
    }
    // Which paths lead to the same file matters to `#pragma once` and `#include_next`.
    let mut first_paths = HashMap::new();
    for (index, path) in read.iter().chain(probed).enumerate() {
        if let Ok(state) = platform::state_of(path) {
            let first = *first_paths.entry(state.identity).or_insert(index);
            for number in [index, first, path.is_dir().into()] {
                hasher.update(&number.to_le_bytes());
            }
        }
    }
    Some(hasher.finalize().to_string())
}

/// Splits a tool's options wherever the name of a file can begin or end.
pub(crate) fn option_words(options: &str) -> impl Iterator<Item = &str> {
    let words = options.split(|letter: char| letter.is_whitespace() || "\"'=,".contains(letter));
    words.filter(|word| !word.is_empty())
}

/// Returns the files that a tool's options may make it read: each `@file`, and each word that is
/// the name of a file in `directory`.
pub(crate) fn files_named_in(options: &str, directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for word in option_words(options).chain(options.split('"').skip(1).step_by(2)) {
        let path = directory.join(word.trim_start_matches('@'));
        if word.starts_with('@') || path.is_file() {
            files.push(path);
        }
    }
    files
}
