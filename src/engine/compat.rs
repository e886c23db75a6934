//! Diagnoses whether the kernels of a file run on a GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::jit_check;
use crate::inspect::coverage::{
    CoverageScope, GpuCoverage, JitOutcomes, KernelCounts, KernelCoverage, NoCodeReason, RunMode,
};
use crate::inspect::index::FunctionIndex;
use crate::inspect::{CodeFile, FileMember};
use crate::model::occupancy::MAX_PORTABLE_CLUSTER;
use crate::model::{
    Arch, Cancelled, CheckVerdict, Diagnostic, DiagnosticCode, FileKind, Severity, StubKind, name,
    text,
};
use crate::toolkit::ToolContext;
use crate::toolkit::driver::GpuDriver;

/// One file checked against one GPU.
pub(crate) struct GpuCheck<'a> {
    pub file: &'a CodeFile,
    pub index: &'a FunctionIndex,
    pub gpu: Arch,
    pub coverage: GpuCoverage,
}

/// Asks ptxas about the PTX that `coverage` takes on trust, and corrects it by the answers.
pub(super) fn check_ptx(
    scope: &CoverageScope,
    gpu: Arch,
    coverage: &mut GpuCoverage,
    context: ToolContext,
) -> Result<(), Cancelled> {
    if !coverage.jit_entries.is_empty() {
        let outcomes = jit_check::outcomes(scope.file, &coverage.jit_entries, gpu, context)?;
        *coverage = GpuCoverage::of(scope, gpu, &outcomes);
    }
    Ok(())
}

/// Counts the kernels of several checks together.
pub(crate) fn total<'a>(checks: impl IntoIterator<Item = &'a GpuCheck<'a>>) -> KernelCounts {
    let checks = checks.into_iter();
    KernelCounts::of(checks.flat_map(|check| &check.coverage.kernels))
}

/// Takes all diagnostics of the run, including those of reading the files.
pub(crate) fn verdict(counts: KernelCounts, diagnostics: &[Diagnostic]) -> CheckVerdict {
    use DiagnosticCode::{DeviceLinkMissing, NoCodeForGpu};
    let failures = [NoCodeForGpu, DeviceLinkMissing];
    CheckVerdict::new((counts.checked(), "kernel"), &failures, diagnostics)
}

/// Returns the diagnostics that decide the verdict on a GPU.
pub(super) fn failures_and_gaps(checks: &[GpuCheck]) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for rule in [
        GpuCheck::missing_code,
        GpuCheck::unknown_support,
        GpuCheck::opaque_code,
    ] {
        diagnostics.extend(checks.iter().filter_map(rule));
    }
    diagnostics
}

/// Warns about the members that have device code, but no entry for it.
pub(crate) fn unread_members(scope: &CoverageScope) -> Vec<Diagnostic> {
    let file = scope.file;
    let is_whole_file = scope.entries.len() == file.entries.len();
    let warning = |member: &FileMember| {
        let (reason, help) = if file.is_python() && file.fatbins.is_empty() {
            (
                "it has no code",
                "give its kernels signatures with --instantiate",
            )
        } else if file.kind == FileKind::Source && file.fatbins.is_empty() {
            (
                "it was not compiled",
                "check its object, or install a toolkit",
            )
        } else if member.is_hidden_by_host_lto() {
            let reason = "its device code is inside the intermediate code of -flto";
            (reason, "check the program that is linked from it")
        } else if member.entries.is_empty() && member.has_clang_offload() {
            let reason = "its device code is in Clang's offload format";
            (reason, "check the program that is linked from it")
        } else {
            return None;
        };
        let message = format!("{} was not checked: {reason}", file.label_of(member));
        let warning = Diagnostic::warning(DiagnosticCode::NotChecked, message);
        Some(warning.help(help).about(&file.path))
    };
    let members = file.members.iter().filter(|_| is_whole_file);
    members.filter_map(warning).collect()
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
    diagnostics.extend(failures_and_gaps(checks));
    for rule in [
        GpuCheck::no_kernel,
        GpuCheck::large_clusters,
        GpuCheck::unused_kernels,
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
    pub fn of(
        scope: &CoverageScope<'a>,
        gpu: Arch,
        context: ToolContext,
    ) -> Result<Self, Cancelled> {
        let mut coverage = GpuCoverage::of(scope, gpu, &JitOutcomes::new());
        check_ptx(scope, gpu, &mut coverage, context)?;
        Ok(Self {
            file: scope.file,
            index: scope.index,
            gpu,
            coverage,
        })
    }

    /// Counts the kernels of each library in a package. Other files give an empty map.
    pub fn libraries(&self) -> BTreeMap<&'a str, KernelCounts> {
        let mut by_library: BTreeMap<&str, Vec<&KernelCoverage>> = BTreeMap::new();
        if !self.file.kind.is_package() {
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

    fn no_kernel(&self) -> Option<Diagnostic> {
        if !self.coverage.kernels.is_empty() {
            return None;
        }
        let path = self.file.path.display();
        let message = format!("{path} has no kernel in SASS or PTX, so nothing was checked");
        Some(Diagnostic::warning(DiagnosticCode::NoKernel, message).about(&self.file.path))
    }

    fn missing_code(&self) -> Option<Diagnostic> {
        let path = self.file.path.display();
        let gpu = self.gpu;
        let tally = self.coverage.counts();
        let has_reason = self.reasons(RunMode::No).next().is_some();
        let message = format!(
            "{path} has no code {} {gpu} for {} of its {}",
            if has_reason { "that runs on" } else { "for" },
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
        let message = format!("it is not known whether {kernels} of {path} can run on {gpu}");
        let mut diagnostic = Diagnostic::warning(DiagnosticCode::UnknownOnGpu, message);
        diagnostic.notes.extend(self.reasons(RunMode::Unknown));
        let mut kernels = self.kernels_with(RunMode::Unknown);
        let fix = kernels.find_map(|kernel| kernel.reason.as_ref()?.fix());
        diagnostic.help = fix.map(str::to_owned);
        Some(diagnostic.about(&self.file.path))
    }

    fn opaque_code(&self) -> Option<Diagnostic> {
        let entries = &self.coverage.opaque_entries;
        if entries.is_empty() {
            return None;
        }
        let fatbins = text::count(entries.len(), "fatbin");
        let path = self.file.path.display();
        let message = format!("not checked: {fatbins} of {path} with only opaque code");
        let labels = entries.iter().map(|&entry| self.file.entry(entry).label());
        let warning = Diagnostic::warning(DiagnosticCode::OpaqueEntries, message)
            .note(format!("the code is in {}", text::list(labels, 3)))
            .help("check the program that is linked from it, or the output of `fatscope link -o X.cubin`");
        Some(warning.about(&self.file.path))
    }

    /// This is only a note, because the file does not show whether the host allows such clusters.
    fn large_clusters(&self) -> Option<Diagnostic> {
        let kernels = self.coverage.kernels.iter();
        let large =
            kernels.filter(|it| it.runs != RunMode::No && it.cluster > MAX_PORTABLE_CLUSTER);
        let large = Vec::from_iter(large);
        if large.is_empty() {
            return None;
        }
        let message = format!(
            "{} has {} with clusters of more than {MAX_PORTABLE_CLUSTER} blocks",
            self.file.path.display(),
            text::count(large.len(), "kernel")
        );
        let help = "the host must set cudaFuncAttributeNonPortableClusterSizeAllowed, \
                    and not every GPU allows such a size";
        let mut note = Diagnostic::new(Severity::Note, DiagnosticCode::LargeCluster, message);
        for kernel in large.iter().take(3) {
            note = note.note(format!("{}: {}", self.short_name(kernel), kernel.cluster));
        }
        Some(note.help(help).about(&self.file.path))
    }

    fn unused_kernels(&self) -> Option<Diagnostic> {
        let unused = Some(self.coverage.counts().unused).filter(|&count| count > 0)?;
        let message = format!(
            "{} has {} for GPUs other than {}",
            self.file.path.display(),
            text::count(unused, "kernel"),
            self.gpu
        );
        let note = Diagnostic::new(Severity::Note, DiagnosticCode::UnusedKernels, message).note(
            "this library is known to choose its kernels by GPU, so these are taken as unused",
        );
        Some(note.about(&self.file.path))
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
        let needed = self.coverage.min_cuda_of_code.filter(|&it| it > cuda)?;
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
