//! Runs the tools in order for compiles, links, disassembly, comparisons and launches. This layer
//! never prints or draws.

#[cfg(feature = "cli")]
pub(crate) mod analysis;
#[cfg(feature = "cli")]
pub(crate) mod background_run;
#[cfg(feature = "cli")]
pub(crate) mod bug_report;
mod build;
#[cfg(feature = "cli")]
pub(crate) mod capture;
#[cfg(feature = "cli")]
pub(crate) mod compare;
#[cfg(feature = "cli")]
pub(crate) mod compat;
mod device_code;
mod emit;
pub(crate) mod environment;
#[cfg(feature = "cli")]
pub(crate) mod gpu_survey;
#[cfg(feature = "cli")]
pub(crate) mod grep;
mod import;
#[cfg(feature = "cli")]
pub(crate) mod inputs;
#[cfg(feature = "cli")]
mod jit_check;
#[cfg(feature = "cli")]
pub(crate) mod launch;
#[cfg(feature = "cli")]
pub(crate) mod loads;
#[cfg(feature = "cli")]
pub(crate) mod lto_ir_names;
mod neighbours;
mod object_comparison;
mod preview;
#[cfg(feature = "cli")]
pub(crate) mod remember;
mod replay;
mod replay_verdict;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
#[cfg(feature = "cli")]
mod sweep_axis;
#[cfg(feature = "cli")]
pub(crate) mod symbol_holders;
mod system_lookup;
#[cfg(feature = "cli")]
pub(crate) mod tile_assembly;

pub(crate) use build::{
    BuildKind, BuildOptions, BuildOutput, BuildRequest, InputProblem, LinkedInput, RequestedCode,
    build, build_binary, build_for_each, build_with_verdict, toolkit_for,
};
pub(crate) use device_code::{CodeUsage, DeviceCode, SMALL_CUBIN};
pub(crate) use emit::{EmitError, EmitFormat, fatbin};
pub(crate) use import::import;
pub(crate) use object_comparison::{MismatchCause, ObjectComparison, ObjectVerdict};
pub(crate) use replay_verdict::ReplayVerdict;
pub(crate) use system_lookup::SystemLookup;
