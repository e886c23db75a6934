//! The open project: what is chosen in it, the question of trust, and following its build.

mod tree;

use std::path::{Path, PathBuf};

pub(crate) use tree::{ProjectRow, ProjectTree};

use super::changes::Baseline;
use super::jobs::Job;
use super::{Event, Tab, Workbench};
use crate::model::{Code, Diagnostic, Severity};
use crate::project::{Mode, Project, ProjectError, Review, Selection, SetInput, Wish, choice_note};

pub(crate) struct ProjectStart {
    pub project: Project,
    /// The one that the user named.
    pub configuration: Option<String>,
    pub is_trusted: bool,
    /// Whether it was looked for, and not named.
    pub was_found: bool,
    pub chosen: Option<Chosen>,
    /// The source or header that the user named.
    pub file: Option<PathBuf>,
    pub remarks: Vec<Diagnostic>,
}

/// By names, so that it outlasts a new configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Chosen {
    Source {
        path: PathBuf,
        target: String,
        /// Among the commands of that target for that path.
        place: usize,
    },
    /// A target's device link, from its sources.
    Link(String),
    /// The same from what the build has made, which runs none of its commands.
    Built(String),
}

pub(crate) struct OpenProject {
    pub project: Project,
    pub tree: ProjectTree,
    pub chosen: Option<Chosen>,
    /// The index of the chosen source.
    pub chosen_unit: Option<usize>,
    /// What the user has to agree to before the choice is compiled.
    pub question: Option<Review>,
    configuration: Option<String>,
    is_trusted: bool,
    /// What the user agreed to here, for where that cannot be stored.
    agreed: Review,
    /// A source to open by itself, if the project that was found for it is declined.
    fallback: Option<PathBuf>,
    remarks: Vec<Diagnostic>,
    /// Why the choice cannot be compiled.
    obstacle: Option<Diagnostic>,
    /// What is wrong with the build's files. The last sound reading stays in force meanwhile.
    mistake: Option<Diagnostic>,
    reading: Option<Job>,
}

impl Chosen {
    pub fn unit(project: &Project, index: usize) -> Self {
        let units = &project.steps.units;
        let (path, target) = (
            units[index].source.clone(),
            units[index].step.target.clone(),
        );
        let earlier = units[..index].iter();
        let place = earlier
            .filter(|unit| unit.source == path && unit.step.target == target)
            .count();
        Self::Source {
            path,
            target,
            place,
        }
    }

    fn index_in(&self, project: &Project) -> Option<usize> {
        let Self::Source {
            path,
            target,
            place,
        } = self
        else {
            return None;
        };
        let (units, own) = (&project.steps.units, project.units_of(path));
        let mut same = own
            .iter()
            .filter(|&&index| units[index].step.target == *target);
        same.nth(*place).or(own.first()).copied()
    }

    pub fn target(&self) -> &str {
        let (Self::Source { target, .. } | Self::Link(target) | Self::Built(target)) = self;
        target
    }

    fn select(&self, project: &Project) -> Result<Selection, ProjectError> {
        match self {
            Self::Link(target) => project.select_link(project.link_of(Some(target))?),
            Self::Built(target) => project.select_built(project.link_of(Some(target))?),
            Self::Source { path, .. } => {
                project.select(self.index_in(project).ok_or_else(|| project.lacks(path))?)
            }
        }
    }
}

impl OpenProject {
    pub fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.remarks
            .iter()
            .chain(&self.obstacle)
            .chain(&self.mistake)
    }

    pub fn obstacle(&self) -> Option<&Diagnostic> {
        self.obstacle.as_ref()
    }
}

impl Workbench {
    pub(super) fn open_project(&mut self, start: ProjectStart) {
        let mut tree = ProjectTree::default();
        tree.fill(&start.project);
        self.origin.follow(start.project.steps.read.iter().cloned());
        if start.was_found {
            self.inform(format!(
                "Took the build in {}",
                start.project.path.display()
            ));
        }
        self.viewer.link_tab = Tab::Source;
        self.wanted_file.clone_from(&start.file);
        self.project = Some(OpenProject {
            project: start.project,
            tree,
            chosen: start.chosen,
            chosen_unit: None,
            question: None,
            configuration: start.configuration,
            is_trusted: start.is_trusted,
            agreed: Review::default(),
            fallback: start.file.filter(|_| start.was_found),
            remarks: start.remarks,
            obstacle: None,
            mistake: None,
            reading: None,
        });
        self.apply_choice();
        if let Some(open) = &mut self.project
            && let Some(unit) = open.chosen_unit
        {
            open.tree.reveal(unit);
        }
    }

    /// Opens the row under the cursor. Returns false if it only folded a group.
    pub fn choose_in_project(&mut self) -> bool {
        let Some(open) = &mut self.project else {
            return false;
        };
        let chosen = match open.tree.current() {
            Some(ProjectRow::Source(group, place)) => {
                Chosen::unit(&open.project, open.tree.groups[group].sources[place].0)
            }
            Some(ProjectRow::Group(group, _)) if open.tree.groups[group].has_link => {
                Chosen::Link(open.tree.groups[group].name.clone())
            }
            Some(ProjectRow::Group(_, is_unfolded)) => {
                open.tree.set_unfolded(!is_unfolded);
                return false;
            }
            None => return false,
        };
        let file = match &chosen {
            Chosen::Source { path, .. } => Some(path.clone()),
            _ => None,
        };
        self.choose(chosen, file);
        true
    }

    /// Chooses the source that this file is, or is included by. Returns false if there is none.
    pub(super) fn choose_file(&mut self, path: &Path) -> bool {
        let Some(open) = &mut self.project else {
            return false;
        };
        let own = open.project.units_of(path).first().copied();
        let Some(unit) = own.or_else(|| open.project.unit_for(path, Wish::default()).ok()) else {
            return false;
        };
        open.tree.reveal(unit);
        let chosen = Chosen::unit(&open.project, unit);
        self.choose(chosen, Some(path.to_owned()));
        true
    }

    fn choose(&mut self, chosen: Chosen, file: Option<PathBuf>) {
        let Some(open) = &mut self.project else {
            return;
        };
        if open.chosen.as_ref() == Some(&chosen) && open.obstacle.is_none() {
            return self.look_at_link();
        }
        (open.chosen, open.fallback, self.wanted_file) = (Some(chosen), None, file);
        open.remarks.clear();
        self.set.options.set("instantiate", Vec::new());
        self.additions.files.clear();
        self.apply_choice();
    }

    /// Makes the choice the set that is compiled, unless the user has to be asked first.
    fn apply_choice(&mut self) {
        let Some(open) = &mut self.project else {
            return;
        };
        open.chosen_unit = open
            .chosen
            .as_ref()
            .and_then(|chosen| chosen.index_in(&open.project));
        let selected = open
            .chosen
            .as_ref()
            .map(|chosen| chosen.select(&open.project));
        let mut selection = Selection::default();
        (open.obstacle, open.question) = (None, None);
        match selected {
            Some(Ok(found)) => {
                let is_agreed =
                    open.is_trusted || open.agreed.covers(&Review::of(found.set.commands()));
                open.question = (!is_agreed)
                    .then(|| open.project.question(found.set.commands()))
                    .flatten();
                self.origin.follow_also(found.read);
                if open.question.is_none() {
                    selection.set = found.set;
                }
            }
            Some(Err(error)) => open.obstacle = Some(error.into()),
            None => {}
        }
        self.adopt_selection(selection);
    }

    fn adopt_selection(&mut self, Selection { set, .. }: Selection) {
        let paths =
            |inputs: &[SetInput]| Vec::from_iter(inputs.iter().map(|input| input.path.clone()));
        if paths(&set.inputs)
            != paths(&self.set.inputs[..set.inputs.len().min(self.set.inputs.len())])
            || set.inputs.is_empty()
        {
            // Another source's code is nothing to compare with.
            self.link.forget();
            (self.baseline, self.chosen_function) = (Baseline::Previous, None);
        }
        // Lines for LTO-IR would take a second compile of every source.
        if self.viewer.link_tab == Tab::Source
            && set.commands().any(|command| command.mode == Mode::Lto)
        {
            self.viewer.link_tab = Tab::Ptx;
        }
        let toolkit = self.toolkit.or_beside(set.build_compiler());
        if toolkit != self.toolkit {
            self.toolchain = None;
            self.use_toolkit(toolkit);
        }
        self.replace_files(&set.inputs);
        self.set.device_link = set.device_link;
        self.is_dirty = true;
        self.look_at_link();
    }

    pub fn answer_trust(&mut self, agrees: bool) {
        let Some((review, open)) = self
            .project
            .as_mut()
            .and_then(|open| Some((open.question.take()?, open)))
        else {
            return;
        };
        if agrees {
            let remembered = open.project.remember_trust(&review);
            open.agreed = review;
            if let Err(error) = remembered {
                self.complain(format!("You will be asked again, as fatscope {error}"));
            }
            return self.apply_choice();
        }
        if let Some(source) = open.fallback.take() {
            self.project = None;
            self.additions
                .files
                .insert(0, (SetInput::new(source), None));
            self.replace_files(&[]);
            self.viewer.link_tab = Tab::Ptx;
            return self.inform("Opened by itself, without its build's flags");
        }
        match open.chosen.take() {
            Some(Chosen::Link(target)) => {
                let message = "this is the link of the built objects: no source is compiled";
                open.remarks = vec![choice_note(message.to_owned())];
                open.chosen = Some(Chosen::Built(target));
            }
            _ => self.inform("Nothing was run. Enter on a source asks again"),
        }
        self.apply_choice();
    }

    pub(super) fn reread_project(&mut self) {
        let Some(open) = &mut self.project else {
            return;
        };
        if open.project.is_pasted() {
            return self.apply_choice();
        }
        let (path, configuration) = (open.project.path.clone(), open.configuration.clone());
        // Staying with it keeps a build of another configuration from changing the screen.
        let kept = open.project.configuration.clone();
        open.reading = Some(self.jobs.spawn(move |outbox| {
            let read = Project::open(&path, kept.as_deref());
            let read = read.or_else(|_| Project::open(&path, configuration.as_deref()));
            outbox.send(Event::Project(read.map(Box::new).map_err(Diagnostic::from)));
        }));
    }

    pub(super) fn take_project(&mut self, read: Result<Box<Project>, Diagnostic>) {
        let Some(open) = &mut self.project else {
            return;
        };
        (open.reading, open.mistake) = (None, None);
        match read {
            Ok(project) => {
                open.project = *project;
                let chosen = open.chosen.as_ref();
                let unit = chosen.and_then(|chosen| chosen.index_in(&open.project));
                if let (false, Some(unit)) = (open.tree.fill(&open.project), unit) {
                    open.tree.reveal(unit);
                }
                // It counted the commands of the build as it was.
                open.remarks
                    .retain(|remark| remark.code != Code::AmbiguousName);
                self.origin.follow(open.project.steps.read.iter().cloned());
                let subject = self.viewer.subject.clone();
                self.apply_choice();
                self.viewer.look_at(subject);
            }
            Err(mistake) => {
                open.mistake = Some(Diagnostic {
                    severity: Severity::Warning,
                    ..mistake.note("the commands from before stay in force")
                });
            }
        }
    }
}
