//! Finds which of a file's kernels run on a GPU, and how. `docs/gpu.md` has the driver's rules.

mod dispatch;
mod fatbin;
mod host;
mod jit;
mod kernel;
mod limits;
mod opaque;
mod relink;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub(crate) use fatbin::loaded_entry;
pub(crate) use host::HostSymbolTables;
pub(crate) use jit::{JitOutcome, JitOutcomes};
pub(crate) use kernel::{KernelCoverage, NoCodeReason, RunMode, describe_driver};
pub(crate) use limits::MAX_STACK;

use super::index::FunctionIndex;
use super::{CodeFile, Fatbin};
use crate::format::host::FatbinSectionKind;
use crate::model::{Arch, CodeKind, Linkage, Version, cuda_for_gpu, text};
use fatbin::FatbinLoader;

/// The part of a file to judge. `index` needs the depth `SymbolDepth::Loading` or `Everything`.
#[derive(Clone)]
pub(crate) struct CoverageScope<'a> {
    pub file: &'a CodeFile,
    pub index: &'a FunctionIndex,
    pub hosts: &'a HostSymbolTables,
    pub entries: Range<usize>,
}

#[derive(Default)]
pub(crate) struct GpuCoverage {
    /// Kernels with no code come first, and stubs come before other kernels that run the same way.
    pub kernels: Vec<KernelCoverage>,
    /// The first entry of each fatbin whose only usable code is opaque.
    pub opaque_entries: Vec<usize>,
    /// The PTX entries that the driver compiles, if the result depends on them.
    pub jit_entries: Vec<usize>,
    /// The CUDA release that the code needs, whatever the GPU.
    pub min_cuda_of_code: Option<Version>,
}

/// The number of kernels that run in each way.
#[derive(Clone, Copy, Default)]
pub(crate) struct KernelCounts {
    pub sass: usize,
    pub jit: usize,
    pub none: usize,
    pub unknown: usize,
    pub unused: usize,
    pub stubs: usize,
    /// The CUDA release that the driver must support for all of these kernels to run.
    pub min_cuda: Option<Version>,
}

impl GpuCoverage {
    /// Counts each name once per member. PTX that has no outcome in `jit` counts as accepted, so
    /// the result is final only when every one of its `jit_entries` has an outcome.
    pub fn of(scope: &CoverageScope, gpu: Arch, jit: &JitOutcomes) -> Self {
        let CoverageScope {
            file,
            index,
            hosts,
            ref entries,
        } = *scope;
        let loader = FatbinLoader {
            file,
            index,
            gpu,
            jit,
        };
        let mut coverage = Self::default();
        for fatbins in file.fatbins.chunk_by(|a, b| a.member == b.member) {
            let member_entries = &file.members[fatbins[0].member].entries;
            if member_entries.start < entries.end && entries.start < member_entries.end {
                coverage.add_member(&loader, hosts, fatbins);
            }
        }
        if *entries != (0..file.entries.len()) {
            let key = |entry: usize, name: u32| (file.entry(entry).fatbin.member, name);
            let rows = index.rows_in(entries.clone()).iter();
            let inside: HashSet<_> = rows.map(|row| key(row.entry as usize, row.name)).collect();
            let kernels = &mut coverage.kernels;
            kernels.retain(|kernel| inside.contains(&key(kernel.entry, kernel.name)));
            coverage.opaque_entries.retain(|it| entries.contains(it));
        }
        coverage.min_cuda_of_code = coverage.counts().min_cuda;
        // No driver is named for a GPU whose first driver is not known.
        let first_cuda = cuda_for_gpu(gpu);
        for kernel in &mut coverage.kernels {
            if kernel.min_cuda.is_some() || kernel.runs >= RunMode::Jit {
                kernel.min_cuda = first_cuda.and(kernel.min_cuda.max(first_cuda));
            }
        }
        let kernels = &mut coverage.kernels;
        kernels.sort_by_key(|kernel| (kernel.runs, kernel.stub.is_none()));
        coverage
    }

    fn add_member(&mut self, loader: &FatbinLoader, hosts: &HostSymbolTables, fatbins: &[Fatbin]) {
        let member = &loader.file.members[fatbins[0].member];
        let picks_by_gpu = dispatch::picks_kernels_by_gpu(member);
        let mut copies: HashMap<u32, Vec<KernelCoverage>> = HashMap::new();
        let mut order = Vec::new();
        for kernel in relink::kernels_of(loader, fatbins) {
            if !copies.contains_key(&kernel.name) {
                order.push(kernel.name);
            }
            copies.entry(kernel.name).or_default().push(kernel);
        }
        let mut kernels = Vec::new();
        for name in order {
            let copies = copies.remove(&name).unwrap_or_default();
            kernels.extend(merge(loader, hosts, copies, picks_by_gpu));
        }
        let missing = hosts.missing_instances(loader, fatbins[0].member, &kernels);
        kernels.extend(missing);
        if host::lacks_device_link(member, fatbins) {
            for kernel in &mut kernels {
                *kernel = kernel.clone().failed(NoCodeReason::NoDeviceLink);
            }
        }
        // Such a library also links its LTO-IR by itself, for the GPUs that it supports.
        if !(picks_by_gpu && dispatch::mark_unused(&mut kernels)) {
            let opaque = opaque::unchecked_entries(loader, fatbins);
            self.opaque_entries.extend(opaque);
        }
        let compiled = jit_entries(loader, fatbins, &kernels);
        self.jit_entries.extend(compiled);
        self.kernels.append(&mut kernels);
    }

    pub fn counts(&self) -> KernelCounts {
        KernelCounts::of(&self.kernels)
    }
}

/// Returns the PTX entries of one member that its kernels depend on. A link at load needs them all.
fn jit_entries(
    loader: &FatbinLoader,
    fatbins: &[Fatbin],
    kernels: &[KernelCoverage],
) -> Vec<usize> {
    let by_jit = kernels.iter().filter(|kernel| kernel.runs == RunMode::Jit);
    let names: HashSet<u32> = by_jit.map(|kernel| kernel.name).collect();
    let is_relinked = kernels.iter().any(|kernel| kernel.is_relinked);
    let mut entries = Vec::new();
    for entry in fatbins.iter().filter_map(|fatbin| loader.loaded(fatbin)) {
        let rows = loader.index.rows_in(entry.index..entry.index + 1);
        let is_needed = match entry.is_relocatable_copy() {
            true => is_relinked,
            false => rows.iter().any(|row| names.contains(&row.name)),
        };
        if is_needed && entry.kind == CodeKind::Ptx && loader.rejection(entry).is_none() {
            entries.push(entry.index);
        }
    }
    entries
}

/// Merges the results for a kernel that appears in several fatbins of one member.
fn merge(
    loader: &FatbinLoader,
    hosts: &HostSymbolTables,
    mut copies: Vec<KernelCoverage>,
    picks_by_gpu: bool,
) -> Option<KernelCoverage> {
    let architectures = copies.iter().flat_map(|copy| &copy.built_for);
    let mut built_for: Vec<_> = architectures.copied().collect();
    built_for.sort_unstable();
    built_for.dedup();
    let fatbin = |copy: &KernelCoverage| loader.file.entry(copy.entry).fatbin;
    let arch = |copy: &KernelCoverage| loader.file.entries[copy.entry].arch;
    let rank = |copy: &KernelCoverage| (copy.runs, copy.stub.is_none());
    // A program that loads code by itself keeps a copy for each GPU, and picks one.
    let is_registered = |copy: &KernelCoverage| {
        let role = fatbin(copy).section_kind();
        role.is_some_and(|role| role != FatbinSectionKind::Embedded)
    };
    if picks_by_gpu || !copies.iter().any(is_registered) {
        let best = copies
            .into_iter()
            .rev()
            .max_by_key(|copy| (rank(copy), arch(copy)))?;
        return Some(KernelCoverage { built_for, ..best });
    }
    copies.retain(is_registered);
    let worst = (0..copies.len()).min_by_key(|&copy| rank(&copies[copy]))?;
    if worst == 0 {
        let needs_cuda = copies.iter().map(|copy| copy.min_cuda).max()?;
        let mut kernel = copies.swap_remove(0);
        kernel.min_cuda = needs_cuda.filter(|_| kernel.runs != RunMode::No);
        if kernel.runs != RunMode::No {
            kernel.built_for = built_for;
        }
        return Some(kernel);
    }
    // Each copy with its own host stub is a separate kernel. A weak stub launches the first copy.
    let stubs = match copies[worst].linkage {
        Linkage::Local => Some(copies.len()),
        _ => hosts.count_stubs(loader, fatbin(&copies[0]).member, copies[0].name),
    };
    Some(match stubs {
        Some(1) => copies.swap_remove(0),
        None if copies[worst].runs == RunMode::No => {
            copies.swap_remove(worst).unknown(NoCodeReason::Stripped)
        }
        _ => copies.swap_remove(worst),
    })
}

impl KernelCounts {
    pub fn of<'a>(kernels: impl IntoIterator<Item = &'a KernelCoverage>) -> Self {
        let mut tally = Self::default();
        for kernel in kernels {
            *match kernel.runs {
                RunMode::No => &mut tally.none,
                RunMode::Unknown => &mut tally.unknown,
                RunMode::Unused => &mut tally.unused,
                RunMode::Jit => &mut tally.jit,
                RunMode::Sass => &mut tally.sass,
            } += 1;
            tally.stubs += usize::from(kernel.stub.is_some());
            tally.min_cuda = tally.min_cuda.max(kernel.min_cuda);
        }
        tally
    }

    pub fn total(&self) -> usize {
        self.sass + self.jit + self.none + self.unknown + self.unused
    }

    pub fn checked(&self) -> usize {
        self.total() - self.unknown
    }

    /// Formats a line like `12 kernels: 9 as SASS, 2 by JIT from PTX, 1 with no code`.
    pub fn summary(&self) -> String {
        let [sass, jit, none] = [self.sass, self.jit, self.none].map(text::number);
        let total = text::count(self.total(), "kernel");
        let mut summary =
            format!("{total}: {sass} as SASS, {jit} by JIT from PTX, {none} with no code");
        if self.unknown > 0 {
            summary += &format!(", {} unknown", text::number(self.unknown));
        }
        if self.unused > 0 {
            summary += &format!(", {} unused", text::number(self.unused));
        }
        if self.stubs > 0 {
            summary += &format!("; {}", text::count(self.stubs, "stub"));
        }
        summary
    }
}
