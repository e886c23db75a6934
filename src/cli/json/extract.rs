//! The JSON of `fatscope extract`.

use serde::Serialize;

use super::Placed;
use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct ExtractJson<'a> {
    pub extracted: Vec<Placed<'a, Written>>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Written {
    pub path: String,
    pub kind: &'static str,
    pub arch: Arch,
}
