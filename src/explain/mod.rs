//! The verdict on a link, with one diagnostic per cause. The verdict is ours, not the linker's.

mod calls;
mod compiler;
mod dropped;
mod facts;
mod inputs;
mod linker;
mod lto;
mod math;
mod refusals;
mod report;
mod resources;
mod source;
mod symbols;

pub(crate) use calls::{KeptCall, Reason};
pub(crate) use compiler::explain as explain_compilation;
pub(crate) use inputs::misleading_name;
pub(crate) use report::{Report, link_and_explain, link_for_each};
