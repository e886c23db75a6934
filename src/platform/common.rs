//! Types that are the same on every operating system.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileState {
    /// The identity is the same for every link to one file.
    pub identity: (u64, u64),
    pub size: u64,
    /// The status change time, in seconds and nanoseconds since 1970. Unlike the modification time,
    /// no editor or archiver can set it back.
    pub changed: (i64, i64),
}

/// A request to end the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TerminationSignal {
    /// The user pressed Ctrl-C.
    Interrupt,
    /// Another signal or console event arrived, with this number.
    End(i32),
}

pub(crate) trait RealPath {
    /// Works like `canonicalize`, but without the Windows prefix that globs and tools reject.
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

    pub fn was_interrupted(self) -> bool {
        match self {}
    }

    pub fn wait_for(&mut self, _: std::process::Child) -> io::Result<super::ProcessExit> {
        match *self {}
    }
}

#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) fn start_in_background(
    _: &mut std::process::Command,
) -> io::Result<std::process::Child> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) fn poll_exit(_: &mut std::process::Child) -> io::Result<Option<super::ProcessExit>> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) fn stop_in_background(_: &std::process::Child) {}

/// Returns freed memory to the system now. The program's allocator would otherwise do so a little
/// later, on whichever thread allocates next.
pub(crate) fn release_freed_memory() {
    // SAFETY: The call has no preconditions, and touches only memory that is not in use.
    #[cfg(feature = "cli")]
    unsafe {
        libmimalloc_sys::mi_collect(true);
    }
}
