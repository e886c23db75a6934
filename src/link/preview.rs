//! Looking into one LTO-IR module the only way there is: by asking the linker to optimize it.

use super::log;
use super::prepare::lto_ir_input;
use super::product::{OPENING_MODULE, defined_names};
use crate::format::cubin::Cubin;
use crate::format::ptx;
use crate::inspect::EntryRef;
use crate::model::{Arch, Diagnostic, Severity, Version, text};
use crate::toolkit::nvjitlink::{self, Input};
use crate::toolkit::{Library, Limits, ToolError, Toolchain};

/// The first linker whose relocatable link keeps every function of a lone module.
const KEEPS_FUNCTIONS_WITH_R: Version = Version::new(13, 5);

/// The PTX that nvJitLink makes of this entry alone, with all its functions kept.
pub(crate) fn ptx_of_lto_ir(
    entry: EntryRef,
    toolchain: &Toolchain,
    limits: &Limits,
) -> Result<String, Diagnostic> {
    let input = lto_ir_input(&entry.file.label_of(entry.member), entry)
        .map_err(|fault| fault.to_diagnostic())?;
    let optimize = || {
        let linker = toolchain.linker()?;
        // LTO-IR for an architecture that the linker has dropped still links for a later one.
        let known = linker
            .architectures()
            .into_iter()
            .find(|&arch| entry.arch.portable_fits(arch));
        optimize_alone(input, known.unwrap_or(entry.arch), linker, limits)
    };
    optimize()
        .map(|text| ptx::indent(&text))
        .map_err(|error| error.to_diagnostic())
}

fn optimize_alone(
    input: Input,
    arch: Arch,
    linker: &Library,
    limits: &Limits,
) -> Result<String, ToolError> {
    let link = |inputs: &[Input], extra: &[&str]| {
        let flags = [&[&format!("-arch={arch}"), "-lto"], extra]
            .concat()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>();
        nvjitlink::link(linker, &flags, inputs, limits)
    };
    let kept = if linker.version >= KEEPS_FUNCTIONS_WITH_R {
        link(std::slice::from_ref(&input), &["-r", "-lineinfo"])?
    } else {
        link(
            &[
                input.clone(),
                Input::ptx("fatscope-probe.ptx", OPENING_MODULE),
            ],
            &["-lineinfo"],
        )?
    };
    let mut modules = Cubin::parse(&kept.output)
        .map(|cubin| cubin.embedded_ptx())
        .unwrap_or_default();
    modules.retain(|module| defined_names(module) != defined_names(OPENING_MODULE));
    if let Some(text) = modules.pop() {
        return Ok(text);
    }
    // An older linker makes no cubin of a kernel with an unresolved call, but does make its PTX.
    let reply = link(&[input], &["-ptx"])?;
    if log::succeeded(&reply) {
        return Ok(text::decode(&reply.output));
    }
    Err(ToolError::Failed {
        tool: format!("nvJitLink {}", linker.version),
        words: log::lines(&reply, Severity::Error).join("; "),
    })
}
