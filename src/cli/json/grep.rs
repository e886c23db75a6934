//! The JSON of `fatscope grep`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct GrepMatchJson<'a> {
    pub name: &'a str,
    pub demangled: String,
    pub arch: Arch,
    pub count: usize,
}
