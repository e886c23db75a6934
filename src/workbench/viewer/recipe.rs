//! How a document is made, and how to tell when it must be made again.

use std::any::Any;
use std::sync::{Arc, Weak};

use crate::listing::Listing;
use crate::model::Diagnostic;
use crate::store::Stamp;
use crate::toolkit::{Limits, Toolchain};

pub(super) type Content = Result<Listing, Diagnostic>;

/// What a document is made from. Equal versions make equal documents.
#[derive(Clone, Default)]
pub(crate) struct DocumentKey {
    /// Compared by identity. A weak reference keeps the address from being used again.
    objects: Vec<Weak<dyn Any + Send + Sync>>,
    stamp: Option<Stamp>,
    width: usize,
}

impl PartialEq for DocumentKey {
    fn eq(&self, other: &Self) -> bool {
        let addresses = |version: &Self| -> Vec<*const ()> {
            version
                .objects
                .iter()
                .map(|object| object.as_ptr().cast())
                .collect()
        };
        (self.stamp, self.width) == (other.stamp, other.width)
            && addresses(self) == addresses(other)
    }
}

pub(in crate::workbench) struct Recipe {
    pub version: DocumentKey,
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
        let version = DocumentKey::default();
        Self { version, work }
    }

    pub fn of<T: Any + Send + Sync>(mut self, object: &Arc<T>) -> Self {
        self.version.objects.push(Arc::<T>::downgrade(object));
        self
    }

    pub fn stamped(mut self, stamp: Stamp) -> Self {
        self.version.stamp = Some(stamp);
        self
    }

    pub fn for_width(mut self, width: usize) -> Self {
        self.version.width = width;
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
