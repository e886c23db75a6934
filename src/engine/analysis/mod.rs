//! Analyzes machine code: the profile, occupancy and findings of each function.

mod findings;
mod insight;
mod source_lines;
mod sources;
mod study;

pub(crate) use findings::distinct_findings;
pub(crate) use insight::Insight;
pub(crate) use source_lines::routine_with_ptx;
pub(crate) use sources::SourceTexts;
pub(crate) use study::{Launch, Study, is_users, study};
