//! Resolves command-line paths to binaries and build requests, for the workbench and subcommands.

mod find_project;
mod options;
mod resolve;
mod resolved;
mod standard_input;

pub(crate) use find_project::open_captured;
pub(crate) use options::{InputOptions, InputUse};
pub(crate) use resolve::resolve_inputs;
pub(crate) use resolved::{ChosenProject, OpenedSet, ResolvedInput, ResolvedInputs};
pub(crate) use standard_input::{is_dash, open, standard_input};
