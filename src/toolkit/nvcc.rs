//! nvcc, for the sources that have host code in them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::nvrtc::Compilation;
use super::{Library, Limits, Linker, ToolError, Toolchain, child};
use crate::model::{Version, text};
use crate::platform;

/// The first nvcc whose output the linker can read.
pub(crate) fn find(
    toolchain: &Toolchain,
    linker: Option<&Linker>,
    limits: &Limits,
) -> Result<Library, ToolError> {
    let programs = toolchain
        .toolkits()
        .filter_map(|toolkit| toolkit.nvcc.clone());
    let mut versioned = programs.filter_map(|path| {
        let version = release_of(&path, limits)?;
        Some(Library { path, version })
    });
    let usable = versioned.find(|nvcc| linker.is_none_or(|linker| nvcc.version <= linker.version));
    limits.cancel.check()?;
    usable.ok_or_else(|| toolchain.missing_compiler("host code needs an nvcc", linker))
}

/// The CUDA release that one of the toolkit's programs says it belongs to.
pub(crate) fn release_of(program: &Path, limits: &Limits) -> Option<Version> {
    let mut command = Command::new(program);
    command.arg("--version");
    let output = child::run("nvcc", command, &[], limits).ok()?;
    let banner = text::decode(&output.stdout);
    let (_, release) = banner.split_once("release ")?;
    release.split(',').next()?.parse().ok()
}

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    File(&'a Path),
    Text(&'a str),
}

/// Compiles the device side of `source`. `options` choose the output.
pub(crate) fn compile(
    nvcc: &Library,
    source: Source,
    options: &[String],
    limits: &Limits,
) -> Result<Compilation, ToolError> {
    let tool = format!("nvcc {}", nvcc.version);
    let scratch = child::scratch_folder(&tool)?;
    let (output, rules) = (scratch.path().join("out"), scratch.path().join("out.d"));

    let source = match source {
        Source::File(path) => Path::new(".").join(path),
        Source::Text(text) => {
            let copy = scratch.path().join("source.cu");
            fs::write(&copy, text).map_err(ToolError::start(&tool))?;
            copy
        }
    };
    let (options, aliases) =
        with_aliases(options, scratch.path()).map_err(ToolError::start(&tool))?;
    let restore = |text: String| {
        aliases
            .iter()
            .fold(text, |text, (alias, folder)| text.replace(alias, folder))
    };
    let mut command = Command::new(&nvcc.path);
    command.env("TMPDIR", scratch.path()).env("LC_ALL", "C");
    command
        .args(options)
        .args(["-x", "cu", "-MD", "-MF"])
        .arg(&rules);
    command.arg("-o").arg(&output).arg(source);
    if let Some(word) = command.get_args().find(|word| reaches_the_shell(word)) {
        return Err(ToolError::Failed {
            tool,
            words: format!(
                "it would pass {} through a shell, so it was not started",
                word.display()
            ),
        });
    }
    let finished = child::run(&tool, command, &[], limits)?;
    let mut headers = prerequisites(&restore(text::decode(&fs::read(rules).unwrap_or_default())));
    headers.retain(|header| !header.starts_with(&scratch));
    Ok(Compilation {
        output: fs::read(output).ok().filter(|_| finished.status.success()),
        log: restore(finished.stderr + &text::decode(&finished.stdout)),
        headers,
    })
}

/// A link's path, and the folder that it stands for.
type Alias = (String, String);

/// nvcc splits an include folder at its commas and mangles its apostrophes, so it gets a link.
fn with_aliases(options: &[String], scratch: &Path) -> io::Result<(Vec<String>, Vec<Alias>)> {
    let (mut options, mut aliases) = (options.to_vec(), Vec::new());
    for (index, option) in options.iter_mut().enumerate() {
        if let Some(folder) = option
            .strip_prefix("-I")
            .filter(|folder| folder.contains([',', '\'']))
        {
            let alias = scratch.join(format!("{index}-include"));
            platform::link_to_folder(&std::path::absolute(folder)?, &alias)?;
            aliases.push((alias.display().to_string(), folder.to_owned()));
            *option = format!("-I{}", alias.display());
        }
    }
    Ok((options, aliases))
}

/// nvcc builds shell commands with its arguments between double quotes, where these still act.
fn reaches_the_shell(word: &std::ffi::OsStr) -> bool {
    let word = word.to_string_lossy();
    let leaves_quotes = word.contains(['"', '\\']);
    let can_split = word.contains([';', '&', '|', '<', '>'])
        || word.replace("\\,", "").contains('\\')
        || (word.contains('"') && word.contains(char::is_whitespace));
    // Even outside the quotes, this stays one word of one command.
    let is_harmless_definition = word.starts_with("-D") && !can_split;
    word.contains(['$', '`']) || (leaves_quotes && !is_harmless_definition)
}

/// nvcc writes a make rule with one prerequisite per line.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let lines = rule
        .lines()
        .skip(1)
        .map(|line| line.trim_end_matches('\\').trim());
    let names = lines.filter(|line| !line.is_empty());
    names.map(|name| name.replace("\\ ", " ").into()).collect()
}
