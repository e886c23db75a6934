//! The command line: arguments in, text and JSON out.

mod args;
mod compat;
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
mod list;
mod open;
mod output;
mod setup;
mod show;
mod signals;
mod size;
mod survey;

use std::process::ExitCode;

use clap::Parser;

use crate::model::{Cancelled, Code, Diagnostic};
use crate::toolkit::{ToolError, platform, worker};
use args::{Arguments, Command};

/// The `fatscope` program.
pub fn run_command_line() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == worker::ARGUMENT)
    {
        return worker::serve();
    }
    let arguments = Arguments::parse();
    platform::allow_many_open_files();
    let wants_json = arguments.command.as_ref().is_some_and(Command::wants_json);
    let result = match arguments.command {
        None => open::run(arguments.workbench),
        Some(Command::Demo(arguments)) => demo::run(arguments),
        Some(Command::List(arguments)) => list::run(&arguments),
        Some(Command::Functions(arguments)) => functions::run(&arguments),
        Some(Command::Show(arguments)) => show::run(&arguments),
        Some(Command::Size(arguments)) => size::run(&arguments),
        Some(Command::Compat(arguments)) => compat::run(&arguments),
        Some(Command::Extract(arguments)) => extract::run(&arguments),
        Some(Command::Link(arguments)) => link::run(&arguments),
        Some(Command::Diff(arguments)) => diff::run(&arguments),
        Some(Command::Import(arguments)) => import::run(&arguments),
        Some(Command::Doctor(arguments)) => doctor::run(&arguments),
        Some(Command::Setup(arguments)) => setup::run(&arguments),
    };
    ExitCode::from(match result {
        Ok(status) => status as u8,
        Err(Stop::ClosedPipe) => Status::Done as u8,
        Err(Stop::Interrupted) => Status::Interrupted as u8,
        Err(Stop::Problem(diagnostic)) => {
            let diagnostics = [*diagnostic];
            if wants_json {
                let _ = json::print(&diagnostics, json::Nothing {});
            }
            output::report(&diagnostics);
            Status::of(&diagnostics) as u8
        }
    })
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
            Code::Usage | Code::AmbiguousName | Code::MissingTool | Code::CannotWrite => {
                Self::UsageOrMissingTool
            }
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

impl From<crate::inspect::SaveError> for Stop {
    fn from(error: crate::inspect::SaveError) -> Self {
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
