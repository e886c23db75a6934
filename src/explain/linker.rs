//! Reports the linker's own messages. One that no rule explains is shown verbatim.

use super::facts::LinkFacts;
use super::{assembler, rejected};
use crate::link::{LinkOutcome, LinkPlan, PreparedLink, log};
use crate::model::options::{LINKER_OPTIONS, ToolOption};
use crate::model::{Arch, Backend, Diagnostic, DiagnosticCode, Severity, SuggestedFix, text};
use crate::toolkit::linker::{FailedLinkCall, LinkerReply, LinkerStage};
use crate::toolkit::{ToolError, architectures_of, packages};

/// Reports the linker's errors and warnings that `causes` do not explain.
pub(super) fn explain(
    facts: &LinkFacts,
    outcome: Option<&LinkOutcome>,
    causes: &[Diagnostic],
) -> Vec<Diagnostic> {
    let refusals = facts.refused.iter().flat_map(|(unit, reply)| {
        rejected::explain(facts, &facts.prepared.units[*unit], reply, causes)
    });
    let Some(outcome) = outcome else {
        return refusals.collect();
    };
    let reply = match &outcome.reply {
        Ok(reply) => reply,
        Err(crash @ ToolError::Crashed { .. }) => {
            return vec![with_reduced_inputs(facts, crash.to_diagnostic(), None)];
        }
        Err(failure) => return vec![failure.to_diagnostic()],
    };
    let is_explained = |line: &str| {
        assembler::is_explained(line, causes)
            || causes.iter().any(|cause| accounts_for(cause, line))
    };
    let mut warnings = log::lines(reply, Severity::Warning);
    warnings.retain(|line| !is_explained(line));
    let mut diagnostics: Vec<_> = warnings.into_iter().map(warning).collect();
    if !facts.refused.is_empty() {
        diagnostics.extend(refusals);
    } else if outcome.product.is_none() {
        let mut lines = log::lines(reply, Severity::Error);
        let has_cause = causes.iter().any(Diagnostic::is_error);
        if has_cause {
            let is_closing =
                |line: &str| line.starts_with("ERROR") || line.contains("assembly aborted");
            lines.retain(|line| !is_explained(line) && !is_closing(line));
        }
        let stopped_at_options = reply
            .failed_call
            .is_some_and(|r| r.stage == LinkerStage::Options);
        if !has_cause || !lines.is_empty() || stopped_at_options {
            let symptom = lines.first().copied();
            let mut error = failure(facts.prepared, reply, lines, outcome.unknown_option);
            if symptom.is_some()
                && error.code == DiagnosticCode::LinkerError
                && error.input.is_none()
            {
                error = with_reduced_inputs(facts, error, symptom);
            }
            diagnostics.push(error);
        }
    }
    diagnostics
}

/// Adds a note that names the fewest inputs that fail in the same way.
fn with_reduced_inputs(
    facts: &LinkFacts,
    mut diagnostic: Diagnostic,
    symptom: Option<&str>,
) -> Diagnostic {
    // Without a worker process, another link could crash the caller.
    if facts.may_have_missed_errors() {
        return diagnostic;
    }
    let prepared = facts.prepared;
    let found = facts.lookup.reduce(prepared, symptom);
    let units = found.units.iter().map(|&unit| &prepared.units[unit]);
    let modules: Vec<_> = units.map(|unit| prepared.module_of(unit)).collect();
    let labels = text::list(modules.iter().map(|module| &module.label), 12);
    let note = match (found.is_smallest, modules.len()) {
        (_, 1) => format!("{labels} fails like this by itself"),
        (true, _) => format!("the smallest set that fails like this is {labels}"),
        (false, count) => format!(
            "the search timed out at these {count} inputs, which still fail like this: {labels}"
        ),
    };
    let culprit = modules.last().filter(|_| found.is_smallest);
    diagnostic.input = culprit.map(|module| module.file.path.clone());
    let help = "look for the cause there, or try another --toolkit; `link --bug-report DIR` writes these inputs to a folder for NVIDIA";
    let fix = SuggestedFix::Report(found.units);
    diagnostic.note(note).help(help).fix(fix)
}

fn accounts_for(cause: &Diagnostic, line: &str) -> bool {
    let names_it = |symbol: &String| line.contains(&format!("'{symbol}'"));
    let is_symptom = match cause.code {
        DiagnosticCode::WeakDefinitionsDiffer => line.contains("merge_elf"),
        DiagnosticCode::Ptx32Bit => line.contains("Prototype doesn't match"),
        DiagnosticCode::MemoryLimitExceeded => line.contains("uses too much"),
        // The linker fails on these without naming the symbol.
        DiagnosticCode::SymbolKindMismatch | DiagnosticCode::MemorySpaceMismatch => {
            line.contains("Broken function") || line.contains("Internal error")
        }
        _ => false,
    };
    cause.is_error() && (is_symptom || cause.symbols.iter().any(names_it))
}

fn warning(line: &str) -> Diagnostic {
    // Any virtual call causes this warning, and the Overview shows it beside the kernel.
    let severity = match line.contains("cannot be statically determined") {
        true => Severity::Note,
        false => Severity::Warning,
    };
    Diagnostic::new(severity, DiagnosticCode::LinkerWarning, line)
}

fn failure<'a>(
    prepared: &PreparedLink,
    reply: &'a LinkerReply,
    mut lines: Vec<&'a str>,
    unknown_option: Option<&ToolOption>,
) -> Diagnostic {
    let plan = &prepared.plan;
    let linker = plan.linker.to_string();
    let errors = &reply.error_log;
    let refuses_arch = [
        "UNRECOGNIZED_ARCH",
        "UNSUPPORTED_ARCH",
        "is an unsupported option",
        "gpu-name",
    ];
    let names_arch = refuses_arch.iter().any(|words| errors.contains(words))
        && errors.contains(&plan.arch.sm.to_string());
    // The driver gives no reason.
    let is_unknown_to_driver =
        plan.set.backend == Backend::Driver && !plan.linker.architectures().contains(&plan.arch);
    if names_arch || is_unknown_to_driver {
        let known = plan.linker.architectures();
        let note = format!("it supports {}", text::list(&known, known.len()));
        return unsupported_arch(plan.arch, &linker).note(note);
    }
    if let Some((_, rest)) = errors.split_once("unrecognized option: ") {
        return unsupported_option(plan, &linker, rest.lines().next().unwrap_or_default());
    }
    if let Some(option) = unknown_option {
        return unsupported_option(plan, &linker, option.flag);
    }

    if lines.is_empty() {
        lines.extend(errors.lines().filter(|line| !line.trim().is_empty()));
    }
    let message = match (lines.first(), reply.failed_call) {
        (Some(first), _) => format!("{linker} says: {first}"),
        (None, Some(FailedLinkCall { status, .. })) => {
            format!("{linker} failed with code {status} and no message")
        }
        (None, None) => format!("{linker} reported success but produced nothing"),
    };
    let mut diagnostic = Diagnostic::error(DiagnosticCode::LinkerError, message);
    let details = lines.iter().skip(1).take(12);
    diagnostic.notes.extend(details.map(ToString::to_string));
    match reply.failed_call.map(|refusal| refusal.stage) {
        Some(LinkerStage::Input(index)) if index < prepared.units.len() => {
            let module = prepared.module_of(&prepared.units[index]);
            diagnostic
                .note(format!("it was reading {}", module.label))
                .about(&module.file.path)
        }
        None => diagnostic.note("it still returned success, but its output cannot be trusted"),
        Some(_) => diagnostic,
    }
}

pub(super) fn unsupported_arch(arch: Arch, tool: &str) -> Diagnostic {
    let mut versions = packages::RELEASES.iter().map(|release| release.version);
    let help = match versions.find(|&version| architectures_of(version).contains(&arch)) {
        Some(version) => format!(
            "CUDA {version} supports it: run `fatscope setup --cuda {version}`, then add --toolkit {version}"
        ),
        None => "choose another with --arch".to_owned(),
    };
    let message = format!("{tool} does not support {arch}");
    Diagnostic::error(DiagnosticCode::UnsupportedArch, message).help(help)
}

fn unsupported_option(plan: &LinkPlan, linker: &str, flag: &str) -> Diagnostic {
    let options = LINKER_OPTIONS.iter().filter(|o| flag.starts_with(o.flag));
    let help = match options.max_by_key(|option| option.flag.len()) {
        Some(ToolOption { name, .. }) if plan.set.backend == Backend::Driver => {
            format!("remove --{name}, or link with --linker nvjitlink")
        }
        Some(ToolOption { name, since, .. }) if *since > plan.linker.version => {
            format!("remove --{name}, or use nvJitLink {since} or newer")
        }
        Some(option) => format!("remove --{}", option.name),
        None => "remove the option".to_owned(),
    };
    let message = format!("{linker} does not accept {flag}");
    Diagnostic::error(DiagnosticCode::UnsupportedOption, message).help(help)
}
