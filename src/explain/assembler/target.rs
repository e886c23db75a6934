//! Instructions that the target lacks, and the target that has them.

use std::collections::BTreeSet;

use super::complaint::{Complaint, pin};
use super::header::retargeted;
use crate::explain::facts::Facts;
use crate::format::ptx::Header;
use crate::link::log;
use crate::link::resolve::ModuleSymbols;
use crate::model::FileKind;
use crate::model::text;
use crate::model::{Arch, Suffix};
use crate::model::{Code, Diagnostic, Fix};
use crate::toolkit::linker::LinkerInput;

pub(super) fn is_about_target(words: &str) -> bool {
    [
        "requires .target",
        "not supported on .target",
        "cannot be compiled for architecture",
    ]
    .iter()
    .any(|phrase| words.contains(phrase))
        && !words.starts_with("PTX with")
}

pub(super) fn explain(
    facts: &Facts,
    holder: &ModuleSymbols,
    complaints: &[Complaint],
) -> Diagnostic {
    let (label, arch) = (facts.label(holder), facts.plan.arch);
    let features = text::list(
        BTreeSet::from_iter(complaints.iter().map(Complaint::spelling)),
        3,
    );
    // PTX is judged by its own target, whatever that of the link.
    let own = holder
        .ptx
        .as_deref()
        .filter(|_| !holder.is_lto)
        .and_then(|text| Header::of(text).target?.parse().ok());
    let (own, needed) = (own.unwrap_or(arch), target_for(facts, holder, complaints));
    let mut message = format!("{label} uses {features}, which {own} lacks");
    message.extend(needed.map(|needed| format!(": it takes {needed}")));
    let mut diagnostic = Diagnostic::error(Code::InstructionNotOnTarget, message)
        .note(format!("the assembler says: {}", complaints[0].words));
    if own != arch {
        diagnostic = diagnostic.note(format!(
            "its PTX has .target {own}, and is judged by that, although the link is for {arch}"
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
    let named = complaints.iter().map(|complaint| {
        complaint
            .words
            .split_once("requires .target ")?
            .1
            .split(' ')
            .next()?
            .parse()
            .ok()
    });
    if let Some(named) = named.collect::<Option<Vec<Arch>>>() {
        return named.into_iter().max();
    }
    let (arch, text) = (facts.plan.arch, holder.ptx.as_deref()?);
    let mut known = facts.plan.linker.architectures();
    known.retain(|other| other.suffix != Suffix::None);
    known.sort_by_key(|other| (other.sm.abs_diff(arch.sm), *other));
    known.into_iter().find(|&other| {
        let input = LinkerInput::ptx("probe.ptx", &retargeted(facts, text, other));
        let reply = facts
            .lookup
            .link_alone(facts.prepared, &input, false, other);
        reply.is_some_and(|reply| {
            Complaint::all(&log::whole(&reply)).all(|complaint| !is_about_target(complaint.words))
        })
    })
}
