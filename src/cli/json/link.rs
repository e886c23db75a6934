//! The JSON of `fatscope link`.

use std::borrow::Cow;

use serde::Serialize;

use crate::cli::json;
use crate::engine::{BuildOutput, ReplayVerdict};
use crate::explain;
use crate::model::{Arch, Version};

/// The top-level fields describe the first architecture, except `linked`, which covers all of them.
#[derive(Serialize)]
pub(in crate::cli) struct LinkJson<'a> {
    #[serde(flatten)]
    first: Target<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sass: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    targets: Vec<Target<'a>>,
}

#[derive(Serialize)]
struct Target<'a> {
    linked: bool,
    arch: Arch,
    arch_reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checked: Vec<CheckedArchJson>,
    lto: bool,
    linker: LinkerJson<'a>,
    ptx: Option<&'a str>,
    functions: Vec<json::FunctionJson<'a>>,
    kept_calls: Vec<KeptCallJson<'a>>,
    log: &'a str,
    elapsed_ms: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    build: Option<json::BuildJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<&'static str>,
}

#[derive(Serialize)]
struct CheckedArchJson {
    arch: Arch,
    linked: bool,
}

#[derive(Serialize)]
struct LinkerJson<'a> {
    name: &'static str,
    version: Version,
    path: Cow<'a, str>,
}

#[derive(Serialize)]
struct KeptCallJson<'a> {
    caller: &'a str,
    callee: Option<&'a str>,
    reason: &'static str,
    input: Option<&'a str>,
}

impl<'a> LinkJson<'a> {
    pub fn new(outputs: &[&'a BuildOutput], sass: Option<Cow<'a, str>>) -> Self {
        let linked = outputs.iter().all(|output| output.is_successful());
        let several = outputs.iter().filter(|_| outputs.len() > 1);
        Self {
            first: Target {
                linked,
                ..outputs[0].into()
            },
            sass,
            targets: several.map(|&output| output.into()).collect(),
        }
    }
}

impl<'a> From<&'a BuildOutput> for Target<'a> {
    fn from(output: &'a BuildOutput) -> Self {
        let product = output.product.as_deref();
        let functions = product.iter().flat_map(|product| &product.functions);
        Self {
            linked: output.is_successful(),
            arch: output.arch,
            arch_reason: output.arch_reason.as_deref(),
            checked: Vec::from_iter(output.arch_verdicts.iter().map(|own| CheckedArchJson {
                arch: own.arch,
                linked: own.is_linked,
            })),
            lto: output.is_lto(),
            linker: LinkerJson {
                name: output.tool.name,
                version: output.tool.library.version,
                path: json::path(&output.tool.library.path),
            },
            ptx: product.and_then(|product| product.ptx.as_deref()),
            functions: functions
                .map(|function| json::FunctionJson::linked(function, output.arch))
                .collect(),
            kept_calls: output.kept_calls.iter().map(KeptCallJson::from).collect(),
            log: &output.log,
            elapsed_ms: output.elapsed.as_millis(),
            replay: output.replay.map(ReplayVerdict::slug),
            build: json::BuildJson::of(output),
        }
    }
}

impl<'a> From<&'a explain::KeptCall> for KeptCallJson<'a> {
    fn from(call: &'a explain::KeptCall) -> Self {
        Self {
            caller: &call.caller,
            callee: call.callee.as_deref(),
            reason: call.reason.slug(),
            input: match &call.reason {
                explain::KeptCallReason::NonLtoInput(input) => Some(input),
                _ => None,
            },
        }
    }
}
