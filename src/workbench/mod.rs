//! The workbench's state, its background jobs and its file watching, with no terminal.
//!
//! One thread owns a [`Workbench`]. It passes on each [`Message`] and each of the user's commands,
//! then calls [`Workbench::settle`], which derives everything else and starts what work is due.

mod browse;
mod changes;
mod columns;
mod commands;
mod documents;
mod export;
mod files;
mod indices;
mod instances;
mod jobs;
mod linked_rows;
mod live;
mod origin;
mod project;
mod reading;
mod recipe;
mod scroll;
mod stored;
mod tables;
mod tree;
mod viewer;
mod views;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub(crate) use columns::Columns;
pub(crate) use export::Extraction;
pub(crate) use files::OpenFile;
pub(crate) use jobs::{Jobs, Message};
pub(crate) use linked_rows::LinkedRow;
pub(crate) use live::LiveLink;
pub(crate) use origin::Origin;
pub(crate) use project::{Chosen, OpenProject, ProjectRow, ProjectStart};
pub(crate) use scroll::{Motion, Scroll};
pub(crate) use stored::StoredSet;
pub(crate) use tables::{Heading, Sheet};
pub(crate) use tree::{Node, Part, Row};
pub(crate) use viewer::{Empty, Subject, Tab};

use crate::engine::Report;
use crate::explain;
use crate::inspect::Fault;
use crate::model::{Arch, Backend, Diagnostic, Function};
use crate::project::{LinkSet, Overrides, Project, SetInput};
use crate::store::Stamp;
use crate::toolkit::{Choice, LinkerLibrary, ToolError, Toolchain, driver};
use changes::Baseline;
use files::{FileEvent, Files};
use indices::{IndexEvent, Indices};
use jobs::Job;
use stored::Additions;
use tree::Tree;
use viewer::Viewer;

pub(crate) enum Event {
    Link(live::LinkEvent),
    File(FileEvent),
    Index(IndexEvent),
    Origin(watch::Notice),
    /// The build has been read again.
    Project(Result<Box<Project>, Diagnostic>),
    Toolchain(Result<Toolchain, ToolError>),
    /// The driver has been asked for its GPU.
    Driver,
    Document(documents::Made),
    /// An errand has ended, with words for the status line.
    Done(Result<String, String>),
}

/// What the workbench starts with.
#[derive(Default)]
pub(crate) struct Start {
    /// Each with whether it is in the link, or `None` to let its content decide.
    pub files: Vec<(SetInput, Option<bool>)>,
    /// The set file, as it was before it was read.
    pub set_file: Option<(Stamp, LinkSet, PathBuf)>,
    pub project: Option<ProjectStart>,
    pub overrides: Overrides,
    /// From looking for a project.
    pub notes: Vec<Diagnostic>,
    /// The architectures that the user named.
    pub compared: Vec<Arch>,
    pub toolkit: Choice,
    pub timeout: Duration,
}

/// A passing message for the status line.
pub(crate) struct Status {
    pub text: String,
    pub is_complaint: bool,
}

pub(crate) struct Workbench {
    pub files: Files,
    /// Edit freely: the next `settle` links again. The inputs are filled in from `files`.
    pub set: LinkSet,
    pub link: LiveLink,
    pub indices: Indices,
    pub tree: Tree,
    pub viewer: Viewer,
    /// The cursors in the lists of linked functions and of problems.
    pub linked: Scroll,
    pub linked_rows: Vec<LinkedRow>,
    pub problem_cursor: Scroll,
    pub problems: Vec<Diagnostic>,
    pub status: Option<Status>,
    /// `None` while the first search for toolkits runs.
    pub toolchain: Option<Arc<Toolchain>>,
    pub stored: Option<StoredSet>,
    pub project: Option<OpenProject>,
    /// Whether PTX is shown as it is, and whether the diff is of SASS.
    pub shows_raw_ptx: bool,
    pub diffs_sass: bool,
    /// The set as it was opened or last saved.
    saved: Option<LinkSet>,
    origin: Origin,
    additions: Additions,
    notes: Vec<Diagnostic>,
    /// The file whose first kernel is to be selected, once there is a result.
    wanted_file: Option<PathBuf>,
    /// Whether the next result's new function is to be selected.
    awaits_instance: bool,
    baseline: Baseline,
    compared: Vec<Arch>,
    /// The report and the baseline that `linked_rows` were made from.
    listed: [Option<Arc<Report>>; 2],
    /// For each call that was followed: the function and the place that it was followed from.
    call_trail: Vec<(Option<String>, Scroll)>,
    toolkit: Choice,
    toolkit_failure: Option<ToolError>,
    /// By name, so that it survives a link that adds or removes others.
    chosen_function: Option<String>,
    /// The name that the Symbols tab was sent to.
    chosen_symbol: Option<String>,
    /// Whether the first view has been chosen, which waits for the files to be read.
    has_landed: bool,
    /// Whether the tree and the problems must be derived again.
    is_dirty: bool,
    toolkit_search: Option<Job>,
    errands: Vec<Job>,
    /// Last, so that the jobs above are cancelled before this waits for them.
    jobs: Jobs,
}

impl Workbench {
    pub fn new(start: Start) -> (Self, Receiver<Message>) {
        let (jobs, messages) = Jobs::new(start.timeout);
        let mut workbench = Self {
            files: Files::new(&jobs),
            set: start.overrides.applied_to(LinkSet::default()),
            link: LiveLink::new(&jobs),
            indices: Indices::default(),
            tree: Tree::default(),
            viewer: Viewer::new(),
            linked: Scroll::default(),
            problem_cursor: Scroll::default(),
            problems: Vec::new(),
            status: None,
            toolchain: None,
            stored: None,
            project: None,
            origin: Origin::new(&jobs),
            additions: Additions {
                overrides: start.overrides,
                files: start.files,
            },
            notes: start.notes,
            wanted_file: None,
            awaits_instance: false,
            linked_rows: Vec::new(),
            shows_raw_ptx: false,
            diffs_sass: false,
            saved: None,
            baseline: Baseline::Previous,
            compared: start.compared,
            call_trail: Vec::new(),
            listed: [None, None],
            toolkit: start.toolkit,
            toolkit_failure: None,
            chosen_function: None,
            chosen_symbol: None,
            has_landed: false,
            is_dirty: true,
            toolkit_search: None,
            errands: Vec::new(),
            jobs,
        };
        workbench.refresh();
        match (start.set_file, start.project) {
            (Some((stamp, set, path)), _) => workbench.take_set_file(path, stamp, set),
            (_, Some(project)) => workbench.open_project(project),
            _ => workbench.replace_files(&[]),
        }
        workbench.look_for_gpu();
        workbench.settle();
        (workbench, messages)
    }

    pub fn handle(&mut self, message: Message) {
        let Some(event) = message.into_event() else {
            return;
        };
        self.is_dirty = true;
        match event {
            Event::Link(event) => drop(self.link.handle(event)),
            Event::File(event) => self.files.handle(event),
            Event::Origin(notice) => self.origin.notice(notice),
            Event::Project(read) => self.take_project(read),
            Event::Driver => {}
            Event::Index(event) => self.indices.handle(event),
            Event::Document(made) => self.viewer.documents.receive(made),
            Event::Done(Ok(words)) => self.inform(words),
            Event::Done(Err(words)) => self.complain(words),
            Event::Toolchain(found) => {
                let (toolchain, failure) = match found {
                    Ok(toolchain) => (toolchain, None),
                    Err(failure) => (Toolchain::empty(), Some(failure)),
                };
                (self.toolchain, self.toolkit_failure) = (Some(Arc::new(toolchain)), failure);
                self.viewer.documents.invalidate();
            }
        }
    }

    /// When `settle` should be called even if nothing happens.
    pub fn deadline(&self) -> Option<Instant> {
        self.link
            .deadline()
            .into_iter()
            .chain(self.files.deadline())
            .chain(self.origin.deadline())
            .min()
    }

    pub fn settle(&mut self) {
        if self.origin.has_changed() {
            self.reload_set_file();
            self.reread_project();
        }
        self.files.tick(&mut self.jobs);
        if let Some(inputs) = self.files.inputs() {
            self.set.inputs = inputs;
            self.saved.get_or_insert_with(|| self.set.clone());
            if let Some(toolchain) = &self.toolchain {
                self.link.follow(&self.set, toolchain, &mut self.jobs);
            }
        }
        self.link.tick(&mut self.jobs);
        self.follow_result();
        self.link.aim_at(self.chosen_function.as_deref());
        self.link.prepare_preview(&mut self.jobs);
        if std::mem::take(&mut self.is_dirty) {
            self.tree.rebuild(&self.files, &self.link);
            self.problems = self.gather_problems();
        }
        if !self.has_landed && self.files.inputs().is_some() {
            self.has_landed = true;
            if !self.has_link() && self.project.is_none() {
                self.look_at_tree();
            }
        }
        let in_view = self.viewer.subject.node().map(|node| node.file);
        self.indices.follow(&self.files, in_view, &mut self.jobs);
        let view = views::view(self);
        self.viewer
            .present(view, self.toolchain.as_ref(), &mut self.jobs);
    }

    /// Whether the files or the toolkits are still being looked at for the first time.
    pub fn is_starting(&self) -> bool {
        self.toolchain.is_none() || !self.has_landed
    }

    /// The linker in use, if it has been found. This never waits.
    pub fn linker(&self) -> Option<LinkerLibrary> {
        match self.set.backend {
            Backend::NvJitLink => self.toolchain.as_ref()?.nvjitlink().ok(),
            Backend::Driver => Some(driver::found()?.linker()),
        }
    }

    /// Whether any input is switched on.
    pub fn has_link(&self) -> bool {
        self.files.list().iter().any(OpenFile::is_enabled)
    }

    /// Whether what is open is one source that its build compiles with no link.
    pub fn is_unlinked(&self) -> bool {
        self.set.unlinked_source().is_some()
    }

    pub fn linked_functions(&self) -> &[Function] {
        let product = self
            .link
            .last_good()
            .and_then(|report| report.product.as_ref());
        product.map_or(&[], |product| &product.functions)
    }

    pub fn selected_function(&self) -> Option<&Function> {
        self.linked_functions()
            .get(self.linked_rows.get(self.linked.cursor)?.function())
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.status = Some(Status {
            text,
            is_complaint: false,
        });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        let text = text.into();
        self.status = Some(Status {
            text,
            is_complaint: true,
        });
    }

    fn gather_problems(&self) -> Vec<Diagnostic> {
        let report = self.link.latest();
        let mut problems = report
            .map(|report| report.diagnostics.clone())
            .unwrap_or_default();
        let obstacle = self.toolkit_failure.as_ref().or(self.link.obstacle());
        problems.extend(obstacle.map(ToolError::to_diagnostic));
        problems.extend(self.link.watch_warning());
        problems.extend(
            self.project
                .iter()
                .flat_map(OpenProject::problems)
                .chain(&self.notes)
                .cloned(),
        );
        problems.extend(
            self.stored
                .as_ref()
                .and_then(|stored| stored.mistake.clone()),
        );
        // The link reports on its own inputs.
        let unlinked = self
            .files
            .list()
            .iter()
            .filter(|file| report.is_none() || !file.is_enabled());
        for file in unlinked {
            let damage = file
                .catalog()
                .into_iter()
                .flat_map(|catalog| &catalog.faults);
            problems.extend(
                file.fault()
                    .into_iter()
                    .chain(damage)
                    .map(Fault::to_diagnostic),
            );
            let in_entries = self
                .indices
                .get(file.id)
                .into_iter()
                .flat_map(|indexed| &indexed.index.faults);
            problems.extend(in_entries.map(|fault| fault.to_diagnostic()));
            problems.extend(
                file.catalog()
                    .and_then(|catalog| explain::misleading_name(catalog)),
            );
        }
        problems.sort_by_key(|problem| problem.severity);
        problems
    }
}
