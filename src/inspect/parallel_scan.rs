//! Visits many entries in parallel, in bounded memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{CodeFile, EntryRef};
use crate::format::PayloadUnpacker;
use crate::model::{CancelToken, Cancelled};
use crate::platform::parallel;

/// Each worker keeps a buffer as large as its largest entry. So entries above this size go only to
/// as many workers as fit into the budget, and always to two.
const LARGE_ENTRY: u64 = 6 << 20;
const LARGE_BUDGET: u64 = 256 << 20;
const MAX_WORKERS: usize = 32;

/// A parallel pass over entries, with its cancel flag and its progress callback.
#[derive(Clone, Copy)]
pub(crate) struct ParallelScan<'a> {
    pub cancel: &'a CancelToken,
    /// This is called with the unpacked size of each finished entry.
    pub advance: &'a (dyn Fn(u64) + Sync),
}

impl<'a> ParallelScan<'a> {
    /// Makes a scan that reports no progress.
    pub fn quiet(cancel: &'a CancelToken) -> Self {
        Self {
            cancel,
            advance: &|_| {},
        }
    }

    /// Calls `visit` on each entry, and returns the results in the order of `indices`.
    ///
    /// The scan has its own threads, because on the shared pool it would delay a link for seconds.
    pub fn map<T: Send>(
        self,
        file: &CodeFile,
        indices: &[usize],
        visit: impl Fn(EntryRef, &mut PayloadUnpacker) -> T + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let size_at = |position: usize| file.entries[indices[position]].payload.size;
        let (mut large, small): (Vec<_>, Vec<_>) =
            (0..indices.len()).partition(|&position| size_at(position) > LARGE_ENTRY);
        // Starting with the largest entry means that each worker allocates its buffer only once.
        large.sort_by_key(|&position| std::cmp::Reverse(size_at(position)));
        let mut total = 0_u64;
        let fitting = large.iter().take_while(|&&position| {
            total = total.saturating_add(size_at(position));
            total <= LARGE_BUDGET
        });
        let large_workers = fitting.count().max(2);
        let queues = [large, small].map(|positions| (positions, AtomicUsize::new(0)));
        let count = parallel::cores().min(MAX_WORKERS).min(indices.len());
        let results = parallel::map(&(0..count).collect::<Vec<_>>(), |&worker| {
            let mut unpacker = PayloadUnpacker::default();
            let mut results = Vec::new();
            for (positions, next) in &queues[usize::from(worker >= large_workers)..] {
                while let Some(&position) = positions.get(next.fetch_add(1, Ordering::Relaxed))
                    && self.cancel.check().is_ok()
                {
                    let entry = file.entry(indices[position]);
                    results.push((position, visit(entry, &mut unpacker)));
                    (self.advance)(entry.size());
                }
            }
            results
        });
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        self.cancel.check()?;
        results.sort_unstable_by_key(|&(position, _)| position);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
