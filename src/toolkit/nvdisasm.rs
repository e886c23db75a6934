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
/// The comment before each section of its output starts like this.
const SECTION_RULE: &str = "\n//--------------------- ";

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
    std::fs::write(&file, cubin).map_err(ToolError::scratch(TOOL))?;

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
    let key = key_of(toolchain, cubin).with(format!("{only:?} {flags:?}"));
    if let Some(((), text)) = key.load() {
        return Ok(text::decode(&text));
    }
    let text = disassemble(toolchain, cubin, arch, only, flags, limits)?;
    if text.len() <= LARGEST_CACHED {
        key.store(&(), text.as_bytes());
    }
    Ok(text)
}

/// Looking for further disassemblers would take longer than all the rest of a hit.
fn key_of(toolchain: &Toolchain, cubin: &[u8]) -> Key {
    toolchain
        .disassemblers()
        .take(1)
        .fold(Key::new("disassemble"), Key::with_tool)
        .with(cubin)
}

fn key_ahead(of_cubin: &Key, index: u32) -> Key {
    of_cubin.clone().with(format!("ahead {index}"))
}

/// Like [`disassemble_cached`], but its labels may have the numbers from a run with other functions.
pub(crate) fn disassemble_soonest(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    only: &[u32],
    flags: &[&str],
    limits: &Limits,
) -> Result<String, ToolError> {
    if let (&[index], []) = (only, flags)
        && let Some(((), text)) = key_ahead(&key_of(toolchain, cubin), index).load()
    {
        return Ok(text::decode(&text));
    }
    disassemble_cached(toolchain, cubin, arch, only, flags, limits)
}

/// Has as many of these functions as make one batch ready for [`disassemble_soonest`].
pub(crate) fn disassemble_ahead(
    toolchain: &Toolchain,
    cubin: &[u8],
    arch: Arch,
    functions: &[&Function],
    limits: &Limits,
) -> Result<(), ToolError> {
    let (of_cubin, mut room, mut due) = (key_of(toolchain, cubin), BATCH / 2, Vec::new());
    for function in functions {
        let Some(index) = function.symbol_index else {
            continue;
        };
        if function.extent.len() <= room
            && !due.contains(&(index, &function.name))
            && key_ahead(&of_cubin, index).is_wanted()
        {
            room -= function.extent.len();
            due.push((index, &function.name));
        }
    }
    if due.is_empty() {
        return Ok(());
    }
    let indices = Vec::from_iter(due.iter().map(|(index, _)| *index));
    let text = disassemble(toolchain, cubin, arch, &indices, &[], limits)?;
    for (index, name) in due {
        let mut sections = text.split(SECTION_RULE);
        let own = sections.find(|section| {
            section
                .split_whitespace()
                .next()
                .and_then(|title| title.strip_prefix(".text."))
                == Some(name)
        });
        own.and_then(|own| {
            key_ahead(&of_cubin, index).store(&(), format!("{SECTION_RULE}{own}").as_bytes())
        });
    }
    Ok(())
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
