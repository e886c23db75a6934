//! Diagnoses whether the kernels of a file run on a GPU.

use std::collections::{BTreeMap, BTreeSet};

use crate::inspect::CodeFile;
use crate::inspect::coverage::{GpuCoverage, KernelCounts, KernelCoverage, NoCodeReason, RunMode};
use crate::inspect::index::FunctionIndex;
use crate::model::{Arch, Diagnostic, DiagnosticCode, FileKind, Severity, StubKind, name, text};
use crate::toolkit::driver::GpuDriver;

/// One file checked against one GPU.
pub(crate) struct GpuCheck<'a> {
    pub file: &'a CodeFile,
    pub index: &'a FunctionIndex,
    pub gpu: Arch,
    pub coverage: GpuCoverage,
}

/// Returns the diagnostics for `checks`, which has `gpus` consecutive checks for each file.
/// `driver` is given if the GPU is the local one.
pub(crate) fn diagnose(
    checks: &[GpuCheck],
    gpus: usize,
    driver: Option<&GpuDriver>,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for gpu in checks.iter().take(gpus).map(|check| check.gpu) {
        let mut entries = checks.iter().flat_map(|check| &check.file.entries);
        if driver.is_none()
            && gpu.products().is_empty()
            && !entries.any(|entry| entry.arch.sm == gpu.sm)
        {
            let message = format!("no known GPU is {gpu}, so the rules for known GPUs are applied");
            let note = Diagnostic::new(Severity::Note, DiagnosticCode::UnknownGpu, message);
            diagnostics.push(note.help("check the number; a new GPU also needs a recent driver"));
        }
    }
    for rule in [
        GpuCheck::missing_code,
        GpuCheck::unknown_support,
        GpuCheck::stubs,
    ] {
        diagnostics.extend(checks.iter().filter_map(rule));
    }
    diagnostics.extend(checks.iter().step_by(gpus).filter_map(GpuCheck::unlinked));
    diagnostics.extend(checks.iter().filter_map(|check| check.too_new_for(driver?)));
    diagnostics.dedup();
    diagnostics
}

impl<'a> GpuCheck<'a> {
    /// Counts the kernels of each library in a wheel. Other files give an empty map.
    pub fn libraries(&self) -> BTreeMap<&'a str, KernelCounts> {
        let mut by_library: BTreeMap<&str, Vec<&KernelCoverage>> = BTreeMap::new();
        if self.file.kind != FileKind::Wheel {
            return BTreeMap::new();
        }
        for kernel in &self.coverage.kernels {
            let entry = self.file.entry(kernel.entry);
            let member = entry.member.name.as_deref().unwrap_or_default();
            let archive = member.split_once('(').filter(|_| member.ends_with(')'));
            let library = archive.map_or(member, |(archive, _)| archive);
            by_library.entry(library).or_default().push(kernel);
        }
        let libraries = by_library.into_iter();
        libraries
            .map(|(name, all)| (name, KernelCounts::of(all)))
            .collect()
    }

    fn short_name(&self, kernel: &KernelCoverage) -> String {
        let readable = name::without_parameters(&kernel.name(self.index).mangled);
        name::shorten(&readable, 80)
    }

    fn kernels_with(&self, runs: RunMode) -> impl Iterator<Item = &KernelCoverage> {
        let kernels = self.coverage.kernels.iter();
        kernels.filter(move |kernel| kernel.runs == runs)
    }

    /// Describes the first three kernels with this result that have a specific reason.
    fn reasons(&self, runs: RunMode) -> impl Iterator<Item = String> {
        let reasons = self.kernels_with(runs).filter_map(|kernel| {
            let reason = kernel.reason.as_ref()?;
            Some(format!("{}: {reason}", self.short_name(kernel)))
        });
        reasons.take(3)
    }

    fn missing_code(&self) -> Option<Diagnostic> {
        let path = self.file.path.display();
        let gpu = self.gpu;
        let tally = self.coverage.counts();
        if tally.total() == 0 {
            let message = format!("{path} has no kernel in SASS or PTX, so nothing was checked");
            return Some(
                Diagnostic::warning(DiagnosticCode::NoKernel, message).about(&self.file.path),
            );
        }
        let message = format!(
            "{path} has no code for {gpu} for {} of its {}",
            text::number(tally.none),
            text::count(tally.total(), "kernel")
        );
        let failing = self.kernels_with(RunMode::No);
        let remedies = failing.map(|kernel| kernel.reason.as_ref().and_then(NoCodeReason::fix));
        let help = match remedies.min()? {
            Some(remedy) => remedy.to_owned(),
            None => format!(
                "build them with -gencode arch={},code={gpu}, or with PTX for an older architecture",
                gpu.compute_name()
            ),
        };
        let mut diagnostic = Diagnostic::error(DiagnosticCode::NoCodeForGpu, message).help(help);
        let mut reasons = self.kernels_with(RunMode::No).map(|kernel| &kernel.reason);
        if reasons.all(|reason| *reason == Some(NoCodeReason::NoDeviceLink)) {
            diagnostic.code = DiagnosticCode::DeviceLinkMissing;
            diagnostic.message = format!("{path} has code compiled with -rdc, and no device link");
        }
        diagnostic.notes.extend(self.reasons(RunMode::No));
        Some(diagnostic.about(&self.file.path))
    }

    fn unknown_support(&self) -> Option<Diagnostic> {
        let unknown = Some(self.coverage.counts().unknown).filter(|&count| count > 0)?;
        let path = self.file.path.display();
        let kernels = text::count(unknown, "kernel");
        let gpu = self.gpu;
        let message = format!("{path} does not record whether {kernels} can run on {gpu}");
        let mut diagnostic = Diagnostic::warning(DiagnosticCode::UnknownOnGpu, message);
        diagnostic.notes.extend(self.reasons(RunMode::Unknown));
        Some(diagnostic.about(&self.file.path))
    }

    /// Reports stub kernels. This is only a note, because many stubs are intentional.
    fn stubs(&self) -> Option<Diagnostic> {
        let kernels = self.coverage.kernels.iter();
        let stubs = kernels.filter_map(|kernel| Some((kernel, kernel.stub?)));
        let mut stubs: Vec<_> = stubs.collect();
        stubs.sort_by_key(|&(_, stub)| stub == StubKind::Empty);
        let count = Some(stubs.len()).filter(|&count| count > 0)?;
        let path = self.file.path.display();
        let kernels = text::count(count, "kernel");
        let message = format!("on {}, {path} has {kernels} with no real body", self.gpu);
        let mut diagnostic = Diagnostic::new(Severity::Note, DiagnosticCode::StubKernels, message)
            .help("if a body is under #if __CUDA_ARCH__, build for an architecture that has it");
        for (kernel, stub) in stubs.iter().take(3) {
            diagnostic = diagnostic.note(format!("{}: {}", self.short_name(kernel), stub.title()));
        }
        Some(diagnostic.about(&self.file.path))
    }

    /// Reports relocatable code. It counts as runnable, but must be linked first.
    fn unlinked(&self) -> Option<Diagnostic> {
        let kernels = self.coverage.kernels.iter();
        let entries: BTreeSet<usize> = kernels.map(|kernel| kernel.entry).collect();
        let mut entries = entries.into_iter().map(|entry| self.file.entry(entry));
        if !entries
            .any(|entry| !entry.is_relocatable_copy() && entry.is_relocatable() == Some(true))
        {
            return None;
        }
        let path = self.file.path.display();
        let message =
            format!("{path} contains relocatable code, which must be linked before it can run");
        Some(
            Diagnostic::new(Severity::Note, DiagnosticCode::NeedsLink, message)
                .about(&self.file.path),
        )
    }

    fn too_new_for(&self, driver: &GpuDriver) -> Option<Diagnostic> {
        let cuda = driver.cuda;
        let tally = self.coverage.counts();
        let needed = tally.min_cuda.filter(|&needed| needed > cuda)?;
        let path = self.file.path.display();
        let message =
            format!("{path} needs a driver for CUDA {needed}, and this one is for {cuda}");
        let help = format!(
            "update the driver, or build SASS for {} with CUDA {} and without --concat",
            self.gpu, cuda.major
        );
        let diagnostic = Diagnostic::error(DiagnosticCode::NoCodeForGpu, message).help(help);
        Some(diagnostic.about(&self.file.path))
    }
}
