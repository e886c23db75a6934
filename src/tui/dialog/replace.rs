//! The second Enter that a dialog asks for before it replaces a file.

use std::path::{Path, PathBuf};

pub(super) const QUESTION: &str = "That file exists. Press Enter again to replace it.";

#[derive(Default)]
pub(super) struct ReplaceConfirmation {
    warned_about: Option<PathBuf>,
}

impl ReplaceConfirmation {
    /// Returns true if `path` exists and the previous call did not warn about it.
    pub fn must_ask(&mut self, path: &Path) -> bool {
        let earlier = self.warned_about.take();
        if path.is_file() {
            self.warned_about = Some(path.to_owned());
        }
        self.warned_about.is_some() && self.warned_about != earlier
    }
}
