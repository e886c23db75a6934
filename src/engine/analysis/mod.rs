//! Reading machine code for the user: each function's profile, occupancy and findings.

mod sources;
mod study;

pub(crate) use sources::SourceTexts;
pub(crate) use study::{Launch, Study, study, study_entry};
