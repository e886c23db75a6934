//! The JSON of `fatscope doctor`.

use std::borrow::Cow;

use serde::Serialize;

use crate::model::{Arch, Version};
use crate::store::CacheUsage;

#[derive(Serialize)]
pub(in crate::cli) struct DoctorJson<'a> {
    pub toolkits: Vec<ToolkitJson<'a>>,
    pub driver: Option<DriverJson>,
    pub gpus: Vec<GpuJson>,
    pub python: Option<PythonJson>,
    pub cache: CacheUsage,
}

#[derive(Serialize)]
pub(in crate::cli) struct PythonJson {
    pub folders: Vec<String>,
    pub checked: usize,
}

#[derive(Serialize)]
pub(in crate::cli) struct DriverJson {
    pub version: Option<&'static str>,
    pub cuda: Version,
    pub newest_ptx: Version,
}

#[derive(Serialize)]
pub(in crate::cli) struct GpuJson {
    pub name: &'static str,
    pub arch: Arch,
    pub memory: u64,
    pub multiprocessors: u32,
}

#[derive(Serialize)]
pub(in crate::cli) struct ToolkitJson<'a> {
    pub root: Cow<'a, str>,
    pub found_by: String,
    pub in_use: bool,
    pub parts: Vec<ComponentJson<'a>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct ComponentJson<'a> {
    pub name: &'static str,
    pub version: Option<Version>,
    pub path: Option<Cow<'a, str>>,
}
