//! Finds the build that the inputs belong to, and chooses its sources or its device link.

use std::path::{Path, PathBuf};

use super::{ChosenProject, InputOptions, InputUse};
use crate::model::{Diagnostic, Severity};
use crate::project::{self, Project, ProjectChoice, ProjectError};

/// The files that mark a project's root, as opposed to any folder that contains a build.
const BUILD_SCRIPTS: [&str; 4] = ["CMakeLists.txt", "setup.py", "meson.build", "Makefile"];

/// The workbench compiles a device link with more sources than this only when it is chosen.
const MAX_DEFAULT_SOURCES: usize = 16;

/// Returns the nearest build above the first source that compiles or includes all of them, or else
/// a remembered one. If there are both, it takes the one written last. `notes` gets the builds that
/// cannot be read.
pub(super) fn above(
    sources: &[PathBuf],
    options: &InputOptions,
    notes: &mut Vec<Diagnostic>,
) -> Option<Project> {
    let first = sources.first()?;
    let builds = project::builds_above(first).map(|path| options.open_project(&path));
    let configured = first_with_sources(builds, sources, options, notes);
    // Only build files tell the configurations apart.
    if configured.is_some() && options.configuration.is_some() {
        return configured;
    }
    let captures = project::remembered_folders(first)
        .filter_map(|folder| Project::remembered(&project::shortest_path(&folder)).transpose());
    let captured = first_with_sources(captures, sources, options, notes);
    let both = configured.into_iter().chain(captured);
    both.max_by_key(Project::last_written)
}

fn first_with_sources(
    builds: impl Iterator<Item = Result<Project, ProjectError>>,
    sources: &[PathBuf],
    options: &InputOptions,
    notes: &mut Vec<Diagnostic>,
) -> Option<Project> {
    for build in builds {
        let opened = build.and_then(|project| {
            for source in sources {
                match project.unit_for(source, options.unit_filter()) {
                    Ok(_) | Err(ProjectError::AmbiguousSource { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(project)
        });
        match opened {
            Ok(project) => return Some(project),
            Err(ProjectError::NoCuda(_) | ProjectError::NotInProject { .. }) => {}
            Err(error) => notes.push(as_note(error)),
        }
    }
    None
}

/// Returns the build in a project's root folder, or else the one that was captured there.
pub(super) fn inside(
    folder: &Path,
    options: &InputOptions,
    notes: &mut Vec<Diagnostic>,
) -> Option<Project> {
    let mut builds = Vec::new();
    if project::is_project(folder) {
        builds.push(folder.to_owned());
    }
    let is_root = |path: &Path| BUILD_SCRIPTS.iter().any(|name| path.join(name).is_file());
    // A build beside another build script is that of an inner project, such as an example.
    let is_inner = |build: &Path| {
        let parent = build.parent().filter(|it| !it.as_os_str().is_empty());
        parent.is_some_and(|parent| parent != folder && is_root(parent))
    };
    if is_root(folder) {
        let found = project::builds_in(folder).into_iter();
        builds.extend(found.filter(|build| !is_inner(build)));
    }
    let mut builds = builds.iter();
    let configured = builds.find_map(|path| options.open_project(path).ok());
    configured.or_else(|| {
        let captured = Project::remembered(folder);
        captured.map_err(|error| notes.push(as_note(error))).ok()?
    })
}

/// Opens the build that was captured in the current folder, and chooses `sources` in it. With none,
/// it makes the usual choice if `chooses_default` is set.
pub(crate) fn open_captured(
    sources: &[PathBuf],
    options: &InputOptions,
    chooses_default: bool,
) -> Result<Option<ChosenProject>, ProjectError> {
    let Some(project) = Project::remembered(Path::new("."))? else {
        return Ok(None);
    };
    let mut chosen = ChosenProject::new(project, false, options);
    for source in sources {
        if let Err(error) = chosen.choose_source(source, options) {
            chosen.remarks.push(as_note(error));
        }
    }
    if sources.is_empty()
        && chooses_default
        && let Err(error) = chosen.choose_default(options)
    {
        chosen.remarks.push(as_note(error));
    }
    Ok(Some(chosen))
}

fn as_note(error: ProjectError) -> Diagnostic {
    Diagnostic {
        severity: Severity::Note,
        ..error.into()
    }
}

impl ChosenProject {
    pub(super) fn new(project: Project, was_found: bool, options: &InputOptions) -> Self {
        Self {
            remarks: project.outdated_capture_note().into_iter().collect(),
            project,
            configuration: options.configuration.clone(),
            is_trusted: options.is_trusted,
            was_found,
            choices: Vec::new(),
            file: None,
        }
    }

    /// Chooses the command that compiles `file`, and returns the index of its translation unit. If
    /// there are several, the workbench takes the first, since its tree shows the others.
    pub(super) fn choose_source(
        &mut self,
        file: &Path,
        options: &InputOptions,
    ) -> Result<usize, ProjectError> {
        let project = &self.project;
        let unit = match project.unit_for(file, options.unit_filter()) {
            Err(several @ ProjectError::AmbiguousSource { .. })
                if options.usage == InputUse::Workbench =>
            {
                let help = "this is the first: choose another in the tree, or with --target";
                self.remarks.push(as_note(several).help(help));
                project.units_of(file)[0]
            }
            other => other?,
        };
        self.remarks.extend(project.choice_notes(unit, file));
        self.choices.push(ProjectChoice::unit(project, unit));
        self.file.get_or_insert_with(|| file.to_owned());
        Ok(unit)
    }

    /// Checks that the built objects can stand for the chosen device link. The error has the reason
    /// why they cannot, if a device link is what was chosen.
    pub fn check_built_objects(&self) -> Result<(), Option<String>> {
        let [ProjectChoice::Link(target)] = &self.choices[..] else {
            return Err(None);
        };
        let link = self.project.link_of(Some(target)).map_err(|_| None)?;
        match self.project.why_objects_are_outdated(link) {
            None => Ok(()),
            reason => Err(reason),
        }
    }

    /// Chooses the only source or the device link, for when no source is named. Only the workbench
    /// can open with nothing chosen.
    pub(super) fn choose_default(&mut self, options: &InputOptions) -> Result<(), ProjectError> {
        let (project, target) = (&self.project, options.target.as_deref());
        let units = &project.steps.units;
        let is_workbench = options.usage == InputUse::Workbench;
        let is_too_large = is_workbench && target.is_none() && units.len() > MAX_DEFAULT_SOURCES;
        let only_unit = project.only_unit(target);
        let is_for_link = options.usage == InputUse::Link && !project.is_pasted();
        let mut link = project.link_of(target);
        if !is_workbench && (is_for_link || only_unit.is_none()) {
            link = link.map_err(|error| project.with_unlinked_sources(error));
        }
        let choice = match (only_unit, link, target) {
            (_, Err(error @ ProjectError::NeverLinked { .. }), None) if project.lists_links() => {
                return Err(error);
            }
            (Some(_), Ok(link), _)
                if is_for_link
                    && !options.uses_built_objects
                    && project.select_link(link).is_ok() =>
            {
                ProjectChoice::Link(link.target.clone())
            }
            (Some(unit), ..) if !options.uses_built_objects => ProjectChoice::unit(project, unit),
            (_, Ok(link), _) if options.uses_built_objects || is_too_large => {
                ProjectChoice::Built(link.target.clone())
            }
            (_, Ok(link), _) => ProjectChoice::Link(link.target.clone()),
            (_, Err(error), _) if !is_workbench || options.uses_built_objects => return Err(error),
            (_, Err(_), None) => return Ok(()),
            (_, Err(_), Some(target)) => {
                let first = units.iter().position(|unit| unit.step.target == target);
                ProjectChoice::unit(
                    project,
                    first.ok_or_else(|| project.unknown_target_error(target))?,
                )
            }
        };
        self.choices.push(choice);
        Ok(())
    }
}
