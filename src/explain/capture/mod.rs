//! Words what a captured command did: its failed steps, their fixes, and what was not seen.

mod device_fixes;
mod steps;
mod uncompiled;
mod unseen;

pub(crate) use device_fixes::{
    DeviceDefinition, UnresolvedCalls, defined_in_header, fit_to_build, outside_functions,
    unresolved_in_whole_program,
};
pub(crate) use steps::{link_name, merge_causes, unchecked_device_link, unexplained_step};
pub(crate) use uncompiled::{has_no_definition, name_uncompiled_source};
pub(crate) use unseen::{UnseenReason, coverage_notes, unseen_failure, unseen_programs};
