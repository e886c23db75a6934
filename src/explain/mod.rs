//! The verdict on a link, with one diagnostic per cause. The verdict is ours, not the linker's.
//! The rules start no tool and read no file: what they lack, they ask of a [`Lookup`].

mod assembler;
mod build;
mod calls;
mod compiler;
mod debug;
mod dropped;
mod facts;
#[cfg(feature = "cli")]
pub(crate) mod findings;
mod inputs;
mod instances;
mod linker;
mod lto;
mod math;
mod module_facts;
mod refusals;
mod resources;
mod symbols;
mod unused_options;
mod verdict;

pub(crate) use build::{arch_not_in_build, not_applied};
pub(crate) use calls::{KeptCall, Reason, kept_calls};
pub(crate) use compiler::explain as explain_compilation;
pub(crate) use facts::{Facts, Lookup};
pub(crate) use inputs::misleading_name;
pub(crate) use instances::{sample_instances, without_kernels};
pub(crate) use module_facts::ModuleFacts;
pub(crate) use symbols::unresolved_names;
pub(crate) use verdict::{diagnose_compile, diagnose_link};
