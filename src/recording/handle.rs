//! The life of one of NVIDIA's handles, which can stand for several jobs. A program may be compiled
//! again with other options, a result may be fetched in several forms, and a link goes on after it
//! has refused an input.

use std::sync::Arc;

use super::job::RecordedJob;
use crate::project::RecordedStatus;

#[derive(Clone)]
pub(super) struct HandleState {
    pub job: RecordedJob,
    /// Whether `job` has been passed on, and so is kept only for what may follow.
    is_reported: bool,
    /// The hash of each result that has been fetched.
    fetched: Vec<blake3::Hash>,
    /// The positions of the inputs that the linker has refused.
    refused: Vec<usize>,
}

impl HandleState {
    pub fn new(job: RecordedJob) -> Self {
        Self {
            job,
            is_reported: false,
            fetched: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// Returns the job, unless it has been returned before.
    pub fn report(&mut self) -> Option<RecordedJob> {
        let was_reported = std::mem::replace(&mut self.is_reported, true);
        (!was_reported).then(|| self.job.clone())
    }

    /// Starts a compile. Returns the one before it, if that has not been reported.
    pub fn start_compile(&mut self, nanoseconds: u64) -> Option<RecordedJob> {
        if self.job.ending == RecordedStatus::Unfinished {
            return None;
        }
        let earlier = self.report();
        let mut job = self.job.clone();
        (job.started_ns, job.elapsed_ns) = (nanoseconds, 0);
        (job.ending, job.output, job.is_further_form) = (RecordedStatus::Unfinished, None, false);
        job.log.clear();
        job.disk_headers.clear();
        *self = Self::new(job);
        earlier
    }

    /// The job counts as failed, until the program completes it after all.
    pub fn refuse_last_input(&mut self) {
        self.refused.extend(self.job.inputs.len().checked_sub(1));
        self.job.ending = RecordedStatus::Failed;
    }

    pub fn complete(&mut self) {
        self.job.ending = RecordedStatus::Ok;
        self.refused.dedup();
        while let Some(position) = self.refused.pop() {
            self.job.inputs.remove(position);
        }
    }

    /// Returns the job with this result, unless the program has fetched the same bytes before.
    pub fn fetch(&mut self, output: Vec<u8>) -> Option<RecordedJob> {
        let hash = blake3::hash(&output);
        if output.is_empty() || self.fetched.contains(&hash) {
            return None;
        }
        let mut job = self.job.clone();
        job.output = Some(Arc::new(output));
        if !self.fetched.is_empty() {
            (job.is_further_form, job.elapsed_ns) = (true, 0);
        }
        self.fetched.push(hash);
        self.is_reported = true;
        Some(job)
    }
}
