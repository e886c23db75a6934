//! The description of what the viewer should show.

use super::documents::DocumentRequest;
use crate::workbench::subject::Tab;
use crate::workbench::tables::Source;

/// The content that the viewer should show now.
pub(in crate::workbench) enum Wanted {
    Empty(Empty),
    Table(Source),
    Document(DocumentRequest),
}

/// The text that explains why there is nothing to show, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Empty {
    pub what: String,
    pub next: String,
}

impl Empty {
    pub fn new(what: impl Into<String>, next: impl Into<String>) -> Self {
        let what = what.into();
        let next = next.into();
        Self { what, next }
    }
}

impl Wanted {
    pub fn empty(what: impl Into<String>, next: impl Into<String>) -> Self {
        Self::Empty(Empty::new(what, next))
    }
}

/// Everything that the viewer shows for one subject.
pub(in crate::workbench) struct View {
    pub title: String,
    pub tabs: Vec<Tab>,
    pub tab: Tab,
    /// A line above the content, for when that could be mistaken for something else.
    pub banner: Option<String>,
    pub wanted: Wanted,
}
