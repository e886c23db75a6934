//! The JSON of `fatscope compat`.

use std::borrow::Cow;

use serde::Serialize;

use crate::inspect::coverage::Tally;
use crate::model::driver_for_cuda;
use crate::model::{Arch, Version};

#[derive(Serialize)]
pub(in crate::cli) struct CompatJson<'a, K> {
    pub compatible: bool,
    pub files: Vec<Summary<'a>>,
    pub kernels: K,
}

#[derive(Serialize)]
pub(in crate::cli) struct Summary<'a> {
    pub path: Cow<'a, str>,
    pub gpu: Arch,
    #[serde(flatten)]
    pub counts: Counts,
    pub libraries: Vec<Library<'a>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Library<'a> {
    pub member: &'a str,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize)]
pub(in crate::cli) struct Counts {
    sass: usize,
    jit: usize,
    none: usize,
    unknown: usize,
    stubs: usize,
    needs_cuda: Option<Version>,
    needs_driver: Option<u32>,
}

impl From<Tally> for Counts {
    fn from(tally: Tally) -> Self {
        let Tally {
            sass,
            jit,
            none,
            unknown,
            stubs,
            needs_cuda,
        } = tally;
        Self {
            sass,
            jit,
            none,
            unknown,
            stubs,
            needs_cuda,
            needs_driver: needs_cuda.and_then(driver_for_cuda),
        }
    }
}

#[derive(Serialize)]
pub(in crate::cli) struct KernelJson<'a> {
    pub name: &'a str,
    pub demangled: &'a str,
    pub gpu: Arch,
    pub status: &'static str,
    pub reason: Option<String>,
    pub arch: Option<Arch>,
    pub virtual_arch: Option<String>,
    pub built_for: &'a [Arch],
    pub stub: Option<&'static str>,
    pub largest_block: Option<u32>,
    pub linked_at_load: bool,
    pub needs_cuda: Option<Version>,
    pub needs_driver: Option<u32>,
}
