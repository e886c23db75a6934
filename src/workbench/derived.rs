//! Results that are worked out in the background, and again when what they are made from changes.

use std::any::Any;
use std::sync::{Arc, Weak};

use crate::live::{Job, Jobs};
use crate::model::Diagnostic;
use crate::store::Stamp;
use crate::toolkit::{Context, Progress, Toolchain};

/// What something is made from. Equal ones make equal results.
#[derive(Clone, Default)]
pub(crate) struct Basis {
    /// Compared by identity. A weak reference keeps the address from being used again.
    objects: Vec<Weak<dyn Any + Send + Sync>>,
    pub stamp: Option<Stamp>,
    pub detail: String,
}

impl Basis {
    pub fn new(detail: impl ToString) -> Self {
        Self {
            detail: detail.to_string(),
            ..Self::default()
        }
    }

    pub fn of<T: Any + Send + Sync>(mut self, object: &Arc<T>) -> Self {
        self.objects.push(Arc::<T>::downgrade(object));
        self
    }

    fn addresses(&self) -> impl Iterator<Item = *const ()> {
        self.objects.iter().map(|object| object.as_ptr().cast())
    }
}

impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        self.stamp == other.stamp
            && self.detail == other.detail
            && self.addresses().eq(other.addresses())
    }
}

pub(crate) enum State<T> {
    /// With what it is busy with.
    Underway(String),
    Done(Arc<T>),
    Failed(Box<Diagnostic>),
}

impl<T> State<T> {
    pub fn done(&self) -> Option<&Arc<T>> {
        match self {
            Self::Done(result) => Some(result),
            _ => None,
        }
    }
}

pub(super) struct Derived<T>(Option<Attempt<T>>);

struct Attempt<T> {
    basis: Basis,
    toolchain: Arc<Toolchain>,
    job: Job<State<T>>,
    state: State<T>,
}

impl<T> Default for Derived<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + Sync + 'static> Derived<T> {
    /// Starts `work`, unless that has been done for this basis and these tools.
    pub fn follow(
        &mut self,
        basis: Basis,
        (toolchain, jobs): (&Arc<Toolchain>, &Jobs),
        work: impl FnOnce(Context) -> Result<T, Diagnostic> + Send + 'static,
    ) {
        let is_current = |attempt: &Attempt<T>| {
            attempt.basis == basis && Arc::ptr_eq(&attempt.toolchain, toolchain)
        };
        if self.0.as_ref().is_some_and(is_current) {
            return;
        }
        let tools = Arc::clone(toolchain);
        let job = jobs.spawn(move |outbox| {
            let observer = &|progress| {
                if let Progress::Stage(stage) = progress {
                    outbox.send(State::Underway(stage));
                }
            };
            let context = Context {
                toolchain: &tools,
                limits: &outbox.limits,
                observer,
            };
            outbox.send(match work(context) {
                Ok(result) => State::Done(Arc::new(result)),
                Err(problem) => State::Failed(Box::new(problem)),
            });
        });
        self.0 = Some(Attempt {
            basis,
            toolchain: Arc::clone(toolchain),
            job,
            state: State::Underway(String::new()),
        });
    }

    pub fn receive(&mut self) {
        if let Some(attempt) = &mut self.0 {
            while let Some(state) = attempt.job.take() {
                attempt.state = state;
            }
        }
    }

    pub fn state(&self) -> Option<&State<T>> {
        Some(&self.0.as_ref()?.state)
    }

    pub fn done(&self) -> Option<&Arc<T>> {
        self.state()?.done()
    }

    pub fn is_underway(&self) -> bool {
        matches!(self.state(), Some(State::Underway(_)))
    }

    /// Ends work that nobody waits for any more. A result stays.
    pub fn stop(&mut self) {
        if self.is_underway() {
            self.0 = None;
        }
    }
}
