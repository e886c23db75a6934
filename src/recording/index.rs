//! The index of a recording: a JSON line with the version, and then one line per job. It is only
//! appended to, so it can be read while the program runs.

use serde::{Deserialize, Serialize};

pub(crate) use super::job::JobKind;
use crate::model::{Arch, Version, name, text};
use crate::project::{RecordedStatus, RecordedTool};

pub(super) const INDEX: &str = "recording.jsonl";
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct RecordingHeader {
    pub fatscope_recording: u32,
    #[serde(default)]
    pub program: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobEntry {
    pub kind: JobKind,
    pub tool: RecordedTool,
    pub version: Option<Version>,
    pub status: RecordedStatus,
    pub process: u64,
    /// The time since the program started.
    pub started_ms: f64,
    /// The time spent inside NVIDIA's functions.
    pub elapsed_ms: f64,
    pub arch: Option<Arch>,
    /// The name of the job's source, or of its first input.
    pub name: String,
    /// The mangled names of the first few kernels. `kernel_count` counts all of them.
    pub kernels: Vec<String>,
    pub kernel_count: usize,
    /// These three paths are relative to the recording's folder.
    pub set: Option<String>,
    pub output: Option<String>,
    pub log: Option<String>,
    /// These hashes are equal for two jobs with the same code, and with the same options.
    pub inputs_hash: String,
    pub options_hash: String,
}

impl JobEntry {
    /// Returns the first kernel's name with the number of the others, or else the job's name.
    pub fn title(&self) -> String {
        let Some(first) = self.kernels.first() else {
            return self.name.clone();
        };
        let first = name::without_parameters(first);
        match self.kernel_count {
            ..=1 => first,
            count => format!("{first} +{}", text::number(count - 1)),
        }
    }
}
