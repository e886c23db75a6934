//! The tool, the status and the results of a recorded job.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{Arch, CodeKind, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RecordedTool {
    NvJitLink,
    Nvrtc,
    Nvvm,
    Driver,
    Ptxas,
    Nvlink,
}

impl RecordedTool {
    pub const ALL: [Self; 6] = [
        Self::NvJitLink,
        Self::Nvrtc,
        Self::Nvvm,
        Self::Driver,
        Self::Ptxas,
        Self::Nvlink,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NvJitLink => "nvJitLink",
            Self::Nvrtc => "NVRTC",
            Self::Nvvm => "libNVVM",
            Self::Driver => "driver",
            Self::Ptxas => "ptxas",
            Self::Nvlink => "nvlink",
        }
    }

    /// Formats the name with a version, as in `nvJitLink 13.5`.
    pub fn with_version(self, version: Option<Version>) -> String {
        match version {
            Some(version) => format!("{} {version}", self.name()),
            None => self.name().to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RecordedStatus {
    Ok,
    Failed,
    /// The process ended inside one of NVIDIA's functions.
    Crashed,
    /// The program never asked for the result.
    Unfinished,
}

impl RecordedStatus {
    pub const ALL: [Self; 4] = [Self::Ok, Self::Failed, Self::Crashed, Self::Unfinished];

    pub fn slug(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::Unfinished => "unfinished",
        }
    }
}

/// A link or compilation of the recorded program, with which a replay is compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordedResult {
    pub tool: RecordedTool,
    pub version: Option<Version>,
    pub ending: RecordedStatus,
    pub output: Option<PathBuf>,
    /// The linker flags that the set had when it was written. They reveal later edits of the set.
    pub flags: Vec<String>,
    /// The program's options that a link set cannot hold.
    pub left_out: Vec<String>,
}

/// How the recorded program compiled one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordedSource {
    /// The compiler, which is NVRTC or ptxas.
    pub tool: RecordedTool,
    pub version: Option<Version>,
    /// The name under which the program passed the source to the compiler. It is not a path.
    pub name: String,
    pub arch: Arch,
    pub kind: CodeKind,
    /// The file with the compiler's output, if compilation succeeded.
    pub code: Option<PathBuf>,
    /// A file that lists the hashes of the source and its headers, in the format of `b3sum`.
    pub sums: Option<PathBuf>,
}
