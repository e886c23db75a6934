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
pub(crate) mod nvcc;
mod open;
mod programs;
mod recorded;
mod select;
mod set;
pub(crate) mod set_file;
mod trust;

pub(crate) use choice::ProjectChoice;
pub(crate) use choose::{Wish, choice_note};
pub(crate) use command::{CompileCommand, CompilerChoice, GivenHeaders, Mode};
pub(crate) use device_link::{DeviceLink, is_device_runtime};
pub(crate) use error::ProjectError;
pub(crate) use import::Import;
pub(crate) use nvcc::{Target, Targets, Unapplied};
pub(crate) use open::{Project, builds_above, builds_in, is_cmake_folder, is_project, shortest};
pub(crate) use recorded::{Ending, Recorded, RecordedSource, Tool};
pub(crate) use select::Selection;
pub(crate) use set::{Held, LinkSet, Overrides, SetInput};
pub(crate) use trust::{Review, take_trust_refusal};
