//! The open files, which are read in the background and reread when they change.

mod indices;
mod lto_ir;
mod pinned;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

pub(crate) use indices::IndexedFile;
pub(crate) use pinned::PinnedFile;

use super::background::JobRunner;
use super::node::FileId;
use crate::engine::compare::DiffFilter;
use crate::explain;
use crate::inspect::{self, CodeFile, ReadError};
use crate::live::{FileWatcher, JobHandle, JobSpawner};
use crate::model::Diagnostic;
use crate::platform::RealPath;
use crate::project::SetInput;
use crate::store::FileStamp;
use indices::FileIndexer;

struct FileRead {
    stamp: FileStamp,
    content: Result<CodeFile, ReadError>,
    linkable: bool,
}

pub(crate) struct OpenFile {
    pub id: FileId,
    pub path: PathBuf,
    /// The file's settings in the link set.
    settings: SetInput,
    /// The parsed file or its read error. It is `None` until the first read ends.
    pub content: Option<Result<Arc<CodeFile>, ReadError>>,
    pub linkable: bool,
    /// Whether the file is in the link. It is `None` until the user or the file's content decides.
    enabled: Option<bool>,
    /// The stamps of the file and of a thin archive's members at the last read. Empty forces a
    /// read.
    stamps: Vec<(PathBuf, FileStamp)>,
}

impl OpenFile {
    pub fn catalog(&self) -> Option<&Arc<CodeFile>> {
        self.content.as_ref()?.as_ref().ok()
    }

    pub fn read_error(&self) -> Option<&ReadError> {
        self.content.as_ref()?.as_ref().err()
    }

    /// Returns whether the file is in the link. A missing or half-written file counts, so that the
    /// link waits for it.
    pub fn is_enabled(&self) -> bool {
        let is_expected = || {
            self.read_error()
                .is_some_and(|fault| !fault.is_foreign_file())
        };
        self.enabled.unwrap_or_else(is_expected)
    }

    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or(self.path.as_os_str());
        name.display().to_string()
    }

    fn needs_reading(&self) -> bool {
        let mut stamps = self.stamps.iter();
        self.stamps.is_empty() || stamps.any(|(path, stamp)| FileStamp::of(path) != *stamp)
    }
}

pub(crate) struct OpenFiles {
    list: Vec<OpenFile>,
    /// The inputs that the command line adds each time the set file or project is read.
    additional: Vec<(SetInput, Option<bool>)>,
    next_id: u32,
    watcher: FileWatcher,
    reading: Option<JobHandle<Vec<(FileId, FileRead)>>>,
    indices: FileIndexer,
    pinned: Option<PinnedFile>,
    jobs: JobSpawner,
}

impl OpenFiles {
    /// Creates an empty list. Each additional file says whether it is in the link, or `None` to let
    /// its content decide.
    pub(super) fn new(jobs: &JobSpawner, additional: Vec<(SetInput, Option<bool>)>) -> Self {
        Self {
            list: Vec::new(),
            additional,
            next_id: 0,
            watcher: FileWatcher::new(jobs),
            reading: None,
            indices: FileIndexer::default(),
            pinned: None,
            jobs: jobs.clone(),
        }
    }

    /// Returns whether any input is enabled.
    pub fn has_link(&self) -> bool {
        self.list.iter().any(OpenFile::is_enabled)
    }

    pub fn indexed(&self, id: FileId) -> Option<&IndexedFile> {
        self.indices.get(id)
    }

    pub fn list(&self) -> &[OpenFile] {
        &self.list
    }

    pub fn get(&self, id: FileId) -> Option<&OpenFile> {
        self.list.iter().find(|file| file.id == id)
    }

    pub fn catalog(&self, id: FileId) -> Option<&Arc<CodeFile>> {
        self.get(id)?.catalog()
    }

    /// Returns the open file at `path`, even if it was opened by another path.
    pub fn find(&self, path: &Path) -> Option<&OpenFile> {
        let files = self.list.iter();
        let mut same_name = files.filter(|file| file.path.file_name() == path.file_name());
        let exact = same_name.clone().find(|file| file.path == path);
        exact.or_else(|| {
            let real = path.real_path().ok()?;
            same_name.find(|file| file.path.real_path().is_ok_and(|other| other == real))
        })
    }

    /// Opens a file. Its content decides whether it is in the link.
    pub(super) fn open(&mut self, path: PathBuf) -> FileId {
        let known = self.find(&path).map(|file| file.id);
        let id = known.unwrap_or_else(|| self.add(SetInput::new(path), None));
        self.read_changed();
        id
    }

    pub(super) fn additional_mut(&mut self) -> &mut Vec<(SetInput, Option<bool>)> {
        &mut self.additional
    }

    fn add(&mut self, input: SetInput, enabled: Option<bool>) -> FileId {
        let id = FileId(self.next_id);
        self.next_id += 1;
        self.list.push(OpenFile {
            id,
            path: input.path.clone(),
            settings: input,
            content: None,
            linkable: false,
            enabled,
            stamps: Vec::new(),
        });
        id
    }

    /// Replaces the list of files. A file that stays open keeps its ID and is not reread.
    pub(super) fn replace_all(&mut self, inputs: &[SetInput]) {
        let listed = inputs.iter().map(|i| (i.clone(), Some(i.enabled)));
        let earlier = self.list.drain(..).map(|file| (file.path.clone(), file));
        let mut earlier: HashMap<_, _> = earlier.collect();
        for (input, enabled) in listed.chain(self.additional.clone()) {
            match earlier.remove(&input.path) {
                Some(file) => self.list.push(OpenFile {
                    settings: input,
                    enabled: enabled.or(file.enabled),
                    ..file
                }),
                None => _ = self.add(input, enabled),
            }
        }
        self.update_watcher();
        self.read_changed();
    }

    pub(super) fn remove(&mut self, id: FileId) {
        self.list.retain(|file| file.id != id);
        self.update_watcher();
    }

    pub(super) fn set_enabled(&mut self, id: FileId, enabled: bool) {
        if let Some(file) = self.list.iter_mut().find(|file| file.id == id) {
            file.enabled = Some(enabled);
        }
    }

    pub(super) fn shift(&mut self, id: FileId, by: isize) {
        if let Some(from) = self.list.iter().position(|file| file.id == id)
            && let Some(to) = from.checked_add_signed(by)
            && to < self.list.len()
        {
            self.list.swap(from, to);
        }
    }

    /// Returns the link's inputs, or `None` until every file has been read.
    pub(super) fn inputs(&self) -> Option<Vec<SetInput>> {
        let input = |file: &OpenFile| {
            file.content.as_ref()?;
            Some(SetInput {
                enabled: file.is_enabled(),
                ..file.settings.clone()
            })
        };
        self.list.iter().map(input).collect()
    }

    fn read_changed(&mut self) {
        let changed = self.list.iter().filter(|file| file.needs_reading());
        let paths: Vec<_> = changed.map(|file| (file.id, file.path.clone())).collect();
        self.reading = (!paths.is_empty()).then(|| {
            self.jobs.run(move |limits| {
                let files = paths.into_par_iter();
                let files = files.take_any_while(|_| limits.cancel.check().is_ok());
                files.map(|(id, path)| (id, read(&path))).collect()
            })
        });
    }

    pub(super) fn receive(&mut self) {
        self.watcher.receive();
        self.indices.receive();
        if let Some(pinned) = &mut self.pinned {
            pinned.receive();
        }
        let Some(reads) = JobHandle::finished(&mut self.reading) else {
            return;
        };
        let mut reads: HashMap<_, _> = reads.into_iter().collect();
        for file in &mut self.list {
            let Some(read) = reads.remove(&file.id) else {
                continue;
            };
            file.stamps = match &read.content {
                Ok(catalog) => catalog.stamps.clone(),
                Err(_) => vec![(file.path.clone(), read.stamp)],
            };
            if read.content.is_ok() {
                file.linkable = read.linkable;
                file.enabled.get_or_insert(read.linkable);
            }
            file.content = Some(read.content.map(Arc::new));
        }
        self.update_watcher();
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.watcher.deadline()
    }

    pub(super) fn tick(&mut self) {
        if self.watcher.has_settled() {
            self.read_changed();
        }
    }

    /// Updates the function indices, starting with the visible file.
    pub(super) fn index(&mut self, visible: Option<FileId>) {
        let files = self.list.iter();
        let catalogs = files.filter_map(|file| Some((file.id, file.catalog()?)));
        self.indices.update(catalogs, visible, &self.jobs);
    }

    /// Lists the LTO-IR of the file whose table is in view, or during a search that of every file.
    pub(super) fn list_lto_ir(&mut self, in_table: Option<FileId>, runner: JobRunner) {
        self.indices.list_lto_ir(in_table, runner);
    }

    /// Returns a file whose index also has what has been listed of its LTO-IR.
    pub fn indexed_with_lto_ir(&self, id: FileId) -> Option<IndexedFile> {
        self.indices.with_lto_ir(id)
    }

    /// Says how much of a file's LTO-IR is still missing from its index, if any is.
    pub fn lto_ir_status(&self, id: FileId) -> Option<String> {
        self.indices.lto_ir_status(id)
    }

    /// Requests an index of every file regardless of size, and until the search ends, of its LTO-IR.
    pub fn start_search(&mut self) {
        self.indices.wants_all = true;
        self.indices.is_searched = true;
    }

    pub fn end_search(&mut self) {
        self.indices.is_searched = false;
    }

    pub(super) fn is_reading(&self) -> bool {
        self.reading.is_some() || self.is_indexing()
    }

    pub fn is_indexing(&self) -> bool {
        self.indices.is_busy() || self.indices.is_listing_lto_ir()
    }

    pub fn pinned(&self) -> Option<&PinnedFile> {
        self.pinned.as_ref()
    }

    pub(super) fn pinned_mut(&mut self) -> Option<&mut PinnedFile> {
        self.pinned.as_mut()
    }

    pub(super) fn pin(&mut self, file: Option<FileId>, filter: DiffFilter) {
        self.pinned = file.map(|file| PinnedFile::new(file, filter));
    }

    /// Keeps the comparison of the pinned file with `new` up to date.
    pub(super) fn compare(&mut self, new: FileId, runner: JobRunner) {
        let catalog = |id| self.catalog(id).cloned();
        let old = self.pinned().map(PinnedFile::file);
        if old != Some(new)
            && let (Some(old), Some(new)) = (old.and_then(catalog), catalog(new))
            && let Some(pinned) = &mut self.pinned
        {
            pinned.update([old, new], runner);
        }
    }

    /// Returns the files' problems. With `is_linked`, enabled files are skipped, since the link
    /// reports on them.
    pub(super) fn problems(&self, is_linked: bool) -> Vec<Diagnostic> {
        let mut problems = Vec::new();
        for file in &self.list {
            if is_linked && file.is_enabled() {
                continue;
            }
            let catalog = file.catalog();
            let damage = catalog.into_iter().flat_map(|catalog| &catalog.read_errors);
            problems.extend(file.read_error().map(ReadError::to_diagnostic));
            problems.extend(damage.map(ReadError::to_diagnostic));
            if let Some(indexed) = self.indexed(file.id) {
                problems.extend(indexed.index.read_errors.iter().map(|f| f.to_diagnostic()));
            }
            problems.extend(catalog.and_then(|catalog| explain::extension_warning(catalog)));
        }
        problems.extend(self.pinned.iter().flat_map(PinnedFile::notes).cloned());
        problems
    }

    fn update_watcher(&mut self) {
        self.pinned
            .take_if(|pinned| self.list.iter().all(|file| file.id != pinned.file()));

        let stamps = self.list.iter().flat_map(|file| &file.stamps);
        self.watcher.watch(stamps.cloned().collect());
    }
}

fn read(path: &Path) -> FileRead {
    let stamp = FileStamp::of(path);
    let content = inspect::open(path);
    FileRead {
        stamp,
        linkable: content.as_ref().is_ok_and(CodeFile::is_linkable),
        content,
    }
}
