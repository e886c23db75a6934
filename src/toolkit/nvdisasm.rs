//! nvdisasm, which turns a cubin's machine code into SASS.

use std::path::Path;
use std::process::Command;

use super::{Limits, ToolError, Toolchain, child};
use crate::format::cubin::Cubin;
use crate::model::{Arch, text};

const TOOL: &str = "nvdisasm";

const WORTH_TRIMMING: usize = 256 << 10;

/// CUDA 13 dropped the architectures before this one.
const OLDEST_IN_CUDA_13: u32 = 75;

/// The code of the function with this symbol index, or of all.
pub(crate) fn disassemble(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    symbol_index: Option<u32>,
    limits: &Limits,
) -> Result<String, ToolError> {
    let is_large = cubin.len() > WORTH_TRIMMING;
    let trimmed = symbol_index
        .filter(|_| is_large)
        .and_then(|index| Some(Cubin::parse(cubin).ok()?.with_only(index)));
    match trimmed.map(|trimmed| run(toolchain, &trimmed, arch, symbol_index, &[], limits)) {
        None | Some(Err(ToolError::Failed { .. } | ToolError::Crashed { .. })) => {
            run(toolchain, cubin, arch, symbol_index, &[], limits)
        }
        Some(result) => result,
    }
}

/// Which lines to note before each instruction. nvdisasm gives one kind at a time.
#[derive(Clone, Copy)]
pub(crate) enum Lines {
    Source,
    Ptx,
}

pub(crate) fn with_lines(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    symbol_index: Option<u32>,
    lines: Lines,
    limits: &Limits,
) -> Result<String, ToolError> {
    let flag = match lines {
        Lines::Source => "--print-line-info-inline",
        Lines::Ptx => "--print-line-info-ptx",
    };
    run(toolchain, cubin, arch, symbol_index, &[flag], limits)
}

fn run(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    symbol_index: Option<u32>,
    flags: &[&str],
    limits: &Limits,
) -> Result<String, ToolError> {
    // It reads only from a file that it can seek in.
    let scratch = child::scratch_folder(TOOL)?;
    let file = scratch.path().join("code.cubin");
    std::fs::write(&file, cubin).map_err(ToolError::start(TOOL))?;

    let mut first_refusal = None;
    for program in toolchain.disassemblers() {
        let output = child::run(
            TOOL,
            command(program, &file, symbol_index, flags),
            &[],
            limits,
        )?;
        if output.status.success() {
            return Ok(text::decode(&output.stdout));
        }
        first_refusal.get_or_insert(output.stderr);
    }
    Err(match first_refusal {
        None => toolchain.missing("showing SASS needs NVIDIA's nvdisasm"),
        Some(_) if arch.sm < OLDEST_IN_CUDA_13 => too_old(arch),
        Some(words) => ToolError::Failed {
            tool: TOOL.to_owned(),
            words: words.trim().replace(&*file.to_string_lossy(), "the cubin"),
        },
    })
}

fn command(program: &Path, file: &Path, symbol_index: Option<u32>, flags: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.arg("--print-code").args(flags);
    if let Some(index) = symbol_index {
        command.args(["--cuda-function-index", &index.to_string()]);
    }
    command.arg(file);
    command
}

fn too_old(arch: Arch) -> ToolError {
    let needed = if arch.sm < 50 { 11 } else { 12 };
    ToolError::Missing {
        problem: format!("no nvdisasm here reads {arch}: that takes the one from CUDA {needed}"),
        fix: format!(
            "put a CUDA {needed} nvdisasm on PATH, for example with \
             `conda install -c conda-forge cuda-nvdisasm={needed}`"
        ),
    }
}
