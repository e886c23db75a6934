//! The JSON of `fatscope compat`.

use std::borrow::Cow;

use serde::Serialize;

use super::InEntryJson;
use super::verdict::VerdictJson;
use crate::engine::compat::GpuCheck;
use crate::engine::gpu_survey::{GpuSupport, GpuSurvey};
use crate::inspect::coverage::{KernelCounts, KernelCoverage, RunMode};
use crate::model::{Arch, CheckOutcome, StubKind, Version, driver_for_cuda};

#[derive(Serialize)]
pub(in crate::cli) struct CompatJson<'a, K> {
    pub compatible: bool,
    pub verdict: VerdictJson,
    pub files: Vec<FileCoverageJson<'a>>,
    pub kernels: K,
}

#[derive(Serialize)]
pub(in crate::cli) struct GpuSurveyJson {
    compatible: bool,
    verdict: VerdictJson,
    supported: Vec<Arch>,
    gpus: Vec<GpuSupportJson>,
}

#[derive(Serialize)]
struct GpuSupportJson {
    gpu: Arch,
    outcome: &'static str,
    #[serde(flatten)]
    counts: Counts,
}

impl GpuSurveyJson {
    pub fn new(survey: &GpuSurvey) -> Self {
        let row = |support: &GpuSupport| GpuSupportJson {
            gpu: support.gpu,
            outcome: support.outcome.slug(),
            counts: support.counts.into(),
        };
        Self {
            compatible: survey.verdict.is_pass(),
            verdict: VerdictJson::from(&survey.verdict),
            supported: survey.with_outcome(CheckOutcome::Pass).collect(),
            gpus: survey.gpus.iter().map(row).collect(),
        }
    }
}

#[derive(Serialize)]
pub(in crate::cli) struct FileCoverageJson<'a> {
    path: Cow<'a, str>,
    gpu: Arch,
    #[serde(flatten)]
    counts: Counts,
    libraries: Vec<Library<'a>>,
}

#[derive(Serialize)]
struct Library<'a> {
    member: &'a str,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize)]
struct Counts {
    sass: usize,
    jit: usize,
    none: usize,
    unknown: usize,
    unused: usize,
    stubs: usize,
    needs_cuda: Option<Version>,
    needs_driver: Option<u32>,
}

impl From<KernelCounts> for Counts {
    fn from(tally: KernelCounts) -> Self {
        Self {
            sass: tally.sass,
            jit: tally.jit,
            none: tally.none,
            unknown: tally.unknown,
            unused: tally.unused,
            stubs: tally.stubs,
            needs_cuda: tally.min_cuda,
            needs_driver: tally.min_cuda.and_then(driver_for_cuda),
        }
    }
}

#[derive(Serialize)]
pub(in crate::cli) struct KernelJson<'a> {
    name: &'a str,
    demangled: &'a str,
    gpu: Arch,
    status: &'static str,
    reason: Option<String>,
    arch: Option<Arch>,
    virtual_arch: Option<String>,
    built_for: &'a [Arch],
    stub: Option<&'static str>,
    largest_block: Option<u32>,
    linked_at_load: bool,
    needs_cuda: Option<Version>,
    needs_driver: Option<u32>,
}

impl<'a> FileCoverageJson<'a> {
    pub fn new(check: &GpuCheck<'a>) -> Self {
        let tallies = check.libraries().into_iter();
        let libraries = tallies.map(|(member, tally)| Library {
            member,
            counts: tally.into(),
        });
        Self {
            path: super::path(&check.file.path),
            gpu: check.gpu,
            counts: Counts::from(check.coverage.counts()),
            libraries: libraries.collect(),
        }
    }
}

impl<'a> KernelJson<'a> {
    pub fn new(check: &GpuCheck<'a>, kernel: &'a KernelCoverage) -> InEntryJson<'a, Self> {
        let name = kernel.name(check.index);
        let entry = check.file.entry(kernel.entry);
        let item = Self {
            name: &name.mangled,
            demangled: name.demangled(),
            gpu: check.gpu,
            status: kernel.runs.slug(),
            reason: kernel.reason.as_ref().map(ToString::to_string),
            arch: (kernel.runs >= RunMode::Jit).then_some(entry.arch),
            virtual_arch: kernel.virtual_arch.map(Arch::compute_name),
            built_for: &kernel.built_for,
            stub: kernel.stub.map(StubKind::slug),
            largest_block: kernel.largest_block,
            linked_at_load: kernel.is_relinked,
            needs_cuda: kernel.min_cuda,
            needs_driver: kernel.min_cuda.and_then(driver_for_cuda),
        };
        InEntryJson::new(item, entry)
    }
}
