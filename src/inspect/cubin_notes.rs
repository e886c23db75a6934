//! Reads the JSON file that Triton or a recording puts beside a cubin, with what the cubin lacks.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::FunctionSymbol;
use crate::store;

const MAX_SIZE: u64 = 16 << 20;

/// What is known about a cubin's kernels from outside it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CubinNotes {
    pub fatscope_notes: u32,
    #[serde(default)]
    pub launches: Vec<KnownLaunch>,
    /// Whether the cubin is a library's, whose other kernels never ran and are left out.
    #[serde(default)]
    pub only_launched: bool,
    /// What tells this cubin from others with the same kernel, such as `variant 2`.
    #[serde(skip)]
    pub variant: Option<String>,
    /// The link set that builds the cubin again.
    #[serde(skip)]
    pub replay_set: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KnownLaunch {
    pub kernel: String,
    pub block: Option<[u32; 3]>,
    /// The bytes of dynamic shared memory.
    pub shared: u32,
}

/// The part of Triton's metadata that matters here.
#[derive(Deserialize)]
pub(crate) struct TritonMetadata {
    pub name: String,
    pub shared: u32,
    pub num_warps: u32,
    pub num_stages: Option<u32>,
    pub num_ctas: Option<u32>,
    pub maxnreg: Option<u32>,
    pub enable_fp_fusion: Option<bool>,
}

impl TritonMetadata {
    pub fn beside(cubin: &Path) -> Option<Self> {
        serde_json::from_slice(&read_beside(cubin)?).ok()
    }
}

fn read_beside(cubin: &Path) -> Option<Vec<u8>> {
    store::read_at_most(&cubin.with_extension("json"), MAX_SIZE).ok()
}

impl CubinNotes {
    pub const VERSION: u32 = 1;

    pub fn beside(cubin: &Path) -> Self {
        if !cubin.with_extension("json").is_file() {
            return Self::default();
        }
        let bytes = read_beside(cubin).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_else(|_| {
            let metadata = serde_json::from_slice::<TritonMetadata>(&bytes).ok();
            let launch = metadata.map(|metadata| KnownLaunch {
                kernel: metadata.name,
                block: None,
                shared: metadata.shared,
            });
            Self {
                launches: launch.into_iter().collect(),
                ..Self::default()
            }
        })
    }

    pub fn launch_of(&self, kernel: &str) -> Option<&KnownLaunch> {
        self.launches.iter().find(|launch| launch.kernel == kernel)
    }

    pub fn includes(&self, function: &str) -> bool {
        !self.only_launched || self.launch_of(function).is_some()
    }

    /// Adds the dynamic shared memory, and removes the kernels that are left out.
    pub fn apply_to(&self, functions: &mut Vec<FunctionSymbol>) {
        functions.retain(|function| self.includes(&function.name));
        for function in functions {
            function.resources.dynamic_shared = self.launch_of(&function.name).map(|it| it.shared);
        }
    }
}
