//! `fatscope PATH...`: starting the workbench.

use clap::CommandFactory;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::args::Arguments;
use super::args::WorkbenchArgs;
use super::link_args::Linking;
use super::recording;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::{inputs, messages, open_project};
use crate::inspect;
use crate::model::{Code, Diagnostic};
use crate::project::{SetInput, set_file};
use crate::recording::{Recording, is_recording};
use crate::store::Stamp;
use crate::toolkit::{Choice, Toolchain};
use crate::tui;
use crate::workbench::Start;

pub(super) fn run(arguments: WorkbenchArgs) -> CommandResult {
    if arguments.paths.iter().any(|path| inputs::is_dash(path)) {
        let help = "save it to a file first, or use `fatscope list -` or `fatscope link -`";
        return Err(Stop::usage(
            "the workbench cannot watch standard input",
            help,
        ));
    }
    if let Some(command) = arguments
        .paths
        .first()
        .and_then(|first| mistyped_command(first))
    {
        let message = format!(
            "there is no file and no command `{}`",
            arguments.paths[0].display()
        );
        return Err(Stop::usage(
            message,
            &format!("did you mean `fatscope {command}`?"),
        ));
    }
    // One missing file may be about to be built. If all are, it is a slip of the keyboard.
    if !arguments.paths.is_empty() && !arguments.paths.iter().any(|path| path.exists()) {
        let faults = arguments
            .paths
            .iter()
            .filter_map(|path| inspect::open(path).err());
        let diagnostics: Vec<_> = faults.map(|fault| fault.to_diagnostic()).collect();
        messages::report(&diagnostics);
        return Ok(Status::of(&diagnostics));
    }
    if let [path] = &arguments.paths[..]
        && is_recording(path)
    {
        return match has_terminal() {
            true => recording::browse(Recording::open(path)?, &arguments.linking),
            false => recording::print(&Recording::open(path)?, false),
        };
    }
    if !has_terminal() {
        let help = "in a script, use `fatscope list` or `fatscope link`; see `fatscope --help`";
        return Err(Stop::usage("the workbench needs a terminal", help));
    }
    workbench(
        &arguments.paths,
        &arguments.linking,
        !arguments.no_project,
        None,
        &Interrupt::listen()?,
    )
}

fn mistyped_command(word: &Path) -> Option<String> {
    let typed = word
        .to_str()
        .filter(|_| word.extension().is_none() && !word.exists())?;
    let program = Arguments::command();
    let distance = |name: &&str| strsim::damerau_levenshtein(name, typed);
    let nearest = program
        .get_subcommands()
        .map(clap::Command::get_name)
        .min_by_key(distance)?;
    (distance(&nearest) <= 1 + nearest.len() / 6).then(|| nearest.to_owned())
}

pub(super) fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// `looks_around` lets a source or a folder lead to a build that the user did not name.
pub(super) fn workbench(
    paths: &[PathBuf],
    linking: &Linking,
    looks_around: bool,
    greeting: Option<String>,
    interrupt: &Interrupt,
) -> CommandResult {
    let toolkit = linking.tools.choice();
    if matches!(toolkit, Choice::Folder(_) | Choice::Version(_)) {
        Toolchain::find(&toolkit)?;
    }
    let mut start = Start {
        overrides: linking.overrides(),
        compared: linking.architectures(),
        toolkit,
        timeout: linking.tools.timeout,
        ..Start::default()
    };
    let mut paths = linking.build.files(paths);
    start.project = open_project::find(&mut paths, linking, looks_around, &mut start.notes)?;
    if start.project.is_none() {
        let (sets, files): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .partition(|path| set_file::is_set_file(path));
        paths = files;
        start.set_file = match <[PathBuf; 1]>::try_from(sets) {
            Ok([path]) => Some((Stamp::of(&path), set_file::load(&path)?, path)),
            Err(none) if none.is_empty() => None,
            Err(_) => {
                return Err(Stop::usage(
                    "there is more than one link set",
                    "name one at a time",
                ));
            }
        };
    }
    let named = paths.iter().flat_map(|path| files_at(path));
    start.files = named
        .map(|(path, choice)| (SetInput::new(path), choice))
        .collect();
    show(start, greeting, interrupt)
}

pub(super) fn show(start: Start, greeting: Option<String>, interrupt: &Interrupt) -> CommandResult {
    tui::run(start, greeting, &interrupt.signals)
        .map_err(|error| Diagnostic::error(Code::Usage, format!("the terminal failed: {error}")))?;
    Ok(Status::Done)
}

/// Each file, with whether it is linked if its content is not to decide that.
///
/// Of a folder, only the files directly in it are linked, and not those built from a source there.
fn files_at(path: &Path) -> Vec<(PathBuf, Option<bool>)> {
    if !path.is_dir() {
        return vec![(path.to_owned(), None)];
    }
    let files = inspect::files_in(path);
    let mut stems = std::collections::HashSet::new();
    let choose = |file: PathBuf| {
        let is_first =
            file.parent() == Some(path) && stems.insert(file.file_prefix().map(ToOwned::to_owned));
        (file, (!is_first).then_some(false))
    };
    files.into_iter().map(choose).collect()
}
