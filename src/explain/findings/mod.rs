//! Turns performance findings into diagnostics with a source line, evidence and a change to try.
//!
//! Only the machine code can raise a finding. The source can only place or suppress one.

mod access_messages;
mod messages;
mod placement;
mod python;
mod ranking;
mod suppression;

use crate::code::CodeSourceLine;
use crate::code::findings::RoutineFacts;
use crate::model::Diagnostic;
use crate::model::instances::InstanceLabel;
use crate::model::launch::BlockShapes;
pub(crate) use python::PythonFramework;

/// A finding that stands for a smaller share of its function's work is only counted.
const MIN_SHARE: f64 = 0.05;

pub(crate) struct ExplainedFinding {
    pub diagnostic: Diagnostic,
    /// The offsets of the instructions that are the evidence.
    pub offsets: Vec<u32>,
    /// The estimated share of the function's work that is at stake, by which findings are ranked.
    pub share: f64,
}

/// What the explanations need to know of the source files.
pub(crate) trait FindingSources {
    /// Returns the text of a source line, or `None` if the source is not available.
    fn line(&self, place: &CodeSourceLine) -> Option<String>;
    /// Returns the position, in a chain of inlined calls, of the innermost line that is the user's.
    fn innermost_own(&self, chain: &[CodeSourceLine]) -> usize;
    /// Returns the framework that a line's file is written for, if that is in Python.
    fn framework(&self, place: &CodeSourceLine) -> Option<PythonFramework>;
}

pub(crate) struct FindingExplainer<'a> {
    pub facts: &'a RoutineFacts<'a>,
    pub label: &'a InstanceLabel,
    pub shapes: &'a BlockShapes,
    pub sources: &'a dyn FindingSources,
}

impl ExplainedFinding {
    pub fn is_minor(&self) -> bool {
        self.share < MIN_SHARE
    }
}
