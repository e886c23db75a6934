//! Decides whether a link is valid, independently of the linker, with one diagnostic per cause. The
//! rules run no tool and read no file: they ask a [`RuleLookup`] for anything else.

mod assembler;
mod build;
mod calls;
#[cfg(feature = "cli")]
pub(crate) mod capture;
mod compiler;
mod debug;
mod dropped;
mod facts;
#[cfg(feature = "cli")]
pub(crate) mod findings;
#[cfg(feature = "cli")]
pub(crate) mod host_link;
mod host_lto;
#[cfg(feature = "cli")]
pub(crate) mod host_names;
mod inputs;
mod instances;
mod linker;
#[cfg(feature = "cli")]
pub(crate) mod loader;
mod lto;
mod math;
mod misfits;
mod module_facts;
mod python;
mod rejected;
mod resources;
mod symbols;
mod tile_code;
mod unused_options;
mod unused_tables;
mod verdict;

pub(crate) use assembler::AssemblerError;
pub(crate) use build::{
    arch_not_in_build, host_link_not_checked, not_applied, unknown_architectures,
    unsupported_architectures,
};
pub(crate) use calls::{KeptCall, KeptCallReason, kept_calls};
pub(crate) use compiler::explain as explain_compilation;
pub(crate) use facts::{LinkFacts, RuleLookup};
pub(crate) use inputs::extension_warning;
pub(crate) use instances::{sample_instances, without_kernels};
pub(crate) use module_facts::ModuleFacts;
pub(crate) use python::location_of as location_of_python_kernel;
pub(crate) use symbols::unresolved_names;
pub(crate) use verdict::{diagnose_compile, diagnose_link};
