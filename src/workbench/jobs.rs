//! Background work that reports to the one thread that owns the state.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Event;
use crate::model::Cancel;
use crate::toolkit::Limits;

/// How long quitting waits for jobs to kill their children and remove their scratch files.
const GRACE: Duration = Duration::from_secs(2);

/// An event, with the flag of the job that sent it.
pub(crate) struct Message(Cancel, Event);

impl Message {
    /// `None` if the job has been cancelled since, so that a late result never replaces a newer one.
    pub fn into_event(self) -> Option<Event> {
        self.0.check().is_ok().then_some(self.1)
    }
}

pub(crate) struct Jobs {
    sender: Sender<Message>,
    /// For each run of one of NVIDIA's tools.
    timeout: Duration,
    threads: Vec<(Cancel, JoinHandle<()>)>,
}

/// Dropping it cancels the job.
#[must_use]
pub(super) struct Job(Cancel);

/// A job's line to the owner of the state.
#[derive(Clone)]
pub(super) struct Outbox {
    sender: Sender<Message>,
    pub limits: Limits,
}

impl Outbox {
    pub fn send(&self, event: Event) {
        // If nobody listens any more, the program is ending.
        let _ = self.sender.send(Message(self.limits.cancel.clone(), event));
    }
}

impl Jobs {
    pub fn new(timeout: Duration) -> (Self, Receiver<Message>) {
        let (sender, receiver) = crossbeam_channel::unbounded();
        let threads = Vec::new();
        (
            Self {
                sender,
                timeout,
                threads,
            },
            receiver,
        )
    }

    pub(super) fn outbox(&self) -> Outbox {
        Outbox {
            sender: self.sender.clone(),
            limits: Limits::new(Cancel::default(), self.timeout),
        }
    }

    pub(super) fn spawn(&mut self, work: impl FnOnce(&Outbox) + Send + 'static) -> Job {
        self.threads.retain(|(_, thread)| !thread.is_finished());
        let outbox = self.outbox();
        let cancel = outbox.limits.cancel.clone();
        self.threads
            .push((cancel.clone(), thread::spawn(move || work(&outbox))));
        Job(cancel)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.threads.iter().for_each(|(cancel, _)| cancel.cancel());
        let started = Instant::now();
        while started.elapsed() < GRACE && self.threads.iter().any(|(_, t)| !t.is_finished()) {
            thread::sleep(Duration::from_millis(2));
        }
    }
}
