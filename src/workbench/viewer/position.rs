//! The search and the pending jump of the viewer.

use crate::explain::KeptCall;
use crate::listing::SearchQuery;
use crate::workbench::background::ObjectId;
use crate::workbench::scroll::ScrollState;

pub(crate) struct TextSearch {
    pub query: SearchQuery,
    /// The lines of `listing` that match.
    pub lines: Vec<usize>,
    pub(super) listing: Option<ObjectId>,
    /// In the side-by-side view, the column that has the lines.
    pub(super) column: Option<usize>,
    /// The arrangement of that view when it was searched.
    pub(super) layout: Vec<usize>,
}

/// A position to jump to once the document has loaded.
pub(in crate::workbench) enum PendingJump {
    Line(usize),
    Call(KeptCall),
    Scroll(ScrollState),
    /// A function, and an offset in its SASS.
    Address(String, u32),
}
