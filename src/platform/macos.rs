//! The macOS-specific additions to `unix`. NVIDIA has no tools for macOS, so only inspection works.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::unix::ProcessTree;

pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, ProcessTree)> {
    ProcessTree::start(command)
}

/// macOS cannot limit the memory of another process.
pub(crate) fn limit_memory(_: &Child, _: &ProcessTree, _bytes: u64) {}

pub(crate) fn current_exe_command() -> Command {
    Command::new(std::env::current_exe().unwrap_or_default())
}

pub(crate) fn loaded_library(_name: &str) -> Option<PathBuf> {
    None
}

pub(crate) fn allows_execution(_folder: &Path) -> bool {
    true
}

#[cfg(feature = "cli")]
pub(crate) fn supports_watching(_folder: &Path) -> bool {
    true
}
