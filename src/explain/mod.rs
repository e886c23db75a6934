//! The verdict on a link, with one diagnostic per cause. The verdict is ours, not the linker's.

mod compiler;
mod inputs;
mod linker;
mod lto;
mod report;

pub(crate) use inputs::misleading_name;
pub(crate) use report::{Report, link_and_explain};
