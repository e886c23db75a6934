//! Everything that runs tools in order: a link with its verdict, the code that a source ships,
//! disassembly, comparisons and launches. It prints and draws nothing.

#[cfg(feature = "cli")]
pub(crate) mod analysis;
#[cfg(feature = "cli")]
pub(crate) mod bug_report;
mod built;
#[cfg(feature = "cli")]
pub(crate) mod compare;
#[cfg(feature = "cli")]
pub(crate) mod compat;
mod device_code;
mod emit;
#[cfg(feature = "cli")]
pub(crate) mod grep;
#[cfg(feature = "cli")]
pub(crate) mod launch;
mod machine;
mod neighbours;
mod preview;
mod replay;
mod report;
pub(crate) mod shipped;
#[cfg(feature = "cli")]
pub(crate) mod sweep;
#[cfg(feature = "cli")]
mod sweep_axis;

pub(crate) use built::{Built, Cause, Verdict};
pub(crate) use device_code::{CodeUsage, DeviceCode, SMALL_CUBIN};
pub(crate) use emit::{Emit, EmitError, fatbin};
pub(crate) use machine::Machine;
pub(crate) use replay::Replay;
pub(crate) use report::{Report, link_and_explain, link_for_each};
