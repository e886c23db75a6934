//! The open project: the chosen source or target, the trust prompt, and rereading the build files.

mod tree;

use std::path::{Path, PathBuf};

pub(crate) use tree::{ProjectRow, ProjectTree};

use crate::engine::inputs::ChosenProject;
use crate::live::{JobHandle, JobSpawner};
use crate::model::{Diagnostic, DiagnosticCode, Severity};
use crate::project::{
    CommandFilter, Project, ProjectChoice, ProjectError, ProjectSelection, TrustReview,
};

pub(crate) struct OpenProject {
    project: Project,
    tree: ProjectTree,
    /// What the user has chosen. There are several choices only if the user named several sources.
    choices: Vec<ProjectChoice>,
    /// The index of the chosen source.
    chosen_unit: Option<usize>,
    /// The commands that the user must trust before the choice is compiled.
    pending_review: Option<TrustReview>,
    configuration: Option<String>,
    is_trusted: bool,
    /// The source to open standalone if the user declines the project that was found for it.
    fallback: Option<PathBuf>,
    remarks: Vec<Diagnostic>,
    selection_notes: Vec<Diagnostic>,
    /// The reason why the choice cannot be compiled.
    obstacle: Option<Diagnostic>,
    /// The error from rereading the build files. The last valid version stays in use meanwhile.
    read_error: Option<Diagnostic>,
    reading: Option<JobHandle<Result<Project, Diagnostic>>>,
}

/// What to show after the user has declined to run the build's commands.
pub(super) enum DeclineOutcome {
    Source(PathBuf),
    BuiltObjects,
    Nothing,
}

impl OpenProject {
    pub(super) fn new(start: ChosenProject) -> Self {
        let mut tree = ProjectTree::default();
        tree.fill(&start.project);
        let first = start.choices.first();
        if let Some(unit) = first.and_then(|chosen| chosen.index_in(&start.project)) {
            tree.reveal(unit);
        }
        Self {
            project: start.project,
            tree,
            choices: start.choices,
            chosen_unit: None,
            pending_review: None,
            configuration: start.configuration,
            is_trusted: start.is_trusted,
            fallback: start.file.filter(|_| start.was_found),
            remarks: start.remarks,
            selection_notes: Vec::new(),
            obstacle: None,
            read_error: None,
            reading: None,
        }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    pub fn tree(&self) -> &ProjectTree {
        &self.tree
    }

    pub fn tree_mut(&mut self) -> &mut ProjectTree {
        &mut self.tree
    }

    pub fn chosen(&self) -> Option<&ProjectChoice> {
        self.choices.first()
    }

    pub fn chosen_unit(&self) -> Option<usize> {
        self.chosen_unit
    }

    fn find_chosen_unit(&self) -> Option<usize> {
        self.chosen()?.index_in(&self.project)
    }

    pub fn pending_review(&self) -> Option<&TrustReview> {
        self.pending_review.as_ref()
    }

    pub fn choice_error(&self) -> Option<&Diagnostic> {
        self.obstacle.as_ref()
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        let notes = self.remarks.iter().chain(&self.selection_notes);
        notes.chain(&self.obstacle).chain(&self.read_error)
    }

    /// Returns the choice for the selected row. A group with no device link is folded or unfolded
    /// instead.
    pub(super) fn enter_row(&mut self) -> Option<ProjectChoice> {
        match self.tree.current()? {
            ProjectRow::Source(group, index) => {
                let (unit, _) = self.tree.groups[group].sources[index];
                Some(ProjectChoice::unit(&self.project, unit))
            }
            ProjectRow::Group(group, _) if self.tree.groups[group].has_link => {
                Some(ProjectChoice::Link(self.tree.groups[group].name.clone()))
            }
            ProjectRow::Group(_, is_unfolded) => {
                self.tree.set_unfolded(!is_unfolded);
                None
            }
        }
    }

    /// Moves the cursor to the source that is `path` or includes it, and returns that choice.
    pub(super) fn reveal_file(&mut self, path: &Path) -> Option<ProjectChoice> {
        let exact = self.project.units_of(path).first().copied();
        let unit = exact.or_else(|| self.project.unit_for(path, CommandFilter::default()).ok())?;
        self.tree.reveal(unit);
        Some(ProjectChoice::unit(&self.project, unit))
    }

    /// Replaces the choice. Returns false if it is already the one being compiled.
    pub(super) fn choose(&mut self, chosen: ProjectChoice) -> bool {
        if self.choices == [chosen.clone()] && self.obstacle.is_none() {
            return false;
        }
        self.choices = vec![chosen];
        self.fallback = None;
        self.remarks.clear();
        true
    }

    /// Returns the link set for the choice. The set is empty until the user trusts its commands.
    pub(super) fn select(&mut self) -> ProjectSelection {
        self.obstacle = None;
        self.pending_review = None;
        self.chosen_unit = self.find_chosen_unit();
        let selection = self.project.select_all(&self.choices);
        let mut selection = selection.unwrap_or_else(|error| {
            self.obstacle = Some(error.into());
            ProjectSelection::default()
        });
        self.selection_notes = std::mem::take(&mut selection.notes);
        if !self.is_trusted {
            self.pending_review = self.project.pending_review(selection.set.commands());
        }
        if self.pending_review.is_some() {
            selection.set = Default::default();
        }
        selection
    }

    /// Records that the user trusts the commands. The error says why that could not be saved.
    pub(super) fn agree(&mut self) -> Result<(), String> {
        let review = self.pending_review.take().unwrap_or_default();
        let saved = self.project.remember_trust(&review);
        saved.map_err(|error| error.to_string())
    }

    pub(super) fn decline(&mut self) -> DeclineOutcome {
        self.pending_review = None;
        if let Some(source) = self.fallback.take() {
            return DeclineOutcome::Source(source);
        }
        let Some(ProjectChoice::Link(target)) = std::mem::take(&mut self.choices).pop() else {
            return DeclineOutcome::Nothing;
        };
        self.choices = vec![ProjectChoice::Built(target)];
        DeclineOutcome::BuiltObjects
    }

    pub(super) fn reread(&mut self, jobs: &JobSpawner) {
        let path = self.project.path.clone();
        let configuration = self.configuration.clone();
        // The current configuration is tried first, so that building another one does not change
        // the screen.
        let current = self.project.configuration.clone();
        let is_captured = self.project.captured_program.is_some();
        self.reading = Some(jobs.run(move |_| {
            if is_captured {
                let captured = Project::remembered(&path)?;
                return Ok(captured.ok_or(ProjectError::NoBuild(path))?);
            }
            let read = Project::open(&path, current.as_deref());
            Ok(read.or_else(|_| Project::open(&path, configuration.as_deref()))?)
        }));
    }

    pub(super) fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// Returns whether the build files have been reread successfully.
    pub(super) fn receive(&mut self) -> bool {
        match JobHandle::finished(&mut self.reading) {
            None => return false,
            Some(Ok(project)) => (self.project, self.read_error) = (project, None),
            Some(Err(error)) => {
                self.read_error = Some(Diagnostic {
                    severity: Severity::Warning,
                    ..error.note("the previous commands remain in use")
                });
                return false;
            }
        }
        if !self.tree.fill(&self.project)
            && let Some(unit) = self.find_chosen_unit()
        {
            self.tree.reveal(unit);
        }
        // The note about an ambiguous name counted the commands of the old build.
        self.remarks
            .retain(|remark| remark.code != DiagnosticCode::AmbiguousName);
        true
    }
}
