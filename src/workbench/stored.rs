//! A link set's file: followed when it is edited by hand, and saved from the workbench.

use std::path::{Path, PathBuf};

use super::Workbench;
use crate::model::Diagnostic;
use crate::project::{LinkSet, Overrides, SetInput, set_file};
use crate::store::Stamp;

pub(crate) struct StoredSet {
    pub path: PathBuf,
    /// What the file said when it was last sound. That stays in force while it is not.
    content: LinkSet,
    pub mistake: Option<Diagnostic>,
}

/// What the command line adds to a set file or a project, each time that is read.
#[derive(Default)]
pub(super) struct Additions {
    pub overrides: Overrides,
    /// Each with whether it is in the link, or `None` to let its content decide.
    pub files: Vec<(SetInput, Option<bool>)>,
}

impl Workbench {
    pub(super) fn reload_set_file(&mut self) {
        let Some(stored) = &mut self.stored else {
            return;
        };
        let loaded = set_file::load(&stored.path);
        stored.mistake = loaded.as_ref().err().cloned();
        self.is_dirty = true;
        if let Some(set) = loaded.ok().filter(|set| *set != stored.content) {
            stored.content = set.clone();
            self.adopt(set);
            self.show_effect();
        }
    }

    /// Replaces the open files and the settings with those of a set file.
    pub(super) fn open_set(&mut self, path: PathBuf) {
        let stamp = Stamp::of(&path);
        match set_file::load(&path) {
            Ok(set) => {
                self.additions = Additions::default();
                self.take_set_file(path, stamp, set);
                self.show_effect();
            }
            Err(mistake) => self.complain(mistake.placed_message()),
        }
    }

    pub(super) fn take_set_file(&mut self, path: PathBuf, stamp: Stamp, content: LinkSet) {
        self.project = None;
        self.origin.follow([(path.clone(), stamp)]);
        self.adopt(content.clone());
        self.stored = Some(StoredSet {
            path,
            content,
            mistake: None,
        });
    }

    fn adopt(&mut self, set: LinkSet) {
        self.replace_files(&set.inputs);
        (self.saved, self.set) = (None, self.additions.overrides.applied_to(set));
    }

    pub(super) fn replace_files(&mut self, stated: &[SetInput]) {
        let stated = stated
            .iter()
            .map(|input| (input.clone(), Some(input.enabled)));
        self.files
            .replace_all(stated.chain(self.additions.files.iter().cloned()));
        self.files.read_changed(&mut self.jobs);
    }

    /// Whether quitting would lose changes that were made here.
    pub fn has_unsaved_edits(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| *saved != self.set)
            && (self.has_link() || self.stored.is_some())
            && self.project.is_none()
    }

    pub fn suggested_set_file(&self) -> PathBuf {
        self.stored.as_ref().map_or_else(
            || Path::new(self.first_stem().as_str()).with_added_extension("toml"),
            |stored| stored.path.clone(),
        )
    }

    pub fn save_set(&mut self, path: PathBuf) -> Result<(), String> {
        set_file::save(&self.set, &path).map_err(|error| error.to_string())?;
        // As the file spells it, so that reading it back is no change.
        let (stamp, written) = (
            Stamp::of(&path),
            set_file::load(&path).map_err(|mistake| mistake.message)?,
        );
        self.inform(format!("Saved {}", path.display()));
        // The file has them now.
        self.additions = Additions::default();
        self.take_set_file(path, stamp, written);
        self.show_effect();
        Ok(())
    }
}
