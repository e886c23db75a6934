//! The assembler's errors by their cause: one diagnostic for each cause in each input.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::complaint::{Complaint, pin};
use super::{header, target};
use crate::explain::facts::Facts;
use crate::explain::symbols::providers::{DEVICE_SYNCHRONIZE, OPTIX};
use crate::format::ptx::Lexer;
use crate::link::log;
use crate::link::resolve::ModuleSymbols;
use crate::model::CodeKind;
use crate::model::text;
use crate::model::{Code, Diagnostic, Fix, Severity};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Optix,
    NarrowAddresses,
    DeviceSynchronize,
    Unsynchronized,
    Target,
    TooOld,
    WholeProgram,
}

impl Cause {
    fn of(words: &str) -> Option<Self> {
        let has = |phrase| words.contains(phrase);
        Some(match () {
            () if has("'_optix_") => Self::Optix,
            () if has("32-Bit ABI") || has(".address_size of 32") => Self::NarrowAddresses,
            () if has("Unsupported Function 'cudaDeviceSynchronize'") => Self::DeviceSynchronize,
            () if has("without '.sync'") => Self::Unsynchronized,
            () if target::is_about_target(words) => Self::Target,
            () if has("requires PTX ISA") || has("does not support .target") => Self::TooOld,
            () if has("per-function compilation") => Self::WholeProgram,
            () => return None,
        })
    }
}

/// Whether one of these diagnostics stands for this line of a log.
pub(in crate::explain) fn is_explained(line: &str, causes: &[Diagnostic]) -> bool {
    let codes: &[Code] = match Cause::of(line) {
        Some(Cause::Optix) => &[Code::OptixCode],
        Some(Cause::NarrowAddresses) => &[Code::Ptx32Bit],
        Some(Cause::DeviceSynchronize) => &[Code::DeviceSynchronizeRemoved],
        Some(Cause::Unsynchronized) => &[Code::UnsynchronizedWarpInstruction],
        Some(Cause::Target) => &[Code::InstructionNotOnTarget],
        Some(Cause::TooOld) => &[Code::PtxTooOld, Code::InstructionNotOnTarget],
        Some(Cause::WholeProgram) => &[Code::NeedsWholeProgram],
        None if line.contains("will be ignored") => &[Code::LaunchBoundsIgnored],
        None if line.contains("cannot be statically determined") => &[Code::UnboundedStack],
        None if line.contains("Potential Performance Loss") => &[Code::PerformanceLoss],
        None => &[],
    };
    causes.iter().any(|cause| codes.contains(&cause.code))
}

pub(in crate::explain) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for holder in facts.resolution.linked() {
        let refusal = facts
            .refused
            .iter()
            .find(|(unit, _)| Some(*unit) == holder.unit);
        let log = refusal
            .map(|(_, reply)| log::whole(reply))
            .unwrap_or_default();
        let mut by_cause: BTreeMap<Cause, Vec<Complaint>> = BTreeMap::new();
        for complaint in Complaint::all(&log).chain(under_lto(facts, holder)) {
            if let Some(cause) = Cause::of(complaint.words) {
                by_cause.entry(cause).or_default().push(complaint);
            }
        }
        if header::has_32_bit_addresses(holder) {
            by_cause.entry(Cause::NarrowAddresses).or_default();
        }
        if by_cause.contains_key(&Cause::Optix) {
            by_cause.retain(|&cause, _| cause == Cause::Optix);
        }
        // A newer target brings its version along.
        if holder.is_lto && by_cause.contains_key(&Cause::Target) {
            by_cause.remove(&Cause::TooOld);
        }
        if !by_cause.contains_key(&Cause::Unsynchronized) {
            diagnostics.extend(deprecated_warp_instruction(facts, holder));
        }
        diagnostics.extend(
            by_cause
                .iter()
                .map(|(&cause, complaints)| word(facts, holder, cause, complaints)),
        );
    }
    diagnostics
}

/// Under LTO the assembler names no input, but each has also been assembled by itself. What it said
/// then counts only for code that the real link keeps.
fn under_lto<'a>(facts: &'a Facts, holder: &'a ModuleSymbols) -> Vec<Complaint<'a>> {
    if !holder.is_lto || facts.product.is_some() {
        return Vec::new();
    }
    let mut real = Vec::from_iter(Complaint::all(&facts.log).filter(|_| facts.refused.is_empty()));
    let own = Vec::from_iter(Complaint::all(&holder.complaints));
    let reached = LazyCell::new(|| facts.resolution.reached_from(|function| function.kernel));
    let is_reached = |complaint: &Complaint| {
        let functions = facts.functions_with(holder, complaint.spelling());
        functions
            .iter()
            .any(|function| reached.contains(function.name.as_str()))
    };
    if facts.reply.is_none() || !facts.refused.is_empty() {
        // By itself any module is only a part of a program.
        let counts = |complaint: &Complaint| {
            Cause::of(complaint.words) != Some(Cause::WholeProgram) && is_reached(complaint)
        };
        return own.into_iter().filter(counts).collect();
    }
    let is_unseen = |complaint: &Complaint| {
        facts
            .functions_with(holder, complaint.spelling())
            .is_empty()
    };
    let has_it_alone = |complaint: &Complaint| own.iter().any(|own| own.words == complaint.words);
    let mut unlisted = facts
        .resolution
        .linked()
        .filter(|other| other.is_lto && !other.is_known());
    let is_only_suspect = !holder.is_known() && unlisted.all(|other| other.unit == holder.unit);
    real.retain(|complaint| match Cause::of(complaint.words) {
        Some(Cause::WholeProgram) => is_reached(complaint),
        _ => {
            is_only_suspect
                || (has_it_alone(complaint) && (is_unseen(complaint) || is_reached(complaint)))
        }
    });
    real
}

fn word(
    facts: &Facts,
    holder: &ModuleSymbols,
    cause: Cause,
    complaints: &[Complaint],
) -> Diagnostic {
    let label = facts.label(holder);
    let spelling = complaints
        .first()
        .map(Complaint::spelling)
        .unwrap_or_default();
    let mut diagnostic = match cause {
        Cause::NarrowAddresses => return header::narrow_addresses(facts, holder),
        Cause::TooOld => return header::too_old(facts, holder, complaints),
        Cause::Target => return target::explain(facts, holder, complaints),
        Cause::Unsynchronized => return unsynchronized(facts, holder, spelling, Severity::Error),
        Cause::Optix => OPTIX
            .diagnostic(label, spelling, facts)
            .fix(Fix::Unlink(facts.path(holder).to_owned())),
        Cause::DeviceSynchronize => DEVICE_SYNCHRONIZE.diagnostic(label, spelling, facts),
        Cause::WholeProgram => whole_program(facts, holder, spelling),
    };
    diagnostic.symbols.push(spelling.to_owned());
    pin(facts, diagnostic, holder, spelling)
}

fn whole_program(facts: &Facts, holder: &ModuleSymbols, what: &str) -> Diagnostic {
    let message = format!(
        "{} uses {what}, which the assembler allows only in a whole program",
        facts.label(holder)
    );
    let diagnostic = Diagnostic::error(Code::NeedsWholeProgram, message);
    let opaque = facts
        .prepared
        .units
        .iter()
        .filter(|unit| unit.kind != CodeKind::LtoIr)
        .map(|unit| facts.prepared.module_of(unit));
    let lacking = opaque.filter(|module| facts.plan.lto || !module.has_lto_ir());
    match text::list(lacking.map(|module| &module.label), 3) {
_ if facts.plan.options.has("relocatable") => diagnostic.help(format!("leave out --relocatable, or take {what} out")),
none if none.is_empty() && !facts.plan.lto => diagnostic.help(format!("link with --lto, which makes one program of all inputs, or take {what} out")).fix(Fix::Lto(true)),
none if none.is_empty() => diagnostic.help(format!("take {what} out")),
labels => diagnostic.help(format!("rebuild {labels} with -dlto, so that LTO makes one program of all inputs, or take {what} out")),
}
}

/// In old PTX it is only a warning, which names no input.
fn deprecated_warp_instruction(facts: &Facts, holder: &ModuleSymbols) -> Option<Diagnostic> {
    let warnings = facts
        .log
        .lines()
        .filter(|line| line.contains("warning") && line.contains("without '.sync'"));
    let text = holder.ptx.as_deref()?;
    let name = warnings
        .filter_map(|line| line.split('\'').nth(1))
        .find(|name| unsynchronized_opcode(text, name).is_some())?;
    Some(unsynchronized(facts, holder, name, Severity::Warning))
}

fn unsynchronized_opcode<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    Lexer::new(text).find(|token| {
        token
            .strip_prefix(name)
            .is_some_and(|rest| rest.starts_with('.') && !rest.contains(".sync"))
    })
}

fn unsynchronized(
    facts: &Facts,
    holder: &ModuleSymbols,
    name: &str,
    severity: Severity,
) -> Diagnostic {
    let message = format!(
        "{} uses {name} without .sync, which is not safe from sm_70 on",
        facts.label(holder)
    );
    let diagnostic = Diagnostic::new(severity, Code::UnsynchronizedWarpInstruction, message)
.note("since then the threads of a warp need not run in step")
.help(format!("write {name}.sync with a mask of the threads that take part, or call an intrinsic that ends in _sync{}", facts.then_rebuild(holder)));
    let opcode = holder
        .ptx
        .as_deref()
        .and_then(|text| unsynchronized_opcode(text, name));
    pin(facts, diagnostic, holder, opcode.unwrap_or(name))
}
