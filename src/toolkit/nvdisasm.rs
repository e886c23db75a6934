//! Runs nvdisasm, which turns a cubin's machine code into SASS.

use std::process::Command;

use super::{ToolContext, ToolError, child};
use crate::format::cubin::Cubin;
use crate::model::{Arch, text};
use crate::platform;

const TOOL: &str = "nvdisasm";
const TRIM_THRESHOLD: usize = 256 << 10;

/// CUDA 13 dropped the architectures before this one.
const OLDEST_IN_CUDA_13: u32 = 75;

/// These flags print the source lines and the PTX line of each instruction. They can be combined.
pub(crate) const SOURCE_LINES: &str = "--print-line-info-inline";
pub(crate) const PTX_LINES: &str = "--print-line-info-ptx";

/// Disassembles the functions with these symbol indices. An empty list means all functions.
pub(crate) fn disassemble(
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    context: ToolContext,
) -> Result<String, ToolError> {
    // Line tables would point into the functions that have been emptied.
    let is_worth_trimming = cubin.len() > TRIM_THRESHOLD && !only.is_empty() && flags.is_empty();
    if is_worth_trimming && let Ok(whole) = Cubin::parse(cubin) {
        match run(&whole.with_only_functions(only), arch, only, flags, context) {
            Err(ToolError::Failed { .. } | ToolError::Crashed { .. }) => {}
            result => return result,
        }
    }
    run(cubin, arch, only, flags, context)
}

fn run(
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    context: ToolContext,
) -> Result<String, ToolError> {
    // nvdisasm needs a seekable file.
    let scratch = child::scratch_folder(TOOL)?;
    let file = scratch.path().join("code.cubin");
    std::fs::write(&file, cubin).map_err(ToolError::scratch(TOOL))?;

    let mut first_error = None;
    for program in context.toolchain.disassemblers() {
        let mut command = Command::new(program);
        command.arg("--print-code").args(flags);
        if !only.is_empty() {
            let indices: Vec<String> = only.iter().map(u32::to_string).collect();
            command.args(["--cuda-function-index", &indices.join(",")]);
        }
        command.arg(&file);
        let output = child::run(TOOL, command, &[], context.limits)?;
        if output.status.success() {
            return Ok(platform::normalize_newlines(text::decode(&output.stdout)));
        }
        first_error.get_or_insert(output.stderr);
    }
    let Some(stderr) = first_error else {
        let requirement = "showing SASS needs NVIDIA's nvdisasm";
        return Err(context.toolchain.missing(requirement));
    };
    if arch.sm < OLDEST_IN_CUDA_13 {
        return Err(too_old(arch));
    }
    let message = stderr.trim().replace(&*file.to_string_lossy(), "the cubin");
    Err(ToolError::failed(TOOL, message))
}

fn too_old(arch: Arch) -> ToolError {
    let needed = if arch.sm < 50 { 11 } else { 12 };
    let problem = format!("no installed nvdisasm supports {arch}, which needs CUDA {needed}");
    let fix = format!(
        "put a CUDA {needed} nvdisasm on PATH, for example with \
         `conda install -c conda-forge cuda-nvdisasm={needed}`"
    );
    ToolError::missing(problem, fix)
}

/// Disassembles raw instructions of sm_70 or later into lines that start with their offsets.
pub(crate) fn disassemble_raw(
    words: &[u8],
    arch: Arch,
    context: ToolContext,
) -> Result<String, ToolError> {
    let target = arch.to_string().replace("sm_", "SM").replace('f', "");
    let flags = ["--binary", &target, "--no-dataflow"];
    run(words, arch, &[], &flags, context)
}
