//! The description of what the viewer should show.

use super::documents::DocumentRequest;
use crate::workbench::subject::ViewerTab;
use crate::workbench::tables::TableSource;

/// The content that the viewer should show now.
pub(in crate::workbench) enum ViewContent {
    Empty(Placeholder),
    Table(TableSource),
    Document(DocumentRequest),
}

/// The text that explains why there is nothing to show, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placeholder {
    pub title: String,
    pub hint: String,
}

impl Placeholder {
    pub fn new(title: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            hint: hint.into(),
        }
    }
}

impl ViewContent {
    pub fn empty(title: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Empty(Placeholder::new(title, hint))
    }
}

/// Everything that the viewer shows for one subject.
pub(in crate::workbench) struct TabView {
    pub title: String,
    pub tabs: Vec<ViewerTab>,
    pub tab: ViewerTab,
    /// A line above the content, for when that could be mistaken for something else.
    pub banner: Option<String>,
    pub content: ViewContent,
}
