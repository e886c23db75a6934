//! Link sets and the commands of real builds: what the user asks to compile and link.
//!
//! This layer only reads. It runs no program, and writes nothing into a build.

pub(crate) mod build;
mod choice;
mod choose;
mod command;
mod device_link;
mod error;
mod import;
pub(crate) mod includes;
mod indirect;
mod link_origins;
pub(crate) mod nvcc;
mod open;
mod programs;
mod recorded;
mod remembered;
mod select;
mod set;
pub(crate) mod set_file;
mod trust;

pub(crate) use choice::ProjectChoice;
pub(crate) use choose::{CommandFilter, choice_note};
pub(crate) use command::{
    CompileCommand, CompileMode, CompilerChoice, InMemoryHeaders, IndirectLine,
};
pub(crate) use device_link::{DeviceLink, InputOrigin, is_device_runtime};
pub(crate) use error::ProjectError;
pub(crate) use import::ImportedLink;
pub(crate) use nvcc::{GencodeTarget, GencodeTargets, UnappliedOption};
pub(crate) use open::{
    Project, builds_above, builds_in, is_cmake_folder, is_project, shortest_path,
};
pub(crate) use programs::has_extension;
pub(crate) use recorded::{
    RecordedResult, RecordedSource, RecordedStatus, RecordedTool, SIGNATURES_FILE, signatures_in,
};
pub(crate) use remembered::{remember_capture, remembered_folders};
#[cfg(feature = "cli")]
pub(crate) use select::built_input;
pub(crate) use select::{BUILT_OBJECTS_NOTE, ProjectSelection};
pub(crate) use set::{LinkOverrides, LinkSet, MemoryInput, SetInput};
pub(crate) use trust::{
    TrustReview, is_python_trusted, remember_python_trust, take_trust_refusal, trust_all_python,
};
