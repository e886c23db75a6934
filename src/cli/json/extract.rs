//! The JSON of `fatscope extract`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct ExtractedJson {
    pub path: String,
    pub kind: &'static str,
    pub arch: Arch,
}
