//! Searches the usual locations for CUDA toolkits.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::layout::{ToolkitOrigin, expand};
use super::{ToolLimits, ToolkitFolder, child, install};
use crate::model::{CancelToken, text};
use crate::platform::{self, NAMES, RealPath, absolute_entries};
use crate::store;

/// Returns each toolkit on this machine once, with the most explicitly configured ones first.
pub(super) fn discover() -> Vec<ToolkitFolder> {
    let mut seen_roots = HashSet::new();
    let mut seen_parts = HashSet::new();
    let mut toolkits = Vec::new();
    for (root, origin) in roots() {
        if root.real_path().is_ok_and(|real| seen_roots.insert(real)) {
            toolkits.extend(ToolkitFolder::all_in(&root, origin));
        }
    }
    toolkits.retain(|toolkit| {
        let parts = toolkit.parts().into_iter().flatten();
        parts.filter(|part| seen_parts.insert(part.clone())).count() > 0
    });
    toolkits
}

fn roots() -> Vec<(PathBuf, ToolkitOrigin)> {
    let mut roots = Vec::new();
    let mut add = |origin, paths: Vec<PathBuf>| {
        // A relative path would load code from the current folder, which may be untrusted.
        let absolute = paths.into_iter().filter(|path| path.is_absolute());
        roots.extend(absolute.map(|path| (path, origin)));
    };
    for name in ["CUDA_HOME", "CUDA_PATH"] {
        add(ToolkitOrigin::Variable(name), absolute_entries(name));
    }
    add(ToolkitOrigin::Conda, absolute_entries("CONDA_PREFIX"));
    add(ToolkitOrigin::Python, absolute_entries("VIRTUAL_ENV"));
    add(ToolkitOrigin::Python, absolute_entries("PYTHONPATH"));
    add(ToolkitOrigin::Python, python_prefixes());
    add(
        ToolkitOrigin::OwnEnvironment,
        fatscope_prefix().into_iter().collect(),
    );

    let folders = absolute_entries("PATH");
    for name in ["nvcc", "nvdisasm", "tileiras", "tileirdisasm"] {
        let programs = folders.iter().map(|folder| folder.join(name));
        let programs = programs.filter_map(platform::find_program);
        let prefixes = programs.filter_map(|program| prefix_of(&program.real_path().ok()?));
        add(ToolkitOrigin::Variable("PATH"), prefixes.collect());
    }
    for folder in absolute_entries(NAMES.library_path) {
        let is_nested = folder.ends_with("bin/x64") || folder.ends_with("bin/x86_64");
        if let Some(root) = folder.ancestors().nth(1 + usize::from(is_nested)) {
            add(
                ToolkitOrigin::Variable(NAMES.library_path),
                vec![root.to_owned()],
            );
        }
    }

    add(
        ToolkitOrigin::System,
        expand(Path::new("/"), NAMES.system_roots),
    );
    add(ToolkitOrigin::Setup, install::installed());
    roots
}

/// Returns `/opt/x` for `/opt/x/bin/program`. On Windows, Python may be directly in its prefix.
fn prefix_of(program: &Path) -> Option<PathBuf> {
    let folder = program.parent()?;
    let is_bin_folder = |above: &&Path| above.ends_with("bin") || above.ends_with("Scripts");
    let programs = folder.ancestors().take(2).find(is_bin_folder);
    Some(programs.and_then(Path::parent).unwrap_or(folder).to_owned())
}

/// Returns the environment in which pip, uv or pipx installed fatscope and its extras.
fn fatscope_prefix() -> Option<PathBuf> {
    let program = env::current_exe().ok()?.real_path().ok()?;
    // The folder of a standalone download must not be treated as a toolkit.
    prefix_of(&program).filter(|prefix| Some(&**prefix) != program.parent())
}

/// Returns the `site-packages` folders of the active Python environment.
pub(crate) fn python_package_folders() -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .flat_map(absolute_entries)
        .next();
    let patterns = NAMES
        .site_packages
        .iter()
        .map(|it| it.trim_end_matches("/nvidia"));
    let patterns: Vec<&str> = patterns.collect();
    let mut seen = HashSet::new();
    let mut folders = Vec::new();
    for prefix in active.map_or_else(python_prefixes, |prefix| vec![prefix]) {
        folders.extend(expand(&prefix, &patterns));
    }
    folders.retain(|folder| folder.real_path().is_ok_and(|real| seen.insert(real)));
    folders
}

/// Returns the prefix of the Python on `PATH`, and those of the user's own packages.
fn python_prefixes() -> Vec<PathBuf> {
    let python = NAMES.pythons.iter().find_map(platform::find_program);
    let prefix = python.and_then(|python| match is_script(&python) {
        true => query_shim_prefix(&python),
        false => prefix_of(&python),
    });
    // Debian's pip installs for /usr/bin/python3 under /usr/local.
    let local = prefix.as_ref().map(|prefix| prefix.join("local"));
    let prefixes = prefix.into_iter().chain(local);
    prefixes.chain(platform::user_python_prefixes()).collect()
}

fn is_script(program: &Path) -> bool {
    let extension = program.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("bat")
        || store::read_start(program, 2).is_ok_and(|start| start == b"#!")
}

/// Runs a version manager's shim, because only the shim knows which Python it selects.
fn query_shim_prefix(shim: &Path) -> Option<PathBuf> {
    let mut command = Command::new(shim);
    // An untrusted `.tool-versions` in the current folder could point the shim at any program.
    command.current_dir(shim.parent()?);
    command.args(["-I", "-c", "import sys; print(sys.prefix)"]);
    let limits = ToolLimits::new(CancelToken::default(), Duration::from_secs(5));
    let output = child::run("python", command, &[], &limits).ok()?;
    Some(text::decode(&output.stdout).trim_end().into())
}
