//! Reports instructions that the target lacks, and finds a target that has them.

use std::collections::BTreeSet;

use super::error::{AssemblerError, point_at};
use super::header::{assembler_log, retargeted};
use crate::explain::facts::LinkFacts;
use crate::format::ptx::PtxHeader;
use crate::link::resolve::ResolvedModule;
use crate::model::{Arch, Diagnostic, DiagnosticCode, FileKind, Suffix, SuggestedFix, text};

pub(super) fn is_about_target(message: &str) -> bool {
    let says_so = message.contains("requires .target")
        || message.contains("not supported on .target")
        || message.contains("cannot be compiled for architecture");
    says_so && !message.starts_with("PTX with")
}

pub(super) fn explain(
    facts: &LinkFacts,
    module: &ResolvedModule,
    errors: &[AssemblerError],
) -> Diagnostic {
    let label = facts.label(module);
    let arch = facts.arch;
    let features: BTreeSet<&str> = errors.iter().map(AssemblerError::spelling).collect();
    let features = text::list(features, 3);
    // PTX is checked against its own `.target`, not the link's architecture.
    let declared = PtxHeader::of(module.ptx_text())
        .target
        .filter(|_| !module.is_lto);
    let own = declared.and_then(|name| name.parse().ok()).unwrap_or(arch);
    let needed = target_for(facts, module, errors);
    let mut message = format!("{label} uses {features}, which {own} lacks");
    message.extend(needed.map(|needed| format!(": it requires {needed}")));
    let mut diagnostic = Diagnostic::error(DiagnosticCode::InstructionNotOnTarget, message)
        .note(format!("the assembler says: {}", errors[0].message));
    if own != arch {
        diagnostic = diagnostic.note(format!(
            "its PTX has .target {own}, which applies even though the link is for {arch}"
        ));
    }
    let follows_the_link = module.is_lto || facts.input(module).is_source();
    let guard = "or guard the instruction with __CUDA_ARCH__";
    let diagnostic = match needed {
        None => diagnostic.help(format!("link for an architecture that has it, {guard}")),
        Some(needed) if follows_the_link => diagnostic
            .help(format!("link with --arch {needed}, {guard}"))
            .fix(SuggestedFix::Arch(needed)),
        Some(needed) => {
            let change = match facts.input(module).file.kind {
                FileKind::Ptx => format!("raise its .target line to {needed}"),
                _ => format!("rebuild {label} with -arch={needed}"),
            };
            diagnostic.help(match needed.ir_fits(arch) {
                true => change,
                false => format!("{change}, and link with --arch {needed}"),
            })
        }
    };
    point_at(facts, diagnostic, module, errors[0].spelling())
}

/// Returns the target that the assembler names, or else the nearest one that accepts the code.
fn target_for(
    facts: &LinkFacts,
    module: &ResolvedModule,
    errors: &[AssemblerError],
) -> Option<Arch> {
    let named = errors.iter().map(|c| c.value_after("requires .target "));
    if let Some(named) = named.collect::<Option<Vec<Arch>>>() {
        return named.into_iter().max();
    }
    let text = module.ptx.as_deref()?;
    let mut known = facts.plan.linker.architectures();
    known.retain(|other| other.suffix != Suffix::None);
    known.sort_by_key(|other| (other.sm.abs_diff(facts.arch.sm), *other));
    known.into_iter().find(|&other| {
        let log = assembler_log(facts, &retargeted(facts, text, other), other);
        log.is_some_and(|log| {
            !AssemblerError::all(&log).any(|error| is_about_target(error.message))
        })
    })
}
