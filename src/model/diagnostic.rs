//! What fatscope has to say about a file or a link.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    pub message: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// The input that it is about.
    pub input: Option<PathBuf>,
    pub location: Option<Location>,
}

/// Ordered from the most to the least pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Error,
    Warning,
    Note,
}

/// A line of a source, a header or a PTX file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Location {
    pub path: PathBuf,
    pub line: usize,
    pub column: Option<usize>,
    /// The text of that line, as it was when the problem was found.
    pub text: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            severity,
            code,
            message: message.into(),
            notes: Vec::new(),
            help: None,
            input: None,
            location: None,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn about(mut self, input: &Path) -> Self {
        self.input = Some(input.to_owned());
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Severity {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

macro_rules! codes {
    ($($name:ident = $slug:literal,)*) => {
        /// The stable name of a cause. Scripts match on these: add to them, never rename.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Code {
            $($name,)*
        }

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn slug(self) -> &'static str {
                match self {
                    $(Self::$name => $slug,)*
                }
            }
        }
    };
}

codes! {
    UnreadableFile = "unreadable-file",
    UnknownFileType = "unknown-file-type",
    WrongFileType = "wrong-file-type",
    IncompleteFile = "incomplete-file",
    DamagedFile = "damaged-file",
    LimitExceeded = "limit-exceeded",
    HostOnlyInput = "no-device-code",
    NoMatch = "no-match",
    AmbiguousName = "ambiguous-name",
    NoCodeForGpu = "no-code-for-gpu",
    OpaqueEntries = "opaque-entries",
    MissingTool = "missing-tool",
    Usage = "usage",
    CannotWrite = "cannot-write",
    CannotWatch = "cannot-watch",
    SourceCompileError = "source-compile-error",
    SourceCompileWarning = "source-compile-warning",
    CompiledWithNvcc = "compiled-with-nvcc",
    NoCodeForArch = "no-code-for-arch",
    UnsupportedArch = "unsupported-arch",
    UnsupportedOption = "unsupported-option",
    NotRelocatable = "not-relocatable",
    LtoNotEnabled = "lto-not-enabled",
    NonLtoInput = "non-lto-input",
    NoKernel = "no-kernel",
    NoPtx = "no-ptx",
    ApproximatePtx = "approximate-ptx",
    LinkerError = "linker-error",
    LinkerWarning = "linker-warning",
    ToolCrashed = "tool-crashed",
    ToolTimedOut = "tool-timed-out",
    ToolFailed = "tool-failed",
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn every_code_is_documented() {
        let page = include_str!("../../docs/diagnostics.md");
        for code in Code::ALL {
            assert!(page.contains(&format!("`{}`", code.slug())), "{code:?}");
        }
    }
}
