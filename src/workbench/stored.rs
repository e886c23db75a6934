//! A link set's file: followed when it is edited by hand, and saved from the workbench.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::watch::{Notice, Watcher};
use super::{Event, Jobs, Workbench};
use crate::model::Diagnostic;
use crate::project::{LinkSet, set_file};
use crate::store::Stamp;

pub(crate) struct StoredSet {
    pub path: PathBuf,
    watcher: Watcher,
    /// What is wrong with the file. The last sound set stays in force meanwhile.
    pub mistake: Option<Diagnostic>,
}

impl StoredSet {
    /// `stamp` is from before the file was read or after it was written.
    pub fn new(path: PathBuf, stamp: Stamp, jobs: &Jobs) -> Self {
        let outbox = jobs.outbox();
        let mut watcher = Watcher::new(move |notice| outbox.send(Event::SetFile(notice)));
        watcher.watch(BTreeMap::from([(path.clone(), stamp)]));
        Self {
            path,
            watcher,
            mistake: None,
        }
    }

    pub fn notice(&mut self, notice: Notice) {
        self.watcher.notice(notice);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.watcher.deadline()
    }

    /// The file's new content, once after each burst of saves.
    pub fn poll(&mut self) -> Option<Result<LinkSet, Diagnostic>> {
        let loaded = self
            .watcher
            .has_settled()
            .then(|| set_file::load(&self.path))?;
        self.mistake = loaded.as_ref().err().cloned();
        Some(loaded)
    }
}

impl Workbench {
    pub(super) fn follow_set_file(&mut self) {
        let Some(loaded) = self.stored.as_mut().and_then(StoredSet::poll) else {
            return;
        };
        self.is_dirty = true;
        if let Some(set) = loaded.ok().filter(|set| Some(set) != self.saved.as_ref()) {
            self.adopt(set);
        }
    }

    /// Replaces the open files and the settings with those of a set file.
    pub(super) fn open_set(&mut self, path: PathBuf) {
        let stamp = Stamp::of(&path);
        match set_file::load(&path) {
            Ok(set) => {
                self.stored = Some(StoredSet::new(path, stamp, &self.jobs));
                self.adopt(set);
            }
            Err(mistake) => self.complain(mistake.placed_message()),
        }
    }

    fn adopt(&mut self, set: LinkSet) {
        self.files.replace_all(&set.inputs);
        self.files.read_changed(&mut self.jobs);
        (self.saved, self.set) = (Some(set.clone()), set);
        self.show_effect();
    }

    /// Whether quitting would lose changes that were made here.
    pub fn has_unsaved_edits(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| *saved != self.set)
            && (self.has_link() || self.stored.is_some())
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
        self.stored = Some(StoredSet::new(path, stamp, &self.jobs));
        self.adopt(written);
        Ok(())
    }
}
