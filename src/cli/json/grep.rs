//! The JSON of `fatscope grep`.

use serde::Serialize;

use super::Placed;
use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct GrepJson<'a> {
    pub matches: Vec<Placed<'a, Match<'a>>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Match<'a> {
    pub name: &'a str,
    pub demangled: String,
    pub arch: Arch,
    pub count: usize,
}
