//! The command line: arguments in, text and JSON out.

mod args;
mod build_args;
mod compat;
mod compile;
mod demo;
mod diff;
mod doctor;
mod extract;
mod functions;
mod import;
mod inputs;
mod inspect_args;
mod json;
mod link;
mod link_args;
mod list;
mod manual;
mod open;
mod open_project;
mod option_args;
mod out;
mod output;
mod run;
mod setup;
mod show;
mod signals;
mod size;
mod sources;
mod survey;

use std::process::ExitCode;

use anstyle::Style;
use clap::Parser;

use crate::inspect::Fault;
use crate::model::{Cancelled, Code, Diagnostic, text};
use crate::project::ProjectError;
use crate::store::SaveError;
use crate::toolkit::{self, ToolError};
use crate::{api, platform};
use args::{Arguments, Command};

/// The `fatscope` program.
pub fn run_command_line() -> ExitCode {
    api::isolate();

    let mut own_words = std::env::args_os().take_while(|word| word != "--");
    let wants_json = own_words.any(|word| word == "--json");
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(mistake) => return refuse(&mistake, wants_json),
    };
    platform::allow_many_open_files();
    let status = match dispatch(arguments) {
        Ok(status) => status,
        Err(Stop::ClosedPipe) => Status::Done,
        Err(Stop::Interrupted) => Status::Interrupted,
        Err(Stop::Problem(diagnostic)) => {
            let diagnostics = [*diagnostic];
            if wants_json {
                let _ = json::print(&diagnostics, json::Nothing {});
            }
            output::report(&diagnostics);
            Status::of(&diagnostics)
        }
    };
    toolkit::dismiss_workers();
    ExitCode::from(status as u8)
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
        output::status(Style::new(), "", words.trim_end());
    } else {
        let _ = mistake.print();
    }
    ExitCode::from(Status::UsageOrMissingTool as u8)
}

fn dispatch(arguments: Arguments) -> Outcome {
    match arguments.command {
        None => open::run(arguments.workbench),
        Some(Command::Demo(arguments)) => demo::run(arguments),
        Some(Command::List(arguments)) => list::run(&arguments),
        Some(Command::Functions(arguments)) => functions::run(&arguments),
        Some(Command::Show(arguments)) => show::run(&arguments),
        Some(Command::Size(arguments)) => size::run(&arguments),
        Some(Command::Compat(arguments)) => compat::run(&arguments),
        Some(Command::Extract(arguments)) => extract::run(&arguments),
        Some(Command::Compile(arguments)) => compile::run(&arguments),
        Some(Command::Link(arguments)) => link::run(&arguments),
        Some(Command::Run(arguments)) => run::run(&arguments),
        Some(Command::Diff(arguments)) => diff::run(&arguments),
        Some(Command::Import(arguments)) => import::run(&arguments),
        Some(Command::Doctor(arguments)) => doctor::run(&arguments),
        Some(Command::Setup(arguments)) => setup::run(&arguments),
        Some(Command::Completions(arguments)) => manual::completions(&arguments),
        Some(Command::Man(arguments)) => manual::man(&arguments),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done = 0,
    InputAtFault = 1,
    UsageOrMissingTool = 2,
    Interrupted = 130,
}

impl Status {
    fn of(diagnostics: &[Diagnostic]) -> Self {
        let errors = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error());
        let statuses = errors.map(|error| match error.code {
            Code::Usage
            | Code::AmbiguousName
            | Code::WrongArguments
            | Code::MissingTool
            | Code::UntrustedProject
            | Code::NoGpu
            | Code::CannotWrite => Self::UsageOrMissingTool,
            _ => Self::InputAtFault,
        });
        statuses.max().unwrap_or(Self::Done)
    }
}

/// Why a command ends before it has a result to print.
enum Stop {
    Problem(Box<Diagnostic>),
    /// Whoever reads our output has seen enough.
    ClosedPipe,
    Interrupted,
}

type Outcome = Result<Status, Stop>;

impl Stop {
    fn usage(message: impl Into<String>, help: &str) -> Self {
        Diagnostic::error(Code::Usage, message).help(help).into()
    }
}

impl From<Diagnostic> for Stop {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Problem(Box::new(diagnostic))
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        fault.to_diagnostic().into()
    }
}

impl From<ProjectError> for Stop {
    fn from(error: ProjectError) -> Self {
        Diagnostic::from(error).into()
    }
}

impl From<Cancelled> for Stop {
    fn from(_: Cancelled) -> Self {
        Self::Interrupted
    }
}

impl From<ToolError> for Stop {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Cancelled(_) => Self::Interrupted,
            other => other.to_diagnostic().into(),
        }
    }
}

impl From<SaveError> for Stop {
    fn from(error: SaveError) -> Self {
        error.to_diagnostic().into()
    }
}

/// For errors in writing to standard output.
impl From<std::io::Error> for Stop {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            return Self::ClosedPipe;
        }
        Diagnostic::error(
            Code::CannotWrite,
            format!("cannot write the output: {error}"),
        )
        .into()
    }
}
