//! Reads `compile_commands.json`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, TranslationUnit, compiles_cuda,
    may_link_with_nvcc, normalize_path, target_of,
};
use crate::model::DiagnosticLocation;
use crate::platform;
use crate::project::{ProjectError, nvcc};

#[derive(Deserialize)]
#[serde(expecting = "an object with a directory, a file and a command")]
struct DatabaseEntry<'a> {
    #[serde(borrow)]
    directory: Cow<'a, str>,
    #[serde(borrow)]
    file: Cow<'a, str>,
    command: Option<String>,
    arguments: Option<Vec<String>>,
    output: Option<String>,
}

/// A visitor that counts the entries, so that an error can name the invalid one.
struct Reader<'a> {
    path: Arc<Path>,
    steps: &'a mut BuildGraph,
    number: usize,
    /// The sources of the commands in entries for other files, such as headers.
    borrowed: Vec<TranslationUnit>,
}

pub(in crate::project) fn read(path: &Path, steps: &mut BuildGraph) -> Result<(), ProjectError> {
    let text = steps.read_file(path)?;
    parse(&text, path, steps)
}

pub(crate) fn parse(text: &str, path: &Path, steps: &mut BuildGraph) -> Result<(), ProjectError> {
    let mut reader = Reader {
        path: path.into(),
        steps,
        number: 0,
        borrowed: Vec::new(),
    };
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = json.deserialize_seq(&mut reader).and_then(|()| json.end());
    reader.add_borrowed();
    parsed.map_err(|error| {
        let message = error.to_string();
        let message = message.split(" at line ").next().unwrap_or_default();
        let problem = match (reader.number, error.is_eof()) {
            (0, true) => "is empty".to_owned(),
            (0, false) => format!("is not a list of commands: {message}"),
            (number, true) => format!("is truncated, in entry {number}"),
            (number, false) => format!("has an error in entry {number}: {message}"),
        };
        let location = DiagnosticLocation::line(path, error.line().max(1));
        ProjectError::Malformed { location, problem }
    })
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list in [ ]")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.number = 1;
        while let Some(entry) = entries.next_element()? {
            self.add(entry).map_err(A::Error::custom)?;
            self.number += 1;
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn add(&mut self, entry: DatabaseEntry) -> Result<(), &'static str> {
        let file = Path::new(&*entry.file);
        let directory = self.path.with_file_name(&*entry.directory);
        let wrappers = &mut self.steps.wrappers;
        let (is_cuda, line) = match (entry.arguments, entry.command) {
            (Some(words), _) => {
                let each = words.iter().map(String::as_str);
                let is_cuda = compiles_cuda(file, each.clone())
                    || wrappers.finds_in_words(file, each, &directory);
                (is_cuda, StepCommand::Words(words))
            }
            (None, Some(line)) => {
                // `ninja -t compdb` also lists phony targets, which have an empty command.
                let is_cuda = compiles_cuda(file, line.split(' '))
                    || wrappers.finds_in_line(file, &line, &directory);
                (is_cuda, StepCommand::Shell(line))
            }
            (None, None) => return Err("it has neither a `command` nor `arguments`"),
        };
        let is_link = line.word_after("-dlink").is_some() || line.may_link_with_nvcc();
        if !is_cuda && !is_link {
            return Ok(());
        }
        let after_flag = line.word_after("-o");
        let output = entry.output.as_deref().or(after_flag);
        let is_unquoted =
            |name: &&str| platform::split_command_line(name).is_some_and(|all| all == [*name]);
        let object = after_flag.filter(is_unquoted).or(output);
        let object = object.map(|name| normalize_path(&directory.join(name)));
        let source = normalize_path(&directory.join(file));
        let target = output.and_then(|name| target_of(name.as_ref()));
        let step = BuildStep {
            target: target.unwrap_or_default(),
            configuration: line.configuration(),
            origin: StepOrigin::Entry(Arc::clone(&self.path), self.number),
            directory,
            line,
        };
        if !is_cuda {
            let is_dlink = step.line.word_after("-dlink").is_some();
            if is_dlink || step.estimated_invocation().is_ok_and(|own| own.links()) {
                self.steps.links.push(step);
            }
            return Ok(());
        }
        let unit = TranslationUnit {
            source,
            object,
            step,
        };
        match other_source_of(&unit) {
            Some(source) => self.borrowed.push(TranslationUnit { source, ..unit }),
            None => self.steps.units.push(unit),
        }
        Ok(())
    }

    /// Adds the sources that only the entries of other files name, once each.
    fn add_borrowed(&mut self) {
        if self.borrowed.is_empty() {
            return;
        }
        let units = &mut self.steps.units;
        let mut known: HashSet<PathBuf> = units.iter().map(|unit| unit.source.clone()).collect();
        let borrowed = self.borrowed.drain(..);
        units.extend(borrowed.filter(|unit| known.insert(unit.source.clone())));
    }
}

/// Returns the source that an entry's command compiles, if that is not the entry's file. Tools for
/// editors give each header the command of a source that includes it.
fn other_source_of(unit: &TranslationUnit) -> Option<PathBuf> {
    let name = unit.source.file_name()?.to_str()?;
    let has_name = |word: &str| Path::new(word).ends_with(name);
    let is_named = match &unit.step.line {
        StepCommand::Shell(line) => line.rsplit(' ').any(has_name),
        StepCommand::Words(words) => words.iter().rev().any(|word| has_name(word)),
    };
    if is_named && nvcc::is_input(name) {
        return None;
    }
    let invocation = unit.step.estimated_invocation().ok()?;
    if invocation.files().any(has_name) {
        return None;
    }
    let sources = invocation.sources().filter(|file| nvcc::is_input(file));
    let mut paths = sources.map(|file| normalize_path(&invocation.directory.join(file)));
    paths.find(|path| path.is_file())
}

/// Returns the text between `start` and the next space.
fn after<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    let at = memchr::memmem::find(line.as_bytes(), start.as_bytes())?;
    line[at + start.len()..].split(' ').next()
}

impl StepCommand {
    /// Returns the argument after `option`. It splits only at spaces, so it may cut a quoted one.
    fn word_after(&self, option: &str) -> Option<&str> {
        match self {
            Self::Shell(line) => after(line, &format!(" {option} ")),
            Self::Words(words) => {
                let pair = words.windows(2).find(|pair| pair[0] == option)?;
                Some(&pair[1])
            }
        }
    }

    fn may_link_with_nvcc(&self) -> bool {
        match self {
            Self::Shell(line) => line.contains("nvcc") && may_link_with_nvcc(line.split(' ')),
            Self::Words(words) => may_link_with_nvcc(words.iter().map(String::as_str)),
        }
    }

    /// Returns the configuration, which CMake's multi-config generators define in every command.
    fn configuration(&self) -> Option<String> {
        const DEFINITION: &str = "-DCMAKE_INTDIR=";
        let value = match self {
            Self::Shell(line) => after(line, DEFINITION)?,
            Self::Words(words) => words
                .iter()
                .find_map(|word| word.strip_prefix(DEFINITION))?,
        };
        Some(value.trim_matches(['"', '\\']).to_owned())
    }
}
