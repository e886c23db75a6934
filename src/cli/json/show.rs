//! The JSON of `fatscope show`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct CodeJson<'a> {
    pub function: Option<&'a str>,
    pub kind: &'static str,
    pub arch: Arch,
    pub text: String,
}
