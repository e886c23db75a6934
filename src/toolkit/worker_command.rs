//! The command that starts this program again as a worker.

use std::path::Path;
use std::process::Command;

use crate::platform::{self, NAMES};

/// The hidden first argument that makes the program a worker.
pub(super) const ARGUMENT: &str = "--internal-fatscope-worker";

/// The tool's name is there for `ps` to show.
pub(super) fn command(tool: &str) -> Command {
    let mut command = platform::own_program();
    command.args([ARGUMENT, tool]);
    // A cached result comes without its log, and lazy loading would count towards a launch's time.
    command.env("CUDA_CACHE_DISABLE", "1");
    command.env("CUDA_MODULE_LOADING", "EAGER");
    if let Some(list) = std::env::var_os(NAMES.library_path) {
        let folders = std::env::split_paths(&list).filter(|folder| !holds_driver_stub(folder));
        command.env(
            NAMES.library_path,
            std::env::join_paths(folders).unwrap_or_default(),
        );
    }
    command
}

/// A toolkit's stub has the name that is tried first, and would hide the real driver.
fn holds_driver_stub(folder: &Path) -> bool {
    let is_versioned = folder.join(NAMES.driver).with_added_extension("1").exists();
    folder.join(NAMES.driver).exists() && (folder.ends_with("stubs") || !is_versioned)
}
