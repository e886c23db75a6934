//! The JSON of `fatscope diff`.

use rayon::prelude::*;
use serde::Serialize;

use super::MetricsJson;
use crate::engine::compare::{ChangeStatus, CodeComparison, SymbolChange};
use crate::model::{Arch, CodeKind, name};

#[derive(Serialize)]
pub(in crate::cli) struct DiffJson<'a> {
    summary: Summary,
    compared: Vec<Form>,
    only_old: Vec<Form>,
    only_new: Vec<Form>,
    functions: Vec<FunctionChangeJson<'a>>,
    variables: Vec<Row<'a>>,
    pub rules: Vec<RuleJson>,
}

#[derive(Serialize)]
pub(in crate::cli) struct RuleJson {
    pub rule: String,
    pub breaches: usize,
}

#[derive(Serialize)]
struct Summary {
    changed: usize,
    added: usize,
    removed: usize,
    same: usize,
    identical: usize,
}

#[derive(Serialize)]
struct Form {
    kind: &'static str,
    arch: Arch,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    demangled: String,
    status: &'static str,
    kind: &'static str,
    arch: Arch,
    member: Option<&'a str>,
}

#[derive(Serialize)]
struct FunctionChangeJson<'a> {
    #[serde(flatten)]
    row: Row<'a>,
    identical: bool,
    lines_added: usize,
    lines_removed: usize,
    aligned: bool,
    old: MetricsJson,
    new: MetricsJson,
}

impl<'a> From<&'a CodeComparison> for DiffJson<'a> {
    fn from(comparison: &'a CodeComparison) -> Self {
        let scope = &comparison.scope;
        let functions = &comparison.functions;
        let form = |&(kind, arch): &(CodeKind, Arch)| Form {
            kind: kind.slug(),
            arch,
        };
        Self {
            summary: Summary {
                changed: comparison.count(ChangeStatus::Changed),
                added: comparison.count(ChangeStatus::Added),
                removed: comparison.count(ChangeStatus::Removed),
                same: comparison.count(ChangeStatus::Same),
                identical: functions.iter().filter(|f| f.is_identical).count(),
            },
            compared: scope.forms[1].iter().map(form).collect(),
            only_old: scope.unshared[0].iter().map(form).collect(),
            only_new: scope.unshared[1].iter().map(form).collect(),
            functions: functions.par_iter().map(FunctionChangeJson::from).collect(),
            variables: comparison.variables.iter().map(Row::from).collect(),
            rules: Vec::new(),
        }
    }
}

impl<'a> From<&'a SymbolChange> for Row<'a> {
    fn from(change: &'a SymbolChange) -> Self {
        let item = change.item();
        Self {
            name: &item.name,
            demangled: name::demangle(&item.name),
            status: change.status.slug(),
            kind: item.kind.slug(),
            arch: item.arch,
            member: item.member.as_deref(),
        }
    }
}

impl<'a> From<&'a SymbolChange> for FunctionChangeJson<'a> {
    fn from(change: &'a SymbolChange) -> Self {
        let [old, new] = change.resources().map(MetricsJson);
        let (lines_added, lines_removed) = change.max_lines();
        Self {
            row: change.into(),
            identical: change.is_identical,
            lines_added,
            lines_removed,
            aligned: change.lines.is_some(),
            old,
            new,
        }
    }
}
