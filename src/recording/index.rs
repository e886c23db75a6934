//! The index of a recording: a JSON line with the version, a line per job, and then what
//! became known at the end. It is only appended to, so it can be read while the program runs.

use serde::{Deserialize, Serialize};

pub(crate) use super::job::JobKind;
use crate::model::{Arch, Version, name, text};
use crate::project::{RecordedStatus, RecordedTool};

pub(super) const INDEX: &str = "recording.jsonl";
pub(super) const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct RecordingHeader {
    pub fatscope_recording: u32,
    #[serde(default)]
    pub program: String,
}

/// A line after the first. Version 1 has only jobs.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum IndexLine {
    Job(Box<JobEntry>),
    Ran { ran: RanKernel },
    Lacks { lacks: String },
}

/// A kernel that ran, with the sums of its launches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RanKernel {
    pub name: String,
    /// The cubin, relative to the recording's folder.
    pub code: Option<String>,
    /// Whether another variant of the kernel fits these launches as well as `code` does.
    #[serde(rename = "uncertain")]
    pub is_uncertain: bool,
    pub registers: u32,
    pub launches: u64,
    pub total_ms: f64,
    /// The shapes, the longest total time first.
    pub shapes: Vec<RanShape>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RanShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub launches: u64,
    pub total_ms: f64,
}

impl RanKernel {
    pub(super) fn add(&mut self, shape: RanShape) {
        self.launches = self.launches.saturating_add(shape.launches);
        self.total_ms += shape.total_ms;
        let key = |it: &RanShape| (it.grid, it.block, it.dynamic_shared);
        match self
            .shapes
            .iter_mut()
            .find(|known| key(known) == key(&shape))
        {
            Some(known) => {
                known.launches = known.launches.saturating_add(shape.launches);
                known.total_ms += shape.total_ms;
            }
            None => self.shapes.push(shape),
        }
    }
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
    /// Whether this is only another form of an earlier job's result.
    #[serde(default)]
    pub further_form: bool,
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
