//! Turns a translation unit or a device link of a project into the link set that builds its code.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::build::{BuildStep, TranslationUnit, normalize_path};
use super::error::MissingItem;
use super::nvcc::NvccInvocation;
use super::open::modified;
use super::{
    CompileCommand, CompileMode, DeviceLink, LinkSet, Project, ProjectError, SetInput, choice_note,
    is_device_runtime, shortest_path,
};
use crate::inspect::{self, CodeFile, FileMember};
use crate::model::{Diagnostic, DiagnosticCode, FileKind, text};
use crate::store::FileStamp;

pub(crate) const BUILT_OBJECTS_NOTE: &str =
    "this is the link of the built objects: no source is compiled";

/// The link set for one choice. Its commands may run only once the user trusts them.
#[derive(Default)]
pub(crate) struct ProjectSelection {
    pub set: LinkSet,
    /// The options files that were read, which count as files of the build.
    pub read: Vec<(PathBuf, FileStamp)>,
    /// Notes on where the set may differ from the sources.
    pub notes: Vec<Diagnostic>,
}

impl TranslationUnit {
    /// Returns the object's folder, the only way to tell programs apart in a build without targets.
    fn object_folder(&self) -> Option<&Path> {
        self.object.as_deref()?.parent()
    }

    fn is_newer_than_object(&self) -> bool {
        let built = self.object.as_deref().and_then(modified);
        built.is_some() && modified(&self.source) > built
    }

    fn check_present(&self, command: &CompileCommand) -> Result<(), ProjectError> {
        let missing = |what, path: &Path| {
            let origin = command.origin.clone();
            let path = path.to_owned();
            Err(ProjectError::Missing { origin, what, path })
        };
        if !Path::new(".").join(&command.directory).is_dir() {
            return missing(MissingItem::Folder, &command.directory);
        }
        if !self.source.exists() {
            return missing(MissingItem::Source, &self.source);
        }
        let mut programs = command.programs();
        match programs.find(|name| command.locate(name).is_none()) {
            Some(name) => missing(MissingItem::Compiler, name.as_ref()),
            None => Ok(()),
        }
    }
}

impl Project {
    /// Selects the source alone, as its command compiles it.
    pub fn select_object(&self, index: usize) -> Result<ProjectSelection, ProjectError> {
        let mut selection = ProjectSelection::default();
        selection.add_source(&self.steps.units[index], false)?;
        Ok(selection)
    }

    /// Selects the code that the build makes of this unit: its own, or that of its device link.
    pub fn select(&self, index: usize) -> Result<ProjectSelection, ProjectError> {
        let mut selection = self.select_object(index)?;
        let unit = &self.steps.units[index];
        let mode = selection.set.commands().next().map(|command| command.mode);
        if mode == Some(CompileMode::WholeProgram) {
            return Ok(selection);
        }
        if let Some(link) = self.link_with(unit) {
            return self.select_link(link);
        }
        // LTO-IR becomes machine code only in a link, so the target's other sources are added.
        if mode == Some(CompileMode::Lto) {
            for other in &self.steps.units {
                let is_peer = other.step.target == unit.step.target
                    && other.source != unit.source
                    && (!unit.step.target.is_empty()
                        || other.object_folder() == unit.object_folder());
                if is_peer
                    && let Ok((command, _)) = other.read(true)
                    && command.mode != CompileMode::WholeProgram
                {
                    selection.add_source(other, unit.step.target.is_empty())?;
                }
            }
        }
        Ok(selection)
    }

    /// Finds a device link that takes the unit, preferring that of the unit's own target.
    fn link_with(&self, unit: &TranslationUnit) -> Option<&BuildStep> {
        let holds = |file: &PathBuf| {
            let file = normalize_path(file);
            let members = self.steps.archives.get(&file).into_iter().flatten();
            let mut objects = members.chain([&file]);
            file == unit.source || objects.any(|object| Some(object) == unit.object.as_ref())
        };
        let mut links: Vec<&BuildStep> = self.steps.links.iter().collect();
        links.sort_by_key(|link| link.target != unit.step.target);
        links.into_iter().find(|link| {
            self.read_link(link, false)
                .is_ok_and(|(link, _)| link.files.iter().any(holds))
        })
    }

    /// Returns the device link of this target, or the project's only one.
    pub fn link_of(&self, target: Option<&str>) -> Result<&BuildStep, ProjectError> {
        let links = &self.steps.links;
        let mut wanted: Vec<&BuildStep> = links.iter().collect();
        wanted.retain(|link| target.is_none_or(|name| link.target == name));
        let targets: BTreeSet<&String> = links.iter().map(|link| &link.target).collect();
        match wanted[..] {
            [link] => Ok(link),
            _ if links.is_empty() && self.is_pasted() => Err(ProjectError::NoLinkPasted),
            _ if links.is_empty() => Err(ProjectError::NoLink(self.name())),
            _ => Err(ProjectError::SeveralLinks {
                project: self.name(),
                targets: targets.into_iter().cloned().collect(),
            }),
        }
    }

    pub(super) fn read_link(
        &self,
        step: &BuildStep,
        applies_environment: bool,
    ) -> Result<(DeviceLink, NvccInvocation), ProjectError> {
        let mut invocation = step.invocation()?;
        if applies_environment && invocation.program_stem() != "nvlink" {
            let applied = invocation.apply_environment();
            applied.map_err(|error| step.error(error))?;
        }
        let is_built_here = |path: &Path| self.steps.archives.contains_key(&normalize_path(path));
        let origin = step.origin.to_string();
        match DeviceLink::of(&invocation, &is_built_here) {
            Ok(link) => Ok((link, invocation)),
            Err(value) => Err(ProjectError::Architecture { origin, value }),
        }
    }

    /// Returns a lookup from a link's input to the units that make it, and whether it is an
    /// archive.
    pub(super) fn producers<'a>(
        &'a self,
    ) -> impl Fn(&Path) -> Option<(Vec<&'a TranslationUnit>, bool)> {
        let mut by_file = HashMap::new();
        for unit in &self.steps.units {
            // A command that compiles and links names its sources in place of objects.
            by_file.insert(&unit.source, unit);
            by_file.extend(unit.object.iter().map(|object| (object, unit)));
        }
        move |file| {
            let file = normalize_path(file);
            let Some(members) = self.steps.archives.get(&file) else {
                return Some((vec![*by_file.get(&file)?], false));
            };
            let units = members.iter().filter_map(|member| by_file.get(member));
            Some((units.copied().collect(), true))
        }
    }

    /// Selects a device link with the objects that the build has made.
    pub fn select_built(&self, step: &BuildStep) -> Result<ProjectSelection, ProjectError> {
        let (mut link, invocation) = self.read_link(step, true)?;
        let mut notes = vec![choice_note(BUILT_OBJECTS_NOTE.to_owned())];
        let producers = self.producers();
        let units = link.files.iter().filter_map(|file| producers(file));
        let units = units.flat_map(|(units, _)| units);
        let edited = units.filter(|unit| unit.is_newer_than_object());
        let names = edited.map(|unit| shortest_path(&unit.source).display().to_string());
        let names = text::list(names, 3);
        if !names.is_empty() {
            let message = format!("the objects are older than {names}");
            let warning = Diagnostic::warning(DiagnosticCode::ProjectChoice, message);
            notes.push(warning.help("run the build again, or link from the sources"));
        }
        let inputs = self.import_objects(step)?.set.inputs;
        let taken: HashSet<&PathBuf> = inputs.iter().map(|input| &input.path).collect();
        let files = link.files.iter().filter(|file| !taken.contains(file));
        link.skipped = files.cloned().collect();
        let mut selection = ProjectSelection {
            read: invocation.options_files,
            notes,
            ..ProjectSelection::default()
        };
        selection.set.inputs = inputs;
        self.attach_link(&mut selection, link);
        Ok(selection)
    }

    /// Selects a device link, with sources in place of the objects that the build makes of them.
    pub fn select_link(&self, step: &BuildStep) -> Result<ProjectSelection, ProjectError> {
        let (mut link, invocation) = self.read_link(step, true)?;
        let mut selection = ProjectSelection::default();
        let producers = self.producers();
        for file in &link.files {
            let Some((units, is_archive)) = producers(file) else {
                match built_input(file) {
                    Some(input) => selection.set.inputs.push(input),
                    // nvcc stops at a file that is not there, whatever it should have held.
                    None if self.is_pasted() && !file.exists() => {
                        selection.set.inputs.push(SetInput::new(file.clone()))
                    }
                    None => link.skipped.push(file.clone()),
                }
                continue;
            };
            for unit in units {
                if unit.read(true)?.0.mode != CompileMode::WholeProgram {
                    selection.add_source(unit, is_archive)?;
                } else if !unit.is_newer_than_object() {
                    link.skipped
                        .extend(unit.object.as_deref().map(shortest_path));
                }
            }
            // An archive may also hold objects that no nvcc command of the build makes.
            let members = self.steps.archives.get(&normalize_path(file));
            for member in members.into_iter().flatten() {
                if producers(member).is_none() && member.exists() {
                    let path = shortest_path(member);
                    match built_input(&path) {
                        Some(input) => selection.set.inputs.push(SetInput {
                            only_needed: true,
                            ..input
                        }),
                        None => link.skipped.push(path),
                    }
                }
            }
        }
        let inputs = &selection.set.inputs;
        if inputs.iter().all(|input| is_device_runtime(&input.path)) {
            return Err(ProjectError::EmptyLink);
        }
        if self.is_pasted() && invocation.program_stem() != "nvlink" {
            link.driver = CompileCommand::of(&invocation, Path::new("")).ok();
        }
        selection.read.extend(invocation.options_files);
        self.attach_link(&mut selection, link);
        Ok(selection)
    }

    fn attach_link(&self, selection: &mut ProjectSelection, mut link: DeviceLink) {
        link.origins = self.origins_of(&link);
        link.host_link_command = self.host_link_command();
        selection.set.device_link = Some(Arc::new(link));
    }
}

impl ProjectSelection {
    fn add_source(
        &mut self,
        unit: &TranslationUnit,
        only_needed: bool,
    ) -> Result<(), ProjectError> {
        let (command, invocation) = unit.read(true)?;
        unit.check_present(&command)?;
        self.read.extend(invocation.options_files);
        self.set.inputs.push(SetInput {
            only_needed,
            command: Some(Arc::new(command)),
            ..SetInput::new(shortest_path(&unit.source))
        });
        Ok(())
    }
}

/// Makes a link input of a build product, which need not exist yet. Returns `None` for a file with
/// only host code or non-relocatable code.
pub(crate) fn built_input(path: &Path) -> Option<SetInput> {
    let only_needed = match inspect::open_with(path, inspect::LooseCodeSearch::Nowhere) {
        Ok(file) if file.kind == FileKind::Source || !is_meant_for_link(&file) => return None,
        Ok(file) => matches!(file.kind, FileKind::Archive | FileKind::ThinArchive),
        Err(fault) if fault.is_foreign_file() => return None,
        Err(_) => {
            let name = path.file_name()?.to_string_lossy();
            let stem = name.strip_suffix(".o").or(name.strip_suffix(".obj"));
            let language = stem.and_then(|stem| Some(stem.rsplit_once('.')?.1));
            if matches!(language, Some("c" | "cc" | "cpp" | "cxx")) || name.contains(".so") {
                return None;
            }
            name.ends_with(".a") || name.ends_with(".lib")
        }
    };
    Some(SetInput {
        only_needed,
        ..SetInput::new(path.to_owned())
    })
}

fn is_meant_for_link(file: &CodeFile) -> bool {
    file.is_linkable() || file.members.iter().any(FileMember::is_hidden_by_host_lto)
}
