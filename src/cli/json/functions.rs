//! The JSON of `fatscope functions`.

use serde::Serialize;

use crate::model::Arch;

#[derive(Serialize)]
pub(in crate::cli) struct FunctionsJson<F, V> {
    pub functions: F,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<V>,
}

#[derive(Serialize)]
pub(in crate::cli) struct VariableJson<'a> {
    pub name: &'a str,
    pub demangled: &'a str,
    pub defined: bool,
    pub linkage: Option<&'static str>,
    pub space: Option<&'static str>,
    pub size: Option<u64>,
    pub kind: &'static str,
    pub arch: Arch,
}
