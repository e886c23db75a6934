//! Link sets as TOML files. `docs/linking.md` describes the format.
//!
//! A set may be untrusted, so it cannot name a toolkit and can pass only harmless compiler flags.

mod error;
mod recorded;
mod write;

use std::path::Path;
use std::sync::Arc;

use toml_edit::{Document, DocumentMut, TableLike, Value};

use super::nvcc::{NvccInvocation, harmless};
use super::open::folder_of;
use super::{CompileCommand, CompilerChoice, LinkSet, SetInput};
use crate::model::options::{COMPILER_OPTIONS, OptionValueKind, ToolOption};
use crate::model::{Backend, Diagnostic, DiagnosticCode, DiagnosticLocation, OptionValues, text};
use crate::store;

pub(crate) use error::SetFileError;
use error::{invalid, strings_of};
pub(crate) use write::{edit, save};

/// The version that is written. Version 1 is the same without the `recorded` tables.
const VERSION: i64 = 2;
const KEYS: &str = "version, arch, lto, linker, nvlink-rules, inputs, options and recorded";
const MAX_SIZE: u64 = 16 << 20;
/// A larger file is recognized as a link set only by its extension.
const MAX_SIZE_TO_DETECT: u64 = 64 << 10;

/// Returns whether a file is a link set, by its extension or by the two keys that every set has.
pub(crate) fn is_set_file(path: &Path) -> bool {
    let has_keys = || {
        let bytes = store::read_at_most(path, MAX_SIZE_TO_DETECT).ok()?;
        let document: DocumentMut = text::decode(&bytes).parse().ok()?;
        Some(document.contains_key("version") && document.contains_key("inputs"))
    };
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("toml") || has_keys() == Some(true)
}

pub(crate) fn load(path: &Path) -> Result<LinkSet, Diagnostic> {
    let bytes = store::read_at_most(path, MAX_SIZE).map_err(|error| {
        let message = format!("cannot read {}: {error}", path.display());
        Diagnostic::error(DiagnosticCode::UnreadableFile, message).about(path)
    })?;
    let text = text::decode(&bytes);
    let set = parse(&text, &folder_of(path)).map_err(|SetFileError(span, what)| {
        let location = DiagnosticLocation::at(path, &text, span.map_or(0, |span| span.start));
        let help = format!("fix line {} of {}", location.line, path.display());
        let mut diagnostic = Diagnostic::error(DiagnosticCode::InvalidLinkSet, what).help(help);
        diagnostic.location = Some(location);
        diagnostic.about(path)
    })?;
    // A disabled input is never read, but must still be protected from being overwritten.
    for input in &set.inputs {
        store::register_input(&input.path);
    }
    Ok(set)
}

pub(crate) fn parse(text: &str, base: &Path) -> Result<LinkSet, SetFileError> {
    let document = Document::parse(text)
        .map_err(|error| SetFileError(error.span(), error.message().to_owned()))?;
    let Some(version) = document.get("version") else {
        return invalid(None, "this is not a link set: it has no `version = 2`");
    };
    if !matches!(version.as_integer(), Some(1..=VERSION)) {
        let message = "this fatscope reads link sets of version 1 and 2";
        return invalid(version.span(), message);
    }
    let mut set = LinkSet::default();
    for (key, item) in document.iter() {
        let wrong = |what: &str| SetFileError(item.span(), format!("`{key}` takes {what}"));
        match key {
            "version" => {}
            "arch" => {
                let arch = item.as_str().and_then(|name| name.parse().ok());
                set.arch = Some(arch.ok_or_else(|| wrong("a name such as \"sm_90\""))?);
            }
            "lto" => set.lto = Some(item.as_bool().ok_or_else(|| wrong("true or false"))?),
            "nvlink-rules" => {
                set.nvlink_rules = item.as_bool().ok_or_else(|| wrong("true or false"))?
            }
            "linker" => {
                let mut known = Backend::ALL.into_iter();
                let named = known.find(|backend| item.as_str() == Some(backend.slug()));
                set.backend = named.ok_or_else(|| wrong("\"nvjitlink\" or \"driver\""))?;
            }
            "recorded" => set.recorded = Some(Arc::new(recorded::parse_job(item, base)?)),
            "inputs" => {
                for value in item.as_array().ok_or_else(|| wrong("a list in [ ]"))? {
                    set.inputs.push(parse_input(value, base)?);
                }
            }
            "options" => {
                let table = item.as_table_like().ok_or_else(|| wrong("a table"))?;
                set.options = parse_options(table, &[], ToolOption::all().collect(), base)?;
            }
            _ => {
                let span = document.key(key).and_then(toml_edit::Key::span);
                let message = format!("`{key}` is not a link set key; the valid keys are {KEYS}");
                return invalid(span, message);
            }
        }
    }
    Ok(set)
}

fn parse_input(value: &Value, base: &Path) -> Result<SetInput, SetFileError> {
    let Some(path) = input_path(value) else {
        return invalid(value.span(), "an input is a path, or a table with a `path`");
    };
    let mut input = SetInput::new(base.join(path));
    let Some(table) = value.as_inline_table() else {
        return Ok(input);
    };
    let switch = |key: &str, default| match table.get(key) {
        None => Ok(default),
        Some(Value::Boolean(on)) => Ok(*on.value()),
        Some(other) => invalid(other.span(), format!("`{key}` takes true or false")),
    };
    input.enabled = switch("enabled", input.enabled)?;
    input.only_needed = switch("only-needed", input.only_needed)?;
    input.name = match table.get("name") {
        None => None,
        Some(Value::String(name)) => Some(name.value().clone()),
        Some(other) => return invalid(other.span(), "`name` takes a string"),
    };
    let other_keys = ["path", "name", "enabled", "only-needed", "nvcc", "recorded"];
    input.options = parse_options(table, &other_keys, COMPILER_OPTIONS.iter().collect(), base)?;
    if let Some(recorded) = table.get("recorded") {
        let command = recorded::parse_source(recorded, &input.path, base)?;
        input.command = Some(Arc::new(command));
    }
    if let Some(words) = table.get("nvcc") {
        let command = parse_command(words, path.as_ref(), base);
        input.command = Some(Arc::new(
            command.map_err(|why| SetFileError(words.span(), why))?,
        ));
    }
    Ok(input)
}

/// Parses the arguments of a build's command, whose paths are relative to the set's folder.
fn parse_command(words: &Value, source: &Path, base: &Path) -> Result<CompileCommand, String> {
    let strings = words.as_array().and_then(strings_of);
    let mut invocation = NvccInvocation {
        directory: base.to_owned(),
        ..NvccInvocation::default()
    };
    let read = invocation.read_arguments(strings.ok_or("`nvcc` takes a list of strings")?);
    invocation.arguments = read.map_err(|error| error.to_string())?;
    let command = CompileCommand::of(&invocation, source)
        .map_err(|value| format!("`{value}` is not a valid architecture"))?;
    let mut forbidden = command.unusual.clone();
    if command.host_compiler.is_some() {
        forbidden.push("-ccbin".to_owned());
    }
    if !invocation.options_files.is_empty() {
        forbidden.push("an options file".to_owned());
    }
    forbidden.extend(invocation.files().map(str::to_owned));
    if let Some(word) = forbidden.first() {
        return Err(format!(
            "{word} could run a program or touch files, so a link set may not pass it"
        ));
    }
    Ok(CompileCommand {
        compiler: CompilerChoice::ToolkitNvcc,
        object: None,
        origin: "the link set".to_owned(),
        ..command
    })
}

fn input_path(value: &Value) -> Option<&str> {
    match value.as_inline_table() {
        Some(table) => table.get("path")?.as_str(),
        None => value.as_str(),
    }
}

fn parse_options(
    table: &dyn TableLike,
    skip: &[&str],
    known: Vec<&'static ToolOption>,
    base: &Path,
) -> Result<OptionValues, SetFileError> {
    let mut options = OptionValues::default();
    for (key, item) in table.iter().filter(|(key, _)| !skip.contains(key)) {
        let Some(setting) = known.iter().find(|setting| setting.name == key) else {
            let settings = known.iter().map(|setting| &setting.name);
            let names = text::list(skip.iter().chain(settings), usize::MAX);
            let message = format!("`{key}` is not an option here; the valid ones are {names}");
            return invalid(table.key(key).and_then(toml_edit::Key::span), message);
        };
        let values: Vec<&Value> = match (item.as_array(), setting.takes) {
            (Some(list), OptionValueKind::List(_)) => list.iter().collect(),
            _ => item.as_value().into_iter().collect(),
        };
        let mut words = Vec::new();
        for value in values {
            let at_value = |why| SetFileError(value.span(), why);
            let word = match (value, setting.takes) {
                (Value::Boolean(on), OptionValueKind::Nothing) if *on.value() => String::new(),
                (Value::Boolean(_), OptionValueKind::Nothing) => continue,
                (_, OptionValueKind::Nothing) => {
                    return Err(at_value(format!("`{key}` takes true or false")));
                }
                (Value::String(word), _) if key == "include" => {
                    base.join(word.value()).display().to_string()
                }
                (Value::String(word), _) if key == "Xptxas" => {
                    harmless::check_assembler_option(word.value()).map_err(at_value)?;
                    word.value().clone()
                }
                (Value::String(word), _) => word.value().clone(),
                (Value::Integer(number), _) => number.value().to_string(),
                (Value::Boolean(on), _) => on.value().to_string(),
                _ => return Err(at_value(format!("`{key}` takes a string or a number"))),
            };
            words.push(setting.parse(&word).map_err(at_value)?);
        }
        options.set(setting.name, words);
    }
    Ok(options)
}
