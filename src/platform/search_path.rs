//! Removes empty and relative entries from search paths. They refer to the current folder, whose
//! files may be untrusted.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

/// The variables that tell a shell, the loader, gcc, nvcc or an interpreter where to find code.
#[rustfmt::skip]
pub(crate) const CODE_SEARCH_VARIABLES: [&str; 17] = [
    "PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "GCONV_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX",
    "LIBRARY_PATH", "CCACHE_PATH", "CICC_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV",
    "PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PERL5LIB",
];

pub(crate) fn absolute_entries(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    let folders = env::split_paths(&list);
    folders.filter(|folder| folder.is_absolute()).collect()
}

/// Looks on `PATH`, unless `name` is itself a path.
pub(crate) fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    let search = env::join_paths(absolute_entries("PATH")).ok();
    let search = search.filter(|search| !search.is_empty());
    which::which_in(name, search, env::current_dir().unwrap_or_default()).ok()
}

/// Sets a search path for a child. An empty list would stand for the current folder.
pub(crate) fn set_search_path(command: &mut Command, variable: &str, mut folders: Vec<PathBuf>) {
    if folders.is_empty() {
        folders.push("/nonexistent".into());
    }
    command.env(variable, env::join_paths(folders).unwrap_or_default());
}

/// Cleans the search paths that a child inherits. Those that `command` sets itself are kept.
pub(crate) fn drop_relative_search_entries(command: &mut Command) {
    for variable in CODE_SEARCH_VARIABLES {
        let is_set = command.get_envs().any(|(name, _)| name == variable);
        let Some(list) = env::var_os(variable).filter(|_| !is_set) else {
            continue;
        };
        let folders = absolute_entries(variable);
        // Without any PATH, bash falls back on a list that ends in the current folder.
        if folders.is_empty() && variable != "PATH" {
            command.env_remove(variable);
        } else if folders.len() < env::split_paths(&list).count() {
            set_search_path(command, variable, folders);
        }
    }
    if cfg!(windows) {
        command.env("NoDefaultCurrentDirectoryInExePath", "1");
    }
}
