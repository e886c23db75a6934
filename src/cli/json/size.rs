//! The JSON of `fatscope size`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Serialize)]
pub(in crate::cli) struct FileSizeJson<'a> {
    pub path: Cow<'a, str>,
    pub size: u64,
    pub unpacked: u64,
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
