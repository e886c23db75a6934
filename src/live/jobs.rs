//! Runs background jobs, which report to the one thread that owns the state.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use crate::model::CancelToken;
use crate::platform;
use crate::toolkit::ToolLimits;

/// How long quitting waits for jobs to kill their children and remove their scratch files.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// A job that takes this long may free so much memory that releasing it would hold up a key.
const LONG_JOB: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct JobSpawner {
    waker: Sender<()>,
    /// The time limit for each run of an NVIDIA tool.
    timeout: Duration,
    threads: Rc<Threads>,
}

#[derive(Default)]
struct Threads(RefCell<Vec<(CancelToken, JoinHandle<()>)>>);

/// The handle of a running job. Dropping it cancels the job and discards its events, so a late
/// result never replaces a newer one.
#[must_use]
pub(crate) struct JobHandle<T> {
    cancel: CancelToken,
    events: Receiver<T>,
}

/// The channel through which a job sends events to the owner of the state.
pub(crate) struct JobOutbox<T> {
    sender: Sender<T>,
    waker: Sender<()>,
    pub limits: ToolLimits,
}

impl<T> JobOutbox<T> {
    pub fn send(&self, event: T) {
        if self.sender.send(event).is_ok() {
            // One pending wake-up is enough.
            let _ = self.waker.try_send(());
        }
    }
}

impl<T> JobHandle<T> {
    pub fn take(&self) -> Option<T> {
        self.events.try_recv().ok()
    }

    /// Takes the result of a single-result job, and clears `slot` if the result has arrived.
    pub fn finished(slot: &mut Option<Self>) -> Option<T> {
        let result = slot.as_ref()?.take()?;
        *slot = None;
        Some(result)
    }
}

impl JobSpawner {
    /// Creates the runner, and a receiver that yields whenever any job has an event.
    pub fn new(timeout: Duration) -> (Self, Receiver<()>) {
        let (waker, wakes) = crossbeam_channel::bounded(1);
        let jobs = Self {
            waker,
            timeout,
            threads: Rc::default(),
        };
        (jobs, wakes)
    }

    pub(super) fn channel<T>(&self) -> (JobOutbox<T>, JobHandle<T>) {
        let (sender, events) = crossbeam_channel::unbounded();
        let cancel = CancelToken::default();
        let outbox = JobOutbox {
            sender,
            waker: self.waker.clone(),
            limits: ToolLimits::new(cancel.clone(), self.timeout),
        };
        (outbox, JobHandle { cancel, events })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&JobOutbox<T>) + Send + 'static,
    ) -> JobHandle<T> {
        let (outbox, job) = self.channel();
        let mut threads = self.threads.0.borrow_mut();
        threads.retain(|(_, thread)| !thread.is_finished());
        let thread = thread::spawn(move || {
            let started = Instant::now();
            work(&outbox);
            if started.elapsed() > LONG_JOB {
                platform::release_freed_memory();
            }
        });
        threads.push((job.cancel.clone(), thread));
        job
    }

    /// Starts a job that has a single result.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ToolLimits) -> T + Send + 'static,
    ) -> JobHandle<T> {
        self.spawn(|outbox| outbox.send(work(&outbox.limits)))
    }
}

impl<T> Drop for JobHandle<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let threads = self.0.get_mut();
        threads.iter().for_each(|(cancel, _)| cancel.cancel());
        let started = Instant::now();
        while started.elapsed() < SHUTDOWN_TIMEOUT && threads.iter().any(|(_, t)| !t.is_finished())
        {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
