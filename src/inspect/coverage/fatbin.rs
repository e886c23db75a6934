//! Coverage of a single fatbin. The driver loads one entry of it, and never tries another.

use std::collections::HashMap;

use super::jit::{JitOutcome, JitOutcomes};
use super::kernel::{KernelCoverage, NoCodeReason, RunMode};
use super::limits;
use crate::format::tile_ir::PLACEHOLDER_KERNEL;
use crate::inspect::index::{FunctionIndex, FunctionRow};
use crate::inspect::{CodeFile, EntryPurpose, EntryRef, Fatbin, choose};
use crate::model::{
    Arch, CodeKind, Compression, ResourceUsage, StubKind, Version, cuda_for_ptx, cuda_for_tile_ir,
    occupancy, ptx_for_arch,
};

/// The first CUDA release known to write groups of entries. The driver for 13.0 cannot load them.
const MIN_CUDA_FOR_GROUPS: Version = Version::new(13, 4);
const MIN_CUDA_FOR_ZSTD: Version = Version::new(12, 4);

pub(super) struct FatbinLoader<'a> {
    pub file: &'a CodeFile,
    pub index: &'a FunctionIndex,
    pub gpu: Arch,
    pub jit: &'a JitOutcomes,
}

/// Returns the entry that the driver picks from a fatbin, or that a linker picks from an object.
pub(crate) fn loaded_entry<'a>(
    file: &'a CodeFile,
    fatbin: &Fatbin,
    gpu: Arch,
) -> Option<EntryRef<'a>> {
    let entries = file.entries_in(fatbin.entries.clone());
    if !fatbin.is_relocatable() || entries.clone().any(|entry| entry.is_relocatable_copy()) {
        return choose(entries, EntryPurpose::Load(gpu));
    }
    let target = gpu.gpu();
    choose(entries, EntryPurpose::Link { target, lto: false })
}

impl<'a> FatbinLoader<'a> {
    pub fn rows(&self, fatbin: &Fatbin) -> &'a [FunctionRow] {
        self.index.rows_in(fatbin.entries.clone())
    }

    pub fn loaded(&self, fatbin: &Fatbin) -> Option<EntryRef<'a>> {
        loaded_entry(self.file, fatbin, self.gpu)
    }

    /// Returns the status of every kernel that appears in any entry of the fatbin.
    pub fn kernels_of(&self, fatbin: &Fatbin) -> Vec<KernelCoverage> {
        let mut positions = HashMap::new();
        let mut by_kernel = Vec::<Vec<&FunctionRow>>::new();
        for row in self.rows(fatbin).iter().filter(|row| row.kernel) {
            let position = *positions.entry(row.name).or_insert(by_kernel.len());
            by_kernel.resize(by_kernel.len().max(position + 1), Vec::new());
            by_kernel[position].push(row);
        }
        by_kernel.retain(|rows| &*self.index.name(rows[0].name).mangled != PLACEHOLDER_KERNEL);
        let loaded = self.loaded(fatbin);
        by_kernel
            .iter()
            .map(|rows| self.kernel_status(rows, loaded))
            .collect()
    }

    fn kernel_status(&self, rows: &[&FunctionRow], loaded: Option<EntryRef>) -> KernelCoverage {
        let header = |row: &FunctionRow| &self.file.entries[row.entry as usize];
        let mut built_for: Vec<_> = rows.iter().map(|row| header(row).arch).collect();
        built_for.sort_unstable();
        built_for.dedup();
        let failed = KernelCoverage {
            name: rows[0].name,
            host_name: None,
            linkage: rows[0].linkage,
            runs: RunMode::No,
            reason: None,
            entry: rows[0].entry as usize,
            built_for,
            stub: None,
            virtual_arch: None,
            largest_block: None,
            min_cuda: None,
            is_relinked: false,
            cluster: 0,
        };
        let has_tile_ir = rows.iter().any(|row| header(row).kind == CodeKind::TileIr);
        if loaded.is_none() && has_tile_ir && self.gpu >= Arch::OLDEST_FOR_TILE_IR {
            return failed.unknown(NoCodeReason::TileIrForOtherGpu);
        }
        let Some(entry) = loaded else {
            return match self.can_link_lto_ir(self.file.entry(failed.entry).fatbin) {
                true => failed.unknown(NoCodeReason::OnlyLtoIr),
                false => failed,
            };
        };
        if !self.index.entries.contains_key(&entry.index) {
            return failed.unknown(NoCodeReason::Damaged);
        }
        let Some(row) = rows.iter().find(|row| row.entry as usize == entry.index) else {
            return failed.failed(NoCodeReason::NotInLoadedEntry(entry.index));
        };
        if let Some(rejection) = self.rejection(entry) {
            return failed.failed(rejection);
        }
        if let Some(limit) = limits::exceeded(&self.resources(row), row.required, self.gpu) {
            return failed.failed(NoCodeReason::PastLimit(limit));
        }
        let is_sass = entry.kind == CodeKind::Sass;
        // A kernel that only prints is a stub only if another architecture has a different body.
        let confirmed = |other: &&FunctionRow| {
            let is_comparable = header(other).kind == CodeKind::Sass || !is_sass;
            match other.stub {
                Some(StubKind::Trap) => Some(StubKind::Trap),
                None if is_comparable && header(other).arch != entry.arch => {
                    Some(StubKind::Message)
                }
                _ => None,
            }
        };
        let stub = match row.stub {
            Some(StubKind::Message) => rows.iter().find_map(confirmed),
            other => other,
        };
        let kernel = KernelCoverage {
            runs: if is_sass { RunMode::Sass } else { RunMode::Jit },
            entry: entry.index,
            stub,
            virtual_arch: self.virtual_arch(entry),
            largest_block: occupancy::largest_block(&row.resources)
                .filter(|_| !entry.fatbin.is_relocatable()),
            min_cuda: self.min_cuda(entry),
            cluster: row.required.cluster,
            ..failed
        };
        match self.doubt(entry) {
            Some(reason) => kernel.unknown(reason),
            None => kernel,
        }
    }

    /// Returns true for an object whose LTO-IR a device link could still compile for the GPU.
    fn can_link_lto_ir(&self, fatbin: &Fatbin) -> bool {
        let mut entries = self.file.entries_in(fatbin.entries.clone());
        fatbin.is_relocatable()
            && entries.any(|entry| {
                entry.kind == CodeKind::LtoIr
                    && !entry.is_relocatable_copy()
                    && entry.arch.ir_fits(self.gpu.gpu())
            })
    }

    /// Returns a function's resources. Those of PTX are known only if ptxas has compiled it.
    pub fn resources(&self, row: &FunctionRow) -> ResourceUsage {
        if let Some(JitOutcome::Accepted(compiled)) = self.jit.get(&(row.entry as usize))
            && let Some(resources) = compiled.get(&*self.index.name(row.name).mangled)
        {
            return *resources;
        }
        row.resources
    }

    /// Returns the reason why it is not known whether the driver accepts this entry, if there is one.
    pub fn doubt(&self, entry: EntryRef) -> Option<NoCodeReason> {
        if !self.index.entries.contains_key(&entry.index) {
            return Some(NoCodeReason::Damaged);
        }
        match self.jit.get(&entry.index)? {
            JitOutcome::Unknown { problem, fix } => Some(NoCodeReason::UncheckedPtx {
                problem: problem.clone(),
                fix: fix.clone(),
            }),
            _ => None,
        }
    }

    /// Returns the entry's virtual architecture. A linked cubin records only its inputs' oldest.
    pub fn virtual_arch(&self, entry: EntryRef) -> Option<Arch> {
        if entry.kind != CodeKind::Sass {
            return Some(entry.arch);
        }
        let origin = self.index.entries.get(&entry.index)?.origin;
        origin
            .virtual_arch
            .filter(|arch| origin.is_linked != Some(true) || arch.sm == entry.arch.sm)
    }

    /// Returns the reason why the driver would reject this PTX, if there is one.
    pub fn rejection(&self, entry: EntryRef) -> Option<NoCodeReason> {
        let facts = self.index.entries.get(&entry.index);
        let facts = facts.filter(|_| entry.kind == CodeKind::Ptx)?;
        let is_linked_first = entry.is_relocatable() == Some(true);
        let oldest = entry.version.zip(ptx_for_arch(entry.arch));
        match &facts.missing_symbol {
            Some(name) if !is_linked_first => Some(NoCodeReason::Undefined(name.clone())),
            _ if facts.origin.is_32_bit && self.gpu.sm >= 90 => Some(NoCodeReason::NarrowAddresses),
            _ if oldest.is_some_and(|(own, oldest)| own < oldest) => Some(NoCodeReason::OldVersion),
            _ => match self.jit.get(&entry.index)? {
                JitOutcome::Refused(error) => Some(NoCodeReason::InvalidPtx(error.clone())),
                _ => None,
            },
        }
    }

    /// Returns the CUDA release that the driver must support. SASS needs its toolkit's major
    /// release, and PTX the release of its own version.
    pub fn min_cuda(&self, entry: EntryRef) -> Option<Version> {
        let to_run = match entry.kind {
            CodeKind::Ptx => entry.version.map(cuda_for_ptx),
            CodeKind::TileIr => Some(cuda_for_tile_ir(entry.version?, self.gpu)),
            _ => match self.index.entries.get(&entry.index)?.origin.toolkit {
                Some(toolkit) if toolkit.major >= 11 => Some(Version::new(toolkit.major, 0)),
                older => older,
            },
        };
        let is_zstd = entry.payload.compression == Compression::Zstd && entry.has_header();
        to_run
            .max(is_zstd.then_some(MIN_CUDA_FOR_ZSTD))
            .max(entry.part.is_some().then_some(MIN_CUDA_FOR_GROUPS))
    }
}
