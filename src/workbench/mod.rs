//! The workbench's state, with no terminal.
//!
//! One thread owns a [`Workbench`]. It forwards each wake-up and each user command, then calls
//! [`Workbench::settle`], which derives everything else and starts the jobs that are due.

mod ahead;
mod background;
mod commands;
mod files;
mod functions;
mod insights;
pub(crate) mod job_list;
mod node;
mod problems;
mod project;
mod scroll;
mod subject;
mod tables;
mod tree;
mod viewer;

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub(crate) use commands::{Destination, Extraction};
pub(crate) use files::OpenFile;
pub(crate) use functions::LinkedRow;
pub(crate) use node::Part;
pub(crate) use project::{OpenProject, ProjectRow};
pub(crate) use scroll::{Motion, Scroll};
pub(crate) use subject::{Subject, Tab};
pub(crate) use tables::{Answer, Sheet};
pub(crate) use tree::Row;
pub(crate) use viewer::{Columns, Empty, Landmark, Reading};

use self::insights::Insights;
use crate::engine::compare::Wish;
use crate::engine::inputs::ResolvedInputs;
use crate::live::{Job, Jobs, LiveLink, Session};
use crate::model::Arch;
use crate::project::Overrides;
use ahead::Ahead;
use background::JobRunner;
use files::{OpenFiles, Pinned};
use functions::FunctionList;
use node::Node;
use problems::Problems;
use tree::Tree;
use viewer::Viewer;
use viewer::tabs::{self, ViewContext};

/// The inputs and settings that the workbench starts with.
#[derive(Default)]
pub(crate) struct Start {
    pub inputs: ResolvedInputs,
    pub overrides: Overrides,
    /// The architectures that the user named.
    pub compared: Vec<Arch>,
    /// The filter for a comparison of the two input files. If set, the workbench opens on that
    /// comparison.
    pub diff: Option<Wish>,
    pub timeout: Duration,
}

/// A temporary message on the status line.
pub(crate) struct Status {
    pub text: String,
    pub is_complaint: bool,
}

pub(crate) struct Workbench {
    session: Session,
    files: OpenFiles,
    project: Option<OpenProject>,
    tree: Tree,
    functions: FunctionList,
    problems: Problems,
    insights: Insights,
    ahead: Ahead,
    viewer: Viewer,
    status: Option<Status>,
    /// The jobs that write files. Each returns a message for the status line.
    errands: Vec<Job<Result<String, String>>>,
    jobs: Jobs,
    /// Whether the first view has been chosen, which happens once the files are read.
    has_landed: bool,
    /// Whether the tree and the problems must be derived again.
    is_dirty: bool,
}

impl Workbench {
    /// Creates the workbench. Call [`Self::receive`] whenever the returned receiver yields.
    pub fn new(start: Start) -> (Self, Receiver<()>) {
        let (jobs, wakes) = Jobs::new(start.timeout);
        let inputs = start.inputs;
        let mut workbench = Self {
            session: Session::new(&jobs, inputs.toolkit, None, start.overrides),
            files: OpenFiles::new(&jobs, inputs.files),
            project: None,
            tree: Tree::default(),
            functions: FunctionList::default(),
            problems: Problems::new(inputs.notes),
            viewer: Viewer::new(start.compared),
            status: None,
            insights: Insights::default(),
            ahead: Ahead::default(),
            errands: Vec::new(),
            jobs,
            has_landed: false,
            is_dirty: true,
        };
        match (inputs.set_file, inputs.project) {
            (Some(opened), _) => workbench.take_set_file(opened),
            (_, Some(project)) => workbench.open_project(project),
            _ => workbench.files.replace_all(&[]),
        }
        if let (Some(wish), [old, new]) = (start.diff, workbench.files.list()) {
            workbench.tree.select(Node::whole(new.id));
            workbench.files.pin(Some(old.id), wish);
            workbench.viewer.set_input_tab(Some(Tab::Diff));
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
        self.insights.receive();
        self.ahead.receive();
        if self.project.as_mut().is_some_and(OpenProject::receive) {
            self.follow_project();
        }
        if crate::project::take_trust_refusal() {
            self.apply_choice();
        }
        for errand in std::mem::take(&mut self.errands) {
            match errand.take() {
                Some(Ok(words)) => self.inform(words),
                Some(Err(words)) => self.complain(words),
                None => self.errands.push(errand),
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
        self.functions.follow(self.session.link_mut());
        self.follow_insights();
        if std::mem::take(&mut self.is_dirty) {
            self.tree.rebuild(&self.files, self.session.link());
            let mut problems = self.session.problems();
            problems.extend(self.project.iter().flat_map(OpenProject::problems).cloned());
            problems.extend(self.files.problems(self.link().latest().is_some()));
            problems.extend(self.insights.problems());
            self.problems.replace(problems);
        }
        if !self.has_landed && self.files.inputs().is_some() {
            self.has_landed = true;
            if !self.files.has_link() && self.project.is_none() {
                self.look_at_tree();
            }
        }
        self.present();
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
            session: &self.session,
            files: &self.files,
            functions: &self.functions,
            project: self.project.as_ref(),
            viewer: &self.viewer,
            insights: &self.insights,
            is_starting: self.is_starting(),
        });
        self.viewer
            .present(view, self.session.toolchain(), &self.jobs);
        self.viewer.follow_sass(self.insight_on_show().cloned());
        self.look_ahead();
    }

    fn look_ahead(&mut self) {
        let viewer = &self.viewer;
        let link = self.session.link();
        let runner = JobRunner::new(&self.session, &self.jobs);
        let Some(runner) = runner.filter(|_| !link.is_busy()) else {
            return self.ahead.stop();
        };
        let shows_sass = matches!(viewer.tab(), Tab::Sass | Tab::Analysis);
        // Prefetching starts only after the user has moved the cursor or typed a filter.
        let browsed = viewer.sheet().filter(|sheet| {
            viewer.tab() == Tab::Functions && (sheet.scroll.cursor > 0 || !sheet.filter.is_empty())
        });
        let table = browsed.or(viewer.table_behind().filter(|_| shows_sass));
        let result = link.last_good();
        if let Some(sheet) = table.filter(|sheet| sheet.source.indexed.index.is_complete()) {
            self.ahead.follow_table(sheet, runner);
        } else if let Some(code) = result.filter(|_| shows_sass && viewer.shows_link()) {
            let name = |row: &LinkedRow| self.functions.all()[row.function()].name.as_str();
            let listed: Vec<_> = self.functions.rows().iter().map(name).collect();
            self.ahead
                .follow_result(code, &listed, self.functions.cursor(), runner);
        } else {
            self.ahead.stop();
        }
    }

    /// Returns whether the first read of the files or the first search for toolkits is still
    /// running.
    pub fn is_starting(&self) -> bool {
        self.session.toolchain().is_none() || !self.has_landed
    }

    /// Names the pending work that will change the screen. `None` means that only the user or a
    /// file change can.
    pub fn activity(&self) -> Option<&'static str> {
        let is_reading = self.is_starting()
            || self.deadline().is_some()
            || self.session.is_searching()
            || self.files.is_reading()
            || self.project.as_ref().is_some_and(OpenProject::is_reading);
        if is_reading {
            Some("reading")
        } else if self.files.pinned().is_some_and(Pinned::is_comparing) {
            Some("comparing")
        } else if self.insights.is_busy() {
            Some("analyzing")
        } else if self.link().is_busy() || self.viewer.is_loading() || !self.errands.is_empty() {
            Some("working")
        } else {
            None
        }
    }

    pub fn is_analyzing(&self) -> bool {
        self.insights.is_busy()
    }

    pub fn inform(&mut self, text: impl Into<String>) {
        self.status = Some(Status {
            text: text.into(),
            is_complaint: false,
        });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.status = Some(Status {
            text: text.into(),
            is_complaint: true,
        });
    }

    pub fn clear_status(&mut self) {
        self.status = None;
    }

    pub fn status(&self) -> Option<&Status> {
        self.status.as_ref()
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn session_mut(&mut self) -> &mut Session {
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

    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn tree_mut(&mut self) -> &mut Tree {
        &mut self.tree
    }

    pub fn functions(&self) -> &FunctionList {
        &self.functions
    }

    pub fn functions_mut(&mut self) -> &mut FunctionList {
        &mut self.functions
    }

    pub fn problems(&self) -> &Problems {
        &self.problems
    }

    pub fn problems_mut(&mut self) -> &mut Problems {
        &mut self.problems
    }

    pub fn viewer(&self) -> &Viewer {
        &self.viewer
    }

    pub fn viewer_mut(&mut self) -> &mut Viewer {
        &mut self.viewer
    }
}
