//! The JSON of `fatscope compat`.

use std::borrow::Cow;

use serde::Serialize;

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
    pub sass: usize,
    pub jit: usize,
    pub none: usize,
}

#[derive(Serialize)]
pub(in crate::cli) struct KernelJson<'a> {
    pub name: &'a str,
    pub demangled: &'a str,
    pub gpu: Arch,
    pub status: &'static str,
    pub arch: Option<Arch>,
    pub built_for: &'a [Arch],
    pub needs_cuda: Option<Version>,
    pub needs_driver: Option<u32>,
}
