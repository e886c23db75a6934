//! The verdicts on whether the kernels of a file run on a GPU.

use std::collections::{BTreeMap, BTreeSet};

use crate::inspect::CodeFile;
use crate::inspect::coverage::{Coverage, Kernel, Reason, Runs, Tally};
use crate::inspect::index::Index;
use crate::model::{Arch, Code, Diagnostic, FileKind, Severity, Stub, name, text};
use crate::toolkit::driver::Driver;

/// One file checked against one GPU.
pub(crate) struct GpuCheck<'a> {
    pub file: &'a CodeFile,
    pub index: &'a Index,
    pub gpu: Arch,
    pub coverage: Coverage,
}

/// `checks` has each file for each of `gpus` GPUs. `driver` is given if the GPU is this machine's.
pub(crate) fn diagnose(
    checks: &[GpuCheck],
    gpus: usize,
    driver: Option<&Driver>,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for gpu in checks.iter().take(gpus).map(|check| check.gpu) {
        let mut entries = checks.iter().flat_map(|check| &check.file.entries);
        if driver.is_none()
            && gpu.products().is_empty()
            && !entries.any(|entry| entry.arch.sm == gpu.sm)
        {
            let message = format!(
                "fatscope knows of no GPU that is {gpu}, and applies the rules of the known ones"
            );
            let note = Diagnostic::new(Severity::Note, Code::UnknownGpu, message);
            diagnostics
                .push(note.help("check the number; a new GPU also needs a driver that is as new"));
        }
    }
    for rule in [GpuCheck::gap, GpuCheck::doubt, GpuCheck::stubs] {
        diagnostics.extend(checks.iter().filter_map(rule));
    }
    diagnostics.extend(checks.iter().step_by(gpus).filter_map(GpuCheck::unlinked));
    diagnostics.extend(checks.iter().filter_map(|check| check.too_new_for(driver?)));
    diagnostics.dedup();
    diagnostics
}

impl<'a> GpuCheck<'a> {
    /// Of a wheel, each library that has kernels.
    pub fn libraries(&self) -> BTreeMap<&'a str, Tally> {
        let mut by_library: BTreeMap<&str, Vec<&Kernel>> = BTreeMap::new();
        for kernel in self
            .coverage
            .kernels
            .iter()
            .filter(|_| self.file.kind == FileKind::Wheel)
        {
            let member = self
                .file
                .entry(kernel.entry)
                .member
                .name
                .as_deref()
                .unwrap_or_default();
            let archive = member.split_once('(').filter(|_| member.ends_with(')'));
            by_library
                .entry(archive.map_or(member, |(archive, _)| archive))
                .or_default()
                .push(kernel);
        }
        by_library
            .into_iter()
            .map(|(name, kernels)| (name, Tally::of(kernels)))
            .collect()
    }

    fn short_name(&self, kernel: &Kernel) -> String {
        name::shorten(
            &name::without_parameters(&kernel.name(self.index).mangled),
            80,
        )
    }

    /// The first few of them that have a reason of their own.
    fn reasons(&self, runs: Runs) -> impl Iterator<Item = String> {
        let kernels = self
            .coverage
            .kernels
            .iter()
            .filter(move |kernel| kernel.runs == runs);
        kernels
            .filter_map(|kernel| {
                Some(format!(
                    "{1}: {0}",
                    kernel.reason.as_ref()?,
                    self.short_name(kernel)
                ))
            })
            .take(3)
    }

    fn gap(&self) -> Option<Diagnostic> {
        let (path, gpu, tally) = (self.file.path.display(), self.gpu, self.coverage.tally());
        if tally.total() == 0 {
            let message = format!("{path} has no kernel in SASS or PTX, so nothing was checked");
            return Some(Diagnostic::warning(Code::NoKernel, message).about(&self.file.path));
        }
        let message = format!(
            "{path} has no code for {gpu} for {} of its {}",
            text::number(tally.none),
            text::count(tally.total(), "kernel")
        );
        let failing = self
            .coverage
            .kernels
            .iter()
            .filter(|kernel| kernel.runs == Runs::No);
        let cure = failing
            .map(|kernel| kernel.reason.as_ref().and_then(Reason::cure))
            .min()?;
        let rebuild = || {
            format!(
                "build them with -gencode arch={},code={gpu}, or with PTX for an older architecture",
                gpu.compute_name()
            )
        };
        let mut diagnostic = Diagnostic::error(Code::NoCodeForGpu, message)
            .help(cure.map_or_else(rebuild, str::to_owned));
        diagnostic.notes.extend(self.reasons(Runs::No));
        Some(diagnostic.about(&self.file.path))
    }

    fn doubt(&self) -> Option<Diagnostic> {
        let unknown = Some(self.coverage.tally().unknown).filter(|&count| count > 0)?;
        let message = format!(
            "{} does not tell whether {} can run on {}",
            self.file.path.display(),
            text::count(unknown, "kernel"),
            self.gpu
        );
        let mut diagnostic = Diagnostic::warning(Code::UnknownOnGpu, message);
        diagnostic.notes.extend(self.reasons(Runs::Unknown));
        Some(diagnostic.about(&self.file.path))
    }

    /// Many are meant, so they fail nothing.
    fn stubs(&self) -> Option<Diagnostic> {
        let mut stubs = Vec::from_iter(
            self.coverage
                .kernels
                .iter()
                .filter_map(|kernel| Some((kernel, kernel.stub?))),
        );
        stubs.sort_by_key(|&(_, stub)| stub == Stub::Empty);
        let count = Some(stubs.len()).filter(|&count| count > 0)?;
        let message = format!(
            "on {}, {} has {} with no real body",
            self.gpu,
            self.file.path.display(),
            text::count(count, "kernel")
        );
        let mut diagnostic = Diagnostic::new(Severity::Note, Code::StubKernels, message)
            .help("if a body is under #if __CUDA_ARCH__, build for an architecture that has it");
        diagnostic.notes.extend(
            stubs
                .iter()
                .take(3)
                .map(|(kernel, stub)| format!("{}: {}", self.short_name(kernel), stub.title())),
        );
        Some(diagnostic.about(&self.file.path))
    }

    /// Relocatable code counts, as it will run, but not as it is.
    fn unlinked(&self) -> Option<Diagnostic> {
        let entries: BTreeSet<usize> = self
            .coverage
            .kernels
            .iter()
            .map(|kernel| kernel.entry)
            .collect();
        let mut entries = entries.into_iter().map(|entry| self.file.entry(entry));
        entries
            .any(|entry| !entry.is_spare_copy() && entry.is_relocatable() == Some(true))
            .then(|| {
                let message = format!(
                    "{} holds relocatable code, which runs once it is linked",
                    self.file.path.display()
                );
                Diagnostic::new(Severity::Note, Code::NeedsLink, message).about(&self.file.path)
            })
    }

    fn too_new_for(&self, driver: &Driver) -> Option<Diagnostic> {
        let needed = self
            .coverage
            .tally()
            .needs_cuda
            .filter(|&needed| needed > driver.cuda)?;
        let (path, cuda) = (self.file.path.display(), driver.cuda);
        let message =
            format!("{path} needs a driver for CUDA {needed}, and this one is for {cuda}");
        let help = format!(
            "update the driver, or build SASS for {} with CUDA {} and without --concat",
            self.gpu, cuda.major
        );
        Some(
            Diagnostic::error(Code::NoCodeForGpu, message)
                .help(help)
                .about(&self.file.path),
        )
    }
}
