//! Code that went into a sound link and did not come out of it.

use std::collections::{BTreeSet, HashSet};

use super::facts::{Facts, readable};
use crate::link::LinkedCode;
use crate::link::resolve::ModuleSymbols;
use crate::model::{Code, Diagnostic, FileKind, Fix, Linkage, Severity, name, text};
use crate::source::MentionKind;

pub(super) fn explain(facts: &Facts) -> Vec<Diagnostic> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let mut diagnostics = unmatched_names(facts, product);
    if !facts.plan.options.has("kernels-used") {
        let kept = product.symbols.functions.iter().map(|f| &*f.name).collect();
        for holder in facts.linked().filter(|holder| holder.is_known()) {
            let lost = lost_kernels(facts, holder, &kept);
            diagnostics.extend(lost.or_else(|| empty(facts, holder, product)));
        }
    }
    diagnostics
}

fn lost_kernels(facts: &Facts, holder: &ModuleSymbols, kept: &HashSet<&str>) -> Option<Diagnostic> {
    // The linker renames a static kernel that two inputs have, so only exported ones can be followed.
    let functions = holder.symbols.functions.iter();
    let kernels = functions.filter(|f| f.kernel && f.linkage != Linkage::Local);
    let lost: Vec<_> = kernels.filter(|f| !kept.contains(&*f.name)).collect();
    let first = &lost.first()?.name;
    let names = text::list(lost.iter().map(|kernel| readable(&kernel.name)), 3);
    let label = facts.label(holder);
    let message =
        format!("the kernel {names} of {label} is not in the result: LTO removed it as unused");
    let diagnostic =
        Diagnostic::warning(Code::SymbolOptimizedAway, message).help(used_list_help(facts, holder));
    Some(facts.pin(diagnostic, holder, first, MentionKind::Definition))
}

/// A module with no device code is normal among others, as a file of host code makes one.
fn empty(facts: &Facts, holder: &ModuleSymbols, product: &LinkedCode) -> Option<Diagnostic> {
    // `instances` speaks of a source whose kernels make no code.
    let source = facts.source(holder);
    if source.is_some_and(|source| !super::sample_instances(source).is_empty()) {
        return None;
    }
    let is_empty = holder.definitions().all(|d| d.linkage() == Linkage::Local);
    if holder.has_kernel() || !is_empty || !product.functions.is_empty() {
        return None;
    }
    let label = facts.label(holder);
    let message =
        format!("{label} adds no kernel, function or variable to the result");
    // nvcc makes an empty module of any file of host code. Only in bare LTO-IR may code have been lost.
    let severity = match facts.module(holder).file.kind {
        FileKind::LtoIr | FileKind::Source => Severity::Warning,
        _ => Severity::Note,
    };
    let help = match source {
        Some(_) => "inline and static functions generate no code until a kernel calls them".to_owned(),
        None => used_list_help(facts, holder),
    };
    let diagnostic = Diagnostic::new(severity, Code::SymbolOptimizedAway, message);
    Some(diagnostic.help(help).about(facts.path(holder)))
}

fn used_list_help(facts: &Facts, holder: &ModuleSymbols) -> String {
    let rebuild = facts.then_rebuild(holder);
    format!("list its kernels and variables in @llvm.used, as nvcc does{rebuild}")
}

/// `--kernels-used` and `--variables-used` remove everything else, also when they match nothing.
fn unmatched_names(facts: &Facts, product: &LinkedCode) -> Vec<Diagnostic> {
    let mut kernels = BTreeSet::new();
    let mut variables = BTreeSet::new();
    for symbols in facts.linked().map(|m| &m.symbols).chain([&product.symbols]) {
        let functions = symbols.functions.iter();
        kernels.extend(functions.filter(|f| f.kernel).map(|f| &*f.name));
        let exported = symbols
            .variables
            .iter()
            .filter(|v| v.linkage != Linkage::Local);
        variables.extend(exported.map(|variable| &*variable.name));
    }
    let lists = [
        ("kernels-used", "kernel", kernels),
        ("variables-used", "variable", variables),
    ];
    let mut diagnostics = Vec::new();
    for (option, noun, names) in lists {
        let values = facts.plan.options.values(option);
        let matches = |value: &&String| names.iter().any(|name| name.contains(value.as_str()));
        for value in values.iter().filter(|value| !matches(value)) {
            let known = text::list(names.iter().map(|name| name::shorten(name, 60)), 5);
            let message = format!("--{option} {value} matches no {noun}");
            let rest = values.iter().filter(matches).cloned().collect();
            let mut diagnostic = Diagnostic::warning(Code::UnmatchedName, message)
                .help("use a substring of one of those names, or remove the option")
                .fix(Fix::Options(vec![(option, rest)]));
            if !known.is_empty() {
                diagnostic =
                    diagnostic.note(format!("it is matched against the mangled names: {known}"));
            }
            diagnostics.push(diagnostic);
        }
    }
    diagnostics
}
