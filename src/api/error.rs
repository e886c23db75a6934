//! The library's one error type.

use std::path::PathBuf;

use super::Diagnostic;
use crate::inspect::ReadError;
use crate::model::{Arch, FileKind, Severity};
use crate::toolkit::ToolError;

/// The reason why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are device code, but not of the kind that was stated.
    #[error("{name} was given as {expected}, but its content is {found}")]
    #[non_exhaustive]
    WrongKind {
        /// The path, or the name that came with the bytes.
        name: String,
        /// The kind that the constructor expects.
        expected: FileKind,
        /// The kind that was detected from the content.
        found: FileKind,
    },
    /// An input is missing or damaged, or is not device code.
    #[error("{0}")]
    Input(Box<Diagnostic>),
    /// There is no option of this name, or it does not take this value.
    #[error("{0}")]
    Option(String),
    /// One of NVIDIA's tools, or the GPU, is missing or failed to respond.
    #[error("{0}")]
    Tool(Box<Diagnostic>),
    /// A source has errors.
    #[error("{name} does not compile{}", errors(diagnostics))]
    #[non_exhaustive]
    Compile {
        /// The source's name.
        name: String,
        /// One diagnostic for each of the compiler's messages.
        diagnostics: Vec<Diagnostic>,
        /// The compiler's unmodified output.
        log: String,
    },
    /// The code of a failed link was asked for.
    #[error("the link for {arch} failed{}", errors(diagnostics))]
    #[non_exhaustive]
    Link {
        /// The target architecture.
        arch: Arch,
        /// The link's diagnostics, with errors first.
        diagnostics: Vec<Diagnostic>,
    },
    /// Results could not be saved or loaded.
    #[error("cannot use {} for link results: {cause}", path.display())]
    #[non_exhaustive]
    Storage {
        /// The path of the results file.
        path: PathBuf,
        /// The error has the kind `InvalidData` if the file is damaged, or from a later release.
        cause: std::io::Error,
    },
}

fn errors(diagnostics: &[Diagnostic]) -> String {
    let errors = diagnostics.iter().filter(|d| d.severity == Severity::Error);
    errors.map(|error| format!("\n{error}")).collect()
}

// These conversions do not implement `From`, which would make them public.
impl Error {
    pub(super) fn input(error: &ReadError) -> Self {
        Self::Input(Box::new(Diagnostic::of(&error.to_diagnostic())))
    }

    pub(super) fn tool(error: ToolError) -> Self {
        Self::Tool(Box::new(Diagnostic::of(&error.to_diagnostic())))
    }
}
