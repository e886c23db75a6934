//! The nvcc commands of a captured build, which are remembered so that it opens as a project.

mod file;
mod open;
mod steps;

pub(crate) use file::{remember_capture, remembered_folders};
