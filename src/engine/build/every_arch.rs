//! Gives the verdict on a build's device link, which nvcc runs once for each architecture.

use std::path::Path;
use std::time::Instant;

use super::output::ArchVerdict;
use super::{BuildOptions, BuildOutput, BuildRequest, build_for_each, run};
use crate::explain;
use crate::model::{Arch, Backend, Diagnostic, Severity, text};
use crate::toolkit::{ToolContext, ToolError, ToolProgress};

/// Builds the request, and then links it for the other architectures of its build, unless the user
/// named one. The result is that of the first architecture that fails, if any does.
///
/// `on_unchecked` gets the code of the first link while its checks or the other links still run.
pub(crate) fn build_with_verdict(
    request: &BuildRequest,
    first_source: Option<&Path>,
    context: ToolContext,
    on_unchecked: &(dyn Fn(BuildOutput) + Sync),
) -> Result<BuildOutput, ToolError> {
    let started = Instant::now();
    let options = BuildOptions {
        first_source,
        ..BuildOptions::default()
    };
    let mut first = run::build_with_early_result(request, options, context, on_unchecked)?;
    let Some(link) = first.plan().and_then(|plan| plan.set.device_link.clone()) else {
        return Ok(first);
    };
    first.arch_verdicts = vec![first.own_verdict()];
    if !first.is_successful() {
        return Ok(first);
    }
    let mut others: Vec<Arch> = link.targets.architectures();
    others.retain(|&arch| request.set.arch.is_none() && arch != first.arch);
    let known = first.tool.architectures();
    let is_supported = |arch: &Arch| {
        request.set.backend != Backend::Driver && known.iter().any(|own| own.sm == arch.sm)
    };
    let (others, unsupported): (Vec<Arch>, Vec<Arch>) = others.into_iter().partition(is_supported);
    let linker = first.tool.to_string();
    let mut remarks = Vec::from_iter(explain::unsupported_architectures(&unsupported, &linker));
    if request.set.arch.is_none() && link.targets.is_open() {
        remarks.push(explain::unknown_architectures(&link.targets, first.arch));
    }

    let mut output = first;
    if !others.is_empty() {
        on_unchecked(output.without_checks());
        context.stage(format!("linking for {}", text::list(&others, 3)));
        let quiet = ToolContext {
            observer: &|progress| {
                if matches!(progress, ToolProgress::Read(_)) {
                    (context.observer)(progress);
                }
            },
            ..context
        };
        output = merge(output, build_for_each(request, &others, quiet)?);
        output.elapsed = started.elapsed();
    }
    if output.is_successful() {
        remarks.extend(
            link.host_link_command
                .as_deref()
                .map(explain::host_link_not_checked),
        );
    }
    output.diagnostics.append(&mut remarks);
    output.diagnostics.sort_by_key(|one| one.severity);
    Ok(output)
}

/// Returns the first output that failed, or else `first`, with the problems of all the others.
fn merge(first: BuildOutput, others: Vec<BuildOutput>) -> BuildOutput {
    let mut outputs = vec![first];
    outputs.extend(others);
    let mut verdicts: Vec<ArchVerdict> = outputs.iter().map(BuildOutput::own_verdict).collect();
    verdicts.sort_by_key(|verdict| verdict.arch);

    let failed = outputs.iter().position(|output| !output.is_successful());
    let mut shown = outputs.remove(failed.unwrap_or(0));
    if failed.is_some() {
        shown.arch_reason = Some("the build's link fails for it".to_owned());
    }
    let mut problems: Vec<(Diagnostic, Vec<Arch>)> = Vec::new();
    for output in std::iter::once(&shown).chain(&outputs) {
        let is_shown = output.arch == shown.arch;
        for diagnostic in &output.diagnostics {
            let is_same = |known: &Diagnostic| {
                known.message == diagnostic.message && known.location == diagnostic.location
            };
            if let Some((_, archs)) = problems.iter_mut().find(|(known, _)| is_same(known)) {
                archs.push(output.arch);
            } else if is_shown || diagnostic.severity != Severity::Note {
                let mut diagnostic = diagnostic.clone();
                // A fix applies to the link that is shown.
                diagnostic.fix = diagnostic.fix.filter(|_| is_shown);
                problems.push((diagnostic, vec![output.arch]));
            }
        }
    }
    shown.diagnostics.clear();
    let all = text::list(verdicts.iter().map(|verdict| verdict.arch), 12);
    for (mut diagnostic, mut archs) in problems {
        if diagnostic.severity != Severity::Note && archs.len() < verdicts.len() {
            archs.sort();
            let own = text::list(archs, 12);
            let note = format!("the build links for {all}, and this happens for {own}");
            diagnostic.notes.push(note);
        }
        shown.diagnostics.push(diagnostic);
    }
    shown.arch_verdicts = verdicts;
    shown
}

impl BuildOutput {
    fn own_verdict(&self) -> ArchVerdict {
        ArchVerdict {
            arch: self.arch,
            is_linked: self.is_successful(),
        }
    }

    /// Returns a copy that has the code, but not the symbols or the diagnostics.
    fn without_checks(&self) -> Self {
        let request = self.request.clone();
        Self {
            arch_reason: self.arch_reason.clone(),
            arch_verdicts: self.arch_verdicts.clone(),
            product: self.product.clone(),
            log: self.log.clone(),
            elapsed: self.elapsed,
            ..Self::new(request, self.steps.clone(), self.tool.clone(), self.arch)
        }
    }
}
