//! `fatscope PATH...`: starting the workbench.

use clap::CommandFactory;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::args::Arguments;
use super::args::WorkbenchArgs;
use super::link_args::Linking;
use super::messages;
use super::recording;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use crate::engine::inputs::{self, InputUse, resolve_inputs};
use crate::inspect;
use crate::model::{Code, Diagnostic};
use crate::recording::{Recording, is_recording};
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

pub(super) fn workbench(
    paths: &[PathBuf],
    linking: &Linking,
    greeting: Option<String>,
    interrupt: &Interrupt,
) -> CommandResult {
    let toolkit = linking.tools.choice();
    if matches!(toolkit, Choice::Folder(_) | Choice::Version(_)) {
        Toolchain::find(&toolkit)?;
    }
    let options = linking.input_options(InputUse::Workbench);
    let start = Start {
        inputs: resolve_inputs(&linking.build.files(paths), &options)?,
        overrides: options.overrides,
        compared: linking.architectures(),
        diff: None,
        timeout: linking.tools.timeout,
    };
    show(start, greeting, interrupt)
}

pub(super) fn show(start: Start, greeting: Option<String>, interrupt: &Interrupt) -> CommandResult {
    tui::run(start, greeting, &interrupt.signals)
        .map_err(|error| Diagnostic::error(Code::Usage, format!("the terminal failed: {error}")))?;
    Ok(Status::Done)
}
