//! The JSON of `fatscope size`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Serialize)]
pub(in crate::cli) struct File<'a> {
    pub path: Cow<'a, str>,
    pub size: u64,
    pub unpacked: u64,
    pub by: BTreeMap<&'static str, Vec<Part>>,
    pub identical: Vec<Identical>,
    pub repeated: Vec<Repeated>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Repeated {
    pub name: String,
    pub demangled: String,
    pub copies: usize,
    pub wasted: u64,
}

#[derive(Serialize)]
pub(in crate::cli) struct Part {
    pub name: String,
    pub stored: u64,
    pub unpacked: u64,
}

#[derive(Serialize)]
pub(in crate::cli) struct Identical {
    pub entries: Vec<usize>,
    pub wasted: u64,
}
