//! The JSON of `fatscope grep`.

use serde::Serialize;

use super::InEntryJson;
use super::verdict::VerdictJson;
use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct GrepJson<'a> {
    pub matches: Vec<InEntryJson<'a, GrepMatchJson<'a>>>,
    pub verdict: VerdictJson,
}

#[derive(Serialize)]
pub(in crate::cli) struct GrepMatchJson<'a> {
    pub name: &'a str,
    pub demangled: String,
    pub arch: Arch,
    pub count: usize,
}
