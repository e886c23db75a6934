//! Visiting many entries in parallel, in bounded memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::{CodeFile, EntryRef};
use crate::format::Unpacker;
use crate::model::{Cancel, Cancelled};

/// Each worker keeps a buffer as large as its largest entry. Only two take entries above this size,
/// so that memory does not grow with the number of cores.
const LARGE_ENTRY: u64 = 6 << 20;
const LARGE_WORKERS: usize = 2;
const MOST_WORKERS: usize = 12;

/// How a long pass over entries is followed and stopped.
#[derive(Clone, Copy)]
pub(crate) struct ParallelScan<'a> {
    pub cancel: &'a Cancel,
    /// Called with the unpacked size of each entry that is done.
    pub advance: &'a (dyn Fn(u64) + Sync),
}

impl<'a> ParallelScan<'a> {
    /// With nobody following the progress.
    pub fn quiet(cancel: &'a Cancel) -> Self {
        Self {
            cancel,
            advance: &|_| {},
        }
    }

    /// The results come back in the order of `indices`.
    ///
    /// This uses threads of its own: on the shared pool it would hold up a link for seconds.
    pub fn map<T: Send>(
        self,
        file: &CodeFile,
        indices: &[usize],
        visit: impl Fn(EntryRef, &mut Unpacker) -> T + Sync,
    ) -> Result<Vec<T>, Cancelled> {
        let is_large = |&place: &usize| file.entries[indices[place]].payload.size > LARGE_ENTRY;
        let (mut large, small): (Vec<_>, Vec<_>) = (0..indices.len()).partition(is_large);
        // With the largest first, a buffer is made only once.
        large.sort_by_key(|&place| std::cmp::Reverse(file.entries[indices[place]].payload.size));
        let queues = [large, small].map(|places| (places, AtomicUsize::new(0)));
        let work = |worker: usize| {
            let (mut unpacker, mut results) = (Unpacker::default(), Vec::new());
            for (places, next) in &queues[usize::from(worker >= LARGE_WORKERS)..] {
                while let Some(&place) = places.get(next.fetch_add(1, Ordering::Relaxed))
                    && self.cancel.check().is_ok()
                {
                    let entry = file.entry(indices[place]);
                    results.push((place, visit(entry, &mut unpacker)));
                    (self.advance)(entry.size());
                }
            }
            results
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let mut results = thread::scope(|scope| {
            let helpers = 1..cores.min(MOST_WORKERS).min(indices.len());
            let helpers: Vec<_> = helpers
                .map(|worker| scope.spawn(move || work(worker)))
                .collect();
            let mut results = work(0);
            for helper in helpers {
                results.extend(
                    helper
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                );
            }
            results
        });
        self.cancel.check()?;
        results.sort_unstable_by_key(|&(place, _)| place);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
