//! The only parser of nvcc and nvlink command lines. It reads options files, and runs nothing.

mod expansion;
pub(crate) mod harmless;
mod line;
mod table;
mod targets;

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use expansion::{ExpandedLine, LineExpansion};
pub(crate) use line::{
    ArgumentError, CACHE_LAUNCHERS, is_command, is_driver, is_input, is_other_compiler, split,
};
pub(super) use line::{assignment, stem_of};
pub(crate) use table::{NvccOption, OptionEffect, option_named, our_name_of};
pub(crate) use targets::{GencodeTarget, GencodeTargets};

use crate::model::text;
use crate::platform;
use crate::store::{self, FileStamp};
use line::{compiler_among, simple_commands};

/// This limit stops options files that include each other in a cycle.
const MAX_OPTIONS_FILES: usize = 256;
const MAX_OPTIONS_FILE_SIZE: u64 = 16 << 20;

/// One run of the compiler driver.
#[derive(Clone, Debug, Default)]
pub(crate) struct NvccInvocation {
    pub directory: PathBuf,
    pub environment: Vec<(String, String)>,
    /// The arguments before the program, such as `nice`.
    pub launcher: Vec<String>,
    pub program: String,
    pub arguments: Vec<NvccArg>,
    /// The same arguments as they are written, which is how a wrapper needs them.
    pub given_arguments: Vec<String>,
    pub options_files: Vec<(PathBuf, FileStamp)>,
    pub unapplied: Vec<UnappliedOption>,
}

#[derive(Clone, Debug)]
pub(crate) enum NvccArg {
    /// A known option and its value, which is empty if the option takes none.
    Option(&'static NvccOption, String),
    Unknown(String),
    File(String),
}

/// An option that is not applied, and the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UnappliedOption {
    pub option: String,
    pub reason: &'static str,
    /// Whether the user could have expected the option to have an effect.
    pub matters: bool,
}

impl UnappliedOption {
    pub fn new(option: impl ToString, reason: &'static str) -> Self {
        Self {
            option: option.to_string(),
            reason,
            matters: true,
        }
    }

    pub fn other_command(command: impl ToString) -> Self {
        Self::new(command, "only the compiler's own command is run")
    }

    pub fn irrelevant(option: impl ToString) -> Self {
        Self {
            matters: false,
            ..Self::new(option, "it does not affect device code")
        }
    }
}

/// Formats the option and its value as a single nvcc argument.
impl fmt::Display for NvccArg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option(spec, _) if !spec.takes_value => write!(f, "-{}", spec.short),
            Self::Option(spec, value) if "DILOUl".contains(spec.short) => {
                write!(f, "-{}{value}", spec.short)
            }
            Self::Option(spec, value) if spec.long == "Xfatbin" => write!(f, "-Xfatbin={value}"),
            Self::Option(spec, value) => write!(f, "-{}={value}", spec.short),
            Self::Unknown(word) | Self::File(word) => f.write_str(word),
        }
    }
}

/// Splits a value as nvcc does: at each comma that is neither escaped nor in double quotes.
pub(super) fn items(value: &str) -> Vec<&str> {
    let mut is_escaped = false;
    let mut is_quoted = false;
    let items = value.split(|letter: char| {
        if std::mem::take(&mut is_escaped) {
            return false;
        }
        is_escaped = letter == '\\';
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    });
    items.filter(|item| !item.is_empty()).collect()
}

/// Returns the paths in a value, without nvcc's own quoting.
pub(super) fn paths(value: &str) -> impl Iterator<Item = String> {
    let unquoted = |item: &str| item.trim_matches('"').replace("\\,", ",");
    items(value).into_iter().map(unquoted)
}

impl NvccInvocation {
    /// Parses the words of a shell line that runs in `directory`.
    pub fn read(words: &[String], directory: &Path) -> Result<Self, ArgumentError> {
        let commands = simple_commands(words);
        let compiler = compiler_among(&commands).ok_or(ArgumentError::Empty)?;
        let mut directory = directory.to_owned();
        let mut unapplied = Vec::new();
        for (place, command) in commands.iter().enumerate() {
            match command[..] {
                _ if place == compiler => {}
                ["cd", folder] | ["cd", "/d" | "/D", folder] if place < compiler => {
                    directory.push(folder)
                }
                _ => unapplied.push(UnappliedOption::other_command(command.join(" "))),
            }
        }
        let mut invocation = Self::of_command(&commands[compiler], &directory)?;
        invocation.unapplied.splice(..0, unapplied);
        Ok(invocation)
    }

    /// Parses one simple command, in which no word is a shell's operator.
    pub fn of_command(words: &[impl AsRef<str>], directory: &Path) -> Result<Self, ArgumentError> {
        let mut invocation = Self {
            directory: directory.to_owned(),
            ..Self::default()
        };
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        invocation.given_arguments = invocation.read_program(&words)?;
        invocation.arguments = invocation.read_arguments(invocation.given_arguments.clone())?;
        Ok(invocation)
    }

    /// Returns the value that a variable has for this command.
    pub fn variable(&self, name: &str) -> Option<String> {
        let own = self.environment.iter().rfind(|(other, _)| other == name);
        let value = own.map(|(_, value)| value.clone());
        value.or_else(|| std::env::var(name).ok())
    }

    /// Adds the flags that nvcc would take from the environment, and empties those variables.
    pub fn apply_environment(&mut self) -> Result<(), ArgumentError> {
        for (name, is_first) in [("NVCC_PREPEND_FLAGS", true), ("NVCC_APPEND_FLAGS", false)] {
            let Some(value) = self.variable(name) else {
                continue;
            };
            let words = platform::split_command_line(&value)
                .ok_or(ArgumentError::OpenQuote(name.to_owned()))?;
            let words = self.read_arguments(words)?;
            let place = if is_first { 0 } else { self.arguments.len() };
            self.arguments.splice(place..place, words);
            self.environment.retain(|(other, _)| other != name);
            self.environment.push((name.to_owned(), String::new()));
        }
        Ok(())
    }

    /// Reads the environment, the launcher and the program. Returns the program's arguments.
    fn read_program(&mut self, command: &[&str]) -> Result<Vec<String>, ArgumentError> {
        let mut rest = command;
        while let [word, after @ ..] = rest {
            match assignment(word) {
                Some(variable) => self.environment.push(variable),
                None if CACHE_LAUNCHERS.contains(&&*stem_of(word)) => {
                    self.unapplied.push(UnappliedOption::irrelevant(word))
                }
                None if *word == "env"
                    && after.first().is_some_and(|next| !next.starts_with('-')) => {}
                None => break,
            }
            rest = after;
        }
        let place = rest.iter().position(|word| is_driver(word)).unwrap_or(0);
        let mut words = rest.iter().map(|word| (*word).to_owned());
        self.launcher = words.by_ref().take(place).collect();
        self.program = words.next().ok_or(ArgumentError::Empty)?;
        Ok(words.collect())
    }

    pub fn read_arguments(
        &mut self,
        arguments: Vec<String>,
    ) -> Result<Vec<NvccArg>, ArgumentError> {
        let mut pending = VecDeque::from(arguments);
        let mut words = Vec::new();
        while let Some(word) = pending.pop_front() {
            if let Some(file) = word.strip_prefix('@') {
                self.splice_file(file, &mut pending)?;
                continue;
            }
            let Some((spec, attached)) = table::look_up(&word) else {
                // The word after an unknown option is its value, unless it is an input file.
                let may_be_value = matches!(words.last(), Some(NvccArg::Unknown(last))
                    if last.starts_with('-') && !last.contains('='));
                if word.starts_with('-') || (may_be_value && !is_input(&word)) {
                    words.push(NvccArg::Unknown(word));
                } else {
                    words.push(NvccArg::File(word));
                }
                continue;
            };
            let value = match attached {
                _ if !spec.takes_value => String::new(),
                Some(value) => value.to_owned(),
                // The host compiler's `-Werror` takes no value.
                None if spec.long == "Werror"
                    && pending.front().is_none_or(|next| next.starts_with('-')) =>
                {
                    words.push(NvccArg::Unknown(word));
                    continue;
                }
                None => pending.pop_front().ok_or(ArgumentError::NoValue(word))?,
            };
            if spec.effect == OptionEffect::OptionsFile {
                for file in paths(&value).collect::<Vec<_>>().iter().rev() {
                    self.splice_file(file, &mut pending)?;
                }
            } else {
                words.push(NvccArg::Option(spec, value));
            }
        }
        Ok(words)
    }

    fn splice_file(
        &mut self,
        name: &str,
        pending: &mut VecDeque<String>,
    ) -> Result<(), ArgumentError> {
        let path = self.directory.join(name);
        if self.options_files.len() == MAX_OPTIONS_FILES {
            return Err(ArgumentError::IncludeCycle(path));
        }
        self.options_files
            .push((path.clone(), FileStamp::of(&path)));
        let bytes = match store::read_at_most(&path, MAX_OPTIONS_FILE_SIZE) {
            Ok(bytes) => bytes,
            Err(source) => return Err(ArgumentError::OptionsFile { path, source }),
        };
        let words = split(&text::decode(&bytes))
            .map_err(|_| ArgumentError::OpenQuote(path.display().to_string()))?;
        for word in words.into_iter().rev() {
            pending.push_front(word);
        }
        Ok(())
    }

    /// Returns the values of the options with this effect, in order.
    pub fn values(&self, effect: OptionEffect) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(move |word| match word {
            NvccArg::Option(spec, value) if spec.effect == effect => Some(value.as_str()),
            _ => None,
        })
    }

    pub fn has(&self, effect: OptionEffect) -> bool {
        self.values(effect).next().is_some()
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().filter_map(|word| match word {
            NvccArg::File(file) => Some(file.as_str()),
            _ => None,
        })
    }

    /// Returns the files that are compiled as CUDA, as the command spells them.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let language = self.values(OptionEffect::Language).next_back();
        self.files().filter(move |file| {
            let extension = Path::new(file).extension().unwrap_or_default();
            let is_binary = matches!(extension.to_str(), Some("o" | "obj" | "a" | "lib" | "so"));
            match language {
                Some("cu" | "cuda") => !is_binary,
                Some(_) => false,
                None => extension.eq_ignore_ascii_case("cu"),
            }
        })
    }

    pub fn output(&self) -> Option<PathBuf> {
        let name = self.values(OptionEffect::Output).next_back()?;
        Some(self.directory.join(name))
    }

    pub fn program_stem(&self) -> String {
        stem_of(&self.program)
    }

    pub fn stops_at_compiling(&self) -> bool {
        let mut effects = [None, Some(true), Some(false)]
            .into_iter()
            .map(OptionEffect::Compiles);
        effects.any(|effect| self.has(effect))
    }

    pub fn is_relocatable(&self) -> bool {
        let stated = self.arguments.iter().rev().find_map(|word| match word {
            NvccArg::Option(spec, value) => match spec.effect {
                OptionEffect::Relocatable => Some(value == "true"),
                OptionEffect::Compiles(stated) => stated,
                _ => None,
            },
            _ => None,
        });
        stated.unwrap_or(false)
    }

    /// Returns whether the command links device code, explicitly or as part of linking a program.
    pub fn links(&self) -> bool {
        let has_only_objects = self.sources().next().is_none();
        let is_relocatable = self.is_relocatable() || self.has(OptionEffect::Lto);
        self.has(OptionEffect::DeviceLinks)
            || (is_driver(&self.program)
                && !self.stops_at_compiling()
                && (has_only_objects || is_relocatable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> NvccInvocation {
        NvccInvocation::read(&split(line).unwrap(), Path::new("/b")).unwrap()
    }

    #[test]
    fn every_spelling_of_a_value_is_one_word() {
        let invocation = read(
            "nvcc -DA=1 -D B --define-macro=C -O3 -O 2 -t4 --Werror all-warnings -Werror -lineinfo \
             -lm -isystem x --novel 3 -Xcudafe --diag_suppress=1 -c a.cu",
        );
        let words: Vec<String> = invocation
            .arguments
            .iter()
            .map(NvccArg::to_string)
            .collect();
        assert_eq!(
            words.join(" "),
            "-DA=1 -DB -DC -O3 -O2 -t=4 -Werror=all-warnings -Werror -lineinfo -lm -isystem=x \
             --novel 3 -Xcudafe=--diag_suppress=1 -c a.cu"
        );
        assert_eq!(Vec::from_iter(invocation.files()), ["a.cu"]);
    }

    #[test]
    fn the_shell_around_a_command_is_read_and_not_run() {
        let invocation = read("cd sub && A=1 ccache nice /x/nvcc -c nvcc.cu > log && touch done");
        assert_eq!(invocation.directory, Path::new("/b/sub"));
        assert_eq!(invocation.environment, [("A".into(), "1".into())]);
        assert_eq!(invocation.launcher[0], "nice");
        assert_eq!(invocation.program, "/x/nvcc");
        assert_eq!(Vec::from_iter(invocation.files()), ["nvcc.cu"]);
        let unapplied = invocation.unapplied.iter().map(|part| &part.option);
        assert_eq!(Vec::from_iter(unapplied), ["touch done", "ccache"]);
    }

    #[test]
    fn values_split_as_nvcc_splits_them() {
        let found = items(r#"A=1,B=f(1\,2),C="x,y""#);
        assert_eq!(found, ["A=1", r"B=f(1\,2)", r#"C="x,y""#]);
    }
}
