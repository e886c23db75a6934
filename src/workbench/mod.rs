//! The workbench's state, with no terminal.
//!
//! One thread owns a [`Workbench`]. It forwards each wake-up and each user command, then calls
//! [`Workbench::settle`], which derives everything else and starts the jobs that are due.

mod analyses;
mod background;
mod commands;
mod files;
mod functions;
mod gpu_tab;
pub(crate) mod job_list;
mod node;
mod prefetch;
mod problems;
mod project;
mod scroll;
mod subject;
mod tables;
mod tree;
mod typed_command;
mod viewer;

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub(crate) use commands::{EntriesToExtract, FinderTarget};
pub(crate) use files::OpenFile;
pub(crate) use functions::FunctionListRow;
pub(crate) use node::FilePart;
pub(crate) use project::{OpenProject, ProjectRow};
pub(crate) use scroll::{CursorMotion, ScrollState};
pub(crate) use subject::{ViewerSubject, ViewerTab};
pub(crate) use tables::{OpcodeMatches, TableState};
pub(crate) use tree::InputRow;
pub(crate) use typed_command::{CommandState, CommandToRun, TypedCommand};
pub(crate) use viewer::{InlineStack, Placeholder, SassLandmark, SassNavigator, SideBySideState};

use self::analyses::BackgroundAnalyses;
use crate::engine::compare::DiffFilter;
use crate::engine::inputs::ResolvedInputs;
use crate::live::{JobHandle, JobSpawner, LinkSession, LiveLink};
use crate::model::Arch;
use crate::project::LinkOverrides;
use background::{JobRunner, ObjectId};
use files::{OpenFiles, PinnedFile};
use functions::FunctionList;
use node::InputNode;
use prefetch::Prefetcher;
use problems::ProblemList;
use tree::InputTree;
use viewer::ViewerState;
use viewer::tabs::{self, ViewContext};

/// The inputs and settings that the workbench starts with.
#[derive(Default)]
pub(crate) struct StartupOptions {
    pub inputs: ResolvedInputs,
    pub overrides: LinkOverrides,
    /// The architectures that the user named.
    pub architectures: Vec<Arch>,
    /// The filter for a comparison of the two input files. If set, the workbench opens on that
    /// comparison.
    pub diff: Option<DiffFilter>,
    /// The command to run and explain, whose sources then open as a project.
    pub command: Option<CommandToRun>,
    /// The mangled name of the kernel to open on.
    pub kernel: Option<String>,
    pub timeout: Duration,
}

/// A temporary message on the status line.
pub(crate) struct StatusMessage {
    pub text: String,
    pub is_error: bool,
}

pub(crate) struct Workbench {
    /// This is dropped first, so that the command is stopping while the other jobs are awaited.
    command: Option<TypedCommand>,
    /// The tab that gave way to the command's output, and comes back after a sound run.
    tab_before_run: Option<ViewerTab>,
    session: LinkSession,
    files: OpenFiles,
    project: Option<OpenProject>,
    /// The build whose question about a Python source the user has answered.
    answered_build: Option<ObjectId>,
    tree: InputTree,
    functions: FunctionList,
    problems: ProblemList,
    analyses: BackgroundAnalyses,
    prefetch: Prefetcher,
    viewer: ViewerState,
    status: Option<StatusMessage>,
    /// The jobs that write files. Each returns a message for the status line.
    write_jobs: Vec<JobHandle<Result<String, String>>>,
    jobs: JobSpawner,
    /// Whether the first view has been chosen, which happens once the files are read.
    has_first_view: bool,
    first_kernel: Option<String>,
    /// Whether the tree and the problems must be derived again.
    is_dirty: bool,
}

impl Workbench {
    /// Creates the workbench. Call [`Self::receive`] whenever the returned receiver yields.
    pub fn new(start: StartupOptions) -> (Self, Receiver<()>) {
        let (jobs, wakes) = JobSpawner::new(start.timeout);
        let inputs = start.inputs;
        let mut workbench = Self {
            command: start.command.map(|it| TypedCommand::start(it, &jobs)),
            tab_before_run: None,
            session: LinkSession::new(&jobs, inputs.toolkit, None, start.overrides),
            files: OpenFiles::new(&jobs, inputs.files),
            project: None,
            answered_build: None,
            tree: InputTree::default(),
            functions: FunctionList::default(),
            problems: ProblemList::new(inputs.notes),
            viewer: ViewerState::new(start.architectures),
            status: None,
            analyses: BackgroundAnalyses::default(),
            prefetch: Prefetcher::default(),
            write_jobs: Vec::new(),
            jobs,
            has_first_view: false,
            first_kernel: start.kernel,
            is_dirty: true,
        };
        match (inputs.set_file, inputs.project) {
            (Some(opened), _) => workbench.take_set_file(opened),
            (_, Some(project)) => workbench.open_project(project),
            _ => workbench.files.replace_all(&[]),
        }
        if let (Some(filter), [old, new]) = (start.diff, workbench.files.list()) {
            workbench.tree.select(InputNode::whole(new.id));
            workbench.files.pin(Some(old.id), filter);
            workbench.viewer.set_input_tab(Some(ViewerTab::Diff));
        }
        workbench.settle();
        (workbench, wakes)
    }

    /// Collects the results of the jobs and the events of the file watchers.
    pub fn receive(&mut self) {
        self.is_dirty = true;
        self.session.receive();
        self.viewer.receive();
        self.files.receive();
        self.analyses.receive();
        self.prefetch.receive();
        self.receive_command();
        if self.project.as_mut().is_some_and(OpenProject::receive) {
            self.apply_project();
        }
        if crate::project::take_trust_refusal() {
            self.apply_choice();
        }
        for job in std::mem::take(&mut self.write_jobs) {
            match job.take() {
                Some(Ok(message)) => self.show_message(message),
                Some(Err(message)) => self.show_error(message),
                None => self.write_jobs.push(job),
            }
        }
    }

    /// Returns when `settle` must be called even if no event arrives.
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [self.session.deadline(), self.files.deadline()];
        deadlines.into_iter().flatten().min()
    }

    pub fn settle(&mut self) {
        if self.session.origin_has_changed() {
            self.reload_origin();
        }
        self.files.tick();
        self.session.keep_linked(self.files.inputs());
        self.functions.update(self.session.link_mut());
        self.update_analyses();
        if std::mem::take(&mut self.is_dirty) {
            self.tree.rebuild(&self.files, self.session.link());
            let of_command = self
                .command
                .iter()
                .flat_map(|it| &it.problems().diagnostics);
            let mut problems: Vec<_> = of_command.cloned().collect();
            problems.extend(self.session.problems());
            problems.extend(self.project.iter().flat_map(OpenProject::problems).cloned());
            problems.extend(self.files.problems(self.link().latest().is_some()));
            problems.extend(self.analyses.problems());
            self.problems.replace(problems);
        }
        if !self.has_first_view && self.files.inputs().is_some() {
            self.has_first_view = true;
            self.choose_first_view();
        }
        self.present();
    }

    fn choose_first_view(&mut self) {
        let is_browsing = !self.files.has_link() && self.project.is_none();
        match (self.first_kernel.take(), self.files.list()) {
            (Some(kernel), [cubin]) if is_browsing => {
                let node = InputNode::new(cubin.id, FilePart::Entry(0));
                let subject = ViewerSubject::Function(node, kernel.into());
                self.viewer.go_to(subject, ViewerTab::Sass);
            }
            _ if is_browsing => self.show_selected_input(),
            (Some(kernel), _) => self.functions.choose(kernel),
            (None, _) => {}
        }
    }

    fn present(&mut self) {
        let visible_file = self.viewer.subject().node().map(|node| node.file);
        self.files.index(visible_file);
        if let Some(new) = self.viewer.compared_file()
            && let Some(runner) = JobRunner::new(&self.session, &self.jobs)
        {
            self.files.compare(new, runner);
        }
        let view = tabs::view(&ViewContext {
            command: self.command.as_ref(),
            session: &self.session,
            files: &self.files,
            functions: &self.functions,
            project: self.project.as_ref(),
            viewer: &self.viewer,
            analyses: &self.analyses,
            is_starting: self.is_starting(),
        });
        self.viewer
            .present(view, self.session.toolchain(), &self.jobs);
        self.viewer.update_sass(self.visible_analysis().cloned());
        if let Some(runner) = JobRunner::new(&self.session, &self.jobs) {
            let lists_names = matches!(
                self.viewer.tab(),
                ViewerTab::Functions | ViewerTab::Variables
            );
            let in_table = visible_file.filter(|_| lists_names);
            let status = |files: &OpenFiles| in_table.and_then(|id| files.lto_ir_status(id));
            let shown_status = status(&self.files);
            self.files.list_lto_ir(in_table, runner);
            // The table's banner has the status, so the view is built again if that has changed.
            if status(&self.files) != shown_status {
                return self.present();
            }
        }
        self.prefetch_neighbours();
    }

    fn prefetch_neighbours(&mut self) {
        let viewer = &self.viewer;
        let link = self.session.link();
        let runner = JobRunner::new(&self.session, &self.jobs);
        let Some(runner) = runner.filter(|_| !link.is_busy()) else {
            return self.prefetch.stop();
        };
        let shows_sass = matches!(viewer.tab(), ViewerTab::Sass | ViewerTab::Analysis);
        // Prefetching starts only after the user has moved the cursor or typed a filter.
        let browsed = viewer.table().filter(|table| {
            viewer.tab() == ViewerTab::Functions
                && (table.scroll.cursor > 0 || !table.filter.is_empty())
        });
        let table = browsed.or(viewer.parent_table().filter(|_| shows_sass));
        let result = link.last_good();
        if let Some(table) = table.filter(|table| table.source.indexed.index.is_complete()) {
            self.prefetch.around_table_row(table, runner);
        } else if let Some(code) = result.filter(|_| shows_sass && viewer.shows_link()) {
            let name = |row: &FunctionListRow| self.functions.all()[row.function()].name.as_str();
            let listed: Vec<_> = self.functions.rows().iter().map(name).collect();
            self.prefetch
                .around_function(code, &listed, self.functions.cursor(), runner);
        } else {
            self.prefetch.stop();
        }
    }

    /// Returns whether the first read of the files or the first search for toolkits is still
    /// running.
    pub fn is_starting(&self) -> bool {
        self.session.toolchain().is_none() || !self.has_first_view
    }

    /// Names the pending work that will change the screen. `None` means that only the user or a
    /// file change can.
    pub fn activity(&self) -> Option<&'static str> {
        let is_reading = self.is_starting()
            || self.deadline().is_some()
            || self.session.is_searching()
            || self.files.is_reading()
            || self.project.as_ref().is_some_and(OpenProject::is_reading);
        if self.command.as_ref().is_some_and(TypedCommand::is_busy) {
            Some("running")
        } else if is_reading {
            Some("reading")
        } else if self.files.pinned().is_some_and(PinnedFile::is_comparing) {
            Some("comparing")
        } else if self.analyses.is_busy() {
            Some("analyzing")
        } else if self.link().is_busy() || self.viewer.is_loading() || !self.write_jobs.is_empty() {
            Some("working")
        } else {
            None
        }
    }

    pub fn is_analyzing(&self) -> bool {
        self.analyses.is_busy()
    }

    pub fn show_message(&mut self, text: impl Into<String>) {
        self.status = Some(StatusMessage {
            text: text.into(),
            is_error: false,
        });
    }

    pub fn show_error(&mut self, text: impl Into<String>) {
        self.status = Some(StatusMessage {
            text: text.into(),
            is_error: true,
        });
    }

    pub fn clear_status(&mut self) {
        self.status = None;
    }

    pub fn status(&self) -> Option<&StatusMessage> {
        self.status.as_ref()
    }

    pub fn session(&self) -> &LinkSession {
        &self.session
    }

    pub fn session_mut(&mut self) -> &mut LinkSession {
        &mut self.session
    }

    pub fn link(&self) -> &LiveLink {
        self.session.link()
    }

    pub fn files(&self) -> &OpenFiles {
        &self.files
    }

    pub fn project(&self) -> Option<&OpenProject> {
        self.project.as_ref()
    }

    pub fn project_mut(&mut self) -> Option<&mut OpenProject> {
        self.project.as_mut()
    }

    pub fn tree(&self) -> &InputTree {
        &self.tree
    }

    pub fn tree_mut(&mut self) -> &mut InputTree {
        &mut self.tree
    }

    pub fn functions(&self) -> &FunctionList {
        &self.functions
    }

    pub fn functions_mut(&mut self) -> &mut FunctionList {
        &mut self.functions
    }

    pub fn problems(&self) -> &ProblemList {
        &self.problems
    }

    pub fn problems_mut(&mut self) -> &mut ProblemList {
        &mut self.problems
    }

    pub fn viewer(&self) -> &ViewerState {
        &self.viewer
    }

    pub fn viewer_mut(&mut self) -> &mut ViewerState {
        &mut self.viewer
    }
}
