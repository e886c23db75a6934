//! Commands whose real nvcc arguments are known only once a shell or a script has run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::build::{normalize_path, wrapper};
use super::nvcc::{self, NvccArg, NvccInvocation, OptionEffect, UnappliedOption};
use super::{CompileCommand, CompileMode, IndirectLine, ProjectError};
use crate::model::shell;
use crate::platform::RealPath;

/// The options whose value is a file that a compile writes.
const OUTPUT_OPTIONS: [&str; 4] = ["-o", "--output-file", "-MF", "--dependency-output"];

impl CompileCommand {
    /// Parses the command of `source`, without checking that it could run.
    pub(super) fn for_source(
        invocation: &NvccInvocation,
        source: &Path,
        origin: String,
    ) -> Result<Self, ProjectError> {
        let operand = invocation.spelling_of(source).map_or(source, Path::new);
        match Self::of(invocation, operand) {
            Ok(command) => Ok(Self { origin, ..command }),
            Err(value) => Err(ProjectError::Architecture { origin, value }),
        }
    }

    /// Parses a command as the build has written it. If that does not show nvcc's real arguments,
    /// the result is an estimate, and holds the line from which to learn them.
    pub(super) fn as_written(
        invocation: &NvccInvocation,
        line: IndirectLine,
        origin: String,
    ) -> Result<Self, ProjectError> {
        if line.expansion.is_none() && !invocation.has_wrapper() {
            return Self::for_source(invocation, &line.source, origin);
        }
        let mut command =
            Self::for_source(invocation, &line.source, origin.clone()).or_else(|_| {
                let mut rest = invocation.clone();
                rest.arguments
                    .retain(|argument| !argument.names_architecture());
                Self::for_source(&rest, &line.source, origin)
            })?;
        // A script gets every word, including those that would never be passed on to nvcc.
        for argument in &invocation.arguments {
            let text = argument.to_string();
            let is_unusual = match argument {
                NvccArg::File(name) if !nvcc::is_input(name) => true,
                NvccArg::Option(spec, _) if spec.effect == OptionEffect::Refused => true,
                _ => text.contains(['$', '`', ';', '&', '|', '>']) || text.contains(" -"),
            };
            if is_unusual && !command.unusual.contains(&text) {
                command.unusual.push(text);
            }
        }
        for expansion in line.expansion.iter() {
            command.unusual.extend(expansion.unusual_parts());
            for word in expansion.expanding_words() {
                let reason = "only the build's shell can expand it";
                command.unapplied.push(UnappliedOption::new(word, reason));
            }
        }
        command.indirect = Some(Arc::new(line));
        Ok(command)
    }

    /// Returns the command that this estimate has turned out to stand for.
    pub fn with_real_invocation(
        self: &Arc<Self>,
        mut invocation: NvccInvocation,
        source: &Path,
    ) -> Result<Self, ProjectError> {
        let origin = self.origin.clone();
        if let Err(source) = invocation.apply_environment() {
            return Err(ProjectError::Words { origin, source });
        }
        let mut real = Self::for_source(&invocation, source, origin)?;
        if real.mode != self.mode && real.mode != CompileMode::WholeProgram {
            let reason = "a script or a shell word makes the source relocatable, which is known \
                          too late to add the other sources";
            let link = UnappliedOption::new("the build's device link", reason);
            real.unapplied.push(link);
        }
        real.estimate = Some(Arc::clone(self));
        Ok(real)
    }
}

impl NvccArg {
    fn names_architecture(&self) -> bool {
        use OptionEffect::{Architecture, Code, GenerateCode};
        matches!(self, Self::Option(spec, _) if matches!(spec.effect, Architecture | Code | GenerateCode))
    }
}

impl NvccInvocation {
    /// Returns the operand that names `source`, under any path.
    pub fn spelling_of(&self, source: &Path) -> Option<&str> {
        let path_of = |file: &str| normalize_path(&self.directory.join(file));
        self.files()
            .find(|file| path_of(file) == source)
            .or_else(|| {
                let real = source.real_path().ok()?;
                let is_same =
                    |file: &&str| path_of(file).real_path().is_ok_and(|path| path == real);
                self.files().find(is_same)
            })
    }

    pub fn compiles_as_cuda(&self, source: &Path) -> bool {
        let operand = self.spelling_of(source);
        self.sources().any(|file| Some(file) == operand)
    }

    /// Returns the path of a program that this command names.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let command = CompileCommand {
            directory: self.directory.clone(),
            environment: self.environment.clone(),
            ..CompileCommand::default()
        };
        command.locate(name)
    }

    /// Returns whether a script, or a program other than nvcc, gets the arguments first.
    pub fn has_wrapper(&self) -> bool {
        let mut words = self.launcher.iter().chain([&self.program]);
        !nvcc::is_driver(&self.program)
            || words.any(|word| {
                wrapper::is_script(&self.locate(word).unwrap_or(self.directory.join(word)))
            })
    }

    /// Returns the program's arguments with every output moved into `folder`, and whether the
    /// object was among them.
    pub fn arguments_writing_to(
        &self,
        folder: &Path,
        object: Option<&Path>,
    ) -> (Vec<String>, bool) {
        let moved = |name: &str| {
            let name = Path::new(name).file_name().unwrap_or_default();
            let is_plain = shell::is_safe_value(name.as_ref());
            let name = if is_plain { name } else { "output".as_ref() };
            folder.join(name).display().to_string()
        };
        let mut arguments: Vec<String> = Vec::new();
        let mut has_object = false;
        for word in &self.given_arguments {
            let previous = arguments.last().map_or("", String::as_str);
            let (option, name) = match word.split_once('=') {
                Some((option, name)) if word.starts_with('-') => (option, name),
                _ => (previous, word.as_str()),
            };
            let is_object = matches!(option, "-o" | "--output-file")
                || object
                    .is_some_and(|object| object == normalize_path(&self.directory.join(name)));
            has_object |= is_object;
            arguments.push(match is_object || OUTPUT_OPTIONS.contains(&option) {
                true => format!("{}{}", &word[..word.len() - name.len()], moved(name)),
                false => word.clone(),
            });
        }
        if !has_object {
            arguments.extend(["-o".to_owned(), moved("output.o")]);
        }
        (arguments, has_object)
    }
}
