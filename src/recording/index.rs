//! The list of a recording's jobs: a line of JSON for each, after one with the version. It is only
//! appended to, so it can be read while the program runs.

use serde::{Deserialize, Serialize};

pub(crate) use super::job::Kind;
use crate::model::{Arch, Version, name, text};
use crate::project::{Ending, Tool};

pub(super) const INDEX: &str = "recording.jsonl";
pub(super) const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub fatscope_recording: u32,
    #[serde(default)]
    pub program: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub tool: Tool,
    pub version: Option<Version>,
    pub status: Ending,
    pub process: u64,
    /// Since the program's start.
    pub started_ms: f64,
    /// Inside NVIDIA's functions.
    pub elapsed_ms: f64,
    pub arch: Option<Arch>,
    /// Of its source, or of its first input.
    pub name: String,
    /// The first few, mangled, and the number of all.
    pub kernels: Vec<String>,
    pub kernel_count: usize,
    /// Paths inside the recording.
    pub set: Option<String>,
    pub output: Option<String>,
    pub log: Option<String>,
    /// Equal for two jobs with the same code, and with the same options.
    pub inputs_hash: String,
    pub options_hash: String,
}

impl Entry {
    /// Its kernels, or else its name.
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
