//! Analyzes machine code: the profile, occupancy and findings of each function.

mod accesses;
mod code_analysis;
mod findings;
mod function_analysis;
mod launch;
mod source_lines;
mod sources;

pub(crate) use accesses::{AccessTotals, AnalyzedAccess, analyze_accesses};
pub(crate) use code_analysis::{CodeAnalysis, analyze_output};
pub(crate) use findings::{count_minor_findings, distinct_findings};
pub(crate) use function_analysis::{FunctionAnalysis, analyze_functions, is_user_function};
pub(crate) use launch::AssumedLaunch;
pub(crate) use source_lines::{replay_with_lines, routine_with_ptx};
pub(crate) use sources::SourceTexts;
