//! What the viewer can be asked to show.

use super::recipe::Recipe;
use crate::workbench::subject::Tab;
use crate::workbench::tables::Source;

/// What the viewer should show now.
pub(in crate::workbench) enum Wanted {
    Empty(Empty),
    Table(Source),
    Document {
        detail: String,
        recipe: Recipe,
        /// The function to scroll to.
        aim: Option<String>,
    },
}

/// Why there is nothing to show, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Empty {
    pub what: String,
    pub next: String,
}

impl Empty {
    pub fn new(what: impl Into<String>, next: impl Into<String>) -> Self {
        let (what, next) = (what.into(), next.into());
        Self { what, next }
    }
}

impl Wanted {
    pub fn empty(what: impl Into<String>, next: impl Into<String>) -> Self {
        Self::Empty(Empty::new(what, next))
    }

    pub fn document(detail: impl ToString, recipe: Recipe) -> Self {
        let detail = detail.to_string();
        Self::Document {
            detail,
            recipe,
            aim: None,
        }
    }

    pub fn aimed_at(mut self, function: Option<&str>) -> Self {
        if let Self::Document { aim, .. } = &mut self {
            *aim = function.map(str::to_owned);
        }
        self
    }
}

/// Everything that the viewer shows for one subject.
pub(in crate::workbench) struct View {
    pub title: String,
    pub tabs: Vec<Tab>,
    pub tab: Tab,
    /// A line above the text, where that could be mistaken for something else.
    pub banner: Option<String>,
    pub wanted: Wanted,
}
