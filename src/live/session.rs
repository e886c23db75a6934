//! Holds the current link set, the file or build that it comes from, its toolkit and its link.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::jobs::{JobHandle, JobSpawner};
use super::link::LiveLink;
use super::watch::FileWatcher;
use crate::engine::inputs::OpenedSet;
use crate::engine::{BuildRequest, toolkit_for};
use crate::model::{Arch, Backend, Diagnostic};
use crate::project::{LinkOverrides, LinkSet, SetInput, set_file};
use crate::store::FileStamp;
use crate::toolkit::{LinkerLibrary, ToolError, Toolchain, ToolkitChoice, driver};

/// The architecture assumed if the user chose none and the machine has no GPU.
const DEFAULT_GPU: Arch = Arch::plain(90);

pub(crate) struct LinkSession {
    set: LinkSet,
    /// The set as it was opened or last saved.
    saved: Option<LinkSet>,
    /// The command-line options, which are applied each time the set file is read.
    overrides: LinkOverrides,
    stored: Option<StoredSet>,
    /// Whether a lone, complete input is compiled with no link. `link --watch` always links.
    pub prefers_whole_program: bool,
    /// The watcher of the files that define the link: a set file, or the files of a build.
    origin: FileWatcher,
    link: LiveLink,
    toolkit: ToolkitChoice,
    /// The toolchain, which is `None` while the first search for `toolkit` runs.
    toolchain: Option<Arc<Toolchain>>,
    toolkit_failure: Option<ToolError>,
    toolkit_search: Option<JobHandle<Result<Toolchain, ToolError>>>,
    gpu_search: Option<JobHandle<()>>,
    jobs: JobSpawner,
}

struct StoredSet {
    path: PathBuf,
    /// The last valid contents of the file. They stay in effect while the file has an error.
    content: LinkSet,
    error: Option<Diagnostic>,
}

impl LinkSession {
    /// Creates a session. If `toolchain` is `None`, starts searching for one and for the GPU.
    pub fn new(
        jobs: &JobSpawner,
        toolkit: ToolkitChoice,
        toolchain: Option<Arc<Toolchain>>,
        overrides: LinkOverrides,
    ) -> Self {
        let mut session = Self {
            set: overrides.applied_to(LinkSet::default()),
            saved: None,
            overrides,
            stored: None,
            prefers_whole_program: true,
            origin: FileWatcher::new(jobs),
            link: LiveLink::new(jobs),
            toolkit,
            toolchain,
            toolkit_failure: None,
            toolkit_search: None,
            gpu_search: None,
            jobs: jobs.clone(),
        };
        if session.toolchain.is_none() {
            session.find_toolkit();
            session.gpu_search = Some(jobs.run(|_| drop(driver::find())));
        }
        session
    }

    /// Processes the events from the jobs. Returns whether a build has finished.
    pub fn receive(&mut self) -> bool {
        self.origin.receive();
        JobHandle::finished(&mut self.gpu_search);
        if let Some(found) = JobHandle::finished(&mut self.toolkit_search) {
            let (toolchain, failure) = match found {
                Ok(toolchain) => (toolchain, None),
                Err(failure) => (Toolchain::empty(), Some(failure)),
            };
            (self.toolchain, self.toolkit_failure) = (Some(Arc::new(toolchain)), failure);
        }
        self.link.receive()
    }

    /// Returns true once after each burst of saves to the set file or the build's files.
    pub fn origin_has_changed(&mut self) -> bool {
        self.origin.has_settled()
    }

    /// Starts a link if the set or its files have changed. `inputs` is `None` while they are loading.
    pub fn keep_linked(&mut self, inputs: Option<Vec<SetInput>>) {
        if let Some(inputs) = inputs {
            self.set.inputs = inputs;
            self.saved.get_or_insert_with(|| self.set.clone());
            if let Some(toolchain) = &self.toolchain {
                self.link.follow(&self.request(), toolchain);
            }
        }
        self.link.tick();
    }

    /// Returns when [`Self::origin_has_changed`] and [`Self::keep_linked`] are next due.
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [self.link.deadline(), self.origin.deadline()];
        deadlines.into_iter().flatten().min()
    }

    pub fn set(&self) -> &LinkSet {
        &self.set
    }

    /// Returns the set for editing. The next [`Self::keep_linked`] links any changes.
    pub fn set_mut(&mut self) -> &mut LinkSet {
        &mut self.set
    }

    pub fn link(&self) -> &LiveLink {
        &self.link
    }

    pub fn link_mut(&mut self) -> &mut LiveLink {
        &mut self.link
    }

    fn request(&self) -> BuildRequest {
        BuildRequest {
            prefers_whole_program: self.prefers_whole_program && self.stored.is_none(),
            ..BuildRequest::link(self.set.clone())
        }
    }

    /// Returns whether the set is one source that its build compiles with no link.
    pub fn never_links(&self) -> bool {
        self.set.unlinked_source().is_some()
    }

    /// Returns whether the code comes from a compiler alone. Before the first result, that is
    /// guessed from the name of a lone input.
    pub fn is_compile(&self) -> bool {
        let extension = self.set.only_input().and_then(|only| only.path.extension());
        let is_compile = match self.link.latest() {
            Some(output) => output.is_compile(),
            None => extension.is_some_and(|end| end == "cu" || end == "ptx" || end == "py"),
        };
        self.never_links() || (is_compile && self.request().may_be_whole_program())
    }

    /// Watches exactly these files. Each stamp is from before a read or after a write of its file.
    pub fn watch_origin(&mut self, files: impl IntoIterator<Item = (PathBuf, FileStamp)>) {
        self.origin.watch(files.into_iter().collect());
    }

    pub fn watch_origin_also(&mut self, files: Vec<(PathBuf, FileStamp)>) {
        self.origin.watch_also(files);
    }

    pub fn set_file(&self) -> Option<&Path> {
        Some(&self.stored.as_ref()?.path)
    }

    pub fn take_set_file(&mut self, opened: OpenedSet) {
        self.watch_origin([(opened.path.clone(), opened.stamp)]);
        self.saved = None;
        self.set = self.overrides.applied_to(opened.set.clone());
        self.stored = Some(StoredSet {
            path: opened.path,
            content: opened.set,
            error: None,
        });
    }

    /// Reads the set file again, and returns whether its contents changed.
    pub fn reload_set_file(&mut self) -> bool {
        let Some(stored) = &mut self.stored else {
            return false;
        };
        let loaded = set_file::load(&stored.path);
        stored.error = loaded.as_ref().err().cloned();
        let Some(set) = loaded.ok().filter(|set| *set != stored.content) else {
            return false;
        };
        stored.content = set.clone();
        self.saved = None;
        self.set = self.overrides.applied_to(set);
        true
    }

    pub fn drop_overrides(&mut self) {
        self.overrides = LinkOverrides::default();
    }

    pub fn is_edited(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| *saved != self.set)
    }

    pub fn toolchain(&self) -> Option<&Arc<Toolchain>> {
        self.toolchain.as_ref()
    }

    /// Returns whether the search for toolkits or for a GPU is still running.
    pub fn is_searching(&self) -> bool {
        self.toolkit_search.is_some() || self.gpu_search.is_some()
    }

    /// Searches for toolkits again, which also triggers a new link.
    pub fn find_toolkit(&mut self) {
        let choice = self.toolkit.clone();
        self.toolkit_search = Some(self.jobs.run(move |_| Toolchain::find(&choice)));
    }

    pub fn use_toolkit(&mut self, choice: ToolkitChoice) {
        self.toolkit = choice;
        self.find_toolkit();
    }

    /// Switches to the toolkit of a build's compiler, unless the user has chosen one.
    pub fn use_toolkit_of(&mut self, set: &LinkSet) {
        let toolkit = toolkit_for(&self.toolkit, set);
        if toolkit != self.toolkit {
            self.toolchain = None;
            self.use_toolkit(toolkit);
        }
    }

    /// Returns the linker in use, if it has been found. This never waits.
    pub fn linker(&self) -> Option<LinkerLibrary> {
        match self.set.backend {
            Backend::NvJitLink => self.toolchain.as_ref()?.nvjitlink().ok(),
            Backend::Driver => Some(driver::found()?.linker()),
        }
    }

    /// Returns the GPU architecture that coverage is shown for.
    pub fn gpu(&self) -> Arch {
        let of_link = self.set.arch.or_else(|| Some(self.link.latest()?.arch));
        let arch = of_link.or_else(|| Some(driver::found()?.gpu.arch));
        arch.unwrap_or(DEFAULT_GPU)
    }

    /// Returns the diagnostics of the link, the toolkit, the file watcher and the set file.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let latest = self.link.latest();
        let mut problems = latest.map_or(Vec::new(), |output| output.diagnostics.clone());
        let obstacle = self.toolkit_failure.as_ref().or(self.link.start_error());
        problems.extend(obstacle.map(ToolError::to_diagnostic));
        problems.extend(self.link.watch_warning());
        problems.extend(self.stored.iter().flat_map(|stored| stored.error.clone()));
        problems
    }
}
