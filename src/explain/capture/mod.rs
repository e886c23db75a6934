//! Words what a captured command did: its failed steps, their fixes, and what was not seen.

mod device_fixes;
mod steps;
mod unseen;

pub(crate) use device_fixes::{DeviceDefinition, fit_to_build, unresolved_in_whole_program};
pub(crate) use steps::{merge_causes, step_note, unchecked_device_link, unexplained_step};
pub(crate) use unseen::{UnseenReason, coverage_notes, unseen_failure, unseen_programs};
