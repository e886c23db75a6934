//! Links a link set with NVIDIA's linker. This layer gathers facts, and `explain` judges them.
//!
//! [`Plan`] decides which code goes in, [`Prepared`] has it compiled and checked, and [`Outcome`]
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
mod query;
pub(crate) mod recorded;
mod reduce;
pub(crate) mod resolve;
mod symbols;
mod target;
mod trial;
mod unit;

pub(crate) use inputs::{OpenedInputs, compile_source, hold_inputs};
pub(crate) use linked_code::{LinkedCode, PtxOrigin};
pub(crate) use module::Module;
pub(crate) use outcome::Outcome;
pub(crate) use pick::Pick;
pub(crate) use plan::Plan;
pub(crate) use prepare::{OptionConflict, Prepared, settle_device_runtime};
pub(crate) use query::ptx_of_lto_ir;
pub(crate) use reduce::Reduced;
pub(crate) use symbols::symbols_of;
pub(crate) use target::{build_targets, choose_arch};
pub(crate) use unit::Unit;
