//! `fatscope PATH...`, which starts the workbench.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::args::{CliArgs, WorkbenchArgs};
use super::link_args::LinkingArgs;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{messages, recording};
use crate::engine::capture::CaptureError;
use crate::engine::inputs::{self, InputUse, resolve_inputs};
use crate::inspect;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::recording::{Recording, is_recording};
use crate::toolkit::recorder::RecorderLibrary;
use crate::toolkit::{Toolchain, ToolkitChoice};
use crate::tui;
use crate::workbench::{CommandToRun, StartupOptions};

pub(super) fn run(arguments: WorkbenchArgs) -> CommandResult {
    let WorkbenchArgs { paths, linking } = &arguments;
    if paths.iter().any(|path| inputs::is_dash(path)) {
        let message = "the workbench cannot watch standard input";
        let help = "save it to a file first, or use `fatscope list -` or `fatscope link -`";
        return Err(EarlyExit::usage(message, help));
    }
    if let Some(first) = paths.first()
        && let Some(command) = mistyped_command(first)
    {
        let message = format!("there is no file and no command `{}`", first.display());
        let help = format!("did you mean `fatscope {command}`?");
        return Err(EarlyExit::usage(message, &help));
    }
    // One missing file may be about to be built. If all are missing, it is probably a typo.
    if !paths.is_empty() && !paths.iter().any(|path| path.exists()) {
        let read_errors = paths.iter().filter_map(|path| inspect::open(path).err());
        let diagnostics: Vec<_> = read_errors.map(|error| error.to_diagnostic()).collect();
        messages::report(&diagnostics);
        return Ok(CommandStatus::of(&diagnostics));
    }
    if let Some((program, rest)) = linking.build.command_to_run() {
        return run_command(program, rest, &arguments);
    }
    if let [path] = &paths[..]
        && is_recording(path)
    {
        return match has_terminal() {
            true => recording::browse(Recording::open(path)?, linking),
            false => recording::print(&Recording::open(path)?, false),
        };
    }
    if !has_terminal() {
        let help = "in a script, use `fatscope list` or `fatscope link`; see `fatscope --help`";
        return Err(EarlyExit::usage("the workbench needs a terminal", help));
    }
    workbench(paths, linking, None, &InterruptListener::listen()?)
}

/// Opens the workbench on a command that it runs, such as `make`.
fn run_command(program: &OsString, rest: &[OsString], arguments: &WorkbenchArgs) -> CommandResult {
    let WorkbenchArgs { paths, linking } = arguments;
    if linking.build.project.is_some() || linking.build.no_project {
        let message = "--project and --no-project cannot be combined with a command after --";
        return Err(EarlyExit::usage(
            message,
            "leave out that flag, or the command",
        ));
    }
    if !has_terminal() {
        let help = format!(
            "in a script, use `fatscope explain -- {} …`",
            program.display()
        );
        return Err(EarlyExit::usage("the workbench needs a terminal", &help));
    }
    RecorderLibrary::check_support().map_err(|error| CaptureError::from(error).to_diagnostic())?;
    check_toolkit(linking)?;
    let options = linking.input_options(InputUse::Workbench);
    let mut start = StartupOptions {
        overrides: options.overrides.clone(),
        architectures: linking.architectures(),
        timeout: linking.tools.timeout,
        ..StartupOptions::default()
    };
    start.inputs.toolkit = options.toolkit.clone();
    start.command = Some(CommandToRun {
        program: program.clone(),
        arguments: rest.to_vec(),
        sources: paths.clone(),
        options,
    });
    show(start, None, &InterruptListener::listen()?)
}

fn mistyped_command(word: &Path) -> Option<String> {
    let typed = word
        .to_str()
        .filter(|_| word.extension().is_none() && !word.exists())?;
    let program = CliArgs::command();
    let distance = |name: &&str| strsim::damerau_levenshtein(name, typed);
    let names = program.get_subcommands().map(clap::Command::get_name);
    let nearest = names.min_by_key(distance)?;
    (distance(&nearest) <= 1 + nearest.len() / 6).then(|| nearest.to_owned())
}

pub(super) fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Fails before the screen opens if the user has named a toolkit that does not exist.
fn check_toolkit(linking: &LinkingArgs) -> Result<(), EarlyExit> {
    let toolkit = linking.tools.choice();
    if matches!(
        toolkit,
        ToolkitChoice::Folder(_) | ToolkitChoice::Version(_)
    ) {
        Toolchain::find(&toolkit)?;
    }
    Ok(())
}

pub(super) fn workbench(
    paths: &[PathBuf],
    linking: &LinkingArgs,
    greeting: Option<String>,
    interrupt: &InterruptListener,
) -> CommandResult {
    check_toolkit(linking)?;
    let options = linking.input_options(InputUse::Workbench);
    let start = StartupOptions {
        kernel: None,
        inputs: resolve_inputs(&linking.build.files(paths), &options)?,
        overrides: options.overrides,
        architectures: linking.architectures(),
        diff: None,
        command: None,
        timeout: linking.tools.timeout,
    };
    show(start, greeting, interrupt)
}

pub(super) fn show(
    start: StartupOptions,
    greeting: Option<String>,
    interrupt: &InterruptListener,
) -> CommandResult {
    tui::run(start, greeting, super::theme::chosen(), &interrupt.signals).map_err(|error| {
        Diagnostic::error(
            DiagnosticCode::Usage,
            format!("the terminal failed: {error}"),
        )
    })?;
    Ok(CommandStatus::Success)
}
