//! Runs tileirdisasm, which prints Tile IR, and tileiras, which compiles it to a cubin.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::nvcc::release_of;
use super::{ToolContext, ToolError, Toolchain, child};
use crate::model::{Arch, Version, text};
use crate::platform::{self, NAMES, RealPath};

const INPUT: &str = "input.tilebc";
const OUTPUT: &str = "output.cubin";

/// Returns every tileiras in order of preference.
pub(crate) fn assemblers(toolchain: &Toolchain) -> impl Iterator<Item = &Path> {
    toolchain.paths(|toolkit| &toolkit.tileiras)
}

fn disassemblers(toolchain: &Toolchain) -> impl Iterator<Item = &Path> {
    toolchain.paths(|toolkit| &toolkit.tileirdisasm)
}

/// Returns true if a tileirdisasm reads bytecode of this version, which is a CUDA release.
pub(crate) fn can_disassemble(version: Version, context: ToolContext) -> bool {
    let mut programs = disassemblers(context.toolchain);
    programs.any(|program| release_of(program, context.limits) >= Some(version))
}

/// Returns the text of the bytecode, without locations.
pub(crate) fn disassemble(bytecode: &[u8], context: ToolContext) -> Result<String, ToolError> {
    let tool = "tileirdisasm";
    let folder = folder_with(bytecode, tool)?;
    let mut first_error = None;
    for program in disassemblers(context.toolchain) {
        let mut command = Command::new(program);
        command.current_dir(folder.path()).arg(INPUT);
        let output = child::run(tool, command, &[], context.limits)?;
        if output.status.success() {
            return Ok(platform::normalize_newlines(text::decode(&output.stdout)));
        }
        first_error.get_or_insert(failure(tool, &output.stderr));
    }
    let requirement = "showing Tile IR needs NVIDIA's tileirdisasm";
    Err(first_error.unwrap_or_else(|| missing(context.toolchain, requirement)))
}

/// Returns the cubin, and the name and release of the tileiras that made it.
pub(crate) fn assemble(
    bytecode: &[u8],
    arch: Arch,
    has_lines: bool,
    context: ToolContext,
) -> Result<(Vec<u8>, String), ToolError> {
    let folder = folder_with(bytecode, "tileiras")?;
    let mut first_error = None;
    for program in assemblers(context.toolchain) {
        let Some(version) = release_of(program, context.limits) else {
            continue;
        };
        let tool = format!("tileiras {version}");
        let mut command = Command::new(program);
        child::set_temporary_folder(command.current_dir(folder.path()), folder.path());
        // tileiras takes NVVM and ptxas from CUDA_HOME, which may name an older toolkit.
        if has_own_toolkit(program) {
            command.env_remove("CUDA_HOME").env_remove("CUDA_PATH");
        }
        // It takes no suffix, and always compiles for exactly one GPU.
        command.arg(format!("--gpu-name={}", Arch::plain(arch.sm)));
        command.args(has_lines.then_some("--lineinfo"));
        command.args([INPUT, "-o", OUTPUT]);
        let output = child::run(&tool, command, &[], context.limits)?;
        if output.status.success() {
            let cubin = fs::read(folder.path().join(OUTPUT)).map_err(ToolError::scratch(&tool))?;
            return Ok((cubin, tool));
        }
        child::check_disk_space(&tool, folder.path())?;
        first_error.get_or_insert(failure(&tool, &output.stderr));
    }
    context.limits.cancel.check()?;
    let requirement = "compiling Tile IR needs NVIDIA's tileiras";
    Err(first_error.unwrap_or_else(|| missing(context.toolchain, requirement)))
}

/// Works like [`Toolchain::missing`], and names the option that installs these tools.
pub(crate) fn missing(toolchain: &Toolchain, requirement: &str) -> ToolError {
    let mut error = toolchain.missing(requirement);
    if let ToolError::Missing { fix, .. } = &mut error {
        *fix = fix.replace("setup`", "setup --tile`");
    }
    error
}

fn has_own_toolkit(program: &Path) -> bool {
    let real = program.real_path().unwrap_or_default();
    let root = real.ancestors().nth(2);
    root.is_some_and(|root| root.join(NAMES.ptxas).is_file())
}

fn folder_with(bytecode: &[u8], tool: &str) -> Result<tempfile::TempDir, ToolError> {
    let folder = child::scratch_folder(tool)?;
    fs::write(folder.path().join(INPUT), bytecode).map_err(ToolError::scratch(tool))?;
    Ok(folder)
}

fn failure(tool: &str, stderr: &str) -> ToolError {
    let first_line = stderr.lines().next().unwrap_or("it printed no message");
    ToolError::failed(tool, first_line.trim_start_matches("error: "))
}
