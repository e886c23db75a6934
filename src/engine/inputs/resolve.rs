//! Resolves paths to binaries to read and requests to build.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::options::usage_error;
use super::standard_input::open_with;
use super::{ChosenProject, InputOptions, InputUse, OpenedSet, ResolvedInput, ResolvedInputs};
use super::{find_project, is_dash, open};
use crate::engine::{BuildKind, BuildRequest, toolkit_for};
use crate::explain;
use crate::inspect::{self, CodeFile, ReadError};
use crate::model::{CodeKind, Diagnostic, FileKind};
use crate::project::{
    self, CompileMode, LinkSet, Project, ProjectError, SetInput, UnappliedOption, set_file,
};
use crate::recording::{Recording, is_recording};

/// Resolves the paths without running any program. Options on the command line override those of a
/// link set or a build.
pub(crate) fn resolve_inputs(
    paths: &[PathBuf],
    options: &InputOptions,
) -> Result<ResolvedInputs, Diagnostic> {
    let named = options.named_project()?;
    if options.is_trusted {
        project::trust_all_python();
    }
    let mut resolved = ResolvedInputs::default();
    let is_together = match options.usage {
        InputUse::Workbench | InputUse::Link => true,
        InputUse::Analysis { may_link: true } => resolved.is_link(paths, named.as_ref()),
        InputUse::Analysis { .. } | InputUse::Inspection { .. } => false,
    };
    match is_together {
        true => resolved.resolve_together(paths.to_vec(), named, options)?,
        false => resolved.resolve_separately(paths.to_vec(), named, options)?,
    }
    resolved.toolkit = options.toolkit.clone();
    let mut commands = Vec::new();
    for input in resolved.groups.iter().flatten() {
        if let ResolvedInput::Build(_, request) = input {
            resolved.toolkit = toolkit_for(&resolved.toolkit, &request.set);
            commands.extend(request.set.commands());
        }
    }
    let Some(chosen) = &resolved.project else {
        resolved.notes.extend(unused_project_options(options));
        return Ok(resolved);
    };
    if options.uses_built_objects && (chosen.file.is_some() || !is_together) {
        let message = "--built-objects applies to the device link of a build, not to a source";
        let help = "name the build alone, or the source's object file";
        return Err(usage_error(message, help));
    }
    if !options.is_trusted && !commands.is_empty() {
        resolved.untrusted = chosen.project.pending_review(commands.into_iter());
    }
    Ok(resolved)
}

impl ResolvedInputs {
    /// Returns whether the paths form one link. That is true for a link set, a build, several files
    /// that are all linkable, and code that only a linker can turn into SASS.
    fn is_link(&mut self, paths: &[PathBuf], named: Option<&Project>) -> bool {
        if paths.iter().any(|path| is_set_or_build(path)) {
            return true;
        } else if paths.is_empty() {
            return named.is_some_and(|project| project.steps.units.is_empty());
        }
        let mut has_own_code = true;
        for path in paths {
            let is_slow = path.is_dir() || path.extension().is_some_and(|end| end == "whl");
            let file = if is_slow { None } else { open(path).ok() };
            let Some(file) = file.filter(CodeFile::is_linkable) else {
                return false;
            };
            let has_sass = file.entries.iter().any(|one| one.kind == CodeKind::Sass);
            has_own_code &= has_sass || matches!(file.kind, FileKind::Source | FileKind::Ptx);
        }
        self.is_link_optional = has_own_code && paths.len() > 1 && named.is_none();
        self.is_link_optional || !has_own_code
    }

    fn resolve_together(
        &mut self,
        paths: Vec<PathBuf>,
        mut project: Option<Project>,
        options: &InputOptions,
    ) -> Result<(), Diagnostic> {
        let is_workbench = options.usage == InputUse::Workbench;
        if !is_workbench && let Some(folder) = paths.iter().find(|path| is_recording(path)) {
            let message = format!("{} is a recording of many jobs", folder.display());
            let help = "name one of the link sets in it, or replay all with `fatscope replay`";
            return Err(usage_error(message, help));
        }
        let mut files = Vec::new();
        let mut may_search = options.finds_project && project.is_none();
        for path in paths {
            if !is_set_or_build(&path) {
                files.push(path);
                continue;
            } else if project.is_some() || self.set_file.is_some() {
                let message = "there is more than one link set or build";
                return Err(usage_error(message, "name one at a time"));
            }
            may_search = false;
            match project::is_project(&path).then(|| options.open_project(&path)) {
                None => self.set_file = Some(OpenedSet::open(path)?),
                // A build folder without CUDA sources is still a folder of binaries.
                Some(Err(ProjectError::NoCuda(_))) if is_workbench && path.is_dir() => {
                    files.push(path)
                }
                Some(opened) => project = Some(opened?),
            }
        }
        if may_search && files.len() < 2 {
            let path = files.first().map_or(Path::new("."), PathBuf::as_path);
            if is_source(path) {
                project = find_project::above(&files, options, &mut self.notes);
            } else {
                project = find_project::inside(path, options, &mut self.notes);
                files.retain(|_| project.is_none());
            }
        }
        if let Some(project) = project {
            let mut chosen = ChosenProject::new(project, may_search, options);
            let is_compiled = |path: &Path| !chosen.project.units_of(path).is_empty();
            let sources = files.extract_if(.., |path| is_source(path) || is_compiled(path));
            for source in sources.collect::<Vec<_>>() {
                chosen.choose_source(&source, options)?;
            }
            if chosen.choices.is_empty() {
                chosen.choose_default(options)?;
            }
            self.project = Some(chosen);
        }
        for path in files {
            if is_dash(&path) {
                let input = SetInput::in_memory(Arc::new(open(&path)?));
                self.files.push((input, None));
            } else if is_workbench && path.is_dir() {
                self.files.extend(files_in_folder(&path));
            } else {
                self.files.push((SetInput::new(path), None));
            }
        }
        // The workbench creates its own request, each time the choice changes.
        if !is_workbench {
            self.request_link(options)?;
        }
        Ok(())
    }

    fn request_link(&mut self, options: &InputOptions) -> Result<(), Diagnostic> {
        let mut set = LinkSet::default();
        if let Some(opened) = &self.set_file {
            self.origin_files.push((opened.path.clone(), opened.stamp));
            set = opened.set.clone();
        } else if let Some(chosen) = &self.project {
            let selection = chosen.project.select_all(&chosen.choices)?;
            self.origin_files = [chosen.project.steps.read.clone(), selection.read].concat();
            self.notes.extend(selection.notes);
            set = selection.set;
            if options.usage == InputUse::Link && set.device_link.is_some() && chosen.file.is_none()
            {
                self.notes.extend(chosen.project.unlinked_code_note());
            }
        }
        let named = self.files.iter().map(|(input, _)| input.clone());
        set.inputs.extend(named);
        let request = BuildRequest::link(options.overrides.applied_to(set));
        // A pasted command may compile a whole program and go on to link it.
        if let Some(chosen) = &self.project
            && chosen.project.is_pasted()
            && options.usage == InputUse::Link
            && request.is_compile()
            && let Some(command) = chosen.project.host_link_command()
        {
            self.notes.push(explain::host_link_not_checked(&command));
        }
        let path = match request.set.only_input() {
            Some(only) if request.is_compile() => only.path.clone(),
            _ => "the link".into(),
        };
        self.groups = vec![vec![ResolvedInput::Build(path, request)]];
        Ok(())
    }

    fn resolve_separately(
        &mut self,
        mut paths: Vec<PathBuf>,
        mut project: Option<Project>,
        options: &InputOptions,
    ) -> Result<(), Diagnostic> {
        // If no path is a source of the pasted command, all of its sources are added.
        if let Some(pasted) = project.as_ref().filter(|project| project.is_pasted())
            && paths.iter().all(|path| pasted.units_of(path).is_empty())
        {
            let units = pasted.steps.units.iter();
            paths.extend(units.map(|unit| project::shortest_path(&unit.source)));
        }
        let opened = paths.par_iter().map(|path| open_group(path, options));
        let opened: Vec<_> = opened.collect::<Result<_, _>>()?;

        let may_search = options.finds_project && project.is_none();
        if may_search {
            let files = opened.iter().flat_map(|(files, _)| files).flatten();
            let sources = files.filter(|file| may_be_in_build(file));
            let sources: Vec<PathBuf> = sources.map(|file| file.path.clone()).collect();
            project = find_project::above(&sources, options, &mut self.notes);
        }
        self.project = project.map(|project| ChosenProject::new(project, may_search, options));
        for (files, notes) in opened {
            self.notes.extend(notes);
            let inputs = files.into_iter().map(|file| self.input_of(file, options));
            let inputs = inputs.collect::<Result<_, _>>()?;
            self.groups.push(inputs);
        }
        Ok(())
    }

    fn input_of(
        &mut self,
        file: Result<CodeFile, ReadError>,
        options: &InputOptions,
    ) -> Result<ResolvedInput, ProjectError> {
        let is_analysis = matches!(options.usage, InputUse::Analysis { .. });
        let file = match file {
            Ok(file) if file.kind == FileKind::Source => file,
            Ok(file) if file.kind == FileKind::Ptx && is_analysis => file,
            Err(error) if error.is_missing_file() => {
                // If the build names the file, its error also says which entry does.
                if let Some(chosen) = &self.project
                    && let Some(&unit) = chosen.project.units_of(&error.path).first()
                {
                    chosen.project.select_object(unit)?;
                }
                return Ok(ResolvedInput::Binary(Err(error)));
            }
            binary => return Ok(ResolvedInput::Binary(binary)),
        };
        let path = file.path.clone();
        let is_in_build = may_be_in_build(&file);
        let Some(chosen) = self.project.as_mut().filter(|_| is_in_build) else {
            return Ok(ResolvedInput::Build(path, options.lone_request(file)));
        };
        let unit = chosen.choose_source(&path, options)?;
        let mut set = chosen.project.select_object(unit)?.set;
        let has_only_lto_ir = set.commands().any(|command| {
            command.mode == CompileMode::Lto && !command.targets.has(CodeKind::Sass)
        });
        let needs_link = match options.usage {
            InputUse::Inspection { needs_machine_code } => needs_machine_code && has_only_lto_ir,
            _ => true,
        };
        let mut kind = BuildKind::Compile;
        if needs_link {
            set = chosen.project.select(unit)?.set;
            kind = BuildKind::Link;
        }
        let request = BuildRequest {
            set: options.overrides.applied_to(set),
            kind,
            prefers_whole_program: false,
        };
        Ok(ResolvedInput::Build(path, request))
    }
}

impl InputOptions {
    /// Makes the request for a source or a PTX file that no build names.
    pub fn lone_request(&self, file: CodeFile) -> BuildRequest {
        let kind = match file.kind {
            FileKind::Source => BuildKind::Compile,
            _ => BuildKind::Link,
        };
        let set = LinkSet {
            inputs: vec![SetInput::in_memory(Arc::new(file))],
            ..LinkSet::default()
        };
        BuildRequest {
            set: self.overrides.applied_to(set),
            kind,
            prefers_whole_program: true,
        }
    }
}

/// Returns whether the path is a link set or a build, which names further inputs.
fn is_set_or_build(path: &Path) -> bool {
    !is_dash(path) && (project::is_project(path) || set_file::is_set_file(path))
}

fn is_source(path: &Path) -> bool {
    !is_dash(path) && open(path).is_ok_and(|file| may_be_in_build(&file))
}

fn may_be_in_build(file: &CodeFile) -> bool {
    file.kind == FileKind::Source && !file.is_in_memory() && !file.is_python()
}

type OpenedGroup = (Vec<Result<CodeFile, ReadError>>, Vec<Diagnostic>);

/// Opens a file, the binaries below a folder, or the code that a recorded program ran.
fn open_group(path: &Path, options: &InputOptions) -> Result<OpenedGroup, Diagnostic> {
    if is_recording(path) {
        let recording = Recording::open(path)?;
        return Ok((recording.code(), recording.notes));
    }
    let files = inspect::open_all(path, &|path| open_with(path, options.search));
    Ok((files, Vec::new()))
}

/// Lists a folder's files. Those in subfolders or built from a source there are not linked.
fn files_in_folder(folder: &Path) -> Vec<(SetInput, Option<bool>)> {
    let mut stems = HashSet::new();
    let mut files = Vec::new();
    for file in inspect::files_in(folder) {
        let stem = file.file_prefix().map(ToOwned::to_owned);
        let may_link = file.parent() == Some(folder) && stems.insert(stem);
        files.push((SetInput::new(file), (!may_link).then_some(false)));
    }
    files
}

fn unused_project_options(options: &InputOptions) -> Vec<Diagnostic> {
    let reason = "it applies to a build, and no build was named or found";
    let mut unapplied = Vec::new();
    if let Some(target) = &options.target {
        unapplied.push(UnappliedOption::new(format!("--target {target}"), reason));
    }
    if let Some(configuration) = &options.configuration {
        unapplied.push(UnappliedOption::new(
            format!("--config {configuration}"),
            reason,
        ));
    }
    if options.uses_built_objects {
        unapplied.push(UnappliedOption::new("--built-objects", reason));
    }
    explain::not_applied(&unapplied)
}
