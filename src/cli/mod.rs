//! The command line, which parses the arguments and prints text or JSON.

mod analysis_args;
mod analyze;
mod args;
mod build_args;
mod cache;
mod compat;
mod compile;
mod demo;
mod diff;
mod doctor;
mod explain;
mod explain_files;
mod extract;
mod functions;
mod grep;
mod help;
mod import;
mod inspect_args;
mod json;
mod link;
mod link_args;
mod list;
mod lto_ir;
mod manual;
mod messages;
mod open;
mod opened_files;
mod option_args;
mod record;
mod recording;
mod replay;
mod resolve;
mod result;
mod run;
mod setup;
mod show;
mod show_stage;
mod signals;
mod size;
mod snapshot;
mod stdout;
mod sweep;
mod theme;
mod tools;

use std::process::ExitCode;

use anstyle::Style;
use clap::{CommandFactory, FromArgMatches};

use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::{api, platform, store, toolkit};
use args::{CliArgs, CliCommand};
use result::{CommandResult, CommandStatus, EarlyExit};

/// Runs the `fatscope` program.
pub fn run_command_line() -> ExitCode {
    api::isolate();
    platform::with_large_stack(run)
}

fn run() -> ExitCode {
    store::protect_inputs();
    let mut options = std::env::args_os().take_while(|argument| argument != "--");
    let wants_json = options.any(|argument| argument == "--json");
    let arguments = match parse() {
        Ok(arguments) => arguments,
        Err(error) => return report_usage_error(&error, wants_json),
    };
    arguments.theme.choose();
    // These leave the open-file limit alone, because the user's program would inherit it.
    if !matches!(
        arguments.command,
        Some(CliCommand::Record(_) | CliCommand::Explain(_))
    ) && arguments.workbench.linking.build.command_to_run().is_none()
    {
        platform::allow_many_open_files();
    }
    let status = match dispatch(arguments) {
        Ok(status) => status,
        Err(EarlyExit::ClosedPipe) => CommandStatus::Success,
        Err(EarlyExit::Interrupted) => CommandStatus::Interrupted,
        Err(EarlyExit::Reported(status)) => status,
        Err(EarlyExit::Problem(diagnostic)) => {
            let diagnostics = [*diagnostic];
            if wants_json {
                let _ = json::print(&diagnostics, json::EmptyJson {});
            }
            messages::report(&diagnostics);
            CommandStatus::of(&diagnostics)
        }
    };
    toolkit::dismiss_workers();
    ExitCode::from(status.code())
}

fn parse() -> Result<CliArgs, clap::Error> {
    let mut options = std::env::args_os().take_while(|argument| argument != "--");
    let is_brief = options.any(|argument| argument == "-h");
    let mut program = help::grouped(CliArgs::command(), is_brief);
    let matches = program.try_get_matches_from_mut(wild::args_os())?;
    CliArgs::from_arg_matches(&matches).map_err(|error| error.format(&mut program))
}

/// Prints a usage error. clap also returns `--help` and `--version` as errors.
fn report_usage_error(error: &clap::Error, wants_json: bool) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    let rendered = error.to_string();
    if wants_json {
        let first = rendered.split("\n\n").next().unwrap_or_default();
        let message = first.trim_start_matches("error: ");
        let _ = json::print(
            &[Diagnostic::error(DiagnosticCode::Usage, message)],
            json::EmptyJson {},
        );
    }
    // clap quotes the arguments, and a wildcard may have expanded to untrusted file names.
    if std::env::args_os().any(|argument| argument.to_string_lossy().contains(text::is_control)) {
        messages::status(Style::new(), "", rendered.trim_end());
    } else {
        let _ = error.print();
    }
    ExitCode::from(CommandStatus::UsageOrMissingTool.code())
}

fn dispatch(arguments: CliArgs) -> CommandResult {
    match arguments.command {
        None => open::run(arguments.workbench),
        Some(CliCommand::Demo(arguments)) => demo::run(arguments),
        Some(CliCommand::List(arguments)) => list::run(&arguments),
        Some(CliCommand::Functions(arguments)) => functions::run(&arguments),
        Some(CliCommand::Show(arguments)) => show::run(&arguments),
        Some(CliCommand::Analyze(arguments)) => analyze::run(&arguments),
        Some(CliCommand::Grep(arguments)) => grep::run(&arguments),
        Some(CliCommand::Sweep(arguments)) => sweep::run(&arguments),
        Some(CliCommand::Snapshot(arguments)) => snapshot::run(&arguments),
        Some(CliCommand::Size(arguments)) => size::run(&arguments),
        Some(CliCommand::Compat(arguments)) => compat::run(&arguments),
        Some(CliCommand::Extract(arguments)) => extract::run(&arguments),
        Some(CliCommand::Compile(arguments)) => compile::run(&arguments),
        Some(CliCommand::Link(arguments)) => link::run(&arguments),
        Some(CliCommand::Run(arguments)) => run::run(&arguments),
        Some(CliCommand::Diff(arguments)) => diff::run(&arguments),
        Some(CliCommand::Import(arguments)) => import::run(&arguments),
        Some(CliCommand::Explain(arguments)) => explain::run(&arguments),
        Some(CliCommand::Record(arguments)) => record::run(&arguments),
        Some(CliCommand::Replay(arguments)) => replay::run(&arguments),
        Some(CliCommand::Doctor(arguments)) => doctor::run(&arguments),
        Some(CliCommand::Cache(arguments)) => cache::run(&arguments),
        Some(CliCommand::Setup(arguments)) => setup::run(&arguments),
        Some(CliCommand::Completions(arguments)) => manual::completions(&arguments),
        Some(CliCommand::Man(arguments)) => manual::man(&arguments),
    }
}
