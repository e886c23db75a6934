//! The open files: read in the background, and read again when they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::jobs::Job;
use super::watch::{Notice, Watcher};
use super::{Event, Jobs};
use crate::inspect::{self, CodeFile, Fault};
use crate::project::SetInput;
use crate::store::Stamp;

/// Names an open file for as long as it is open, wherever it moves in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(u32);

pub(crate) enum FileEvent {
    Read(Vec<Reading>),
    Changed(Notice),
}

pub(crate) struct Reading {
    id: FileId,
    stamp: Stamp,
    content: Result<CodeFile, Fault>,
    linkable: bool,
}

pub(crate) struct OpenFile {
    pub id: FileId,
    pub path: PathBuf,
    /// What a set file says of it.
    stated: SetInput,
    /// `None` until it has been read once.
    pub content: Option<Result<Arc<CodeFile>, Fault>>,
    pub linkable: bool,
    /// Whether it is in the link. `None` until the user or its content has decided.
    choice: Option<bool>,
    /// Of the file and a thin archive's members, from when they were read. Empty asks for a read.
    stamps: Vec<(PathBuf, Stamp)>,
}

impl OpenFile {
    pub fn catalog(&self) -> Option<&Arc<CodeFile>> {
        self.content.as_ref()?.as_ref().ok()
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.content.as_ref()?.as_ref().err()
    }

    /// A file that is missing or half written may well be an input, so the link waits for it.
    pub fn is_enabled(&self) -> bool {
        let is_expected = || self.fault().is_some_and(|fault| !fault.is_foreign_file());
        self.choice.unwrap_or_else(is_expected)
    }

    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or(self.path.as_os_str())
            .display()
            .to_string()
    }

    fn needs_reading(&self) -> bool {
        let mut stamps = self.stamps.iter();
        self.stamps.is_empty() || stamps.any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

pub(crate) struct Files {
    list: Vec<OpenFile>,
    next_id: u32,
    watcher: Watcher,
    reading: Option<Job>,
}

impl Files {
    pub(super) fn new(jobs: &Jobs) -> Self {
        let outbox = jobs.outbox();
        Self {
            list: Vec::new(),
            next_id: 0,
            watcher: Watcher::new(move |notice| {
                outbox.send(Event::File(FileEvent::Changed(notice)))
            }),
            reading: None,
        }
    }

    pub fn list(&self) -> &[OpenFile] {
        &self.list
    }

    pub fn get(&self, id: FileId) -> Option<&OpenFile> {
        self.list.iter().find(|file| file.id == id)
    }

    /// The open file that `path` leads to, by whatever name it was opened.
    pub fn find(&self, path: &Path) -> Option<&OpenFile> {
        let same_name = || {
            self.list
                .iter()
                .filter(|file| file.path.file_name() == path.file_name())
        };
        let real = path.canonicalize().ok();
        let same_file = |file: &&OpenFile| real.is_some() && file.path.canonicalize().ok() == real;
        same_name()
            .find(|file| file.path == path)
            .or_else(|| same_name().find(same_file))
    }

    /// Call [`Self::read_changed`] after the last one. With no `choice`, the content decides.
    pub(super) fn add(&mut self, input: SetInput, choice: Option<bool>) -> FileId {
        let id = FileId(self.next_id);
        self.next_id += 1;
        self.list.push(OpenFile {
            id,
            path: input.path.clone(),
            stated: input,
            content: None,
            linkable: false,
            choice,
            stamps: Vec::new(),
        });
        id
    }

    /// Files that stay open keep their identity, and are not read again.
    pub(super) fn replace_all(&mut self, inputs: impl Iterator<Item = (SetInput, Option<bool>)>) {
        let mut earlier = std::mem::take(&mut self.list);
        for (input, choice) in inputs {
            match earlier
                .iter()
                .position(|file| file.path == input.path)
                .map(|place| earlier.remove(place))
            {
                Some(file) => self.list.push(OpenFile {
                    stated: input,
                    choice: choice.or(file.choice),
                    ..file
                }),
                None => _ = self.add(input, choice),
            }
        }
        self.aim_watcher();
    }

    pub(super) fn remove(&mut self, id: FileId) {
        self.list.retain(|file| file.id != id);
        self.aim_watcher();
    }

    pub(super) fn set_enabled(&mut self, id: FileId, enabled: bool) {
        let files = self.list.iter_mut().filter(|file| file.id == id);
        files.for_each(|file| file.choice = Some(enabled));
    }

    pub(super) fn shift(&mut self, id: FileId, by: isize) {
        let from = self.list.iter().position(|file| file.id == id);
        let to = from.and_then(|from| from.checked_add_signed(by));
        if let (Some(from), Some(to)) = (from, to.filter(|&to| to < self.list.len())) {
            self.list.swap(from, to);
        }
    }

    /// The link's inputs, once every file has been seen.
    pub(super) fn inputs(&self) -> Option<Vec<SetInput>> {
        let input = |file: &OpenFile| {
            file.content.as_ref()?;
            Some(SetInput {
                enabled: file.is_enabled(),
                ..file.stated.clone()
            })
        };
        self.list.iter().map(input).collect()
    }

    pub(super) fn read_changed(&mut self, jobs: &mut Jobs) {
        let changed = self.list.iter().filter(|file| file.needs_reading());
        let wanted: Vec<(FileId, PathBuf)> =
            changed.map(|file| (file.id, file.path.clone())).collect();
        self.reading = (!wanted.is_empty()).then(|| {
            jobs.spawn(move |outbox| {
                let wanted = wanted
                    .into_par_iter()
                    .take_any_while(|_| outbox.limits.cancel.check().is_ok());
                let readings = wanted.map(|(id, path)| read(id, &path)).collect();
                outbox.send(Event::File(FileEvent::Read(readings)));
            })
        });
    }

    pub(super) fn handle(&mut self, event: FileEvent) {
        let readings = match event {
            FileEvent::Changed(notice) => {
                self.watcher.notice(notice);
                return;
            }
            FileEvent::Read(readings) => readings,
        };
        self.reading = None;
        for reading in readings {
            let Some(file) = self.list.iter_mut().find(|file| file.id == reading.id) else {
                continue;
            };
            file.stamps = match &reading.content {
                Ok(catalog) => catalog.stamps.clone(),
                Err(_) => vec![(file.path.clone(), reading.stamp)],
            };
            if reading.content.is_ok() {
                file.linkable = reading.linkable;
                file.choice.get_or_insert(reading.linkable);
            }
            file.content = Some(reading.content.map(Arc::new));
        }
        self.aim_watcher();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.watcher.deadline()
    }

    pub(super) fn tick(&mut self, jobs: &mut Jobs) {
        if self.watcher.has_settled() {
            self.read_changed(jobs);
        }
    }

    fn aim_watcher(&mut self) {
        let stamps = self
            .list
            .iter()
            .flat_map(|file| file.stamps.iter().cloned());
        self.watcher.watch(stamps.collect::<BTreeMap<_, _>>());
    }
}

fn read(id: FileId, path: &Path) -> Reading {
    let stamp = Stamp::of(path);
    let content = inspect::open(path);
    Reading {
        id,
        stamp,
        linkable: content.as_ref().is_ok_and(CodeFile::is_linkable),
        content,
    }
}
