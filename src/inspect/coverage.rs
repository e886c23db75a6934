//! Which of a file's kernels run on a given GPU, and how.

use std::collections::HashMap;
use std::ops::Range;

use super::index::Index;
use super::{CodeFile, EntryRef, Purpose, choose};
use crate::model::{Arch, CodeKind, Version, cuda_for_ptx, driver_for_cuda, text};

/// The first release that we know to write groups of entries. The driver for 13.0 cannot load them.
const READS_GROUPS: Version = Version::new(13, 4);

/// Ordered from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Runs {
    No,
    /// The driver compiles its PTX when the program loads.
    Jit,
    Sass,
}

impl Runs {
    pub fn title(self) -> &'static str {
        match self {
            Self::No => "no code",
            Self::Jit => "PTX JIT",
            Self::Sass => "SASS",
        }
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::No => "none",
            Self::Jit => "jit",
            Self::Sass => "sass",
        }
    }
}

pub(crate) struct Kernel {
    pub name: u32,
    pub runs: Runs,
    /// The entry that it runs from; for one that does not run, the first that has it.
    pub entry: usize,
    /// Every architecture that has it.
    pub built_for: Vec<Arch>,
}

#[derive(Default)]
pub(crate) struct Coverage {
    /// Those with no code first.
    pub kernels: Vec<Kernel>,
    /// Entries whose kernels cannot be listed: LTO-IR and Tile IR.
    pub opaque_entries: usize,
}

impl Coverage {
    /// A kernel is one name in one member. It runs if the entry that the driver would load, from
    /// any fatbin that has the kernel, has it too. A library's relocatable copies are never loaded.
    pub fn of(file: &CodeFile, index: &Index, entries: Range<usize>, gpu: Arch) -> Self {
        let loaded = loaded_entries(file, gpu);
        let mut kernels: Vec<Kernel> = Vec::new();
        let mut places = HashMap::new();
        for rows in index.rows[index.rows_of(entries.clone())].chunk_by(|a, b| a.entry == b.entry) {
            let entry = file.entry(rows[0].entry as usize);
            let runs = match (loaded.binary_search(&entry.index).is_ok(), entry.kind) {
                (false, _) => Runs::No,
                (true, CodeKind::Sass) => Runs::Sass,
                (true, _) => Runs::Jit,
            };
            for row in rows
                .iter()
                .filter(|row| row.kernel && !entry.is_spare_copy())
            {
                let place = *places
                    .entry((entry.bundle.member, row.name))
                    .or_insert(kernels.len());
                if place == kernels.len() {
                    let (name, built_for) = (row.name, Vec::new());
                    kernels.push(Kernel {
                        name,
                        runs,
                        entry: entry.index,
                        built_for,
                    });
                }
                let kernel = &mut kernels[place];
                let is_newer = runs != Runs::No && entry.arch > file.entries[kernel.entry].arch;
                if runs > kernel.runs || (runs == kernel.runs && is_newer) {
                    (kernel.runs, kernel.entry) = (runs, entry.index);
                }
                if let Err(at) = kernel.built_for.binary_search(&entry.arch) {
                    kernel.built_for.insert(at, entry.arch);
                }
            }
        }
        kernels.sort_by_key(|kernel| kernel.runs);
        let is_opaque = |entry: &EntryRef| !matches!(entry.kind, CodeKind::Sass | CodeKind::Ptx);
        Self {
            kernels,
            opaque_entries: file.entries_in(entries).filter(is_opaque).count(),
        }
    }

    /// `12 kernels: 9 as SASS, 2 by JIT from PTX, 1 with no code`.
    pub fn summary(&self) -> String {
        let [sass, jit, none] =
            [Runs::Sass, Runs::Jit, Runs::No].map(|runs| text::number(self.count(runs)));
        let kernels = text::count(self.kernels.len(), "kernel");
        format!("{kernels}: {sass} as SASS, {jit} by JIT from PTX, {none} with no code")
    }

    pub fn count(&self, runs: Runs) -> usize {
        self.kernels
            .iter()
            .filter(|kernel| kernel.runs == runs)
            .count()
    }
}

/// The indices of the entries that the driver would pick from each fatbin, in order.
pub(crate) fn loaded_entries(file: &CodeFile, gpu: Arch) -> Vec<usize> {
    let mut loaded = Vec::new();
    for bundle in &file.bundles {
        let offered = file.entries_in(bundle.entries.clone());
        let best = choose(offered.clone(), Purpose::Load(gpu)).map(|best| (best.kind, best.arch));
        let picked = offered.filter(|entry| Some((entry.kind, entry.arch)) == best);
        loaded.extend(picked.map(|entry| entry.index));
    }
    loaded
}

impl Kernel {
    /// The CUDA release that the driver must support, to compile the kernel or to unpack it.
    pub fn needs_cuda(&self, file: &CodeFile) -> Option<Version> {
        let entry = &file.entries[self.entry];
        let to_compile = entry.version.filter(|_| self.runs == Runs::Jit);
        let is_grouped = entry.part.is_some() && self.runs != Runs::No;
        to_compile
            .map(cuda_for_ptx)
            .max(is_grouped.then_some(READS_GROUPS))
    }

    /// How it runs, or what it was built for instead.
    pub fn how(&self, file: &CodeFile) -> String {
        let entry = file.entry(self.entry);
        let source = format!("#{} {}", entry.index + 1, entry.arch);
        match (self.runs, self.needs_cuda(file)) {
            (Runs::No, _) => format!("only {}", text::list(&self.built_for, 3)),
            (_, None) => source,
            (_, Some(cuda)) => match driver_for_cuda(cuda) {
                Some(driver) => format!("{source}, driver {driver}+ (CUDA {cuda})"),
                None => format!("{source}, driver for CUDA {cuda}+"),
            },
        }
    }
}
