//! Runs ptxas as Triton and JAX do, to assemble PTX into a non-relocatable cubin.

use std::fs;
use std::process::Command;

use super::nvcc::release_of;
use super::{CompilerOutput, ToolError, ToolLimits, Toolchain, VersionedTool, child};
use crate::model::{Version, text};

/// Returns the ptxas of this release, or else the first one found.
pub(crate) fn find(
    toolchain: &Toolchain,
    release: Option<Version>,
    limits: &ToolLimits,
) -> Result<VersionedTool, ToolError> {
    let mut fallback = None;
    for ptxas in all(toolchain, limits) {
        if release.is_none_or(|release| release == ptxas.version) {
            return Ok(ptxas);
        }
        fallback.get_or_insert(ptxas);
    }
    fallback.ok_or_else(|| toolchain.missing("assembling PTX needs NVIDIA's ptxas"))
}

/// Iterates over the ptxas of each toolkit, in order of preference.
pub(crate) fn all(
    toolchain: &Toolchain,
    limits: &ToolLimits,
) -> impl Iterator<Item = VersionedTool> {
    let paths = toolchain.paths(|toolkit| &toolkit.ptxas);
    paths.filter_map(move |path| {
        let version = release_of(path, limits)?;
        let path = path.to_owned();
        Some(VersionedTool { path, version })
    })
}

/// Assembles PTX, which the log calls `name`. The caller must have checked the flags. For a virtual
/// architecture ptxas only checks the PTX, and the output is empty.
pub(crate) fn assemble(
    ptxas: &VersionedTool,
    name: &str,
    ptx: &str,
    flags: &[String],
    limits: &ToolLimits,
) -> Result<CompilerOutput, ToolError> {
    let tool = format!("ptxas {}", ptxas.version);
    let folder = child::scratch_folder(&tool)?;
    fs::write(folder.path().join("input.ptx"), ptx).map_err(ToolError::scratch(&tool))?;
    let mut command = Command::new(&ptxas.path);
    command.current_dir(folder.path());
    command.args(flags).args(["input.ptx", "-o", "output"]);
    let finished = child::run(&tool, command, &[], limits)?;
    if !finished.status.success() {
        child::check_disk_space(&tool, folder.path())?;
    }
    let only_checks = flags.iter().any(|flag| flag.starts_with("-arch=compute_"));
    let cubin = match only_checks {
        true => Some(Vec::new()),
        false => fs::read(folder.path().join("output")).ok(),
    };
    Ok(CompilerOutput {
        output: cubin.filter(|_| finished.status.success()),
        log: (finished.stderr + &text::decode(&finished.stdout)).replace("input.ptx", name),
        ..CompilerOutput::default()
    })
}
