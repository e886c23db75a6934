//! One recorded link, compile or load, as it is assembled from its calls.

use std::sync::Arc;

use crate::model::Version;
use crate::project::{RecordedStatus, RecordedTool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum JobKind {
    Link,
    Compile,
    Load,
}

impl JobKind {
    pub fn slug(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Compile => "compile",
            Self::Load => "load",
        }
    }
}

/// Bytes that the program passed or read. The name is the program's, and is never used as a path.
#[derive(Clone)]
pub(super) struct NamedBytes {
    pub name: String,
    pub bytes: Arc<Vec<u8>>,
}

#[derive(Clone)]
pub(super) struct RecordedJob {
    pub kind: JobKind,
    pub tool: RecordedTool,
    pub version: Option<Version>,
    pub process: u64,
    pub started_ns: u64,
    /// The nanoseconds spent inside NVIDIA's functions.
    pub elapsed_ns: u64,
    pub ending: RecordedStatus,
    pub options: Vec<String>,
    /// For a compile, the only input is the source.
    pub inputs: Vec<NamedBytes>,
    /// The indices of the nvlink inputs that were named with `-l`.
    pub libraries: Vec<usize>,
    pub memory_headers: Vec<NamedBytes>,
    /// The headers from disk, named by the paths under which the compiler opened them.
    pub disk_headers: Vec<NamedBytes>,
    pub name_expressions: Vec<String>,
    /// The program's working directory.
    pub folder: String,
    pub log: String,
    pub output: Option<Arc<Vec<u8>>>,
    /// Whether the program has fetched this result in another form before.
    pub is_further_form: bool,
    /// The kernel to name the job after, if the others in its code never ran.
    pub shown_kernel: Option<String>,
}

impl RecordedJob {
    pub fn new(kind: JobKind, tool: RecordedTool, process: u64, started_ns: u64) -> Self {
        Self {
            kind,
            tool,
            version: None,
            process,
            started_ns,
            elapsed_ns: 0,
            ending: RecordedStatus::Unfinished,
            options: Vec::new(),
            inputs: Vec::new(),
            libraries: Vec::new(),
            memory_headers: Vec::new(),
            disk_headers: Vec::new(),
            name_expressions: Vec::new(),
            folder: String::new(),
            log: String::new(),
            output: None,
            is_further_form: false,
            shown_kernel: None,
        }
    }
}
