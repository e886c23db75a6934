//! The open project: what is chosen in it, the question of trust, and following its build.

mod tree;

use std::path::{Path, PathBuf};

pub(crate) use tree::{ProjectRow, ProjectTree};

use crate::engine::inputs::ChosenProject;
use crate::live::{Job, Jobs};
use crate::model::{Code, Diagnostic, Severity};
use crate::project::{Project, ProjectChoice, Review, Selection, Wish};

pub(crate) struct OpenProject {
    project: Project,
    tree: ProjectTree,
    /// There are several only if the user named several sources.
    choices: Vec<ProjectChoice>,
    /// The index of the chosen source.
    chosen_unit: Option<usize>,
    /// What the user has to agree to before the choice is compiled.
    question: Option<Review>,
    configuration: Option<String>,
    is_trusted: bool,
    /// A source to open by itself, if the project that was found for it is declined.
    fallback: Option<PathBuf>,
    remarks: Vec<Diagnostic>,
    selection_notes: Vec<Diagnostic>,
    /// Why the choice cannot be compiled.
    obstacle: Option<Diagnostic>,
    /// What is wrong with the build's files. The last sound reading stays in force meanwhile.
    mistake: Option<Diagnostic>,
    reading: Option<Job<Result<Project, Diagnostic>>>,
}

/// What is left to show once the user has declined to run the build's commands.
pub(super) enum Declined {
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
            question: None,
            configuration: start.configuration,
            is_trusted: start.is_trusted,
            fallback: start.file.filter(|_| start.was_found),
            remarks: start.remarks,
            selection_notes: Vec::new(),
            obstacle: None,
            mistake: None,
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

    pub fn question(&self) -> Option<&Review> {
        self.question.as_ref()
    }

    pub fn obstacle(&self) -> Option<&Diagnostic> {
        self.obstacle.as_ref()
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        let notes = self.remarks.iter().chain(&self.selection_notes);
        notes.chain(&self.obstacle).chain(&self.mistake)
    }

    /// What the row under the cursor stands for. A group that stands for nothing is folded or unfolded.
    pub(super) fn enter_row(&mut self) -> Option<ProjectChoice> {
        match self.tree.current()? {
            ProjectRow::Source(group, place) => {
                let (unit, _) = self.tree.groups[group].sources[place];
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

    /// Goes to the source that this file is, or is included by.
    pub(super) fn reveal_file(&mut self, path: &Path) -> Option<ProjectChoice> {
        let own = self.project.units_of(path).first().copied();
        let unit = own.or_else(|| self.project.unit_for(path, Wish::default()).ok())?;
        self.tree.reveal(unit);
        Some(ProjectChoice::unit(&self.project, unit))
    }

    /// Returns false if that is being compiled already.
    pub(super) fn choose(&mut self, chosen: ProjectChoice) -> bool {
        if self.choices == [chosen.clone()] && self.obstacle.is_none() {
            return false;
        }
        self.choices = vec![chosen];
        self.fallback = None;
        self.remarks.clear();
        true
    }

    /// The set that the choice stands for. It is empty while the user has to be asked first.
    pub(super) fn select(&mut self) -> Selection {
        self.obstacle = None;
        self.question = None;
        self.chosen_unit = self.find_chosen_unit();
        let selection = self.project.select_all(&self.choices);
        let mut selection = selection.unwrap_or_else(|error| {
            self.obstacle = Some(error.into());
            Selection::default()
        });
        self.selection_notes = std::mem::take(&mut selection.notes);
        if !self.is_trusted {
            self.question = self.project.question(selection.set.commands());
        }
        if self.question.is_some() {
            selection.set = Default::default();
        }
        selection
    }

    /// Fails with the reason why the answer holds only for now.
    pub(super) fn agree(&mut self) -> Result<(), String> {
        let review = self.question.take().unwrap_or_default();
        let saved = self.project.remember_trust(&review);
        saved.map_err(|error| error.to_string())
    }

    pub(super) fn decline(&mut self) -> Declined {
        self.question = None;
        if let Some(source) = self.fallback.take() {
            return Declined::Source(source);
        }
        let Some(ProjectChoice::Link(target)) = std::mem::take(&mut self.choices).pop() else {
            return Declined::Nothing;
        };
        self.choices = vec![ProjectChoice::Built(target)];
        Declined::BuiltObjects
    }

    pub(super) fn reread(&mut self, jobs: &Jobs) {
        let path = self.project.path.clone();
        let configuration = self.configuration.clone();
        // Staying with it keeps a build of another configuration from changing the screen.
        let kept = self.project.configuration.clone();
        self.reading = Some(jobs.run(move |_| {
            let read = Project::open(&path, kept.as_deref());
            Ok(read.or_else(|_| Project::open(&path, configuration.as_deref()))?)
        }));
    }

    /// Returns whether the build has been read again, and is sound.
    pub(super) fn is_reading(&self) -> bool {
        self.reading.is_some()
    }

    pub(super) fn receive(&mut self) -> bool {
        match Job::finished(&mut self.reading) {
            None => return false,
            Some(Ok(project)) => (self.project, self.mistake) = (project, None),
            Some(Err(mistake)) => {
                self.mistake = Some(Diagnostic {
                    severity: Severity::Warning,
                    ..mistake.note("the previous commands remain in use")
                });
                return false;
            }
        }
        if !self.tree.fill(&self.project)
            && let Some(unit) = self.find_chosen_unit()
        {
            self.tree.reveal(unit);
        }
        // It counted the commands of the build as it was.
        self.remarks
            .retain(|remark| remark.code != Code::AmbiguousName);
        true
    }
}
