//! Reading machine code for the user: each function's profile, occupancy and findings.

mod insight;
mod sources;
mod study;

pub(crate) use insight::Insight;
pub(crate) use sources::SourceTexts;
pub(crate) use study::{Launch, Study, is_users, routines, study, study_entry};
