//! How a document is made, and how to tell when it must be made again.

use std::any::Any;
use std::sync::Arc;

use crate::listing::Listing;
use crate::model::Diagnostic;
use crate::store::Stamp;
use crate::toolkit::{Limits, Toolchain};
use crate::workbench::derived::Basis;

pub(super) type Content = Result<Listing, Diagnostic>;

pub(in crate::workbench) struct Recipe {
    pub version: Basis,
    work: Work,
}

type ToolWork = Box<dyn FnOnce(&Toolchain, &Limits) -> Content + Send>;

enum Work {
    Quick(Box<dyn FnOnce() -> Content>),
    Slow(Box<dyn FnOnce() -> Content + Send>),
    WithTools(ToolWork),
}

pub(in crate::workbench) enum Start {
    Done(Box<Content>),
    Background(Box<dyn FnOnce(&Limits) -> Content + Send>),
    /// The search for toolkits has not ended yet.
    Later,
}

impl Recipe {
    /// Made on the spot, so that the screen shows no blank in between.
    pub fn quick(work: impl FnOnce() -> Content + 'static) -> Self {
        Self::new(Work::Quick(Box::new(work)))
    }

    /// Made in the background if its input is large enough for that to be noticed.
    pub fn sized(bytes: u64, work: impl FnOnce() -> Content + Send + 'static) -> Self {
        if bytes < 256 << 10 {
            Self::quick(work)
        } else {
            Self::new(Work::Slow(Box::new(work)))
        }
    }

    pub fn with_tools(work: impl FnOnce(&Toolchain, &Limits) -> Content + Send + 'static) -> Self {
        Self::new(Work::WithTools(Box::new(work)))
    }

    fn new(work: Work) -> Self {
        let version = Basis::default();
        Self { version, work }
    }

    pub fn of<T: Any + Send + Sync>(mut self, object: &Arc<T>) -> Self {
        self.version = self.version.of(object);
        self
    }

    pub fn stamped(mut self, stamp: Stamp) -> Self {
        self.version.stamp = Some(stamp);
        self
    }

    pub fn for_width(mut self, width: usize) -> Self {
        self.version.detail = width.to_string();
        self
    }

    pub fn start(self, toolchain: Option<&Arc<Toolchain>>) -> Start {
        match (self.work, toolchain.cloned()) {
            (Work::Quick(work), _) => Start::Done(Box::new(work())),
            (Work::Slow(work), _) => Start::Background(Box::new(|_| work())),
            (Work::WithTools(work), Some(tools)) => {
                Start::Background(Box::new(move |limits| work(&tools, limits)))
            }
            (Work::WithTools(_), None) => Start::Later,
        }
    }
}
