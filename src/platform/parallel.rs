//! A bounded work queue on scoped threads, for work that is long or waits for child processes.
//!
//! Such work would hold up rayon's shared pool. Here the outermost call gets one slot per core, and
//! all calls nested in it share those slots. The caller always works through its own queue and never
//! waits for a slot, so nesting cannot deadlock and one background job cannot starve another.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};

thread_local! {
    /// The count of free slots of the outermost call that this thread works for.
    static FREE_SLOTS: RefCell<Option<Arc<AtomicUsize>>> = const { RefCell::new(None) };
}

/// The number of cores that this process may use.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Starts the items in order, and returns their results in that order.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results = Mutex::new(Vec::with_capacity(items.len()));
    let inherited = FREE_SLOTS.with_borrow(Clone::clone);
    let queue = WorkQueue {
        length: items.len(),
        run: &|index| {
            let result = work(&items[index]);
            let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
            results.push((index, result));
        },
        next: AtomicUsize::new(0),
        workers: AtomicUsize::new(1),
        free_slots: inherited.unwrap_or_else(|| Arc::new(AtomicUsize::new(cores() - 1))),
    };
    thread::scope(|scope| queue.work(scope));
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map`], but no further item is started once one has failed.
pub(crate) fn try_map<T: Sync, R: Send, E: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let has_failed = AtomicBool::new(false);
    let results = map(items, |item| {
        if has_failed.load(Ordering::Relaxed) {
            return None;
        }
        Some(work(item).inspect_err(|_| has_failed.store(true, Ordering::Relaxed)))
    });
    results.into_iter().flatten().collect()
}

/// Starts a thread that runs beside this one even if no slot is free, and shares its slots.
pub(crate) fn spawn<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> ScopedJoinHandle<'scope, R> {
    let inherited = FREE_SLOTS.with_borrow(Clone::clone);
    scope.spawn(move || {
        FREE_SLOTS.set(inherited);
        work()
    })
}

struct WorkQueue<'a> {
    length: usize,
    run: &'a (dyn Fn(usize) + Sync),
    next: AtomicUsize,
    workers: AtomicUsize,
    free_slots: Arc<AtomicUsize>,
}

impl WorkQueue<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let previous = FREE_SLOTS.replace(Some(self.free_slots.clone()));
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            if index >= self.length {
                break;
            }
            if index + 1 < self.length {
                self.try_add_worker(scope);
            }
            (self.run)(index);
        }
        self.remove_worker();
        FREE_SLOTS.set(previous);
    }

    fn try_add_worker<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let taken = self
            .free_slots
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| n.checked_sub(1));
        if taken.is_ok() {
            self.workers.fetch_add(1, Ordering::Relaxed);
            let spawned = thread::Builder::new().spawn_scoped(scope, || self.work(scope));
            if spawned.is_err() {
                self.remove_worker();
            }
        }
    }

    /// The last worker keeps its slot, because the caller continues on it.
    fn remove_worker(&self) {
        if self.workers.fetch_sub(1, Ordering::Relaxed) > 1 {
            self.free_slots.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn nested_calls_keep_their_order_and_run_one_item_per_core_at_most() {
        let running = AtomicUsize::new(0);
        let numbers: Vec<usize> = (0..40).collect();
        let table = map(&numbers, |row| {
            map(&numbers, |column| {
                assert!(running.fetch_add(1, Ordering::SeqCst) < cores());
                thread::yield_now();
                running.fetch_sub(1, Ordering::SeqCst);
                row * 40 + column
            })
        });
        assert!(table.into_iter().flatten().eq(0..1600));
    }

    #[test]
    fn a_job_gets_every_core_while_another_is_blocked_on_every_core() {
        let all_started = Barrier::new(2 * cores());
        let job = || map(&vec![(); cores()], |()| all_started.wait().is_leader());
        let leaders = thread::scope(|scope| {
            let other = scope.spawn(job);
            [job(), other.join().unwrap()].concat()
        });
        assert_eq!(leaders.iter().filter(|&&is_leader| is_leader).count(), 1);
    }
}
