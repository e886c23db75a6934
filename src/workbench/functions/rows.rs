//! The rows of the function list: functions, template headings, changes, and calls that were not
//! inlined.

use std::collections::HashMap;

use crate::engine::BuildOutput;
use crate::engine::compare::{changed_ptx_lines, pair_built_functions};
use crate::listing::{TextRole, TextSpan, diff};
use crate::model::instances::{InstanceLabel, InstanceNames};
use crate::model::{FunctionSymbol, MetricDelta, MetricVisibility, name};

/// Instances with names up to this length need no shortened labels.
const SHORT_NAME: usize = 16;
/// The instances' labels take the most telling form that is no wider than this.
const LABEL_WIDTH: usize = 24;
const MAX_OLD_NAME: usize = 24;

/// A row of the function list. The first field of each variant is the function's index.
pub(crate) enum FunctionListRow {
    Function(usize),
    /// The heading above a template's instances, with the common part of their names.
    TemplateHeading(usize, String),
    /// An instance of a template, with its number and its distinct arguments.
    Instance(usize, usize, String),
    Change(usize, Vec<TextSpan>),
    /// A call that was not inlined, with its index among the output's calls.
    Call(usize, usize),
}

impl FunctionListRow {
    pub fn function(&self) -> usize {
        let (Self::Function(function)
        | Self::TemplateHeading(function, _)
        | Self::Instance(function, ..)
        | Self::Change(function, _)
        | Self::Call(function, _)) = *self;
        function
    }
}

pub(super) fn rows_of(
    output: &BuildOutput,
    baseline: Option<&BuildOutput>,
    instances: &InstanceNames,
) -> Vec<FunctionListRow> {
    let functions = output.functions();
    let mut changes = baseline.map(|old| changes(old, output)).unwrap_or_default();
    let mut calls_of: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, call) in output.kept_calls.iter().enumerate() {
        calls_of.entry(&call.caller).or_default().push(index);
    }
    let mut rows = Vec::new();
    for members in families(functions) {
        let symbols: Vec<_> = members.iter().map(|&i| &*functions[i].name).collect();
        let is_long = |symbol: &&str| name::without_parameters(symbol).len() > SHORT_NAME;
        let mut labels = None;
        if members.len() > 1 && symbols.iter().any(is_long) {
            let label = |symbol: &&str| instances.label(&name::demangle(symbol));
            let all: Vec<_> = symbols.iter().map(label).collect();
            labels = Some(InstanceLabel::group(&all, LABEL_WIDTH));
        }
        if let Some(labels) = &labels {
            rows.push(FunctionListRow::TemplateHeading(
                members[0],
                labels.heading.clone(),
            ));
        }
        for (position, index) in members.into_iter().enumerate() {
            rows.push(match &labels {
                Some(labels) => FunctionListRow::Instance(
                    index,
                    position + 1,
                    labels.arguments[position].clone(),
                ),
                None => FunctionListRow::Function(index),
            });
            if let Some(change) = changes.remove(&index) {
                rows.push(FunctionListRow::Change(index, change));
            }
            let calls = calls_of.get(symbols[position]).into_iter().flatten();
            rows.extend(calls.map(|&call| FunctionListRow::Call(index, call)));
        }
    }
    rows
}

/// Groups the function indices by template, in order of first appearance.
fn families(functions: &[FunctionSymbol]) -> Vec<Vec<usize>> {
    let mut positions = HashMap::new();
    let mut families: Vec<Vec<usize>> = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let template = name::family(&name::without_parameters(&function.name));
        let key = (function.kernel, template);
        let position = *positions.entry(key).or_insert(families.len());
        families.resize_with(families.len().max(position + 1), Vec::new);
        families[position].push(index);
    }
    families
}

/// Returns a summary of the changes to each changed function, by its index.
fn changes(old: &BuildOutput, new: &BuildOutput) -> HashMap<usize, Vec<TextSpan>> {
    let (Some(before), Some(after)) = (&old.product, &new.product) else {
        return HashMap::new();
    };
    let mut earlier = HashMap::new();
    for [old, new] in pair_built_functions([old, new]) {
        earlier.insert(&*after.functions[new].name, &before.functions[old]);
    }
    let has_new_code = |function: &FunctionSymbol| {
        let old = earlier.get(&*function.name);
        let old = old.and_then(|old| before.fingerprint.of_function(&old.name));
        let new = after.fingerprint.of_function(&function.name);
        old.zip(new).is_some_and(|(old, new)| old != new)
    };
    let edits = changed_ptx_lines(old, new, &earlier, &has_new_code);
    let mut changes = HashMap::new();
    for (index, function) in after.functions.iter().enumerate() {
        let old = earlier.get(&*function.name);
        let mut change = old
            .map(|old| {
                // A narrow list shows only the first changes, so spills and registers lead.
                let mut deltas = MetricDelta::between(&old.resources, &function.resources);
                deltas.sort_by_key(|it| it.metric.min_width > MetricVisibility::Narrowest);
                diff::deltas(&deltas, true)
            })
            .unwrap_or_default();
        match edits.get(&function.name) {
            Some((added, removed)) => {
                change.push(TextRole::Type.span(format!("+{added} -{removed} lines")))
            }
            // Only a compile reports this, since a link also moves addresses in unchanged
            // functions.
            None if change.is_empty() && new.is_compile() && has_new_code(function) => {
                change.push(TextRole::Type.span("other code"))
            }
            None => {}
        }
        if let Some(old) =
            old.filter(|old| name::demangle(&old.name) != name::demangle(&function.name))
        {
            let was = diff::old_name(&old.name, &function.name, MAX_OLD_NAME);
            change.push(TextRole::Faint.span(format!("  was {was}")));
        }
        if !change.is_empty() {
            changes.insert(index, change);
        }
    }
    changes
}
