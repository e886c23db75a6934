//! The errors of the binary format parsers.

use std::io;

pub(crate) type Result<T> = std::result::Result<T, FormatError>;

/// Why bytes could not be parsed. Offsets count from the start of the parser's input.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error("it ends after {available} bytes, but {what} runs to byte {needed}")]
    Truncated {
        what: &'static str,
        needed: u64,
        available: u64,
    },
    #[error("it ends in the middle of {0}")]
    Unfinished(&'static str),
    #[error("{0}")]
    Malformed(String),
    #[error("{what} claims {size} bytes, and the limit is {limit}")]
    TooLarge {
        what: &'static str,
        size: u64,
        limit: u64,
    },
    #[error("it has more than {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("it is {0}, which fatscope cannot open")]
    Unopenable(&'static str),
    #[error("it cannot be unpacked into the temporary folder {}: {}", std::env::temp_dir().display(), .0)]
    NoRoom(io::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FormatError {
    pub(super) fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed(why.into())
    }
}

impl From<goblin::error::Error> for FormatError {
    fn from(error: goblin::error::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}
