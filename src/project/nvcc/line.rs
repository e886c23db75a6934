//! Splits the shell line that contains a compiler command.

use std::path::{Path, PathBuf};

use crate::platform;

/// These launchers only speed up a build, and do not support the outputs that we ask for.
pub(crate) const CACHE_LAUNCHERS: [&str; 5] =
    ["ccache", "sccache", "buildcache", "distcc", "icecc"];

const INPUT_EXTENSIONS: [&str; 14] = [
    "cu", "c", "cc", "cpp", "cxx", "o", "obj", "a", "lib", "so", "cubin", "fatbin", "ptx", "ltoir",
];

pub(crate) fn split(line: &str) -> Result<Vec<String>, ArgumentError> {
    platform::split_command_line(&without_cmd(line).replace('\r', ""))
        .ok_or_else(|| ArgumentError::OpenQuote("the command".into()))
}

/// Unwraps CMake's `cmd.exe /C "…"` around several commands. cmd drops only the outer quotes.
fn without_cmd(line: &str) -> &str {
    match line.split_once(" /C \"") {
        Some((program, inner)) if stem_of(program) == "cmd" => {
            inner.trim_end().strip_suffix('"').unwrap_or(line)
        }
        _ => line,
    }
}

pub(crate) fn stem_of(word: &str) -> String {
    let stem = Path::new(word).file_stem().unwrap_or_default();
    stem.to_string_lossy().to_lowercase()
}

pub(crate) fn is_input(word: &str) -> bool {
    let extension = Path::new(word).extension().unwrap_or_default();
    let mut known = INPUT_EXTENSIONS.iter();
    known.any(|known| extension.eq_ignore_ascii_case(known)) || word.contains(".so.")
}

pub(crate) fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    (is_name && !name.is_empty()).then(|| (name.to_owned(), value.to_owned()))
}

pub(crate) fn is_driver(word: &str) -> bool {
    let is_named = matches!(stem_of(word).as_str(), "nvcc" | "nvlink");
    is_named && !word.starts_with('-') && !is_input(word) && assignment(word).is_none()
}

pub(crate) fn is_other_compiler(word: &str) -> bool {
    let stem = stem_of(word);
    let mut names = ["clang", "hipcc", "nvc++"].into_iter();
    names.any(|name| stem.contains(name)) && !stem.contains("nvcc")
}

/// Returns which of a line's simple commands compiles.
pub(super) fn compiler_among<Word: AsRef<str>>(commands: &[Vec<Word>]) -> Option<usize> {
    let first_with = |is_sign: &dyn Fn(&str) -> bool| {
        commands.iter().position(|command| {
            let mut words = command.iter().map(Word::as_ref);
            !matches!(words.clone().next(), Some("cd" | "export")) && words.any(is_sign)
        })
    };
    first_with(&is_driver)
        .or_else(|| first_with(&|word| matches!(word, "-c" | "-dc" | "--compile")))
        .or_else(|| first_with(&|word| assignment(word).is_none()))
}

/// Returns whether the arguments, split or as one string, look like a CUDA compiler command.
pub(crate) fn is_command(words: &[String]) -> bool {
    let mut words = words.iter().flat_map(|word| word.split_whitespace());
    let Some(first) = words.next() else {
        return false;
    };
    let is_program = !is_input(first) && !first.starts_with('-');
    is_driver(first) || words.any(|word| is_driver(word) || (is_program && word.starts_with('-')))
}

/// Splits a shell line into its simple commands, each without its redirections.
pub(super) fn simple_commands(words: &[String]) -> Vec<Vec<&str>> {
    let mut commands = vec![Vec::new()];
    for word in words {
        let is_separator = matches!(word.as_str(), "&&" | ";" | "|" | "||");
        let before_semicolon = word.strip_suffix(';').filter(|_| !word.starts_with('-'));
        if let Some(command) = commands.last_mut().filter(|_| !is_separator) {
            command.push(before_semicolon.unwrap_or(word));
        }
        if is_separator || before_semicolon.is_some() {
            commands.push(Vec::new());
        }
    }
    for command in &mut commands {
        let redirection = command.iter().position(|word| {
            let operator = word.trim_start_matches(['1', '2', '&']);
            operator.starts_with(['>', '<'])
        });
        command.truncate(redirection.unwrap_or(usize::MAX));
    }
    commands.retain(|command| !matches!(command[..], [] | [":"]));
    commands
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("the command is empty")]
    Empty,
    #[error("a quote in {0} is not closed")]
    OpenQuote(String),
    #[error("only a shell can expand {0}, and fatscope runs one only for a plain compile command")]
    Unexpanded(String),
    #[error("{0} requires a value")]
    NoValue(String),
    #[error("cannot read the options file {}: {source}", path.display())]
    OptionsFile {
        path: PathBuf,
        source: std::io::Error,
    },
    #[error("the options file {} includes itself", .0.display())]
    IncludeCycle(PathBuf),
}
