//! ptxas, as Triton and JAX run it: PTX to a final cubin.

use std::fs;
use std::process::Command;

use super::child::{self, Limits};
use super::compilation::Compilation;
use super::error::ToolError;
use super::layout::Library;
use super::nvcc::release_of;
use super::toolchain::Toolchain;
use crate::model::{Version, text};

/// That of this release, or else the first there is.
pub(crate) fn find(
    toolchain: &Toolchain,
    release: Option<Version>,
    limits: &Limits,
) -> Result<Library, ToolError> {
    let programs = toolchain
        .toolkits()
        .filter_map(|toolkit| toolkit.ptxas.clone());
    let mut all = programs.filter_map(|path| {
        Some(Library {
            version: release_of(&path, limits)?,
            path,
        })
    });
    let first = all
        .next()
        .ok_or_else(|| toolchain.missing("assembling PTX needs NVIDIA's ptxas"))?;
    Ok(match Some(first.version) == release || release.is_none() {
        true => first,
        false => all
            .find(|ptxas| Some(ptxas.version) == release)
            .unwrap_or(first),
    })
}

/// The caller answers for the flags. In the log, the text is called `name`.
pub(crate) fn assemble(
    ptxas: &Library,
    name: &str,
    ptx: &str,
    flags: &[String],
    limits: &Limits,
) -> Result<Compilation, ToolError> {
    let tool = format!("ptxas {}", ptxas.version);
    let folder = child::scratch_folder(&tool)?;
    fs::write(folder.path().join("input.ptx"), ptx).map_err(ToolError::scratch(&tool))?;
    let mut command = Command::new(&ptxas.path);
    command
        .current_dir(folder.path())
        .args(flags)
        .args(["input.ptx", "-o", "output"]);
    let finished = child::run(&tool, command, &[], limits)?;
    if !finished.status.success() {
        child::check_room(&tool, folder.path())?;
    }
    Ok(Compilation {
        output: fs::read(folder.path().join("output"))
            .ok()
            .filter(|_| finished.status.success()),
        log: (finished.stderr + &text::decode(&finished.stdout)).replace("input.ptx", name),
        ..Compilation::default()
    })
}
