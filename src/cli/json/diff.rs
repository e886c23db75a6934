//! The JSON of `fatscope diff`.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::MetricsJson;
use super::verdict::VerdictJson;
use crate::code::diff::OpcodeChanges;
use crate::engine::compare::{ChangeStatus, CodeComparison, PairedBy, RuleResult, SymbolChange};
use crate::model::{Arch, CheckVerdict, CodeKind, name};

#[derive(Serialize)]
pub(in crate::cli) struct DiffJson<'a> {
    summary: Summary,
    compared: Vec<Form>,
    only_old: Vec<Form>,
    only_new: Vec<Form>,
    functions: Vec<FunctionChangeJson<'a>>,
    variables: Vec<Row<'a>>,
    rules: Vec<Rule>,
    verdict: VerdictJson,
}

#[derive(Serialize)]
struct Rule {
    rule: String,
    outcome: &'static str,
    breaches: usize,
    unchecked: usize,
}

#[derive(Serialize)]
struct OpcodeRow<'a> {
    old_loop: Option<usize>,
    new_loop: Option<usize>,
    old_instructions: usize,
    new_instructions: usize,
    growth: BTreeMap<&'a str, isize>,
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
    paired_by: Option<&'static str>,
    old_name: Option<&'a str>,
    old_arch: Option<Arch>,
    old_member: Option<&'a str>,
    identical: bool,
    opcodes: Vec<OpcodeRow<'a>>,
    lines_added: usize,
    lines_removed: usize,
    aligned: bool,
    old: MetricsJson,
    new: MetricsJson,
}

impl<'a> DiffJson<'a> {
    pub fn new(
        comparison: &'a CodeComparison,
        rules: &[RuleResult],
        verdict: &CheckVerdict,
    ) -> Self {
        let rules = rules.iter().map(|result| Rule {
            rule: result.rule.to_string(),
            outcome: result.outcome().slug(),
            breaches: result.violations.len(),
            unchecked: result.unchecked.len(),
        });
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
            rules: rules.collect(),
            verdict: verdict.into(),
        }
    }
}

impl<'a> From<&'a OpcodeChanges> for OpcodeRow<'a> {
    fn from(changes: &'a OpcodeChanges) -> Self {
        Self {
            old_loop: changes.loop_numbers[0],
            new_loop: changes.loop_numbers[1],
            old_instructions: changes.sizes[0],
            new_instructions: changes.sizes[1],
            growth: changes.growth.iter().map(|(it, n)| (&**it, *n)).collect(),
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
        let is_analyzed = change.has_measured_accesses();
        let [old, new] = change
            .resources()
            .map(|it| MetricsJson::new(it, is_analyzed));
        let (lines_added, lines_removed) = change.max_lines();
        let before = change.sides[0].as_ref();
        Self {
            row: change.into(),
            paired_by: change.paired_by.map(PairedBy::slug),
            old_name: before.map(|item| &*item.name),
            old_arch: before.map(|item| item.arch),
            old_member: before.and_then(|item| item.member.as_deref()),
            opcodes: change.opcodes.iter().map(OpcodeRow::from).collect(),
            identical: change.is_identical,
            lines_added,
            lines_removed,
            aligned: change.lines.is_some(),
            old,
            new,
        }
    }
}
