//! Errors in input files, and their diagnostics.

use std::io;
use std::path::{Path, PathBuf};

use crate::format::FormatError;
use crate::format::detect::has_device_code_extension;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::platform;

const SUPPORTED_TYPES: &str = "fatscope reads fatbins, cubins, PTX, LTO-IR, objects, archives, libraries, packages and CUDA sources";

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", self.label())]
pub(crate) struct ReadError {
    pub path: PathBuf,
    pub member: Option<String>,
    /// The offset in the file, if the error affects only a part of it.
    pub offset: Option<u64>,
    pub cause: ReadErrorCause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadErrorCause {
    #[error("it is empty")]
    Empty,
    #[error("it is a folder")]
    Folder,
    #[error("it is not a regular file")]
    Special,
    #[error("the file contains no CUDA device code")]
    Unknown,
    #[error("it is {0}")]
    Foreign(&'static str),
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A packed file in a sound package or folder could not be read. It may or may not hold code.
    #[error(transparent)]
    Unchecked(Box<ReadErrorCause>),
}

impl ReadErrorCause {
    /// Makes a warning of the error, unless the fault is the machine's and not the file's.
    pub(super) fn into_unchecked_part(self) -> Self {
        match self {
            Self::Unchecked(_) | Self::Format(FormatError::Io(_) | FormatError::NoRoom(_)) => self,
            _ => Self::Unchecked(Box::new(self)),
        }
    }
}

impl From<io::Error> for ReadErrorCause {
    fn from(error: io::Error) -> Self {
        Self::Format(error.into())
    }
}

impl From<ReadError> for Diagnostic {
    fn from(fault: ReadError) -> Self {
        fault.to_diagnostic()
    }
}

impl ReadError {
    /// Makes an error about a file as a whole.
    pub fn new(path: &Path, cause: ReadErrorCause) -> Self {
        Self {
            path: path.to_owned(),
            member: None,
            offset: None,
            cause,
        }
    }

    /// Formats the location as linkers do: `lib.a(member.o)`.
    fn label(&self) -> String {
        member_label(&self.path, self.member.as_deref())
    }

    pub fn is_missing_file(&self) -> bool {
        match &self.cause {
            ReadErrorCause::Format(FormatError::Io(error)) => {
                error.kind() == io::ErrorKind::NotFound
            }
            _ => false,
        }
    }

    pub(super) fn into_unchecked_part(self) -> Self {
        let cause = self.cause.into_unchecked_part();
        Self { cause, ..self }
    }

    pub fn is_unchecked_part(&self) -> bool {
        matches!(self.cause, ReadErrorCause::Unchecked(_))
    }

    /// Returns true if a file found by searching a folder can be skipped silently.
    pub fn is_ignorable(&self) -> bool {
        let name = self.member.as_deref().map_or(&*self.path, Path::new);
        let is_unopenable = matches!(
            self.cause,
            ReadErrorCause::Format(FormatError::Unopenable(_))
        );
        self.is_foreign_file() && !is_unopenable && !has_device_code_extension(name)
    }

    /// Returns true if the file is undamaged, but in a format from which we read no device code.
    pub fn is_foreign_file(&self) -> bool {
        matches!(
            self.cause,
            ReadErrorCause::Unknown
                | ReadErrorCause::Foreign(_)
                | ReadErrorCause::Format(FormatError::Unopenable(_))
        )
    }

    pub fn to_diagnostic(&self) -> Diagnostic {
        let label = self.label();
        let cause = &self.cause;
        let at = self.offset.map(|offset| format!(" at offset {offset:#x}"));
        let at = at.unwrap_or_default();
        let error = |code, message: String| Diagnostic::error(code, message).about(&self.path);
        match cause {
            _ if self.is_missing_file() => error(
                DiagnosticCode::UnreadableFile,
                format!("{label} does not exist"),
            )
            .help("check the path, or build the file first"),
            ReadErrorCause::Folder
            | ReadErrorCause::Special
            | ReadErrorCause::Format(FormatError::Io(_)) => {
                let message = format!("cannot read {label}: {cause}");
                error(DiagnosticCode::UnreadableFile, message)
            }
            ReadErrorCause::Unknown | ReadErrorCause::Foreign(_) => {
                let message = format!("cannot use {label}: {cause}");
                error(DiagnosticCode::UnknownFileType, message).help(unknown_type_help(cause))
            }
            ReadErrorCause::Empty
            | ReadErrorCause::Format(FormatError::Truncated { .. } | FormatError::Unfinished(_)) => {
                let message = format!("{label} is incomplete{at}: {cause}");
                error(DiagnosticCode::IncompleteFile, message)
                    .help("if a build is still writing it, let that finish; otherwise rebuild it")
            }
            ReadErrorCause::Format(FormatError::TooLarge { .. } | FormatError::TooMany { .. }) => {
                let message = format!("{label} is too large{at}: {cause}");
                error(DiagnosticCode::LimitExceeded, message)
                    .help("no compiler produces such a file, so it is probably corrupt: rebuild it")
            }
            ReadErrorCause::Format(FormatError::NoRoom(_)) => error(
                DiagnosticCode::CannotWrite,
                format!("cannot read {label}: {cause}"),
            )
            .help(platform::advice_on_temporary_folder()),
            ReadErrorCause::Format(FormatError::Unsupported(_)) => {
                let message = format!("cannot read {label}{at}: {cause}");
                error(DiagnosticCode::UnknownFileType, message)
            }
            ReadErrorCause::Format(FormatError::Unopenable(_)) => {
                let message = format!("cannot read {label}: {cause}");
                error(DiagnosticCode::UnknownFileType, message)
                    .help("unpack it, and give fatscope the folder")
            }
            ReadErrorCause::Unchecked(_) => {
                let message = format!("{label} was not checked{at}: {cause}");
                Diagnostic::warning(DiagnosticCode::NotChecked, message)
                    .about(&self.path)
                    .help("if it may hold device code, unpack it; otherwise name only the files that matter")
            }
            ReadErrorCause::Format(FormatError::Malformed(_)) => {
                let message = format!("{label} is damaged{at}: {cause}");
                error(DiagnosticCode::DamagedFile, message).help("rebuild it, or fetch it again")
            }
        }
    }
}

fn unknown_type_help(cause: &ReadErrorCause) -> &'static str {
    match cause {
        ReadErrorCause::Foreign(name) if name.starts_with("LLVM") => {
            "nvJitLink needs LTO-IR or PTX: compile it with libNVVM and -gen-lto, or with llc"
        }
        _ => SUPPORTED_TYPES,
    }
}

pub(super) fn member_label(path: &Path, member: Option<&str>) -> String {
    match member {
        Some(member) => format!("{}({member})", path.display()),
        None => path.display().to_string(),
    }
}
