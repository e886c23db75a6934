//! Code that went into a sound link and did not come out of it.

use std::collections::{BTreeSet, HashSet};

use super::facts::{Facts, readable};
use crate::link::LinkedCode;
use crate::link::resolve::{Knowledge, ModuleSymbols};
use crate::model::{Code, Diagnostic, Fix, Linkage, name, text};
use crate::model::{FileKind, Severity};
use crate::source::MentionKind;

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let mut diagnostics = unmatched_names(facts, product);
    if !facts.plan.options.has("kernels-used") {
        let kept: HashSet<&str> = product
            .symbols
            .functions
            .iter()
            .map(|function| function.name.as_str())
            .collect();
        let known = facts
            .resolution
            .linked()
            .filter(|holder| holder.knowledge == Knowledge::Everything);
        diagnostics.extend(known.filter_map(|holder| {
            lost_kernels(facts, holder, &kept).or_else(|| empty(facts, holder, product))
        }));
    }
    diagnostics
}

fn lost_kernels(facts: &Facts, holder: &ModuleSymbols, kept: &HashSet<&str>) -> Option<Diagnostic> {
    // The linker renames a static kernel that two inputs have, so only exported ones can be followed.
    let kernels = holder
        .symbols
        .functions
        .iter()
        .filter(|f| f.kernel && f.linkage != Linkage::Local);
    let lost: Vec<&str> = kernels
        .map(|kernel| kernel.name.as_str())
        .filter(|name| !kept.contains(name))
        .collect();
    let (first, names) = (
        *lost.first()?,
        text::list(lost.iter().map(|name| readable(name)), 3),
    );
    let message = format!(
        "the kernel {names} of {} is not in the result: LTO took it for unused",
        facts.label(holder)
    );
    let diagnostic =
        Diagnostic::warning(Code::SymbolOptimizedAway, message).help(used_list_help(facts, holder));
    Some(facts.pin(diagnostic, holder, first, MentionKind::Definition))
}

/// A module with no device code is normal among others, as a file of host code makes one.
fn empty(facts: &Facts, holder: &ModuleSymbols, product: &LinkedCode) -> Option<Diagnostic> {
    // `instances` speaks of a source whose kernels make no code.
    if facts
        .source(holder)
        .is_some_and(|source| !super::sample_instances(source).is_empty())
    {
        return None;
    }
    let has_kernel = holder
        .symbols
        .functions
        .iter()
        .any(|function| function.kernel);
    let is_empty = holder
        .definitions()
        .all(|definition| definition.linkage() == Linkage::Local);
    if has_kernel || !is_empty || !product.functions.is_empty() {
        return None;
    }
    let label = facts.label(holder);
    let message =
        format!("nothing of {label} is in the result: it yields no kernel, function or variable");
    // nvcc makes an empty module of any file of host code. Only in bare LTO-IR may code have been lost.
    let is_suspect = matches!(
        facts.module(holder).file.kind,
        FileKind::LtoIr | FileKind::Source
    );
    let severity = if is_suspect {
        Severity::Warning
    } else {
        Severity::Note
    };
    let help = match facts.source(holder) {
        Some(_) => "inline and static functions make no code until a kernel calls them".to_owned(),
        None => used_list_help(facts, holder),
    };
    Some(
        Diagnostic::new(severity, Code::SymbolOptimizedAway, message)
            .help(help)
            .about(facts.path(holder)),
    )
}

fn used_list_help(facts: &Facts, holder: &ModuleSymbols) -> String {
    format!(
        "list its kernels and variables in @llvm.used, as nvcc does{}",
        facts.then_rebuild(holder)
    )
}

/// `--kernels-used` and `--variables-used` remove everything else, also when they match nothing.
fn unmatched_names(facts: &Facts, product: &LinkedCode) -> Vec<Diagnostic> {
    let inputs = || {
        facts
            .resolution
            .linked()
            .map(|holder| &holder.symbols)
            .chain([&product.symbols])
    };
    let kernels = inputs()
        .flat_map(|symbols| &symbols.functions)
        .filter(|f| f.kernel)
        .map(|f| f.name.as_str());
    let variables = inputs()
        .flat_map(|symbols| &symbols.variables)
        .filter(|v| v.linkage != Linkage::Local);
    let lists: [(&str, &str, BTreeSet<&str>); 2] = [
        ("kernels-used", "kernel", kernels.collect()),
        (
            "variables-used",
            "variable",
            variables.map(|variable| variable.name.as_str()).collect(),
        ),
    ];
    let mut diagnostics = Vec::new();
    for (option, noun, names) in lists {
        let values = facts.plan.options.values(option);
        let matches = |value: &&String| names.iter().any(|name| name.contains(value.as_str()));
        for value in values.iter().filter(|value| !matches(value)) {
            let known = text::list(names.iter().map(|name| name::shorten(name, 60)), 5);
            let mut diagnostic = Diagnostic::warning(
                Code::UnmatchedName,
                format!("--{option} {value} matches no {noun}"),
            );
            diagnostic.notes.extend(
                (!known.is_empty())
                    .then(|| format!("it is looked for in the mangled names: {known}")),
            );
            let rest = values.iter().filter(matches).cloned().collect();
            diagnostics.push(
                diagnostic
                    .help("give a part of one of those names, or leave it out")
                    .fix(Fix::Options(vec![(option, rest)])),
            );
        }
    }
    diagnostics
}
