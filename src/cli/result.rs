//! How a command ends, and the exit status that goes with it.

use crate::inspect::ReadError;
use crate::model::{Cancelled, Diagnostic, DiagnosticCode};
use crate::project::ProjectError;
use crate::store::SaveError;
use crate::toolkit::ToolError;

/// The exit status of a command. When statuses are combined, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CommandStatus {
    Success,
    /// An input has errors, or a check or a search failed.
    Failure,
    UsageOrMissingTool,
    Interrupted,
    /// The exit status of the program that `record` ran.
    Program(u8),
}

impl CommandStatus {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Failure => 1,
            Self::UsageOrMissingTool => 2,
            Self::Interrupted => 130,
            Self::Program(code) => code,
        }
    }

    /// Raises a success to exit status 1 if `has_failed` is true.
    pub fn fail_if(self, has_failed: bool) -> Self {
        match self {
            Self::Success if has_failed => Self::Failure,
            status => status,
        }
    }

    pub fn of(diagnostics: &[Diagnostic]) -> Self {
        let errors = diagnostics.iter().filter(|d| d.is_error());
        let statuses = errors.map(|error| match error.code {
            DiagnosticCode::Usage
            | DiagnosticCode::AmbiguousName
            | DiagnosticCode::WrongArguments
            | DiagnosticCode::MissingTool
            | DiagnosticCode::UntrustedProject
            | DiagnosticCode::NoGpu
            | DiagnosticCode::CannotWrite => Self::UsageOrMissingTool,
            _ => Self::Failure,
        });
        statuses.max().unwrap_or(Self::Success)
    }
}

/// The reason why a command ends before it has a result to print.
pub(super) enum EarlyExit {
    Problem(Box<Diagnostic>),
    /// The reader of standard output closed the pipe.
    ClosedPipe,
    Interrupted,
    /// The error has been printed already, so only the exit status is left.
    Reported(CommandStatus),
}

pub(super) type CommandResult = Result<CommandStatus, EarlyExit>;

impl EarlyExit {
    pub fn usage(message: impl Into<String>, help: &str) -> Self {
        Diagnostic::error(DiagnosticCode::Usage, message)
            .help(help)
            .into()
    }
}

impl From<Diagnostic> for EarlyExit {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Problem(Box::new(diagnostic))
    }
}

impl From<ReadError> for EarlyExit {
    fn from(error: ReadError) -> Self {
        error.to_diagnostic().into()
    }
}

impl From<ProjectError> for EarlyExit {
    fn from(error: ProjectError) -> Self {
        Diagnostic::from(error).into()
    }
}

impl From<Cancelled> for EarlyExit {
    fn from(_: Cancelled) -> Self {
        Self::Interrupted
    }
}

impl From<ToolError> for EarlyExit {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Cancelled(_) => Self::Interrupted,
            other => other.to_diagnostic().into(),
        }
    }
}

impl From<SaveError> for EarlyExit {
    fn from(error: SaveError) -> Self {
        error.to_diagnostic().into()
    }
}

/// Converts an error in writing to standard output.
impl From<std::io::Error> for EarlyExit {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            return Self::ClosedPipe;
        }
        let message = format!("cannot write the output: {error}");
        Diagnostic::error(DiagnosticCode::CannotWrite, message).into()
    }
}
