//! Groups the assembler's errors, with one diagnostic for each cause in each input.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::error::{AssemblerError, point_at};
use super::{header, target};
use crate::explain::facts::LinkFacts;
use crate::explain::symbols::providers::{DEVICE_SYNCHRONIZE, OPTIX};
use crate::format::ptx::PtxLexer;
use crate::link::log;
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, DiagnosticCode, Severity, SuggestedFix, text};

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
    fn of(message: &str) -> Option<Self> {
        let has = |phrase| message.contains(phrase);
        Some(match () {
            () if has("'_optix_") => Self::Optix,
            () if has("32-Bit ABI") || has(".address_size of 32") => Self::NarrowAddresses,
            () if has("Unsupported Function 'cudaDeviceSynchronize'") => Self::DeviceSynchronize,
            () if has("without '.sync'") => Self::Unsynchronized,
            () if target::is_about_target(message) => Self::Target,
            () if has("requires PTX ISA") || has("does not support .target") => Self::TooOld,
            () if has("per-function compilation") => Self::WholeProgram,
            () => return None,
        })
    }
}

/// Returns true if one of `causes` explains this log line.
pub(in crate::explain) fn is_explained(line: &str, causes: &[Diagnostic]) -> bool {
    let codes: &[DiagnosticCode] = match Cause::of(line) {
        Some(Cause::Optix) => &[DiagnosticCode::OptixCode],
        Some(Cause::NarrowAddresses) => &[DiagnosticCode::Ptx32Bit],
        Some(Cause::DeviceSynchronize) => &[DiagnosticCode::DeviceSynchronizeRemoved],
        Some(Cause::Unsynchronized) => &[DiagnosticCode::UnsynchronizedWarpInstruction],
        Some(Cause::Target) => &[DiagnosticCode::InstructionNotOnTarget],
        Some(Cause::TooOld) => &[
            DiagnosticCode::PtxTooOld,
            DiagnosticCode::InstructionNotOnTarget,
        ],
        Some(Cause::WholeProgram) => &[DiagnosticCode::NeedsWholeProgram],
        None if line.contains("will be ignored") => &[DiagnosticCode::LaunchBoundsIgnored],
        None if line.contains("cannot be statically determined") => {
            &[DiagnosticCode::UnboundedStack]
        }
        None if line.contains("Potential Performance Loss") => &[DiagnosticCode::PerformanceLoss],
        None => &[],
    };
    causes.iter().any(|cause| codes.contains(&cause.code))
}

pub(in crate::explain) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for module in facts.linked() {
        let refusal = facts
            .refused
            .iter()
            .find(|(unit, _)| Some(*unit) == module.unit);
        let log = refusal.map_or_else(String::new, |(_, reply)| log::whole(reply));
        let mut by_cause: BTreeMap<Cause, Vec<AssemblerError>> = BTreeMap::new();
        for error in AssemblerError::all(&log).chain(under_lto(facts, module)) {
            if let Some(cause) = Cause::of(error.message) {
                by_cause.entry(cause).or_default().push(error);
            }
        }
        if header::has_32_bit_addresses(module) {
            by_cause.entry(Cause::NarrowAddresses).or_default();
        }
        if by_cause.contains_key(&Cause::Optix) {
            by_cause.retain(|&cause, _| cause == Cause::Optix);
        }
        // A newer target implies a newer PTX version.
        if module.is_lto && by_cause.contains_key(&Cause::Target) {
            by_cause.remove(&Cause::TooOld);
        }
        if !by_cause.contains_key(&Cause::Unsynchronized) {
            diagnostics.extend(deprecated_warp_instruction(facts, module));
        }
        for (cause, errors) in by_cause {
            diagnostics.push(describe(facts, module, cause, &errors));
        }
    }
    diagnostics
}

/// Returns the assembler's errors that an LTO module causes. Under LTO the log names no input, so
/// this uses the errors from assembling the module alone, but only for code that the real link
/// keeps.
fn under_lto<'a>(facts: &'a LinkFacts, module: &'a ResolvedModule) -> Vec<AssemblerError<'a>> {
    if !module.is_lto || facts.product.is_some() {
        return Vec::new();
    }
    let own: Vec<_> = AssemblerError::all(&module.assembler_errors).collect();
    let reached = LazyCell::new(|| facts.resolution.reached_from(|function| function.kernel));
    let is_reached = |error: &AssemblerError| {
        let functions = facts.functions_with(module, error.spelling());
        functions.iter().any(|f| reached.contains(f.name.as_str()))
    };
    if facts.reply.is_none() || !facts.refused.is_empty() {
        // A module that is assembled alone is never a whole program, so that error does not count.
        let counts = |error: &AssemblerError| {
            Cause::of(error.message) != Some(Cause::WholeProgram) && is_reached(error)
        };
        return own.into_iter().filter(counts).collect();
    }
    let mut unlisted = facts.linked().filter(|m| m.is_lto && !m.is_known());
    let is_only_suspect = !module.is_known() && unlisted.all(|other| other.unit == module.unit);
    let real = AssemblerError::all(&facts.log).filter(|error| {
        if Cause::of(error.message) == Some(Cause::WholeProgram) {
            return is_reached(error);
        }
        let occurs_alone = own.iter().any(|own| own.message == error.message);
        let is_unseen = || facts.functions_with(module, error.spelling()).is_empty();
        is_only_suspect || (occurs_alone && (is_unseen() || is_reached(error)))
    });
    real.collect()
}

fn describe(
    facts: &LinkFacts,
    module: &ResolvedModule,
    cause: Cause,
    errors: &[AssemblerError],
) -> Diagnostic {
    let label = facts.label(module);
    let spelling = errors.first().map_or("", AssemblerError::spelling);
    let mut diagnostic = match cause {
        Cause::NarrowAddresses => return header::narrow_addresses(facts, module),
        Cause::TooOld => return header::too_old(facts, module, errors),
        Cause::Target => return target::explain(facts, module, errors),
        Cause::Unsynchronized => return unsynchronized(facts, module, spelling, Severity::Error),
        Cause::Optix => OPTIX
            .diagnostic(label, spelling, facts)
            .fix(SuggestedFix::Unlink(facts.path(module).to_owned())),
        Cause::DeviceSynchronize => DEVICE_SYNCHRONIZE.diagnostic(label, spelling, facts),
        Cause::WholeProgram => whole_program(facts, module, spelling),
    };
    diagnostic.symbols.push(spelling.to_owned());
    point_at(facts, diagnostic, module, spelling)
}

fn whole_program(facts: &LinkFacts, module: &ResolvedModule, what: &str) -> Diagnostic {
    let label = facts.label(module);
    let message =
        format!("{label} uses {what}, which the assembler allows only in a whole program");
    let mut diagnostic = Diagnostic::error(DiagnosticCode::NeedsWholeProgram, message);
    let non_lto = facts.linked().filter(|m| !m.is_lto).map(|m| facts.input(m));
    let lacking = non_lto.filter(|input| facts.is_lto || !input.has_lto_ir());
    let labels = text::list(lacking.map(|input| &input.label), 3);
    let alternative = if facts.plan.options.has("relocatable") {
        "remove --relocatable, or "
    } else if !labels.is_empty() {
        &format!("rebuild {labels} with -dlto, so that LTO makes one program of all inputs, or ")
    } else if !facts.is_lto {
        diagnostic.fix = Some(SuggestedFix::Lto(true));
        "link with --lto, which makes one program of all inputs, or "
    } else {
        ""
    };
    diagnostic.help(format!("{alternative}remove {what}"))
}

/// Reports a warp instruction without `.sync` in old PTX, where the assembler only warns and names
/// no input.
fn deprecated_warp_instruction(facts: &LinkFacts, module: &ResolvedModule) -> Option<Diagnostic> {
    let text = module.ptx.as_deref()?;
    let lines = facts.log.lines();
    let name = lines
        .filter(|line| line.contains("warning") && line.contains("without '.sync'"))
        .filter_map(|line| line.split('\'').nth(1))
        .find(|name| unsynchronized_opcode(text, name).is_some())?;
    Some(unsynchronized(facts, module, name, Severity::Warning))
}

fn unsynchronized_opcode<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    PtxLexer::new(text).find(|token| {
        let modifiers = token.strip_prefix(name).unwrap_or_default();
        modifiers.starts_with('.') && !modifiers.contains(".sync")
    })
}

fn unsynchronized(
    facts: &LinkFacts,
    module: &ResolvedModule,
    name: &str,
    severity: Severity,
) -> Diagnostic {
    let label = facts.label(module);
    let rebuild = facts.and_rebuild(module);
    let message = format!("{label} uses {name} without .sync, which is unsafe on sm_70 and later");
    let help = format!(
        "write {name}.sync with a mask of the participating threads, or call an intrinsic that ends in _sync{rebuild}"
    );
    let diagnostic = Diagnostic::new(
        severity,
        DiagnosticCode::UnsynchronizedWarpInstruction,
        message,
    )
    .note("on those GPUs, the threads of a warp need not run in lockstep")
    .help(help);
    let opcode = unsynchronized_opcode(module.ptx_text(), name);
    point_at(facts, diagnostic, module, opcode.unwrap_or(name))
}
