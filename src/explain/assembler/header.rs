//! Reports errors in a PTX header: a version that is too old, and 32-bit addresses.

use super::AssemblerError;
use crate::explain::facts::LinkFacts;
use crate::format::ptx::{self, PtxHeader};
use crate::link::log;
use crate::link::resolve::ResolvedModule;
use crate::model::{Arch, Diagnostic, DiagnosticCode, Version, ptx_for_cuda};
use crate::toolkit::linker::LinkerInput;

pub(in crate::explain) fn has_32_bit_addresses(module: &ResolvedModule) -> bool {
    module.ptx.is_some() && PtxHeader::of(module.ptx_text()).is_32_bit
}

/// Reports 32-bit addresses. Below sm_90 the linker only warns, and its code truncates every
/// pointer.
pub(super) fn narrow_addresses(facts: &LinkFacts, module: &ResolvedModule) -> Diagnostic {
    let label = facts.label(module);
    let message = format!("{label} has 32-bit addresses, but CUDA programs use 64-bit addresses");
    let help = "compile it for the triple nvptx64 instead of nvptx, or with -m64, which gives .address_size 64";
    let mut diagnostic = Diagnostic::error(DiagnosticCode::Ptx32Bit, message).help(help);
    diagnostic.location = facts.line_with(module, ".address_size");
    diagnostic.about(facts.path(module))
}

pub(super) fn too_old(
    facts: &LinkFacts,
    module: &ResolvedModule,
    errors: &[AssemblerError],
) -> Diagnostic {
    let label = facts.label(module);
    let text = module.ptx_text();
    let named = errors.iter().filter_map(|c| c.value_after("ISA .version "));
    let needed = named.max().max(oldest_for_target(facts, text));
    let own = PtxHeader::of(text).version.unwrap_or("?");
    let wanted = needed.map_or_else(|| "a later one".to_owned(), |needed| needed.to_string());
    let message = format!("{label} is PTX version {own}, but this link needs {wanted}");
    let help =
        format!("raise its .version line to {wanted}, or regenerate it with a newer compiler");
    let mut diagnostic = Diagnostic::error(DiagnosticCode::PtxTooOld, message).help(help);
    for error in errors.iter().take(3) {
        diagnostic = diagnostic.note(format!("the assembler says: {}", error.message));
    }
    diagnostic.location = facts.line_with(module, ".version");
    diagnostic.about(facts.path(module))
}

/// Finds the oldest PTX version for the text's target by trial, as the assembler does not name it.
fn oldest_for_target(facts: &LinkFacts, text: &str) -> Option<Version> {
    let header = PtxHeader::of(text);
    let own: Version = header.version?.parse().ok()?;
    let target = header.target?;
    let newest = ptx_for_cuda(facts.plan.linker.version);
    let mut versions = (own.major..=newest.major)
        .flat_map(|major| (0..10).map(move |minor| Version::new(major, minor)))
        .filter(|version| (own..=newest).contains(version));
    versions.find(|version| {
        let ptx = format!(
            ".version {version}\n.target {target}\n.address_size 64\n.entry k() {{ ret; }}"
        );
        assembler_log(facts, &ptx, facts.arch)
            .is_some_and(|log| AssemblerError::all(&log).count() == 0)
    })
}

/// Links this PTX by itself, and returns the log.
pub(super) fn assembler_log(facts: &LinkFacts, ptx: &str, arch: Arch) -> Option<String> {
    let input = LinkerInput::ptx("probe.ptx", ptx);
    let reply = facts.lookup.link_alone(facts.prepared, &input, false, arch);
    Some(log::whole(&reply?))
}

/// Rewrites the PTX header for this target and the newest PTX version that the linker supports.
pub(super) fn retargeted(facts: &LinkFacts, text: &str, target: Arch) -> String {
    let mut text = text.to_owned();
    let newest = ptx_for_cuda(facts.plan.linker.version).to_string();
    for (directive, value) in [(".target", target.to_string()), (".version", newest)] {
        if let Some(place) = ptx::header_value(&text, directive) {
            text.replace_range(place, &value);
        }
    }
    text
}
