//! The types in which every system answers.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileState {
    /// The same for every name of one file.
    pub identity: (u64, u64),
    pub size: u64,
    /// Seconds and nanoseconds since 1970. Unlike the modification time, no editor or archiver
    /// sets this one back.
    pub changed: (i64, i64),
}

/// A request to end the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// Ctrl-C.
    Interrupt,
    /// With the system's number for it.
    End(i32),
}

pub(crate) trait RealPath {
    /// Like `canonicalize`, in a spelling that globs, NVIDIA's tools and people can use.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}

/// Only Linux can record a program.
#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) enum SignalRelay {}

#[cfg(all(feature = "cli", not(target_os = "linux")))]
impl SignalRelay {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn wait_for(self, _: std::process::Child) -> io::Result<u8> {
        match self {}
    }
}
