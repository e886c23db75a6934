//! Caches the results of links.

use super::log;
use crate::store;
use crate::toolkit::linker::{LinkerInput, LinkerReply, OutputKind};
use crate::toolkit::{LinkerLibrary, ToolError, ToolLimits};

/// Runs [`LinkerLibrary::link`] through the cache. Only successful links are cached: a failure may
/// depend on the machine, and is quick to repeat.
pub(super) fn link(
    linker: &LinkerLibrary,
    flags: &[String],
    inputs: &[LinkerInput],
    output: OutputKind,
    limits: &ToolLimits,
) -> Result<LinkerReply, ToolError> {
    // An option for the assembler can name a file, whose content is not in the key.
    if !store::files_named_in(&flags.join(" "), "".as_ref()).is_empty() {
        return linker.link(flags, inputs, output, limits);
    }
    let mut key = linker
        .key("link")
        .with([output as u8])
        .with(flags.join("\0"));
    for input in inputs {
        key = key
            .with(&input.name)
            .with([input.kind as u8])
            .with(&**input.bytes);
    }
    if let Some((reply, output)) = key.load() {
        return Ok(LinkerReply { output, ..reply });
    }
    let reply = linker.link(flags, inputs, output, limits)?;
    if log::succeeded(&reply) && !flags.iter().any(|flag| flag == "-time") {
        key.store(&reply, &reply.output);
    }
    Ok(reply)
}
