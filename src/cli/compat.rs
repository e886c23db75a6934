//! `fatscope compat`.

use std::collections::BTreeSet;

use super::inspect_args::CompatArgs;
use super::json::compat::{CompatJson, KernelJson, Summary};
use super::json::{self, Placed, Streamed};
use super::messages;
use super::opened_files::OpenedFiles;
use super::result::CommandResult;
use super::stdout::{self, Out};
use crate::engine::shipped::Need;
use crate::inspect::coverage::{Coverage, Kernel, Runs};
use crate::inspect::index::Index;
use crate::inspect::{CodeFile, Depth};
use crate::model::{Arch, Code, Diagnostic, Severity, driver_for_cuda, name, text};
use crate::toolkit::ToolError;
use crate::toolkit::driver::{self, Driver};

/// Kernels listed per status, without `--all`.
const SAMPLE: usize = 10;

/// One file against one GPU.
struct Check<'a> {
    file: &'a CodeFile,
    index: &'a Index,
    gpu: Arch,
    coverage: Coverage,
}

pub(super) fn run(arguments: &CompatArgs) -> CommandResult {
    let (gpus, local) = match &arguments.arch[..] {
        [] => {
            let hint = |error: ToolError| {
                error
                    .to_diagnostic()
                    .help("name the GPU to check with --arch")
            };
            let driver = driver::find().map_err(hint)?;
            (vec![driver.gpu.arch], Some(driver))
        }
        named => (named.to_vec(), None),
    };
    let need = Need {
        architectures: &arguments.arch,
        whole_fatbin: true,
        ..Need::default()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    let loadable = |file: &CodeFile| {
        file.all_entries()
            .filter(|e| !e.is_spare_copy())
            .map(|e| e.index)
            .collect()
    };
    let indices = opened.index(loadable, Depth::Figures, |_| {})?;
    let files = std::mem::take(&mut opened.files);
    let mut checks = Vec::new();
    for (file, index) in files.iter().zip(&indices) {
        for &gpu in &gpus {
            let coverage = Coverage::of(file, index, 0..file.entries.len(), gpu);
            checks.push(Check {
                file,
                index,
                gpu,
                coverage,
            });
        }
    }
    opened
        .diagnostics
        .extend(checks.iter().filter_map(Check::gap));
    let first_gpu = checks.iter().step_by(gpus.len());
    opened
        .diagnostics
        .extend(first_gpu.clone().filter_map(Check::unlinked));
    opened
        .diagnostics
        .extend(checks.iter().filter_map(|check| check.too_new_for(local?)));
    opened.note_opaque_entries(first_gpu.map(|check| check.coverage.opaque_entries).sum());

    if arguments.report.json {
        let kernels = checks.iter().flat_map(|check| {
            check
                .coverage
                .kernels
                .iter()
                .map(|kernel| check.json(kernel))
        });
        let body = CompatJson {
            compatible: !opened.diagnostics.iter().any(Diagnostic::is_error),
            files: checks.iter().map(Check::summary).collect(),
            kernels: Streamed(kernels),
        };
        json::print(&opened.diagnostics, body)?;
    } else {
        let mut out = Out::new();
        checks
            .iter()
            .try_for_each(|check| check.print(&mut out, arguments.all))?;
        out.finish()?;
    }
    opened.conclude()
}

impl<'a> Check<'a> {
    fn gap(&self) -> Option<Diagnostic> {
        if self.coverage.kernels.is_empty() {
            let message = format!(
                "{} has no kernel in SASS or PTX, so nothing was checked",
                self.file.path.display()
            );
            return Some(Diagnostic::warning(Code::NoKernel, message).about(&self.file.path));
        }
        let missing = self.coverage.count(Runs::No);
        let (path, gpu, total) = (
            self.file.path.display(),
            self.gpu,
            self.coverage.kernels.len(),
        );
        let message = format!(
            "{path} has no code for {gpu} for {} of its {}",
            text::number(missing),
            text::count(total, "kernel")
        );
        let help = format!(
            "build them with -gencode arch={},code={gpu}, or with PTX for an older architecture",
            gpu.compute_name()
        );
        (missing > 0).then(|| {
            Diagnostic::error(Code::NoCodeForGpu, message)
                .help(help)
                .about(&self.file.path)
        })
    }

    /// Relocatable code counts, as it will run, but not as it is.
    fn unlinked(&self) -> Option<Diagnostic> {
        let entries: BTreeSet<usize> = self
            .coverage
            .kernels
            .iter()
            .map(|kernel| kernel.entry)
            .collect();
        let is_open = |entry| self.file.entry(entry).is_relocatable() == Some(true);
        entries.into_iter().any(is_open).then(|| {
            let message = format!(
                "{} holds relocatable code, which runs once it is linked",
                self.file.path.display()
            );
            Diagnostic::new(Severity::Note, Code::NeedsLink, message).about(&self.file.path)
        })
    }

    fn too_new_for(&self, driver: &Driver) -> Option<Diagnostic> {
        let kernels = self.coverage.kernels.iter();
        let needed = kernels
            .filter_map(|kernel| kernel.needs_cuda(self.file))
            .max()?;
        (needed > driver.cuda).then(|| {
            let (path, cuda) = (self.file.path.display(), driver.cuda);
            let message =
                format!("{path} needs a driver for CUDA {needed}, and this one is for {cuda}");
            let help = format!(
                "update the driver, or build SASS for {} without --concat",
                self.gpu
            );
            Diagnostic::error(Code::NoCodeForGpu, message)
                .help(help)
                .about(&self.file.path)
        })
    }

    fn summary(&self) -> Summary<'a> {
        let [sass, jit, none] =
            [Runs::Sass, Runs::Jit, Runs::No].map(|runs| self.coverage.count(runs));
        Summary {
            path: json::path(&self.file.path),
            gpu: self.gpu,
            sass,
            jit,
            none,
        }
    }

    fn json(&self, kernel: &'a Kernel) -> Placed<'a, KernelJson<'a>> {
        let (name, entry) = (self.index.name(kernel.name), self.file.entry(kernel.entry));
        let needs_cuda = kernel.needs_cuda(self.file);
        let item = KernelJson {
            name: &name.mangled,
            demangled: name.readable(),
            gpu: self.gpu,
            status: kernel.runs.slug(),
            arch: (kernel.runs != Runs::No).then_some(entry.arch),
            built_for: &kernel.built_for,
            needs_cuda,
            needs_driver: needs_cuda.and_then(driver_for_cuda),
        };
        Placed::new(item, entry)
    }

    fn print(&self, out: &mut Out, all: bool) -> std::io::Result<()> {
        let style = if self.coverage.count(Runs::No) > 0 {
            messages::BAD
        } else {
            messages::STRONG
        };
        out.line(
            style,
            &format!(
                "{} on {}: {}",
                self.file.path.display(),
                self.gpu,
                self.coverage.summary()
            ),
        )?;
        let is_short = self.coverage.kernels.len() <= SAMPLE;
        let sample = |kernels: &'_ [Kernel]| match kernels[0].runs {
            _ if all || is_short => kernels.len(),
            Runs::Sass => 0,
            Runs::Jit | Runs::No => kernels.len().min(SAMPLE),
        };
        let groups = self.coverage.kernels.chunk_by(|a, b| a.runs == b.runs);
        let shown: Vec<&Kernel> = groups
            .flat_map(|kernels| &kernels[..sample(kernels)])
            .collect();
        if shown.is_empty() {
            return Ok(());
        }
        let width = stdout::name_width(56);
        let cells = |kernel: &&Kernel| {
            let member = self
                .file
                .entry(kernel.entry)
                .member
                .name
                .clone()
                .unwrap_or_default();
            let readable = name::shorten(self.index.name(kernel.name).readable(), width);
            [
                kernel.runs.title().to_owned(),
                kernel.how(self.file),
                member,
                readable,
            ]
        };
        out.table(["runs as", "from", "member", "kernel"], &shown, cells)?;
        match self.coverage.kernels.len() - shown.len() {
            0 => Ok(()),
            rest => out.line(
                messages::FAINT,
                &format!("and {} more; --all lists them", text::number(rest)),
            ),
        }
    }
}
