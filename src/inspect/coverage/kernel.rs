//! Whether and how one kernel runs on a GPU.

use super::limits::ExceededLimit;
use crate::inspect::CodeFile;
use crate::inspect::index::{FunctionIndex, SymbolName};
use crate::model::{Arch, CodeKind, Linkage, StubKind, Version, driver_for_cuda, name, text};
use std::sync::Arc;

/// How a kernel runs on a GPU. The variants are ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunMode {
    No,
    /// The file, or the toolkit at hand, is not enough to decide.
    Unknown,
    /// It has no code for the GPU, but its library launches it only on other GPUs.
    Unused,
    /// The driver compiles its PTX when the program loads.
    Jit,
    Sass,
}

impl RunMode {
    pub fn title(self) -> &'static str {
        match self {
            Self::No => "no code",
            Self::Unknown => "unknown",
            Self::Unused => "unused",
            Self::Jit => "PTX JIT",
            Self::Sass => "SASS",
        }
    }

    pub fn slug(self) -> &'static str {
        match self {
            Self::No => "none",
            Self::Unknown => "unknown",
            Self::Unused => "unused",
            Self::Jit => "jit",
            Self::Sass => "sass",
        }
    }
}

/// Why a kernel does not run, or may not, when the cause is not just a missing architecture.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoCodeReason {
    #[error("not in #{}, the only entry that the driver loads", .0 + 1)]
    NotInLoadedEntry(usize),
    #[error("its PTX has an undefined reference to {}", name::demangle(.0))]
    Undefined(String),
    #[error("its PTX has 32-bit addresses")]
    NarrowAddresses,
    #[error("its PTX has a .version that is older than its .target")]
    OldVersion,
    #[error("its PTX does not compile: {0}")]
    InvalidPtx(String),
    #[error("{problem}")]
    UncheckedPtx { problem: Arc<str>, fix: Arc<str> },
    #[error(transparent)]
    PastLimit(ExceededLimit),
    #[error("its stack is past the limit in the linked code, and may be so in the link at load")]
    LargeLinkedStack,
    #[error("only its LTO-IR fits this GPU, and that takes a link with -dlto")]
    OnlyLtoIr,
    #[error("the device link for {0} left it out")]
    LeftOut(Arch),
    #[error("the link at load time fails: symbol {} has no code for this GPU", name::demangle(.0))]
    LinkFails(String),
    #[error("the link at load time fails on {}: {limit}", name::demangle(.symbol))]
    LinkPastLimit {
        symbol: String,
        limit: ExceededLimit,
    },
    #[error("its library has no device link, and cannot be loaded without one")]
    NoDeviceLink,
    #[error("the host launches it, but the device code has no such instance")]
    NoInstance,
    #[error("its Tile IR was packed for another GPU, and the driver may not take it")]
    TileIrForOtherGpu,
    #[error("its entry is damaged")]
    Damaged,
    #[error("one copy has no code for this GPU, and the stripped host may launch that copy")]
    Stripped,
}

impl NoCodeReason {
    /// Returns `None` if building for the GPU is enough to fix the problem.
    pub fn fix(&self) -> Option<&str> {
        match self {
            Self::NotInLoadedEntry(_) => Some(
                "put each module in its own fatbin, and build each kernel for every architecture",
            ),
            Self::Undefined(_) => Some("link it with the code that defines the symbol"),
            Self::NoDeviceLink => Some(
                "link the library with nvcc, or add the object that `nvcc -dlink` makes of its objects",
            ),
            Self::NarrowAddresses => Some("compile it with 64-bit addresses"),
            Self::OldVersion => Some("raise its .version"),
            Self::TileIrForOtherGpu => None,
            Self::NoInstance => Some("keep __CUDA_ARCH__ out of a kernel's template arguments"),
            Self::InvalidPtx(_) => {
                Some("correct the PTX; `fatscope link` shows the place and the cause of its errors")
            }
            Self::UncheckedPtx { fix, .. } => Some(fix),
            Self::PastLimit(limit) | Self::LinkPastLimit { limit, .. } => Some(limit.fix),
            Self::OnlyLtoIr => Some("check the program that is linked from it"),
            Self::Stripped => Some("check the file before it is stripped"),
            Self::Damaged => Some("rebuild the file, or fetch it again"),
            Self::LeftOut(_) | Self::LinkFails(_) | Self::LargeLinkedStack => None,
        }
    }
}

#[derive(Clone)]
pub(crate) struct KernelCoverage {
    /// The id of the kernel's name in the index.
    pub name: u32,
    /// This is set if only the host has the kernel. Then `name` refers to another instance.
    pub host_name: Option<Arc<SymbolName>>,
    pub linkage: Linkage,
    pub runs: RunMode,
    pub reason: Option<NoCodeReason>,
    /// The entry that the kernel runs from or, if it does not run, the first entry that has it.
    pub entry: usize,
    /// All architectures that the kernel was built for.
    pub built_for: Vec<Arch>,
    pub stub: Option<StubKind>,
    /// The value of `__CUDA_ARCH__` in the code that runs.
    pub virtual_arch: Option<Arch>,
    pub largest_block: Option<u32>,
    /// The CUDA release that the driver must support.
    pub min_cuda: Option<Version>,
    /// This is true if the driver links the kernel from relocatable copies at load time.
    pub is_relinked: bool,
    /// The number of blocks in a cluster, or 0 if the kernel leaves that to the launch.
    pub cluster: u32,
}

impl KernelCoverage {
    pub fn name<'a>(&'a self, index: &'a FunctionIndex) -> &'a SymbolName {
        self.host_name.as_deref().unwrap_or(index.name(self.name))
    }

    pub(super) fn failed(self, reason: NoCodeReason) -> Self {
        Self {
            runs: RunMode::No,
            reason: Some(reason),
            stub: None,
            virtual_arch: None,
            largest_block: None,
            min_cuda: None,
            is_relinked: false,
            ..self
        }
    }

    pub(super) fn unknown(self, reason: NoCodeReason) -> Self {
        Self {
            runs: RunMode::Unknown,
            reason: Some(reason),
            ..self
        }
    }

    /// Describes how the kernel runs, or why it does not.
    pub fn description(&self, file: &CodeFile) -> String {
        if let Some(reason) = &self.reason {
            return reason.to_string();
        }
        if matches!(self.runs, RunMode::No | RunMode::Unused) {
            return format!("only {}", text::list(&self.built_for, 24));
        }
        let arch = file.entries[self.entry].arch;
        let mut text = format!("#{} {arch}", self.entry + 1);
        if let Some(other) = self.virtual_arch.filter(|other| other.sm != arch.sm) {
            text += &format!(" from {}", other.compute_name());
        }
        if file.entries[self.entry].kind == CodeKind::TileIr {
            text += " Tile IR";
        }
        if self.is_relinked {
            text += ", linked at load";
        }
        if let Some(stub) = self.stub {
            text += &format!(", {}", stub.title());
        }
        if let Some(cuda) = self.min_cuda.filter(|_| self.runs == RunMode::Jit) {
            text += &format!(", {}", describe_driver(cuda));
        }
        text
    }
}

pub(crate) fn describe_driver(cuda: Version) -> String {
    match driver_for_cuda(cuda) {
        Some(driver) => format!("driver {driver}+ (CUDA {cuda})"),
        None => format!("driver for CUDA {cuda}+"),
    }
}
