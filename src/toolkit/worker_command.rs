//! The command that starts this program again as a worker.

use std::path::Path;
use std::process::Command;

use crate::platform::{self, NAMES};

/// The hidden first argument that makes the program a worker.
pub(super) const ARGUMENT: &str = "--internal-fatscope-worker";

/// Builds the command. The tool's name is an argument only so that `ps` shows it.
pub(super) fn command(tool: &str) -> Command {
    let mut command = platform::current_exe_command();
    command.args([ARGUMENT, tool]);
    // A cached result comes without its log, and lazy loading would count towards a launch's time.
    command.env("CUDA_CACHE_DISABLE", "1");
    command.env("CUDA_MODULE_LOADING", "EAGER");
    if std::env::var_os(NAMES.library_path).is_some() {
        let mut folders = platform::absolute_entries(NAMES.library_path);
        folders.retain(|folder| !has_driver_stub(folder));
        platform::set_search_path(&mut command, NAMES.library_path, folders);
    }
    command
}

/// Detects a toolkit's stub of the driver, whose name is tried first and hides the real one.
fn has_driver_stub(folder: &Path) -> bool {
    let is_versioned = folder.join(NAMES.driver).with_added_extension("1").exists();
    folder.join(NAMES.driver).exists() && (folder.ends_with("stubs") || !is_versioned)
}
