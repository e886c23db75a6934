//! From a file or a target of a project to what has to be compiled and linked for it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::build::{Origin, Step, Unit, tidy};
use super::error::Part;
use super::nvcc::Invocation;
use super::{
    CompileCommand, DeviceLink, Input, LinkSet, Mode, Project, ProjectError, includes,
    is_device_runtime, shortest,
};
use crate::inspect;
use crate::model::{Arch, Code, Diagnostic, FileKind, Severity, text};
use crate::store::{self, Stamp};

/// What the user may say, beside a file, about which of its commands they mean.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wish<'a> {
    /// A target's name, an object's, or an entry's number.
    pub target: Option<&'a str>,
    pub arch: Option<Arch>,
}

/// The work for one choice. Its commands may run only once the user trusts them.
#[derive(Default)]
pub(crate) struct Selection {
    pub set: LinkSet,
    /// Options files, which belong to the build as much as its own files do.
    pub read: Vec<(PathBuf, Stamp)>,
}

pub(crate) fn choice_note(message: String) -> Diagnostic {
    Diagnostic::new(Severity::Note, Code::ProjectChoice, message)
}

impl Unit {
    fn answers_to(&self, wanted: &str) -> bool {
        let is_number =
            matches!(self.step.origin, Origin::Entry(_, number) if wanted.parse() == Ok(number));
        self.step.target == wanted
            || is_number
            || self
                .object
                .as_ref()
                .is_some_and(|object| object.ends_with(wanted))
    }

    /// Its command, without a look at whether it could run.
    pub(super) fn read(
        &self,
        obeys_variables: bool,
    ) -> Result<(CompileCommand, Invocation), ProjectError> {
        let origin = self.step.origin.to_string();
        let mut invocation = self.step.invocation()?;
        if obeys_variables {
            invocation
                .obey_variables()
                .map_err(|error| self.step.error(error))?;
        }
        let (stem, program) = (invocation.program_stem(), invocation.program.clone());
        if ["clang", "hipcc", "nvc++"]
            .iter()
            .any(|other| stem.contains(other))
        {
            return Err(ProjectError::OtherCompiler { origin, program });
        }
        let is_it = |file: &&str| tidy(&invocation.directory.join(file)) == self.source;
        let operand = invocation
            .files()
            .find(is_it)
            .map_or(&*self.source, Path::new);
        match CompileCommand::of(&invocation, operand) {
            Ok(command) => Ok((CompileCommand { origin, ..command }, invocation)),
            Err(value) => Err(ProjectError::Architecture { origin, value }),
        }
    }

    fn check_present(&self, command: &CompileCommand) -> Result<(), ProjectError> {
        let missing = |what, path: &Path| {
            let (origin, path) = (command.origin.clone(), path.to_owned());
            Err(ProjectError::Missing { origin, what, path })
        };
        if !Path::new(".").join(&command.directory).is_dir() {
            return missing(Part::Folder, &command.directory);
        }
        if !self.source.exists() {
            return missing(Part::Source, &self.source);
        }
        match command
            .programs()
            .find(|name| command.locate(name).is_none())
        {
            Some(name) => missing(Part::Compiler, name.as_ref()),
            None => Ok(()),
        }
    }
}

impl Project {
    /// The units that compile `file`, under whatever name.
    pub fn units_of(&self, file: &Path) -> Vec<usize> {
        let (spelled, real) = (tidy(file), file.canonicalize().ok());
        let names = [
            spelled.file_name(),
            real.as_deref().and_then(Path::file_name),
        ];
        let is_it = |source: &Path| {
            names.contains(&source.file_name())
                && (source == spelled || (real.is_some() && source.canonicalize().ok() == real))
        };
        let units = self.steps.units.iter().enumerate();
        units
            .filter(|(_, unit)| is_it(&unit.source))
            .map(|(index, _)| index)
            .collect()
    }

    /// The unit to see `file` through: its own, or for a header that of a source which includes it.
    pub fn unit_for(&self, file: &Path, wish: Wish) -> Result<usize, ProjectError> {
        let units = &self.steps.units;
        let own = self.units_of(file);
        let Some(&first) = own.first() else {
            return self.includer_of(file, wish).ok_or_else(|| self.lacks(file));
        };
        if own.len() == 1 && wish.target.is_none() {
            return Ok(first);
        }
        let wanted = own
            .iter()
            .filter(|&&index| wish.target.is_none_or(|name| units[index].answers_to(name)));
        let mut candidates = Vec::new();
        for &index in wanted {
            candidates.push((index, units[index].read(true)?.0));
        }
        let has_arch = |command: &CompileCommand| {
            wish.arch
                .is_some_and(|arch| command.targets.spelling_of(arch).is_some())
        };
        if candidates.iter().any(|(_, command)| has_arch(command)) {
            candidates.retain(|(_, command)| has_arch(command));
        }
        match &candidates[..] {
            [] => Err(ProjectError::NoSuch {
                project: self.name(),
                what: "target for this source named",
                wanted: wish.target.unwrap_or_default().to_owned(),
                known: own
                    .iter()
                    .map(|&index| self.label_among(index, &own))
                    .collect(),
            }),
            [(index, first), others @ ..]
                if others.iter().all(|(_, other)| other.compiles_like(first)) =>
            {
                Ok(*index)
            }
            _ => Err(ProjectError::Several {
                project: self.name(),
                file: file.to_owned(),
                commands: Vec::from_iter(candidates.iter().map(|(index, command)| {
                    format!(
                        "--target {}: {}",
                        self.label_among(*index, &own),
                        command.origin
                    )
                })),
            }),
        }
    }

    /// The one source of this target, or of the whole project.
    pub fn only_unit(&self, target: Option<&str>) -> Option<usize> {
        let units = self.steps.units.iter().enumerate();
        let mut wanted = units.filter(|(_, unit)| target.is_none_or(|name| unit.answers_to(name)));
        let (only, _) = wanted.next()?;
        wanted.next().is_none().then_some(only)
    }

    /// The word for `--target` that tells this unit from the others of its source.
    pub fn label_among(&self, index: usize, all: &[usize]) -> String {
        let units = &self.steps.units;
        let unit = &units[index];
        let object = unit.object.as_deref().unwrap_or(Path::new(""));
        let mut labels = vec![
            unit.step.target.clone(),
            object.file_name().unwrap_or_default().display().to_string(),
        ];
        if let Origin::Entry(_, number) = unit.step.origin {
            labels.push(number.to_string());
        }
        let is_unique = |label: &String| {
            !label.is_empty()
                && all
                    .iter()
                    .all(|&other| other == index || !units[other].answers_to(label))
        };
        labels
            .into_iter()
            .find(is_unique)
            .unwrap_or_else(|| object.display().to_string())
    }

    pub fn lacks_target(&self, wanted: &str) -> ProjectError {
        let named = self
            .steps
            .units
            .iter()
            .map(|unit| &unit.step.target)
            .filter(|name| !name.is_empty());
        ProjectError::NoSuch {
            project: self.name(),
            what: "target",
            wanted: wanted.to_owned(),
            known: BTreeSet::from_iter(named).into_iter().cloned().collect(),
        }
    }

    pub fn lacks(&self, file: &Path) -> ProjectError {
        if let Err(source) = file.metadata() {
            let path = file.to_owned();
            return ProjectError::Unreadable { path, source };
        }
        let sources = self.steps.units.iter().map(|unit| &unit.source);
        let namesakes = sources.filter(|source| source.file_name() == file.file_name());
        ProjectError::NotIn {
            project: self.name(),
            file: file.to_owned(),
            namesakes: namesakes.cloned().collect(),
        }
    }

    /// Namesakes are tried first, and then the nearest.
    fn includer_of(&self, header: &Path, wish: Wish) -> Option<usize> {
        let (real, units) = (header.canonicalize().ok()?, &self.steps.units);
        let mut order = Vec::from_iter(0..units.len());
        order.retain(|&index| wish.target.is_none_or(|name| units[index].answers_to(name)));
        order.sort_by_cached_key(|&index| {
            let source = &units[index].source;
            let shared = source.iter().zip(&real).take_while(|(a, b)| a == b).count();
            (
                source.file_stem() != real.file_stem(),
                std::cmp::Reverse(shared),
            )
        });
        let mut known = includes::Known::default();
        order.into_iter().find(|&index| {
            let unit = &units[index];
            let text = store::read_text(&unit.source).unwrap_or_default();
            unit.read(true).is_ok_and(|(command, _)| {
                includes::reaches(&unit.source, &text, &command, &real, &mut known)
            })
        })
    }

    /// What was chosen for the user on the way from `file` to this unit.
    pub fn remarks_on(&self, index: usize, file: &Path) -> Vec<Diagnostic> {
        let (source, mut remarks) = (&self.steps.units[index].source, Vec::new());
        if !self.units_of(file).contains(&index) {
            let message = format!(
                "{} is seen through {}, which includes it",
                file.display(),
                shortest(source).display()
            );
            remarks.push(choice_note(message));
        }
        if let Some(name) = self
            .configuration
            .as_ref()
            .filter(|_| self.configurations.len() > 1)
        {
            let all = text::list(&self.configurations, 8);
            let note = choice_note(format!("of the configurations {all}, this is {name}"));
            remarks.push(note.help("--config names another"));
        }
        remarks
    }

    /// The source by itself, as its command compiles it.
    pub fn select_object(&self, index: usize) -> Result<Selection, ProjectError> {
        let mut selection = Selection::default();
        selection.add_source(&self.steps.units[index], false)?;
        Ok(selection)
    }

    /// The code that ships of this unit: its own, or that of the device link which it goes into.
    pub fn select(&self, index: usize) -> Result<Selection, ProjectError> {
        let mut selection = self.select_object(index)?;
        let unit = &self.steps.units[index];
        let mode = selection.set.commands().next().map(|command| command.mode);
        if mode == Some(Mode::WholeProgram) {
            return Ok(selection);
        }
        if let Some(link) = self.link_with(unit) {
            return self.select_link(link);
        }
        // LTO-IR becomes machine code only in a link, so the rest of its target has to stand in.
        if mode == Some(Mode::Lto) {
            for (_, other) in self
                .steps
                .units
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != index)
            {
                let is_peer = other.step.target == unit.step.target && other.source != unit.source;
                if is_peer
                    && other
                        .read(true)
                        .is_ok_and(|(command, _)| command.mode != Mode::WholeProgram)
                {
                    selection.add_source(other, unit.step.target.is_empty())?;
                }
            }
        }
        Ok(selection)
    }

    /// Its own target's device link, or else the first that takes it.
    fn link_with(&self, unit: &Unit) -> Option<&Step> {
        let holds = |file: &PathBuf| {
            let file = tidy(file);
            let members = self.steps.archives.get(&file).into_iter().flatten();
            file == unit.source
                || members
                    .chain([&file])
                    .any(|object| Some(object) == unit.object.as_ref())
        };
        let (own, others): (Vec<_>, Vec<_>) = self
            .steps
            .links
            .iter()
            .partition(|link| link.target == unit.step.target);
        let mut links = own.into_iter().chain(others);
        links.find(|link| {
            self.read_link(link)
                .is_ok_and(|(link, _)| link.files.iter().any(holds))
        })
    }

    /// The device link of this target, or the only one.
    pub fn link_of(&self, target: Option<&str>) -> Result<&Step, ProjectError> {
        let links = &self.steps.links;
        let wanted = Vec::from_iter(
            links
                .iter()
                .filter(|link| target.is_none_or(|name| link.target == name)),
        );
        match wanted[..] {
            [link] => Ok(link),
            _ if links.is_empty() => Err(ProjectError::NoLink(self.name())),
            _ => Err(ProjectError::SeveralLinks {
                project: self.name(),
                targets: BTreeSet::from_iter(links.iter().map(|link| link.target.clone()))
                    .into_iter()
                    .collect(),
            }),
        }
    }

    pub(super) fn read_link(&self, step: &Step) -> Result<(DeviceLink, Invocation), ProjectError> {
        let invocation = step.invocation()?;
        let is_built_here = |path: &Path| self.steps.archives.contains_key(&tidy(path));
        match DeviceLink::of(&invocation, &is_built_here) {
            Ok(link) => Ok((link, invocation)),
            Err(value) => Err(ProjectError::Architecture {
                origin: step.origin.to_string(),
                value,
            }),
        }
    }

    /// For each of a link's files, the units that it is made of, and whether it is an archive.
    pub(super) fn makers<'a>(&'a self) -> impl Fn(&Path) -> Option<(Vec<&'a Unit>, bool)> {
        let mut by_file = HashMap::new();
        for unit in &self.steps.units {
            // A command that compiles and links names its sources in place of objects.
            by_file.extend(self.is_pasted().then_some((&unit.source, unit)));
            by_file.extend(unit.object.iter().map(|object| (object, unit)));
        }
        move |file| {
            let file = tidy(file);
            match self.steps.archives.get(&file) {
                Some(members) => Some((
                    members
                        .iter()
                        .filter_map(|member| by_file.get(member).copied())
                        .collect(),
                    true,
                )),
                None => Some((vec![*by_file.get(&file)?], false)),
            }
        }
    }

    /// A device link of what the build has made.
    pub fn select_built(&self, step: &Step) -> Result<Selection, ProjectError> {
        let (link, invocation) = self.read_link(step)?;
        Ok(Selection {
            set: LinkSet {
                inputs: self.import_objects(step)?.set.inputs,
                device_link: Some(Arc::new(link)),
                ..LinkSet::default()
            },
            read: invocation.options_files,
        })
    }

    /// A device link, with sources in place of the objects that the build makes of them.
    pub fn select_link(&self, step: &Step) -> Result<Selection, ProjectError> {
        let (link, invocation) = self.read_link(step)?;
        let mut selection = Selection {
            read: invocation.options_files,
            ..Selection::default()
        };
        let makers = self.makers();
        for file in &link.files {
            let Some((units, is_archive)) = makers(file) else {
                selection.set.inputs.extend(built_input(file));
                continue;
            };
            for unit in units {
                if unit.read(true)?.0.mode != Mode::WholeProgram {
                    selection.add_source(unit, is_archive)?;
                }
            }
        }
        if selection
            .set
            .inputs
            .iter()
            .all(|input| is_device_runtime(&input.path))
        {
            return Err(ProjectError::EmptyLink);
        }
        selection.set.device_link = Some(Arc::new(link));
        Ok(selection)
    }
}

impl Selection {
    pub fn absorb(&mut self, other: Self) {
        self.read.extend(other.read);
        for input in other.set.inputs {
            let is_new = self.set.inputs.iter().all(|known| known.path != input.path);
            self.set.inputs.extend(is_new.then_some(input));
        }
    }

    fn add_source(&mut self, unit: &Unit, only_needed: bool) -> Result<(), ProjectError> {
        let (command, invocation) = unit.read(true)?;
        unit.check_present(&command)?;
        self.read.extend(invocation.options_files);
        self.set.inputs.push(Input {
            only_needed,
            command: Some(Arc::new(command)),
            ..Input::new(shortest(&unit.source))
        });
        Ok(())
    }
}

/// `None` for a file with only host or final code. One that is not built yet is expected.
pub(super) fn built_input(path: &Path) -> Option<Input> {
    let only_needed = match inspect::open(path) {
        Ok(file) if file.kind == FileKind::Source => return None,
        Ok(file) => file.is_linkable().then_some(matches!(
            file.kind,
            FileKind::Archive | FileKind::ThinArchive
        ))?,
        Err(fault) if fault.is_foreign_file() => return None,
        Err(_) => {
            let name = path.file_name()?.to_string_lossy();
            let is_host_object = [".c.o", ".cc.o", ".cpp.o", ".cxx.o"]
                .iter()
                .any(|ending| name.ends_with(ending));
            (!is_host_object && !name.contains(".so")).then_some(name.ends_with(".a"))?
        }
    };
    Some(Input {
        only_needed,
        ..Input::new(path.to_owned())
    })
}
