//! The errors, warnings and notes that fatscope reports about a file or a link.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Arch, Backend};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub severity: Severity,
    pub code: DiagnosticCode,
    pub message: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// The input file that the diagnostic is about.
    pub input: Option<PathBuf>,
    pub location: Option<DiagnosticLocation>,
    /// The mangled names that the diagnostic is about.
    pub symbols: Vec<String>,
    pub fix: Option<SuggestedFix>,
}

/// A change to the link set that fixes the problem. It is applied only if the user accepts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SuggestedFix {
    Link(PathBuf),
    Unlink(PathBuf),
    Lto(bool),
    Arch(Arch),
    Toolkit(PathBuf),
    Linker(Backend),
    /// Instantiates a template kernel, with guessed arguments that the user can correct.
    Instantiate(String),
    /// Sets options by name. An empty list of values unsets the option.
    Options(Vec<(&'static str, Vec<String>)>),
    /// No fix is known, so this writes a bug report with the linker modules at these indices.
    Report(Vec<usize>),
}

impl fmt::Display for SuggestedFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        match self {
            Self::Link(path) => write!(f, "link {}", name(path)),
            Self::Unlink(path) => write!(f, "unlink {}", name(path)),
            Self::Report(_) => f.write_str("write a bug report"),
            Self::Lto(on) => write!(f, "turn LTO {}", if *on { "on" } else { "off" }),
            Self::Arch(arch) => write!(f, "link for {arch}"),
            Self::Toolkit(root) => write!(f, "use the toolkit in {}", root.display()),
            Self::Linker(backend) => write!(f, "link with {}", backend.name()),
            Self::Instantiate(instance) => write!(f, "instantiate {instance}"),
            Self::Options(options) => {
                let change = |(name, values): &(&str, Vec<String>)| match values.is_empty() {
                    true => format!("unset --{name}"),
                    false => format!("set --{name} {}", values.join(" "))
                        .trim_end()
                        .to_owned(),
                };
                f.write_str(&options.iter().map(change).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

/// How serious a diagnostic is. The variants are ordered from most to least serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The operation failed and has no result.
    Error,
    /// There is a result, but probably not the one that was meant.
    Warning,
    /// The diagnostic is only for information.
    Note,
}

/// A line of a source, a header or a PTX file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct DiagnosticLocation {
    pub path: PathBuf,
    pub line: usize,
    pub column: Option<usize>,
    /// The text of that line, as it was when the problem was found.
    pub text: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self {
            severity,
            code,
            message: message.into(),
            notes: Vec::new(),
            help: None,
            input: None,
            location: None,
            symbols: Vec::new(),
            fix: None,
        }
    }

    pub fn error(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: DiagnosticCode, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn fix(mut self, fix: SuggestedFix) -> Self {
        self.fix = Some(fix);
        self
    }

    pub fn about(mut self, input: &Path) -> Self {
        self.input = Some(input.to_owned());
        self
    }

    /// Calls a file by another name, in the message, the notes and the help.
    pub fn rename_file(&mut self, path: &Path, name: &str) {
        let path = path.to_string_lossy();
        let others = self.notes.iter_mut().chain(&mut self.help);
        for text in others.chain([&mut self.message]) {
            if text.contains(&*path) {
                *text = text.replace(&*path, name);
            }
        }
    }

    /// Prefixes the message with its location, for views that show nothing but the message.
    pub fn message_with_location(&self) -> String {
        match &self.location {
            Some(location) => format!("{location}: {}", self.message),
            None => self.message.clone(),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Severity {
    pub(crate) fn slug(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl DiagnosticLocation {
    /// Converts a byte offset in a file's text to a line and a column.
    pub fn at(path: &Path, text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        Self {
            path: path.to_owned(),
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: Some(before[line_start..].chars().count() + 1),
            text: text[line_start..].lines().next().map(str::to_owned),
        }
    }

    pub fn line(path: &Path, line: usize) -> Self {
        Self {
            path: path.to_owned(),
            line,
            column: None,
            text: None,
        }
    }
}

impl fmt::Display for DiagnosticLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line)?;
        self.column.map_or(Ok(()), |column| write!(f, ":{column}"))
    }
}

macro_rules! codes {
    ($($name:ident = $slug:literal,)*) => {
        /// The stable identifier of a kind of diagnostic, which scripts can match on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(clippy::enum_variant_names, reason = "a variant is spelled as its code is")]
        pub(crate) enum DiagnosticCode {
            $($name,)*
        }

        impl DiagnosticCode {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn slug(self) -> &'static str {
                match self {
                    $(Self::$name => $slug,)*
                }
            }
        }
    };
}

codes! {
    UnreadableFile = "unreadable-file",
    UnknownFileType = "unknown-file-type",
    WrongFileType = "wrong-file-type",
    IncompleteFile = "incomplete-file",
    DamagedFile = "damaged-file",
    LimitExceeded = "limit-exceeded",
    HostOnlyInput = "no-device-code",
    NoMatch = "no-match",
    AmbiguousName = "ambiguous-name",
    NoCodeForGpu = "no-code-for-gpu",
    UnknownOnGpu = "unknown-on-gpu",
    StubKernels = "stub-kernels",
    LargeCluster = "large-cluster",
    UnusedKernels = "unused-kernels",
    OpaqueEntries = "opaque-entries",
    NotCompared = "not-compared",
    NotChecked = "not-checked",
    SpillsNotCounted = "spills-not-counted",
    InvalidLinkSet = "invalid-link-set",
    ImportFailed = "import-failed",
    LibraryLeftOut = "library-left-out",
    InvalidProject = "invalid-project",
    NotInProject = "not-in-project",
    UntrustedProject = "untrusted-project",
    ProjectChoice = "project-choice",
    OptionNotApplied = "option-not-applied",
    ArchNotInBuild = "arch-not-in-build",
    ArchNotChecked = "arch-not-checked",
    HostLinkNotChecked = "host-link-not-checked",
    KernelNotInstantiated = "kernel-not-instantiated",
    ImportError = "import-error",
    ImportNeedsGpu = "import-needs-gpu",
    MissingPackage = "missing-package",
    UnknownPythonRelease = "unknown-python-release",
    BuiltApart = "built-apart",
    PreviewDiffered = "preview-differed",
    NeedsLink = "needs-link",
    NoGpu = "no-gpu",
    NotLoaded = "not-loaded",
    WrongArguments = "wrong-arguments",
    NotLaunched = "not-launched",
    KernelFaulted = "kernel-faulted",
    KernelTimedOut = "kernel-timed-out",
    BufferOverrun = "buffer-overrun",
    MissingTool = "missing-tool",
    Usage = "usage",
    CannotWrite = "cannot-write",
    CannotWatch = "cannot-watch",
    UnknownGpu = "unknown-gpu",
    SourceCompileError = "source-compile-error",
    SourceCompileWarning = "source-compile-warning",
    CompiledWithNvcc = "compiled-with-nvcc",
    NoCodeForArch = "no-code-for-arch",
    UnsupportedArch = "unsupported-arch",
    UnsupportedOption = "unsupported-option",
    NotRelocatable = "not-relocatable",
    TileCodeLeftOut = "tile-code-left-out",
    LtoNotEnabled = "lto-not-enabled",
    DriverHasNoLto = "driver-has-no-lto",
    NonLtoInput = "non-lto-input",
    MissingDefinition = "missing-definition",
    MissingCudadevrt = "missing-cudadevrt",
    ExternCMismatch = "extern-c-mismatch",
    SignatureMismatch = "signature-mismatch",
    TemplateNotInstantiated = "template-not-instantiated",
    DefinitionNotExported = "definition-not-exported",
    HostOnlyDefinition = "host-only-definition",
    DuplicateDefinition = "duplicate-definition",
    SameInputTwice = "same-input-twice",
    PrototypeMismatch = "prototype-mismatch",
    VariableSizeMismatch = "variable-size-mismatch",
    MemorySpaceMismatch = "memory-space-mismatch",
    SymbolKindMismatch = "symbol-kind-mismatch",
    SymbolOptimizedAway = "symbol-optimized-away",
    UnusedTables = "unused-tables",
    UnmatchedName = "unmatched-name",
    UncheckedSymbols = "unchecked-symbols",
    RegisterLimitConflict = "register-limit-conflict",
    MemoryLimitExceeded = "memory-limit-exceeded",
    MathFlagsConflict = "math-flags-conflict",
    MathFlagsLost = "math-flags-lost",
    InputNewerThanLinker = "input-newer-than-linker",
    PtxSyntaxError = "ptx-syntax-error",
    PtxTooOld = "ptx-too-old",
    Ptx32Bit = "ptx-32-bit",
    InstructionNotOnTarget = "instruction-not-on-target",
    UnsynchronizedWarpInstruction = "unsynchronized-warp-instruction",
    NeedsWholeProgram = "needs-whole-program",
    PerformanceLoss = "performance-loss",
    LaunchBoundsIgnored = "launch-bounds-ignored",
    UnboundedStack = "unbounded-stack",
    DebugInput = "debug-input",
    WeakDefinitionsDiffer = "weak-definitions-differ",
    SharedLibraryInput = "shared-library-input",
    LlvmOffloadInput = "llvm-offload-input",
    HostLtoObject = "host-lto-object",
    OptixCode = "optix-code",
    DeviceSynchronizeRemoved = "device-synchronize-removed",
    HostRuntimeCall = "host-runtime-call",
    CompilerRuntimeCall = "compiler-runtime-call",
    ArchNamespaceMismatch = "arch-namespace-mismatch",
    DeniedWarnings = "denied-warnings",
    NoKernel = "no-kernel",
    NoPtx = "no-ptx",
    NoLtoIr = "no-lto-ir",
    ApproximatePtx = "approximate-ptx",
    LinkerError = "linker-error",
    LinkerWarning = "linker-warning",
    BugReport = "bug-report",
    ToolCrashed = "tool-crashed",
    ToolTimedOut = "tool-timed-out",
    ToolFailed = "tool-failed",
    DeviceLinkMissing = "device-link-missing",
    DeviceLinkedTwice = "device-linked-twice",
    StaleDeviceLink = "stale-device-link",
    DeviceLinkInputMissing = "device-link-input-missing",
    DeviceLinkNotPic = "device-link-not-pic",
    ObjectNotPic = "object-not-pic",
    KernelStubNotExported = "kernel-stub-not-exported",
    HostCallsDeviceFunction = "host-calls-device-function",
    CudaLibraryMissing = "cuda-library-missing",
    DriverLibraryMissing = "driver-library-missing",
    CxxRuntimeMissing = "cxx-runtime-missing",
    LibraryNotFound = "library-not-found",
    LibraryOrder = "library-order",
    OlderLibraryLinked = "older-library-linked",
    CxxAbiMismatch = "cxx-abi-mismatch",
    ObjectOverwritten = "object-overwritten",
    RelocationOverflow = "relocation-overflow",
    SpillInLoop = "spill-in-loop",
    LocalArray = "local-array",
    AccidentalDouble = "accidental-double",
    DivisionInLoop = "division-in-loop",
    SlowPathInLoop = "slow-path-in-loop",
    CallInLoop = "call-in-loop",
    GenericAccess = "generic-access",
    NarrowLoads = "narrow-loads",
    UncoalescedAccess = "uncoalesced-access",
    BankConflict = "bank-conflict",
    ContendedAtomic = "contended-atomic",
    RepeatedStore = "repeated-store",
    LoadChain = "load-chain",
    DivergentBranch = "divergent-branch",
    SharedLimitsOccupancy = "shared-limits-occupancy",
    SerializedWgmma = "serialized-wgmma",
    ParameterCopy = "parameter-copy",
    OlderLibraryLoaded = "older-library-loaded",
    ProviderNotLoaded = "provider-not-loaded",
    DriverStubLoaded = "driver-stub-loaded",
    KernelStubInterposed = "kernel-stub-interposed",
    RegistrationInterposed = "registration-interposed",
    LoadNotChecked = "load-not-checked",
    NoSourceLines = "no-source-lines",
    NotAnalyzed = "not-analyzed",
    InvalidSnapshot = "invalid-snapshot",
    RuleBroken = "rule-broken",
    InvalidRecording = "invalid-recording",
    IncompleteRecording = "incomplete-recording",
    NothingRecorded = "nothing-recorded",
    Replayed = "replayed",
    ReplayDiffers = "replay-differs",
    SourceNotUsed = "source-not-used",
    StepFailed = "step-failed",
    UnexplainedFailure = "unexplained-failure",
    CommandNotRun = "command-not-run",
    NotCaptured = "not-captured",
    NothingBuilt = "nothing-built",
}

#[cfg(test)]
mod tests {
    use super::DiagnosticCode;

    #[test]
    fn every_released_code_is_kept() {
        for slug in include_str!("../../tests/fixtures/released/codes.txt").lines() {
            assert!(
                DiagnosticCode::ALL.iter().any(|code| code.slug() == slug),
                "{slug}"
            );
        }
    }

    #[test]
    fn every_code_is_documented() {
        let page = include_str!("../../docs/diagnostics.md");
        for code in DiagnosticCode::ALL {
            assert!(page.contains(&format!("`{}`", code.slug())), "{code:?}");
        }
    }
}
