//! One file against one GPU: its diagnostics and its JSON.

use std::collections::{BTreeMap, BTreeSet};

use crate::cli::json::compat::{Counts, KernelJson, Library, Summary};
use crate::cli::json::{self, Placed};
use crate::inspect::CodeFile;
use crate::inspect::coverage::Reason;
use crate::inspect::coverage::{Coverage, Kernel, Runs, Tally};
use crate::inspect::index::Index;
use crate::model::{Arch, Code, Diagnostic, FileKind, Severity, Stub, driver_for_cuda, name, text};
use crate::toolkit::driver::Driver;

pub(super) struct Check<'a> {
    pub file: &'a CodeFile,
    pub index: &'a Index,
    pub gpu: Arch,
    pub coverage: Coverage,
}

impl<'a> Check<'a> {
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

    pub fn gap(&self) -> Option<Diagnostic> {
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

    pub fn doubt(&self) -> Option<Diagnostic> {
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
    pub fn stubs(&self) -> Option<Diagnostic> {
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
    pub fn unlinked(&self) -> Option<Diagnostic> {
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

    pub fn too_new_for(&self, driver: &Driver) -> Option<Diagnostic> {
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

    pub fn summary(&self) -> Summary<'a> {
        let libraries = self.libraries().into_iter().map(|(member, tally)| Library {
            member,
            counts: tally.into(),
        });
        Summary {
            path: json::path(&self.file.path),
            gpu: self.gpu,
            counts: Counts::from(self.coverage.tally()),
            libraries: libraries.collect(),
        }
    }

    pub fn json(&self, kernel: &'a Kernel) -> Placed<'a, KernelJson<'a>> {
        let (name, entry) = (kernel.name(self.index), self.file.entry(kernel.entry));
        let item = KernelJson {
            name: &name.mangled,
            demangled: name.readable(),
            gpu: self.gpu,
            status: kernel.runs.slug(),
            reason: kernel.reason.as_ref().map(ToString::to_string),
            arch: (kernel.runs >= Runs::Jit).then_some(entry.arch),
            virtual_arch: kernel.virtual_arch.map(Arch::compute_name),
            built_for: &kernel.built_for,
            stub: kernel.stub.map(Stub::slug),
            largest_block: kernel.largest_block,
            linked_at_load: kernel.is_relinked,
            needs_cuda: kernel.needs_cuda,
            needs_driver: kernel.needs_cuda.and_then(driver_for_cuda),
        };
        Placed::new(item, entry)
    }
}
