//! Visiting many entries in parallel, in bounded memory.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{CodeFile, EntryRef};
use crate::format::Unpacker;
use crate::model::{Cancel, Cancelled};
use crate::platform::parallel;

/// Each worker keeps a buffer as large as its largest entry. So entries above this size go only to
/// as many workers as fit into the budget, and always to two.
const LARGE_ENTRY: u64 = 6 << 20;
const LARGE_BUDGET: u64 = 256 << 20;
const MOST_WORKERS: usize = 32;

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
        let size_at = |place: usize| file.entries[indices[place]].payload.size;
        let (mut large, small): (Vec<_>, Vec<_>) =
            (0..indices.len()).partition(|&place| size_at(place) > LARGE_ENTRY);
        // With the largest first, a buffer is made only once.
        large.sort_by_key(|&place| std::cmp::Reverse(size_at(place)));
        let mut total = 0_u64;
        let fitting = large.iter().take_while(|&&place| {
            total = total.saturating_add(size_at(place));
            total <= LARGE_BUDGET
        });
        let large_workers = fitting.count().max(2);
        let queues = [large, small].map(|places| (places, AtomicUsize::new(0)));
        let count = parallel::cores().min(MOST_WORKERS).min(indices.len());
        let results = parallel::map(&(0..count).collect::<Vec<_>>(), |&worker| {
            let mut unpacker = Unpacker::default();
            let mut results = Vec::new();
            for (places, next) in &queues[usize::from(worker >= large_workers)..] {
                while let Some(&place) = places.get(next.fetch_add(1, Ordering::Relaxed))
                    && self.cancel.check().is_ok()
                {
                    let entry = file.entry(indices[place]);
                    results.push((place, visit(entry, &mut unpacker)));
                    (self.advance)(entry.size());
                }
            }
            results
        });
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        self.cancel.check()?;
        results.sort_unstable_by_key(|&(place, _)| place);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
