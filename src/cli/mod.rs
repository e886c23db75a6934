//! The command line: arguments in, text and JSON out.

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
mod signals;
mod size;
mod snapshot;
mod stdout;
mod sweep;
mod tools;

use std::process::ExitCode;

use anstyle::Style;
use clap::{CommandFactory, FromArgMatches};

use crate::model::{Code, Diagnostic, text};
use crate::{api, platform, store, toolkit};
use args::{Arguments, Command};
use result::{CommandResult, Status, Stop};

/// The `fatscope` program.
pub fn run_command_line() -> ExitCode {
    api::isolate();
    platform::with_deep_stack(run)
}

fn run() -> ExitCode {
    store::protect_inputs();
    let mut own_words = std::env::args_os().take_while(|word| word != "--");
    let wants_json = own_words.any(|word| word == "--json");
    let arguments = match parse() {
        Ok(arguments) => arguments,
        Err(mistake) => return refuse(&mistake, wants_json),
    };
    // A recorded program would inherit the limit.
    if !matches!(arguments.command, Some(Command::Record(_))) {
        platform::allow_many_open_files();
    }
    let status = match dispatch(arguments) {
        Ok(status) => status,
        Err(Stop::ClosedPipe) => Status::Done,
        Err(Stop::Interrupted) => Status::Interrupted,
        Err(Stop::With(status)) => status,
        Err(Stop::Problem(diagnostic)) => {
            let diagnostics = [*diagnostic];
            if wants_json {
                let _ = json::print(&diagnostics, json::Nothing {});
            }
            messages::report(&diagnostics);
            Status::of(&diagnostics)
        }
    };
    toolkit::dismiss_workers();
    ExitCode::from(status.code())
}

fn parse() -> Result<Arguments, clap::Error> {
    let mut program = help::grouped(Arguments::command());
    let matches = program.try_get_matches_from_mut(wild::args_os())?;
    Arguments::from_arg_matches(&matches).map_err(|mistake| mistake.format(&mut program))
}

/// `mistake` may also be the help or the version.
fn refuse(mistake: &clap::Error, wants_json: bool) -> ExitCode {
    if !mistake.use_stderr() {
        mistake.exit();
    }
    let words = mistake.to_string();
    if wants_json {
        let first = words.split("\n\n").next().unwrap_or_default();
        let message = first.trim_start_matches("error: ");
        let _ = json::print(&[Diagnostic::error(Code::Usage, message)], json::Nothing {});
    }
    // It quotes the arguments, which a wildcard may have taken from a stranger's file names.
    if std::env::args_os().any(|word| word.to_string_lossy().contains(text::is_control)) {
        messages::status(Style::new(), "", words.trim_end());
    } else {
        let _ = mistake.print();
    }
    ExitCode::from(Status::UsageOrMissingTool.code())
}

fn dispatch(arguments: Arguments) -> CommandResult {
    match arguments.command {
        None => open::run(arguments.workbench),
        Some(Command::Demo(arguments)) => demo::run(arguments),
        Some(Command::List(arguments)) => list::run(&arguments),
        Some(Command::Functions(arguments)) => functions::run(&arguments),
        Some(Command::Show(arguments)) => show::run(&arguments),
        Some(Command::Analyze(arguments)) => analyze::run(&arguments),
        Some(Command::Grep(arguments)) => grep::run(&arguments),
        Some(Command::Sweep(arguments)) => sweep::run(&arguments),
        Some(Command::Snapshot(arguments)) => snapshot::run(&arguments),
        Some(Command::Size(arguments)) => size::run(&arguments),
        Some(Command::Compat(arguments)) => compat::run(&arguments),
        Some(Command::Extract(arguments)) => extract::run(&arguments),
        Some(Command::Compile(arguments)) => compile::run(&arguments),
        Some(Command::Link(arguments)) => link::run(&arguments),
        Some(Command::Run(arguments)) => run::run(&arguments),
        Some(Command::Diff(arguments)) => diff::run(&arguments),
        Some(Command::Import(arguments)) => import::run(&arguments),
        Some(Command::Record(arguments)) => record::run(&arguments),
        Some(Command::Replay(arguments)) => replay::run(&arguments),
        Some(Command::Doctor(arguments)) => doctor::run(&arguments),
        Some(Command::Cache(arguments)) => cache::run(&arguments),
        Some(Command::Setup(arguments)) => setup::run(&arguments),
        Some(Command::Completions(arguments)) => manual::completions(&arguments),
        Some(Command::Man(arguments)) => manual::man(&arguments),
    }
}
