//! The JSON of `fatscope size`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::inspect::compression::{CompressionSaving, NVCC_FLAG};

#[derive(Serialize)]
pub(in crate::cli) struct SizeJson<'a> {
    pub files: Vec<FileSizeJson<'a>>,
    pub total: TotalSizeJson,
}

#[derive(Serialize)]
pub(in crate::cli) struct TotalSizeJson {
    pub size: u64,
    pub unpacked: u64,
    pub device_code: u64,
    pub compression: Option<CompressionSavingJson>,
}

#[derive(Serialize)]
pub(in crate::cli) struct CompressionSavingJson {
    entries: usize,
    stored: u64,
    packed: u64,
    saved: u64,
    measured: u64,
    flag: &'static str,
}

impl From<CompressionSaving> for CompressionSavingJson {
    fn from(saving: CompressionSaving) -> Self {
        Self {
            entries: saving.entries,
            stored: saving.stored,
            packed: saving.packed,
            saved: saving.saved(),
            measured: saving.measured,
            flag: NVCC_FLAG,
        }
    }
}

#[derive(Serialize)]
pub(in crate::cli) struct FileSizeJson<'a> {
    pub path: Cow<'a, str>,
    pub size: u64,
    pub unpacked: u64,
    pub device_code: u64,
    pub compression: Option<CompressionSavingJson>,
    pub by: BTreeMap<&'static str, Vec<SizeGroupJson>>,
    pub identical: Vec<IdenticalEntriesJson>,
    pub repeated: Vec<RepeatedKernelJson>,
}

#[derive(Serialize)]
pub(in crate::cli) struct RepeatedKernelJson {
    pub name: String,
    pub demangled: String,
    pub copies: usize,
    pub wasted: u64,
}

#[derive(Serialize)]
pub(in crate::cli) struct SizeGroupJson {
    pub name: String,
    pub stored: u64,
    pub unpacked: u64,
}

#[derive(Serialize)]
pub(in crate::cli) struct IdenticalEntriesJson {
    pub entries: Vec<usize>,
    pub wasted: u64,
}
