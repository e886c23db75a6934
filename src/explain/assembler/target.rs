//! Instructions that the target lacks, and the target that has them.

use std::collections::BTreeSet;

use super::complaint::{Complaint, pin};
use super::header::{assembler_log, retargeted};
use crate::explain::facts::Facts;
use crate::format::ptx::Header;

use crate::link::resolve::ModuleSymbols;
use crate::model::{Arch, Code, Diagnostic, FileKind, Fix, Suffix, text};

pub(super) fn is_about_target(words: &str) -> bool {
    let says_so = words.contains("requires .target")
        || words.contains("not supported on .target")
        || words.contains("cannot be compiled for architecture");
    says_so && !words.starts_with("PTX with")
}

pub(super) fn explain(
    facts: &Facts,
    holder: &ModuleSymbols,
    complaints: &[Complaint],
) -> Diagnostic {
    let label = facts.label(holder);
    let arch = facts.arch;
    let features: BTreeSet<&str> = complaints.iter().map(Complaint::spelling).collect();
    let features = text::list(features, 3);
    // PTX is judged by its own target, whatever that of the link.
    let declared = Header::of(holder.ptx_text())
        .target
        .filter(|_| !holder.is_lto);
    let own = declared.and_then(|name| name.parse().ok()).unwrap_or(arch);
    let needed = target_for(facts, holder, complaints);
    let mut message = format!("{label} uses {features}, which {own} lacks");
    message.extend(needed.map(|needed| format!(": it requires {needed}")));
    let mut diagnostic = Diagnostic::error(Code::InstructionNotOnTarget, message)
        .note(format!("the assembler says: {}", complaints[0].words));
    if own != arch {
        diagnostic = diagnostic.note(format!(
            "its PTX has .target {own}, which applies even though the link is for {arch}"
        ));
    }
    let follows_the_link = holder.is_lto || facts.module(holder).is_source();
    let guard = "or guard the instruction with __CUDA_ARCH__";
    let diagnostic = match needed {
        None => diagnostic.help(format!("link for an architecture that has it, {guard}")),
        Some(needed) if follows_the_link => diagnostic
            .help(format!("link with --arch {needed}, {guard}"))
            .fix(Fix::Arch(needed)),
        Some(needed) => {
            let change = match facts.module(holder).file.kind {
                FileKind::Ptx => format!("raise its .target line to {needed}"),
                _ => format!("rebuild {label} with -arch={needed}"),
            };
            diagnostic.help(match needed.portable_fits(arch) {
                true => change,
                false => format!("{change}, and link with --arch {needed}"),
            })
        }
    };
    pin(facts, diagnostic, holder, complaints[0].spelling())
}

/// What the assembler names, or else the nearest target for which it has no such complaint.
fn target_for(facts: &Facts, holder: &ModuleSymbols, complaints: &[Complaint]) -> Option<Arch> {
    let named = complaints
        .iter()
        .map(|c| c.value_after("requires .target "));
    if let Some(named) = named.collect::<Option<Vec<Arch>>>() {
        return named.into_iter().max();
    }
    let text = holder.ptx.as_deref()?;
    let mut known = facts.plan.linker.architectures();
    known.retain(|other| other.suffix != Suffix::None);
    known.sort_by_key(|other| (other.sm.abs_diff(facts.arch.sm), *other));
    known.into_iter().find(|&other| {
        let log = assembler_log(facts, &retargeted(facts, text, other), other);
        log.is_some_and(|log| !Complaint::all(&log).any(|error| is_about_target(error.words)))
    })
}
