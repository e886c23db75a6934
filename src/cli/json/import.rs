//! The JSON of `fatscope import`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct ImportJson {
    pub inputs: Vec<String>,
    pub arch: Option<Arch>,
    pub lto: bool,
}
