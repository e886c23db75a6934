//! Converts a device link to a link set that runs none of the build's commands.

use std::path::Path;
use std::sync::Arc;

use super::build::{BuildStep, TranslationUnit, normalize_path};
use super::device_link::is_archive_name;
use super::select::built_input;
use super::{
    CompileCommand, CompileMode, CompilerChoice, LinkSet, Project, ProjectError, SetInput,
    UnappliedOption, is_device_runtime, shortest_path,
};
use crate::model::{Diagnostic, DiagnosticCode, OptionValues, Severity, text};

#[derive(Default)]
pub(crate) struct ImportedLink {
    pub set: LinkSet,
    pub unapplied: Vec<UnappliedOption>,
    /// Notes on what was left out.
    pub notes: Vec<Diagnostic>,
}

impl Project {
    /// Imports the link with its built objects, for the newest of its architectures.
    pub fn import_objects(&self, step: &BuildStep) -> Result<ImportedLink, ProjectError> {
        let (link, _) = self.read_link(step, false)?;
        let producers = self.producers();
        let folder = self.folder();
        let is_inside_build = |file: &Path| {
            let file = normalize_path(file);
            file.starts_with(&folder) || file.starts_with(normalize_path(&self.path))
        };
        // Short object names hide the language, so an unbuilt object counts only if a unit makes
        // it.
        let files = link.files.iter().filter(|file| {
            let is_made_of_cuda = producers(file).is_some_and(|(units, _)| !units.is_empty());
            let is_external =
                is_archive_name(file) && producers(file).is_none() && !is_inside_build(file);
            file.exists() || self.steps.units.is_empty() || is_made_of_cuda || is_external
        });
        let inputs: Vec<SetInput> = files.filter_map(|file| built_input(file)).collect();
        let has_pasted_sources = self.is_pasted() && !self.steps.units.is_empty();
        if inputs.iter().all(|input| is_device_runtime(&input.path)) && !has_pasted_sources {
            return Err(ProjectError::EmptyLink);
        }
        let missing_libraries = (!link.missing_libraries.is_empty()).then(|| {
            let flags = text::list(
                link.missing_libraries
                    .iter()
                    .map(|name| format!("-l{name}")),
                8,
            );
            let message = format!("no -L folder has a static library for {flags}");
            Diagnostic::new(Severity::Note, DiagnosticCode::LibraryLeftOut, message)
                .help("if one has device code, build it or add its folder, and import again")
        });
        Ok(ImportedLink {
            set: LinkSet {
                inputs,
                arch: link.targets.architectures().pop(),
                lto: Some(link.lto),
                options: link.options,
                nvlink_rules: true,
                ..LinkSet::default()
            },
            unapplied: link.unapplied,
            notes: missing_libraries.into_iter().collect(),
        })
    }

    /// Adds the sources of the objects in `import`. A source replaces its object if a link set can
    /// compile it as the build does. `is_own_compiler` returns whether an nvcc is the toolkit's.
    pub fn import_sources(
        &self,
        import: &mut ImportedLink,
        is_own_compiler: &dyn Fn(&Path) -> bool,
    ) -> Result<(), ProjectError> {
        let producers = self.producers();
        for object in std::mem::take(&mut import.set.inputs) {
            let (units, only_needed) = producers(&object.path).unwrap_or_default();
            let mut sources = Vec::new();
            let mut obstacle = None;
            for unit in units {
                let Ok((command, _)) = unit.read(false) else {
                    obstacle = Some("its command cannot be read".to_owned());
                    continue;
                };
                if command.mode != CompileMode::WholeProgram {
                    obstacle = obstacle.or(why_not_portable(
                        &command,
                        &import.set.options,
                        is_own_compiler,
                    ));
                    sources.push(SetInput {
                        only_needed,
                        ..source_input(unit, command, &mut Vec::new())
                    });
                }
            }
            if let Some(obstacle) = &obstacle {
                for source in &mut sources {
                    source.enabled = false;
                }
                let path = object.path.display();
                let message =
                    format!("the set links {path}, and its sources are disabled: {obstacle}");
                let help = "`fatscope --project` runs the build's own commands";
                import.notes.push(super::choice_note(message).help(help));
            }
            if obstacle.is_some() || sources.is_empty() {
                import.set.inputs.push(object);
            }
            import.set.inputs.extend(sources);
        }
        // A pasted command's sources have no objects to fall back on.
        for unit in self.steps.units.iter().filter(|_| self.is_pasted()) {
            let (command, _) = unit.read(false)?;
            let input = source_input(unit, command, &mut import.unapplied);
            import.set.inputs.push(input);
        }
        Ok(())
    }
}

impl LinkSet {
    /// Converts the parts that come from a build to what a set file can hold, or says why it
    /// cannot.
    pub(super) fn portable(&self) -> Result<Self, String> {
        let mut set = Self {
            options: self.linker_options(),
            nvlink_rules: self.nvlink_rules || self.device_link.is_some(),
            ..self.clone()
        };
        let link = set.device_link.take().unwrap_or_default();
        set.arch = set.arch.or(link.targets.architectures().pop());
        set.lto = set.lto.or(self.device_link.is_some().then_some(link.lto));
        let commands = set.inputs.iter_mut().flat_map(|input| &mut input.command);
        for command in commands.filter(|command| command.is_from_build()) {
            let command = Arc::make_mut(command);
            command.environment.retain(|(_, value)| !value.is_empty());
            if let Some(obstacle) = why_not_portable(command, &link.options, &|_| true) {
                return Err(format!("{obstacle}; open the project directly instead"));
            }
            command.compiler = CompilerChoice::ToolkitNvcc;
        }
        Ok(set)
    }
}

fn why_not_portable(
    command: &CompileCommand,
    link_options: &OptionValues,
    is_own_compiler: &dyn Fn(&Path) -> bool,
) -> Option<String> {
    let has_one_program = command.programs().count() <= 1;
    let mut programs = command.programs().map(|name| command.locate(name));
    if command.indirect.is_some() {
        Some("a set runs no shell or script, and the build's command needs one".to_owned())
    } else if !has_one_program
        || !programs.all(|path| path.is_some_and(|path| is_own_compiler(&path)))
    {
        Some("a set runs only the toolkit's nvcc, and the build names another program".to_owned())
    } else if !command.unusual.is_empty() || !command.environment.is_empty() {
        let variables = command.environment.iter().map(|(name, _)| name);
        let words = text::list(command.unusual.iter().chain(variables), 3);
        Some(format!("a set may not pass on {words}"))
    } else if command.overlaid(link_options).options != command.options {
        Some("the link's options differ from the sources' options".to_owned())
    } else {
        None
    }
}

/// Makes an input with as much of `command` as a link set may hold. The rest goes to `unapplied`.
fn source_input(
    unit: &TranslationUnit,
    mut command: CompileCommand,
    unapplied: &mut Vec<UnappliedOption>,
) -> SetInput {
    let reason =
        "a link set runs only the toolkit's nvcc, with flags that are known to be harmless";
    unapplied.append(&mut command.unapplied);
    for (name, value) in command.environment.drain(..) {
        unapplied.push(UnappliedOption::new(format!("{name}={value}"), reason));
    }
    if let Some(name) = command.host_compiler.take() {
        unapplied.push(UnappliedOption::new(format!("-ccbin={name}"), reason));
    }
    for word in command.unusual.drain(..) {
        command.passed_on.retain(|other| *other != word);
        unapplied.push(UnappliedOption::new(word, reason));
    }
    command.compiler = CompilerChoice::ToolkitNvcc;
    SetInput {
        command: Some(Arc::new(command)),
        ..SetInput::new(shortest_path(&unit.source))
    }
}
