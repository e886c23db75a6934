//! Adds the functions that exist only as LTO-IR to a file's index, while a view asks for them.

use std::sync::Arc;

use crate::engine::lto_ir_names;
use crate::inspect::index::FunctionIndex;
use crate::inspect::{CodeFile, ParallelScan};
use crate::live::JobHandle;
use crate::model::text;
use crate::toolkit::ToolContext;
use crate::workbench::background::{JobRunner, ObjectId};

/// What the screen needs of a file's LTO-IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LtoIrDemand {
    Nothing,
    /// A table of the file is in view. It lists LTO-IR if that is quick, or is all that there is.
    Table,
    /// The finder is open, and searches all of it.
    Search,
}

pub(super) struct LtoIrLister {
    entries: Vec<usize>,
    is_listed_in_tables: bool,
    /// The file's own index, with the entries that have been listed so far.
    pub index: Arc<FunctionIndex>,
    toolchain: ObjectId,
    has_linker: bool,
    job: Option<JobHandle<FunctionIndex>>,
}

impl LtoIrLister {
    /// Starts from the file's complete index.
    pub fn new(file: &CodeFile, index: &Arc<FunctionIndex>, runner: JobRunner) -> Self {
        let all: Vec<usize> = (0..file.entries.len()).collect();
        let entries = lto_ir_names::entries_to_list(file, &all);
        Self {
            is_listed_in_tables: index.rows.is_empty()
                || lto_ir_names::is_quick([(file, &entries)]),
            has_linker: !entries.is_empty() && runner.toolchain.nvjitlink().is_ok(),
            entries,
            index: Arc::clone(index),
            toolchain: ObjectId::of(runner.toolchain),
            job: None,
        }
    }

    pub fn uses(&self, runner: JobRunner) -> bool {
        self.toolchain == ObjectId::of(runner.toolchain)
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    /// Starts, continues or stops the listing. What has been listed is kept.
    pub fn update(&mut self, file: &Arc<CodeFile>, demand: LtoIrDemand, runner: JobRunner) {
        let is_wanted = match demand {
            LtoIrDemand::Nothing => false,
            LtoIrDemand::Table => self.is_listed_in_tables,
            LtoIrDemand::Search => true,
        };
        if !is_wanted {
            // A table draws a progress bar for as long as its index is incomplete.
            if self.job.take().is_some() && !self.index.is_complete() {
                Arc::make_mut(&mut self.index).progress = (0, 0);
            }
            return;
        }
        if self.is_busy() || !self.has_linker || self.index.lto_ir.len() == self.entries.len() {
            return;
        }
        let mut remaining = self.entries.clone();
        remaining.retain(|entry| !self.index.lto_ir.contains_key(entry));
        let file = Arc::clone(file);
        let index = Arc::clone(&self.index);
        let toolchain = Arc::clone(runner.toolchain);
        self.job = Some(runner.jobs.spawn(move |outbox| {
            let send = |index| outbox.send(index);
            let listed = lto_ir_names::add_to_index(
                Arc::unwrap_or_clone(index),
                &file,
                &remaining,
                ParallelScan::quiet(&outbox.limits.cancel),
                Some(&send),
                ToolContext::quiet(&toolchain, &outbox.limits),
            );
            listed.into_iter().for_each(send);
        }));
    }

    pub fn receive(&mut self) {
        while let Some(index) = self.job.as_ref().and_then(JobHandle::take) {
            // Snapshots arrive from the workers in any order, so an older one is ignored.
            if index.lto_ir.len() >= self.index.lto_ir.len() {
                self.index = Arc::new(index);
            }
            if self.index.lto_ir.len() == self.entries.len() {
                self.job = None;
            }
        }
    }

    /// Says how far the listing is, or what it leaves out. Returns `None` if nothing is missing.
    pub fn status(&self) -> Option<String> {
        let done = self.index.lto_ir.len();
        let total = self.entries.len();
        if self.is_busy() {
            let total = text::count(total, "LTO-IR entry");
            return Some(format!("Listed {} of {total}", text::number(done)));
        }
        if done < total {
            let entries = text::count(total - done, "LTO-IR entry");
            return Some(match self.has_linker {
                true => format!("{entries} not listed: Ctrl-p searches LTO-IR"),
                false => format!("{entries} not listed: there is no nvJitLink"),
            });
        }
        let mut failures = self.index.lto_ir.values().flatten();
        let entries = text::count(failures.clone().count(), "LTO-IR entry");
        Some(format!("{entries} not listed: {}", failures.next()?))
    }
}
