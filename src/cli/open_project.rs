//! Which project the workbench opens, and at what.

use std::path::{Path, PathBuf};

use super::link_args::Linking;
use super::result::Stop;
use crate::inspect;
use crate::model::{Diagnostic, FileKind, Severity};
use crate::project::{self, Project, ProjectError, Wish};
use crate::workbench::{Chosen, ProjectStart};

/// A folder with one of these is a project's own, and not just any folder with a build in it.
const BUILD_SCRIPTS: [&str; 4] = ["CMakeLists.txt", "setup.py", "meson.build", "Makefile"];

/// A device link of more sources than this is not compiled before it is chosen.
const FEW_SOURCES: usize = 16;

/// Takes what it uses out of `paths`. `notes` gets the builds that were found and are unreadable.
pub(super) fn find(
    paths: &mut Vec<PathBuf>,
    linking: &Linking,
    looks_around: bool,
    notes: &mut Vec<Diagnostic>,
) -> Result<Option<ProjectStart>, Stop> {
    let (build, wish) = (&linking.build, linking.build.wish(linking.overrides().arch));
    let mut named = build.open()?;
    if let Some(place) = paths
        .iter()
        .position(|path| project::is_project(path))
        .filter(|_| named.is_none())
    {
        match build.open_at(&paths[place]) {
            // Such a folder is still one of binaries.
            Err(ProjectError::NoCuda(path)) if path.is_dir() => return Ok(None),
            opened => named = Some(opened?),
        }
        paths.remove(place);
    }
    let is_source =
        |path: &PathBuf| inspect::open(path).is_ok_and(|file| file.kind == FileKind::Source);
    let source = paths.iter().position(is_source);
    let was_found = named.is_none();
    let found = match (named, source, &paths[..]) {
        (Some(project), None, _) => Some((project, None)),
        (Some(project), Some(place), _) => {
            let unit = unit_for(&project, &paths[place], wish)?;
            Some((project, Some((unit, paths.remove(place)))))
        }
        (None, Some(_), [source]) if looks_around => above(source, linking, notes)
            .map(|(project, unit)| (project, Some((unit, paths.remove(0))))),
        (None, None, [] | [_]) if looks_around => {
            inside(paths, linking).map(|project| (project, None))
        }
        _ => None,
    };
    let Some((project, file)) = found else {
        return Ok(None);
    };
    let chosen = match &file {
        Some((unit, _)) => Some(Chosen::unit(&project, *unit)),
        None => unasked(&project, wish.target)?,
    };
    Ok(Some(ProjectStart {
        remarks: file
            .iter()
            .flat_map(|(unit, path)| remarks(&project, *unit, path, wish))
            .collect(),
        file: file.map(|(_, path)| path),
        project,
        configuration: build.config.clone(),
        is_trusted: build.trust,
        was_found,
        chosen,
    }))
}

/// Of several commands the first is taken: the others are in the tree.
fn unit_for(project: &Project, file: &Path, wish: Wish) -> Result<usize, ProjectError> {
    match project.unit_for(file, wish) {
        Err(ProjectError::Several { .. }) => Ok(project.units_of(file)[0]),
        other => other,
    }
}

fn remarks(project: &Project, unit: usize, file: &Path, wish: Wish) -> Vec<Diagnostic> {
    let mut remarks = project.remarks_on(unit, file);
    if let Err(several @ ProjectError::Several { .. }) = project.unit_for(file, wish) {
        remarks.push(
            aside(several).help("this is the first: choose another in the tree, or with --target"),
        );
    }
    remarks
}

fn aside(error: ProjectError) -> Diagnostic {
    Diagnostic {
        severity: Severity::Note,
        ..error.into()
    }
}

/// The nearest build above `source` that compiles or includes it.
fn above(
    source: &Path,
    linking: &Linking,
    notes: &mut Vec<Diagnostic>,
) -> Option<(Project, usize)> {
    let wish = linking.build.wish(linking.overrides().arch);
    for path in project::builds_above(source) {
        let opened = linking.build.open_at(&path);
        match opened.and_then(|project| Ok((unit_for(&project, source, wish)?, project))) {
            Ok((unit, project)) => return Some((project, unit)),
            Err(ProjectError::NoCuda(_) | ProjectError::NotIn { .. }) => {}
            Err(error) => notes.push(aside(error)),
        }
    }
    None
}

/// The build in the folder that is named, or in the current one.
fn inside(paths: &mut Vec<PathBuf>, linking: &Linking) -> Option<Project> {
    let folder = paths.first().map_or(Path::new("."), PathBuf::as_path);
    let is_own = BUILD_SCRIPTS.iter().any(|name| folder.join(name).is_file());
    let itself = project::is_project(folder).then(|| folder.to_owned());
    let inner = is_own.then(|| project::builds_in(folder));
    let mut builds = itself.into_iter().chain(inner.into_iter().flatten());
    let project = builds.find_map(|path| linking.build.open_at(&path).ok())?;
    paths.clear();
    Some(project)
}

/// What opens with no file named: a target's source or link, or all that a small project has.
fn unasked(project: &Project, target: Option<&str>) -> Result<Option<Chosen>, ProjectError> {
    if let Some(unit) = project.only_unit(target) {
        return Ok(Some(Chosen::unit(project, unit)));
    }
    let units = &project.steps.units;
    let first_of_target = units
        .iter()
        .position(|unit| Some(&*unit.step.target) == target);
    match (project.link_of(target), first_of_target, target) {
        (Ok(link), ..) if target.is_some() || units.len() <= FEW_SOURCES => {
            Ok(Some(Chosen::Link(link.target.clone())))
        }
        (Ok(link), ..) => Ok(Some(Chosen::Built(link.target.clone()))),
        (_, Some(unit), _) => Ok(Some(Chosen::unit(project, unit))),
        (_, _, Some(wanted)) => Err(project.lacks_target(wanted)),
        _ => Ok(None),
    }
}
