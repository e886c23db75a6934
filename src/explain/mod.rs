//! The verdict on a link, with one diagnostic per cause. The verdict is ours, not the linker's.

mod build;
mod calls;
mod compiler;
mod dropped;
mod facts;
mod inputs;
mod instances;
mod linker;
mod lto;
mod math;
mod preview;
mod refusals;
mod report;
mod resources;
mod source;
mod symbols;

pub(crate) use build::{arch_not_in_build, not_applied, suggest_project};
pub(crate) use calls::{KeptCall, Reason};
pub(crate) use compiler::explain as explain_compilation;
pub(crate) use inputs::misleading_name;
pub(crate) use instances::{sample_instances, without_kernels};
pub(crate) use report::{Report, link_and_explain, link_for_each};
