//! Errors from finding and running NVIDIA's tools.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::model::{Cancelled, Diagnostic, DiagnosticCode, text};
use crate::platform;

/// A tool could not run to completion. A rejected input, such as a compile error, is a result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ToolError {
    #[error("{problem}")]
    Missing { problem: String, fix: String },
    #[error("there is no usable GPU: {0}")]
    NoGpu(String),
    #[error("cannot run {tool}: {source}")]
    Start { tool: String, source: io::Error },
    #[error("{tool} needs the temporary folder {}: {source}", std::env::temp_dir().display())]
    Scratch { tool: String, source: io::Error },
    #[error("cannot load {tool}: {why}")]
    Load { tool: String, why: String },
    #[error("{tool} crashed ({how})")]
    Crashed {
        tool: String,
        how: String,
        stderr: String,
    },
    #[error("{tool} did not finish within {}", text::duration(*limit))]
    TimedOut { tool: String, limit: Duration },
    #[error("{tool} failed: {message}")]
    Failed { tool: String, message: String },
    #[error("the build's command was not run, because {} changed after you trusted it", text::list(.0, 3))]
    Untrusted(Vec<String>),
    #[error("{} is not trusted yet, so it was not imported", .0.display())]
    UntrustedPython(PathBuf),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ToolError {
    pub(super) fn start(tool: &str) -> impl FnOnce(io::Error) -> Self {
        let tool = tool.to_owned();
        |source| Self::Start { tool, source }
    }

    pub(super) fn scratch(tool: &str) -> impl FnOnce(io::Error) -> Self {
        let tool = tool.to_owned();
        |source| Self::Scratch { tool, source }
    }

    pub fn failed(tool: impl ToString, message: impl Into<String>) -> Self {
        let (tool, message) = (tool.to_string(), message.into());
        Self::Failed { tool, message }
    }

    pub(super) fn missing(problem: String, fix: impl Into<String>) -> Self {
        let fix = fix.into();
        Self::Missing { problem, fix }
    }

    pub fn to_diagnostic(&self) -> Diagnostic {
        let error = |code| Diagnostic::error(code, self.to_string());
        match self {
            Self::Missing { fix, .. } => error(DiagnosticCode::MissingTool).help(fix),
            Self::Scratch { .. } => {
                error(DiagnosticCode::CannotWrite).help(platform::advice_on_temporary_folder())
            }
            Self::NoGpu(_) => error(DiagnosticCode::NoGpu).help(
                "use a machine with an NVIDIA GPU; inspecting, and linking with \
                 nvJitLink, work without one",
            ),
            Self::Start { .. } | Self::Load { .. } => error(DiagnosticCode::MissingTool).help(
                "`fatscope doctor` lists the toolkits; `fatscope setup` installs a complete one",
            ),
            Self::Crashed { stderr, .. } => {
                let diagnostic = error(DiagnosticCode::ToolCrashed).help(
                    "rebuild the inputs in case one is damaged, or try another \
                     version with --toolkit",
                );
                match stderr.lines().rfind(|line| !line.trim().is_empty()) {
                    Some(line) => diagnostic.note(format!("its last output: {line}")),
                    None => diagnostic,
                }
            }
            Self::TimedOut { .. } => error(DiagnosticCode::ToolTimedOut)
                .help("if the inputs are large, raise the limit with --timeout SECONDS"),
            Self::Untrusted(_) => error(DiagnosticCode::UntrustedProject)
                .help("start fatscope again in a terminal to review the change, or add --trust"),
            Self::UntrustedPython(_) => error(DiagnosticCode::UntrustedProject)
                .note("importing a Python file runs it, and the modules that it imports")
                .help("if you would run this file yourself, add --trust, or answer once in a terminal"),
            Self::Failed { .. } | Self::Cancelled(_) => error(DiagnosticCode::ToolFailed),
        }
    }
}

impl From<ToolError> for Diagnostic {
    fn from(error: ToolError) -> Self {
        error.to_diagnostic()
    }
}
