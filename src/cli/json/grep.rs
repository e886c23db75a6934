//! The JSON of `fatscope grep`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct Match<'a> {
    pub name: &'a str,
    pub demangled: String,
    pub arch: Arch,
    pub count: usize,
}
