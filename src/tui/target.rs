//! The panes, and the areas of the screen that react to the mouse.

use std::ops::Range;

use super::keys::UserAction;
use crate::workbench::ViewerTab;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pane {
    Project,
    Inputs,
    Linked,
    Viewer,
    Problems,
}

impl Pane {
    /// All panes, in the order of the Tab key.
    pub const ALL: [Self; 5] = [
        Self::Viewer,
        Self::Project,
        Self::Inputs,
        Self::Linked,
        Self::Problems,
    ];
}

#[derive(Clone, Debug)]
pub(super) enum ClickTarget {
    Pane(Pane),
    /// A list, with the indices of its rows on screen.
    Rows(Pane, Range<usize>),
    /// One item that takes several lines.
    Item(Pane, usize),
    /// The checkbox of the row of inputs with this index.
    Checkbox(usize),
    /// The fold marker of the row of inputs with this index.
    Fold(usize),
    /// The heading of the table column with this index.
    Heading(usize),
    /// One of the side-by-side columns, with its rows on screen.
    Column(usize, Range<usize>),
    Tab(ViewerTab),
    Action(UserAction),
}

impl ClickTarget {
    pub fn pane(&self) -> Option<Pane> {
        match *self {
            Self::Pane(pane) | Self::Rows(pane, _) | Self::Item(pane, _) => Some(pane),
            Self::Checkbox(_) | Self::Fold(_) => Some(Pane::Inputs),
            Self::Heading(_) | Self::Column(..) => Some(Pane::Viewer),
            Self::Tab(_) | Self::Action(_) => None,
        }
    }
}
