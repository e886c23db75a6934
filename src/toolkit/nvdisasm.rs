//! nvdisasm, which turns a cubin's machine code into SASS.

use std::path::Path;
use std::process::Command;

use super::{Limits, ToolError, Toolchain, child};
use crate::format::cubin::Cubin;
use crate::model::Function;
use crate::model::{Arch, text};
use crate::platform;
use crate::store::Key;

const TOOL: &str = "nvdisasm";

const WORTH_TRIMMING: usize = 256 << 10;

/// A whole library must not push everything else out of the cache.
const LARGEST_CACHED: usize = 2 << 20;
/// The bytes of machine code for one run.
pub(crate) const BATCH: usize = 1 << 20;
/// CUDA 13 dropped the architectures before this one.
const OLDEST_IN_CUDA_13: u32 = 75;

/// Before each instruction, its source lines or its PTX line. nvdisasm gives one kind at a time.
pub(crate) const SOURCE_LINES: &str = "--print-line-info-inline";
pub(crate) const PTX_LINES: &str = "--print-line-info-ptx";

/// The code of the functions with these symbol indices, or with none of all.
pub(crate) fn disassemble(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    limits: &Limits,
) -> Result<String, ToolError> {
    // Line tables would point into the functions that have been emptied.
    let is_worth_trimming = cubin.len() > WORTH_TRIMMING && !only.is_empty() && flags.is_empty();
    let trimmed = is_worth_trimming
        .then(|| Cubin::parse(cubin).ok())
        .flatten()
        .map(|whole| whole.with_only(only));
    match trimmed.map(|trimmed| run(toolchain, &trimmed, arch, only, flags, limits)) {
        None | Some(Err(ToolError::Failed { .. } | ToolError::Crashed { .. })) => {
            run(toolchain, cubin, arch, only, flags, limits)
        }
        Some(result) => result,
    }
}

fn run(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    limits: &Limits,
) -> Result<String, ToolError> {
    // It reads only from a file that it can seek in.
    let scratch = child::scratch_folder(TOOL)?;
    let file = scratch.path().join("code.cubin");
    std::fs::write(&file, cubin).map_err(ToolError::start(TOOL))?;

    let mut first_refusal = None;
    for program in toolchain.disassemblers() {
        let output = child::run(TOOL, command(program, &file, only, flags), &[], limits)?;
        if output.status.success() {
            return Ok(platform::with_line_feeds(text::decode(&output.stdout)));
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

fn command(program: &Path, file: &Path, only: &[u32], flags: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.arg("--print-code").args(flags);
    if !only.is_empty() {
        let indices = Vec::from_iter(only.iter().map(u32::to_string));
        command.args(["--cuda-function-index", &indices.join(",")]);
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

/// Like [`disassemble`], for code that is likely to be asked for again.
pub(crate) fn disassemble_cached(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    limits: &Limits,
) -> Result<String, ToolError> {
    let key = toolchain
        .disassemblers()
        .fold(Key::new("disassemble"), Key::with_tool);
    let key = key.with(cubin).with(format!("{only:?} {flags:?}"));
    if let Some(((), text)) = key.load() {
        return Ok(text::decode(&text));
    }
    let text = disassemble(toolchain, cubin, arch, only, flags, limits)?;
    if text.len() <= LARGEST_CACHED {
        key.store(&(), text.as_bytes());
    }
    Ok(text)
}

/// Runs of functions that take some seconds each, and bounded memory.
pub(crate) fn batches(functions: &[Function]) -> Vec<&[Function]> {
    let mut filled = 0;
    let batches = functions.chunk_by(|function, _| {
        filled += function.extent.len();
        let has_room = filled < BATCH;
        filled *= usize::from(has_room);
        has_room
    });
    batches.collect()
}

/// The text of each of these instruction words, of sm_70 or later, as lines with their offsets.
pub(crate) fn name_words(
    toolchain: &Toolchain,
    words: &[u8],
    arch: Arch,
    limits: &Limits,
) -> Result<String, ToolError> {
    let target = arch.to_string().replace("sm_", "SM").replace('f', "");
    run(
        toolchain,
        words,
        arch,
        &[],
        &["--binary", &target, "--no-dataflow"],
        limits,
    )
}
