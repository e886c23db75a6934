//! Links a link set with NVIDIA's linker. This layer gathers facts, and `explain` judges them.
//!
//! [`LinkPlan`] decides which code goes in, [`PreparedLink`] has it compiled and checked, and [`LinkOutcome`]
//! is the linker's result.

mod cache;
mod inputs;
mod linked_code;
pub(crate) mod log;
mod members;
mod module;
mod outcome;
mod pick;
mod plan;
mod prepare;
pub(crate) mod probe;
mod python;
mod query;
pub(crate) mod recorded;
mod reduce;
pub(crate) mod resolve;
mod skipped;
mod symbols;
mod target;
mod trial;
mod unit;

pub(crate) use inputs::{OpenedInputs, compile_source, pin_inputs};
pub(crate) use linked_code::{LinkedCode, LinkedPtxOrigin};
pub(crate) use module::InputModule;
pub(crate) use outcome::LinkOutcome;
pub(crate) use pick::EntryChoice;
pub(crate) use plan::LinkPlan;
pub(crate) use prepare::{FirstSource, OptionConflict, PreparedLink, add_device_runtime_if_needed};
pub(crate) use query::ptx_of_lto_ir;
pub(crate) use reduce::ReducedInputs;
#[cfg(feature = "cli")]
pub(crate) use symbols::names_in_lto_ir;
pub(crate) use symbols::symbols_of;
pub(crate) use target::{build_targets, choose_arch};
pub(crate) use unit::LinkerModule;
