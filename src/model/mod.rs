//! Plain data that every other layer shares. Nothing here touches a file or a process.

mod arch;
mod cancel;
mod diagnostic;
mod kind;
mod launch;
mod metric;
pub(crate) mod name;
pub(crate) mod occupancy;
pub(crate) mod options;
pub(crate) mod shell;
mod symbol;
pub(crate) mod text;
mod version;

pub use arch::{Arch, ParseArchError, Suffix};
pub(crate) use cancel::{Cancel, Cancelled};
pub use diagnostic::Severity;
pub(crate) use diagnostic::{Code, Diagnostic, Fix, Location};
pub(crate) use kind::Compression;
pub use kind::{Backend, CodeKind, FileKind};
pub(crate) use launch::LaunchShape;
pub(crate) use metric::{Delta, METRICS, Metric, Reach};
pub(crate) use options::Options;
pub(crate) use symbol::{
    Function, Linkage, Need, Origin, Prototype, Resources, Space, Spills, Stub, Symbols, Variable,
};
pub(crate) use version::{Version, cuda_for_ptx, driver_for_cuda, ptx_for_arch, ptx_for_cuda};
