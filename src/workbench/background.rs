//! Values that are computed in the background, and again when their inputs change.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use crate::live::{JobHandle, JobSpawner, LinkSession};
use crate::model::Diagnostic;
use crate::toolkit::{ToolContext, ToolLimits, ToolProgress, Toolchain};

/// The identity of a shared object, for use in a key. The weak reference keeps its address from being reused.
#[derive(Clone)]
pub(crate) struct ObjectId(Weak<dyn Any + Send + Sync>);

impl ObjectId {
    pub fn of<T: Any + Send + Sync>(object: &Arc<T>) -> Self {
        Self(Arc::<T>::downgrade(object))
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

/// The toolchain and the job pool, which a background job needs to start.
#[derive(Clone, Copy)]
pub(super) struct JobRunner<'a> {
    pub toolchain: &'a Arc<Toolchain>,
    pub jobs: &'a JobSpawner,
}

impl<'a> JobRunner<'a> {
    /// Returns `None` until the search for toolkits has ended.
    pub fn new(session: &'a LinkSession, jobs: &'a JobSpawner) -> Option<Self> {
        let toolchain = session.toolchain()?;
        Some(Self { toolchain, jobs })
    }
}

/// A value that depends only on a key `K` and the toolchain.
pub(crate) struct BackgroundValue<K, T> {
    /// The last requested key and toolchain. It is `None` after [`Self::stop`] has cancelled the
    /// job.
    requested: Option<(K, ObjectId)>,
    job: Option<JobHandle<JobEvent<T>>>,
    stage: String,
    /// The last result, which stays while the next is computed.
    finished: Option<((K, ObjectId), Outcome<T>)>,
}

type Outcome<T> = Result<Arc<T>, Diagnostic>;

enum JobEvent<T> {
    Stage(String),
    Finished(Box<Outcome<T>>),
}

impl<K, T> Default for BackgroundValue<K, T> {
    fn default() -> Self {
        Self {
            requested: None,
            job: None,
            stage: String::new(),
            finished: None,
        }
    }
}

impl<K: Clone + PartialEq, T: Send + Sync + 'static> BackgroundValue<K, T> {
    /// Starts `work`, unless it is running or has run for this key and toolchain.
    pub(super) fn request(
        &mut self,
        key: K,
        runner: JobRunner,
        work: impl FnOnce(ToolContext) -> Result<T, Diagnostic> + Send + 'static,
    ) {
        if !self.switch_to(key, runner) {
            return;
        }
        let toolchain = Arc::clone(runner.toolchain);
        self.job = Some(runner.jobs.spawn(move |outbox| {
            let context = ToolContext {
                toolchain: &toolchain,
                limits: &outbox.limits,
                observer: &|progress| {
                    if let ToolProgress::Stage(stage) = progress {
                        outbox.send(JobEvent::Stage(stage));
                    }
                },
            };
            outbox.send(JobEvent::Finished(Box::new(work(context).map(Arc::new))));
        }));
    }

    /// Runs `work` on this thread, if [`Self::request`] would start it. It must be quick enough for
    /// one frame.
    pub(super) fn compute_now(
        &mut self,
        key: K,
        runner: JobRunner,
        work: impl FnOnce(ToolContext) -> Result<T, Diagnostic>,
    ) {
        if self.switch_to(key, runner) {
            let outcome = work(ToolContext::quiet(runner.toolchain, &ToolLimits::none()));
            self.finished = self.requested.clone().zip(Some(outcome.map(Arc::new)));
        }
    }

    /// Cancels the work for any other key. Returns whether work for this one must be started.
    fn switch_to(&mut self, key: K, runner: JobRunner) -> bool {
        let requested = Some((key, ObjectId::of(runner.toolchain)));
        if self.requested == requested {
            return false;
        }
        self.requested = requested;
        self.job = None;
        self.stage.clear();
        self.outcome().is_none()
    }

    pub(super) fn receive(&mut self) {
        while let Some(event) = self.job.as_ref().and_then(JobHandle::take) {
            match event {
                JobEvent::Stage(stage) => self.stage = stage,
                JobEvent::Finished(outcome) => {
                    self.finished = self.requested.clone().zip(Some(*outcome));
                    self.job = None;
                }
            }
        }
    }

    /// Cancels the running work. A finished result stays.
    pub(super) fn stop(&mut self) {
        if self.job.take().is_some() {
            self.requested = None;
        }
    }

    pub fn is_running(&self) -> bool {
        self.job.is_some()
    }

    /// Returns the current stage of the running job, or "" if it has reported none.
    pub fn stage(&self) -> &str {
        &self.stage
    }

    pub fn key(&self) -> Option<&K> {
        Some(&self.requested.as_ref()?.0)
    }

    /// Returns the result for the last requested key.
    pub fn outcome(&self) -> Option<&Outcome<T>> {
        let (key, outcome) = self.finished.as_ref()?;
        (self.requested.as_ref() == Some(key)).then_some(outcome)
    }

    pub fn value(&self) -> Option<&Arc<T>> {
        self.outcome()?.as_ref().ok()
    }

    /// Returns the last finished result with its key, which may be outdated.
    pub fn last(&self) -> Option<(&K, &Outcome<T>)> {
        let ((key, _), outcome) = self.finished.as_ref()?;
        Some((key, outcome))
    }
}

/// Waits before a job starts a tool, so that a job that the next key press cancels costs nothing.
pub(super) fn debounce(delay: Duration, context: ToolContext) -> Result<(), Diagnostic> {
    thread::sleep(delay);
    Ok(context.limits.cancel.check()?)
}
