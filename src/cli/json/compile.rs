//! The JSON of `fatscope compile`.

use serde::Serialize;

use crate::cli::json;
use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct CompileJson<'a> {
    pub compiled: bool,
    pub arch: Arch,
    pub kind: &'static str,
    pub compiler: &'a str,
    pub size: Option<usize>,
    /// The PTX, unless it was written to a file.
    pub ptx: Option<String>,
    pub log: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<json::BuildJson>,
}
