//! Finds a project's compile command for a file or a target.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use super::build::{StepOrigin, TranslationUnit, normalize_path};
use super::nvcc::{self, NvccInvocation};
use super::{CompileCommand, IndirectLine, Project, ProjectError, includes, shortest_path};
use crate::model::{Arch, Diagnostic, DiagnosticCode, Severity, text};
use crate::platform::RealPath;
use crate::store;

/// Narrows down the commands of a file that a build compiles more than once.
#[derive(Clone, Copy, Default)]
pub(crate) struct CommandFilter<'a> {
    /// The name of a target or an object, or the number of a database entry.
    pub target: Option<&'a str>,
    pub arch: Option<Arch>,
}

pub(crate) fn choice_note(message: String) -> Diagnostic {
    Diagnostic::new(Severity::Note, DiagnosticCode::ProjectChoice, message)
}

impl TranslationUnit {
    fn has_label(&self, wanted: &str) -> bool {
        let is_number = matches!(self.step.origin, StepOrigin::Entry(_, number) if wanted.parse() == Ok(number));
        let object = self.object.as_ref();
        self.step.target == wanted || is_number || object.is_some_and(|path| path.ends_with(wanted))
    }

    /// Returns whether this unit belongs to `target`. Every unit matches `None`.
    fn matches(&self, target: Option<&str>) -> bool {
        target.is_none_or(|name| self.has_label(name))
    }

    /// Parses the unit's command, without checking that it could run.
    pub(super) fn read(
        &self,
        applies_environment: bool,
    ) -> Result<(CompileCommand, NvccInvocation), ProjectError> {
        let origin = self.step.origin.to_string();
        let (words, expansion) = self.step.estimated_words()?;
        let mut invocation = self.step.invocation_of(&words)?;
        if applies_environment {
            let applied = invocation.apply_environment();
            applied.map_err(|error| self.step.error(error))?;
        }
        if nvcc::is_other_compiler(&invocation.program) {
            let program = invocation.program;
            return Err(ProjectError::OtherCompiler { origin, program });
        }
        let line = IndirectLine {
            source: self.source.clone(),
            directory: self.step.directory.clone(),
            words,
            expansion,
        };
        let command = CompileCommand::as_written(&invocation, line, origin)?;
        Ok((command, invocation))
    }
}

impl Project {
    /// Returns the units that compile `file`, under any path.
    pub fn units_of(&self, file: &Path) -> Vec<usize> {
        let spelled = normalize_path(file);
        let real = file.real_path().ok();
        let real_name = real.as_deref().and_then(Path::file_name);
        let units = &self.steps.units;
        let indices = (0..units.len()).filter(|&index| {
            let source = &units[index].source;
            [spelled.file_name(), real_name].contains(&source.file_name())
                && (*source == spelled || (real.is_some() && source.real_path().ok() == real))
        });
        indices.collect()
    }

    /// Returns the unit that compiles `file`, or for a header a unit that includes it.
    pub fn unit_for(&self, file: &Path, filter: CommandFilter) -> Result<usize, ProjectError> {
        let units = &self.steps.units;
        let own = self.units_of(file);
        let Some(&first) = own.first() else {
            return self
                .includer_of(file, filter)
                .ok_or_else(|| self.not_in_project_error(file));
        };
        if own.len() == 1 && filter.target.is_none() {
            return Ok(first);
        }
        let mut candidates = Vec::new();
        for &index in &own {
            if units[index].matches(filter.target) {
                candidates.push((index, units[index].read(true)?.0));
            }
        }
        if let Some(arch) = filter.arch {
            let has_arch = |command: &CompileCommand| command.targets.spelling_of(arch).is_some();
            if candidates.iter().any(|(_, command)| has_arch(command)) {
                candidates.retain(|(_, command)| has_arch(command));
            }
        }
        let label = |index: &usize| self.label_among(*index, &own);
        match &candidates[..] {
            [] => Err(ProjectError::NoSuch {
                project: self.name(),
                what: "target for this source named",
                wanted: filter.target.unwrap_or_default().to_owned(),
                known: own.iter().map(label).collect(),
            }),
            [(index, first), others @ ..]
                if others.iter().all(|(_, other)| other.compiles_like(first)) =>
            {
                Ok(*index)
            }
            _ => Err(ProjectError::AmbiguousSource {
                project: self.name(),
                file: file.to_owned(),
                commands: candidates
                    .iter()
                    .map(|(at, command)| format!("--target {}: {}", label(at), command.origin))
                    .collect(),
            }),
        }
    }

    /// Returns the unit of this target, or of the whole project, if there is exactly one.
    pub fn only_unit(&self, target: Option<&str>) -> Option<usize> {
        let units = self.steps.units.iter().enumerate();
        let mut wanted = units.filter(|(_, unit)| unit.matches(target));
        let (only, _) = wanted.next()?;
        wanted.next().is_none().then_some(only)
    }

    /// Returns a value for `--target` that distinguishes this unit from the others in `all`.
    pub fn label_among(&self, index: usize, all: &[usize]) -> String {
        let units = &self.steps.units;
        let unit = &units[index];
        let object = unit.object.as_deref().unwrap_or(Path::new(""));
        let object_name = object.file_name().unwrap_or_default().display();
        let mut labels = vec![unit.step.target.clone(), object_name.to_string()];
        if let StepOrigin::Entry(_, number) = unit.step.origin {
            labels.push(number.to_string());
        }
        labels.retain(|label| !label.is_empty());
        for &other in all.iter().filter(|&&other| other != index) {
            labels.retain(|label| !units[other].has_label(label));
        }
        let unique = labels.into_iter().next();
        unique.unwrap_or_else(|| object.display().to_string())
    }

    pub fn unknown_target_error(&self, wanted: &str) -> ProjectError {
        let targets = self.steps.units.iter().map(|unit| &unit.step.target);
        let names: BTreeSet<&String> = targets.filter(|name| !name.is_empty()).collect();
        ProjectError::NoSuch {
            project: self.name(),
            what: "target",
            wanted: wanted.to_owned(),
            known: names.into_iter().cloned().collect(),
        }
    }

    pub fn not_in_project_error(&self, file: &Path) -> ProjectError {
        if let Err(source) = file.metadata() {
            let path = file.to_owned();
            return ProjectError::Unreadable { path, source };
        }
        let sources = self.steps.units.iter().map(|unit| &unit.source);
        let matching = sources.filter(|source| source.file_name() == file.file_name());
        ProjectError::NotInProject {
            project: self.name(),
            file: file.to_owned(),
            same_name_sources: matching.cloned().collect(),
        }
    }

    /// Finds a unit that includes `header`. It tries sources with its stem first, then the nearest.
    fn includer_of(&self, header: &Path, filter: CommandFilter) -> Option<usize> {
        let real = header.real_path().ok()?;
        let units = &self.steps.units;
        let mut order: Vec<usize> = (0..units.len()).collect();
        order.retain(|&index| units[index].matches(filter.target));
        order.sort_by_cached_key(|&index| {
            let source = &units[index].source;
            let shared = source.iter().zip(&real).take_while(|(a, b)| a == b).count();
            (source.file_stem() != real.file_stem(), Reverse(shared))
        });
        let mut known = includes::DirectiveCache::default();
        order.into_iter().find(|&index| {
            let unit = &units[index];
            let text = store::read_text(&unit.source).unwrap_or_default();
            unit.read(true).is_ok_and(|(command, _)| {
                includes::reaches(&unit.source, &text, &command, &real, &mut known)
            })
        })
    }

    /// Returns notes on the choices that were made for the user in going from `file` to this unit.
    pub fn choice_notes(&self, index: usize, file: &Path) -> Vec<Diagnostic> {
        let mut notes = Vec::new();
        if !self.units_of(file).contains(&index) {
            let file = file.display();
            let source = shortest_path(&self.steps.units[index].source);
            let message = format!(
                "{file} is compiled through {}, which includes it",
                source.display()
            );
            notes.push(choice_note(message));
        }
        if let Some(name) = &self.configuration
            && self.configurations.len() > 1
        {
            let all = text::list(&self.configurations, 8);
            let note = choice_note(format!("using configuration {name}; the build has {all}"));
            notes.push(note.help("choose another with --config"));
        }
        notes
    }
}
