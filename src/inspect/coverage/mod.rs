//! Finds which of a file's kernels run on a GPU, and how. `docs/compat.md` has the driver's rules.

mod fatbin;
mod host;
mod kernel;
mod relink;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub(crate) use fatbin::loaded_entry;
pub(crate) use host::HostSymbolTables;
pub(crate) use kernel::{KernelCoverage, NoCodeReason, RunMode, describe_driver};

use super::CodeFile;
use super::index::FunctionIndex;
use crate::format::host::FatbinSectionKind;
use crate::model::{Arch, Linkage, Version, text};
use fatbin::FatbinLoader;

#[derive(Default)]
pub(crate) struct GpuCoverage {
    /// Kernels with no code come first, and stubs come before other kernels that run the same way.
    pub kernels: Vec<KernelCoverage>,
    /// The number of LTO-IR and Tile IR entries, whose kernels cannot be listed.
    pub opaque_entries: usize,
}

/// The number of kernels that run in each way.
#[derive(Clone, Copy, Default)]
pub(crate) struct KernelCounts {
    pub sass: usize,
    pub jit: usize,
    pub none: usize,
    pub unknown: usize,
    pub stubs: usize,
    /// The CUDA release that the driver must support for all of these kernels to run.
    pub min_cuda: Option<Version>,
}

impl GpuCoverage {
    /// Counts each name once per member. `index` needs a depth of at least `SymbolDepth::Loading`.
    pub fn of(
        file: &CodeFile,
        index: &FunctionIndex,
        hosts: &HostSymbolTables,
        entries: Range<usize>,
        gpu: Arch,
    ) -> Self {
        let loader = FatbinLoader { file, index, gpu };
        let mut kernels = Vec::new();
        for fatbins in file.fatbins.chunk_by(|a, b| a.member == b.member) {
            let member = fatbins[0].member;
            let member_entries = &file.members[member].entries;
            if member_entries.start >= entries.end || member_entries.end <= entries.start {
                continue;
            }
            let mut copies: HashMap<u32, Vec<KernelCoverage>> = HashMap::new();
            let mut order = Vec::new();
            for kernel in relink::kernels_of(&loader, fatbins) {
                if !copies.contains_key(&kernel.name) {
                    order.push(kernel.name);
                }
                copies.entry(kernel.name).or_default().push(kernel);
            }
            let first = kernels.len();
            for name in order {
                let copies = copies.remove(&name).unwrap_or_default();
                kernels.extend(merge(&loader, hosts, copies));
            }
            let missing = hosts.missing_instances(&loader, member, &kernels[first..]);
            kernels.extend(missing);
            if host::lacks_device_link(&file.members[member], fatbins) {
                for kernel in &mut kernels[first..] {
                    *kernel = kernel.clone().failed(NoCodeReason::NoDeviceLink);
                }
            }
        }
        if entries != (0..file.entries.len()) {
            let key = |entry: usize, name: u32| (file.entry(entry).fatbin.member, name);
            let rows = index.rows_in(entries.clone()).iter();
            let inside: HashSet<_> = rows.map(|row| key(row.entry as usize, row.name)).collect();
            kernels.retain(|kernel| inside.contains(&key(kernel.entry, kernel.name)));
        }
        kernels.sort_by_key(|kernel| (kernel.runs, kernel.stub.is_none()));
        let opaque = file
            .entries_in(entries)
            .filter(|entry| !entry.kind.has_symbols() && !entry.is_relocatable_copy());
        Self {
            kernels,
            opaque_entries: opaque.count(),
        }
    }

    pub fn counts(&self) -> KernelCounts {
        KernelCounts::of(&self.kernels)
    }
}

/// Merges the results for a kernel that appears in several fatbins of one member.
fn merge(
    loader: &FatbinLoader,
    hosts: &HostSymbolTables,
    mut copies: Vec<KernelCoverage>,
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
    if !copies.iter().any(is_registered) {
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
        kernel.min_cuda = needs_cuda.filter(|_| kernel.runs >= RunMode::Jit);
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
        None if copies[worst].runs == RunMode::No => KernelCoverage {
            runs: RunMode::Unknown,
            reason: Some(NoCodeReason::Stripped),
            ..copies.swap_remove(worst)
        },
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
                RunMode::Jit => &mut tally.jit,
                RunMode::Sass => &mut tally.sass,
            } += 1;
            tally.stubs += usize::from(kernel.stub.is_some());
            tally.min_cuda = tally.min_cuda.max(kernel.min_cuda);
        }
        tally
    }

    pub fn total(&self) -> usize {
        self.sass + self.jit + self.none + self.unknown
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
        if self.stubs > 0 {
            summary += &format!("; {}", text::count(self.stubs, "stub"));
        }
        summary
    }
}
