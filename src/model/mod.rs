//! Plain data that every other layer shares. Nothing here touches a file or a process.

mod arch;
mod cancel;
pub(crate) mod capture;
pub(crate) mod capture_origin;
pub(crate) mod capture_roles;
mod diagnostic;
pub(crate) mod instances;
mod kind;
pub(crate) mod launch;
mod metric;
pub(crate) mod name;
pub(crate) mod occupancy;
pub(crate) mod options;
mod preview;
pub(crate) mod shell;
mod symbol;
pub(crate) mod text;
mod verdict;
mod version;

pub use arch::{Arch, ParseArchError, Suffix};
pub(crate) use cancel::{CancelToken, Cancelled};
pub use diagnostic::Severity;
pub(crate) use diagnostic::{Diagnostic, DiagnosticCode, DiagnosticLocation, SuggestedFix};
pub(crate) use kind::Compression;
pub use kind::{Backend, CodeKind, FileKind};
pub(crate) use launch::LaunchShape;
pub(crate) use metric::{METRICS, Metric, MetricDelta, MetricVisibility};
pub(crate) use options::OptionValues;
pub(crate) use preview::{NoPreview, PreviewMethod};
pub(crate) use symbol::{
    BuildOrigin, CodeSymbols, FunctionSymbol, Linkage, MemorySpace, Prototype, RequiredShape,
    ResourceUsage, SpillBytes, StubKind, UndefinedSymbol, VariableSymbol,
};
pub(crate) use verdict::{CheckOutcome, CheckVerdict};
pub(crate) use version::{
    Version, cuda_for_gpu, cuda_for_ptx, cuda_for_tile_ir, driver_for_cuda, ptx_for_arch,
    ptx_for_cuda,
};
