//! Builds device code from a request. The workbench and every subcommand use this one path.

mod binary;
mod compiling;
mod every_arch;
mod linked_input;
mod linking;
mod output;
mod python;
#[cfg(feature = "cli")]
mod real_command;
mod request;
mod run;
#[cfg(feature = "cli")]
mod wrapper;

pub(crate) use binary::{RequestedCode, build_binary};
pub(crate) use every_arch::build_with_verdict;
pub(crate) use linked_input::{InputProblem, LinkedInput};
pub(crate) use output::{BuildOutput, ToolRelease};
pub(crate) use request::{BuildKind, BuildOptions, BuildRequest, toolkit_for};
pub(crate) use run::{build, build_for_each};
