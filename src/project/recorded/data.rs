//! The tool, the ending and the results of a recorded job.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{Arch, CodeKind, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tool {
    NvJitLink,
    Nvrtc,
    Nvvm,
    Driver,
    Ptxas,
    Nvlink,
}

impl Tool {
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

    /// `nvJitLink 13.5`.
    pub fn with(self, version: Option<Version>) -> String {
        match version {
            Some(version) => format!("{} {version}", self.name()),
            None => self.name().to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Ending {
    Ok,
    Failed,
    /// The process ended inside one of NVIDIA's functions.
    Crashed,
    /// The program never asked for the result.
    Unfinished,
}

impl Ending {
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

/// The program's own link or compile, which a replay is held against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Recorded {
    pub tool: Tool,
    pub version: Option<Version>,
    pub ending: Ending,
    pub output: Option<PathBuf>,
    /// The linker's command line as the set gave it at first, which tells if the set has been changed.
    pub flags: Vec<String>,
    /// The program's options that a set cannot hold.
    pub left_out: Vec<String>,
}

/// How the program compiled one source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RecordedSource {
    /// NVRTC, or ptxas.
    pub tool: Tool,
    pub version: Option<Version>,
    /// What the compiler was told that it is called. It is no path.
    pub name: String,
    pub arch: Arch,
    pub kind: CodeKind,
    /// What came of it, if it compiled.
    pub code: Option<PathBuf>,
    /// A list of its files with their hashes, as `b3sum` writes one.
    pub sums: Option<PathBuf>,
}
