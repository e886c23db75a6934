//! Finds the GPUs that an input supports, by checking it against each known one.

use std::collections::BTreeSet;
use std::iter::zip;

use super::compat::{self, GpuCheck};
use crate::inspect::coverage::{CoverageScope, GpuCoverage, JitOutcomes, KernelCounts};
use crate::model::{
    Arch, Cancelled, CheckOutcome, CheckVerdict, CodeKind, Diagnostic, DiagnosticCode, text,
};
use crate::toolkit::ToolContext;

/// The result of all files on one GPU.
pub(crate) struct GpuSupport {
    pub gpu: Arch,
    pub outcome: CheckOutcome,
    pub counts: KernelCounts,
}

pub(crate) struct GpuSurvey {
    /// The known GPUs and those that the input has SASS for, oldest first.
    pub gpus: Vec<GpuSupport>,
    pub verdict: CheckVerdict,
}

impl GpuSurvey {
    /// Adds its own diagnostics to those of reading the files. It fails if no GPU is supported.
    pub fn of(
        files: &[CoverageScope],
        diagnostics: &mut Vec<Diagnostic>,
        context: ToolContext,
    ) -> Result<Self, Cancelled> {
        diagnostics.extend(files.iter().flat_map(compat::unread_members));
        let mut gpus = Vec::new();
        let mut open_gpus = Vec::new();
        let mut gaps = Vec::new();
        for gpu in candidates(files) {
            let (counts, found) = check(files, gpu, context)?;
            let own = compat::verdict(counts, &found);
            if own.outcome() == CheckOutcome::Incomplete {
                open_gpus.push(gpu);
                gaps.extend_from_slice(own.unchecked());
            }
            let of_reading = compat::verdict(counts, diagnostics).outcome();
            gpus.push(GpuSupport {
                gpu,
                outcome: own.outcome().max(of_reading),
                counts,
            });
        }
        diagnostics.extend(open_question(&open_gpus, &gaps));
        diagnostics.extend(no_gpu_or_no_kernel(&gpus));
        let counts = gpus.iter().map(|support| support.counts);
        let most = counts.max_by_key(KernelCounts::checked).unwrap_or_default();
        let verdict = compat::verdict(most, diagnostics);
        Ok(Self { gpus, verdict })
    }

    /// Returns the GPUs with this outcome. An input with no kernel names none.
    pub fn with_outcome(&self, outcome: CheckOutcome) -> impl Iterator<Item = Arch> {
        let gpus = self.gpus.iter();
        gpus.filter(move |it| it.outcome == outcome && it.counts.total() > 0)
            .map(|it| it.gpu)
    }
}

fn candidates(files: &[CoverageScope]) -> BTreeSet<Arch> {
    let entries = files.iter().flat_map(|scope| &scope.file.entries);
    let sass = entries.filter(|entry| entry.kind == CodeKind::Sass);
    let built_for = sass.map(|entry| Arch::plain(entry.arch.sm));
    Arch::known_gpus().chain(built_for).collect()
}

/// Runs ptxas only if nothing else rules the GPU out.
fn check(
    files: &[CoverageScope],
    gpu: Arch,
    context: ToolContext,
) -> Result<(KernelCounts, Vec<Diagnostic>), Cancelled> {
    context.limits.cancel.check()?;
    let without_ptxas = |scope| GpuCoverage::of(scope, gpu, &JitOutcomes::new());
    let mut coverages = Vec::from_iter(files.iter().map(without_ptxas));
    if coverages.iter().all(|it| it.counts().none == 0) {
        for (scope, coverage) in zip(files, &mut coverages) {
            compat::check_ptx(scope, gpu, coverage, context)?;
        }
    }
    let checks = zip(files, coverages).map(|(scope, coverage)| GpuCheck {
        file: scope.file,
        index: scope.index,
        gpu,
        coverage,
    });
    let checks = Vec::from_iter(checks);
    Ok((compat::total(&checks), compat::failures_and_gaps(&checks)))
}

/// Makes one warning of what was left unchecked on each GPU.
fn open_question(gpus: &[Arch], gaps: &[Diagnostic]) -> Option<Diagnostic> {
    let first = gaps.first()?;
    let gpus = text::list(gpus, 24);
    let message = format!("it is not known whether the input runs on {gpus}");
    let mut warning = Diagnostic::warning(DiagnosticCode::UnknownOnGpu, message);
    warning.notes.push(first.message.clone());
    warning.notes.extend_from_slice(&first.notes);
    warning.help.clone_from(&first.help);
    Some(warning)
}

fn no_gpu_or_no_kernel(gpus: &[GpuSupport]) -> Option<Diagnostic> {
    if gpus.iter().all(|it| it.counts.total() == 0) {
        let message = "the input has no kernel in SASS or PTX, so nothing was checked";
        return Some(Diagnostic::warning(DiagnosticCode::NoKernel, message));
    }
    if gpus.iter().any(|it| it.outcome != CheckOutcome::Fail) {
        return None;
    }
    let nearest = gpus.iter().min_by_key(|it| it.counts.none)?;
    let message = "no known GPU runs all kernels of the input";
    let error = Diagnostic::error(DiagnosticCode::NoCodeForGpu, message)
        .note(format!("on {}, {}", nearest.gpu, nearest.counts.summary()))
        .help(format!("--arch {} lists the kernels", nearest.gpu));
    Some(error)
}
