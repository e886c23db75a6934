//! Analyzes machine code: the profile, occupancy and findings of each function.

mod code_analysis;
mod findings;
mod function_analysis;
mod source_lines;
mod sources;

pub(crate) use code_analysis::Insight;
pub(crate) use findings::distinct_findings;
pub(crate) use function_analysis::{Launch, Study, is_users, study};
pub(crate) use source_lines::routine_with_ptx;
pub(crate) use sources::SourceTexts;
