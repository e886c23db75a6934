//! A link's JSON.

use std::borrow::Cow;

use serde::Serialize;

use crate::cli::json;
use crate::engine::{BuildOutput, Replay};
use crate::explain;
use crate::model::{Arch, Version};

/// The first architecture's fields, but a verdict on all.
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
    lto: bool,
    linker: Linker<'a>,
    ptx: Option<&'a str>,
    functions: Vec<json::Function<'a>>,
    kept_calls: Vec<KeptCall<'a>>,
    log: &'a str,
    elapsed_ms: u128,
    #[serde(skip_serializing_if = "Option::is_none")]
    build: Option<json::Build>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay: Option<&'static str>,
}

#[derive(Serialize)]
struct Linker<'a> {
    name: &'static str,
    version: Version,
    path: Cow<'a, str>,
}

#[derive(Serialize)]
struct KeptCall<'a> {
    caller: &'a str,
    callee: Option<&'a str>,
    reason: &'static str,
    input: Option<&'a str>,
}

impl<'a> LinkJson<'a> {
    pub fn new(reports: &[&'a BuildOutput], sass: Option<Cow<'a, str>>) -> Self {
        let linked = reports.iter().all(|report| report.is_successful());
        let several = reports.iter().filter(|_| reports.len() > 1);
        Self {
            first: Target {
                linked,
                ..reports[0].into()
            },
            sass,
            targets: several.map(|&report| report.into()).collect(),
        }
    }
}

impl<'a> From<&'a BuildOutput> for Target<'a> {
    fn from(report: &'a BuildOutput) -> Self {
        let product = report.product.as_deref();
        let functions = product.iter().flat_map(|product| &product.functions);
        Self {
            linked: report.is_successful(),
            arch: report.arch,
            arch_reason: report.arch_reason.as_deref(),
            lto: report.is_lto(),
            linker: Linker {
                name: report.tool.name,
                version: report.tool.library.version,
                path: json::path(&report.tool.library.path),
            },
            ptx: product.and_then(|product| product.ptx.as_deref()),
            functions: functions
                .map(|function| json::Function::linked(function, report.arch))
                .collect(),
            kept_calls: report.kept_calls.iter().map(KeptCall::from).collect(),
            log: &report.log,
            elapsed_ms: report.elapsed.as_millis(),
            replay: report.replay.map(Replay::slug),
            build: json::Build::of(report),
        }
    }
}

impl<'a> From<&'a explain::KeptCall> for KeptCall<'a> {
    fn from(call: &'a explain::KeptCall) -> Self {
        Self {
            caller: &call.caller,
            callee: call.callee.as_deref(),
            reason: call.reason.slug(),
            input: match &call.reason {
                explain::Reason::NonLtoInput(input) => Some(input),
                _ => None,
            },
        }
    }
}
