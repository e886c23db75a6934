//! The files that a tool says it read, which a kept result is checked against.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Stamp, read_bytes};

/// Each file with a hash of its content, so that a new checkout of the same text changes nothing.
#[derive(Serialize, Deserialize)]
pub(crate) struct Dependencies(Vec<(PathBuf, String)>);

fn digest(path: &Path) -> Option<String> {
    Some(blake3::hash(&read_bytes(path).ok()?).to_string())
}

impl Dependencies {
    /// `None` if a file cannot be read, or has changed since the tool was `started`: there is then
    /// no telling what the tool saw.
    pub fn of<'a>(files: impl Iterator<Item = &'a PathBuf>, started: SystemTime) -> Option<Self> {
        let mut all = Vec::new();
        for path in files {
            all.push((path.clone(), digest(path)?));
            if Stamp::as_of(path, started) != Stamp::of(path) {
                return None;
            }
        }
        Some(Self(all))
    }

    pub fn are_current(&self) -> bool {
        self.0
            .iter()
            .all(|(path, earlier)| digest(path).as_ref() == Some(earlier))
    }
}
