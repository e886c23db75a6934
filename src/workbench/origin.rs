//! The files that say what to compile and link: a set file, or those of a build.

use std::path::PathBuf;
use std::time::Instant;

use super::watch::{Notice, Watcher};
use super::{Event, Jobs};
use crate::store::Stamp;

pub(crate) struct Origin(Watcher);

impl Origin {
    pub fn new(jobs: &Jobs) -> Self {
        let outbox = jobs.outbox();
        Self(Watcher::new(move |notice| {
            outbox.send(Event::Origin(notice))
        }))
    }

    /// Each stamp is from before its file was read or after it was written.
    pub fn follow(&mut self, files: impl IntoIterator<Item = (PathBuf, Stamp)>) {
        self.0.watch(files.into_iter().collect());
    }

    pub fn follow_also(&mut self, files: Vec<(PathBuf, Stamp)>) {
        self.0.watch_also(files);
    }

    pub fn notice(&mut self, notice: Notice) {
        self.0.notice(notice);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline()
    }

    /// True once after each burst of saves.
    pub fn has_changed(&mut self) -> bool {
        self.0.has_settled()
    }
}
