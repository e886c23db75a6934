//! Warns about code that a successful link dropped.

use std::collections::{BTreeSet, HashSet};

use super::facts::{LinkFacts, readable};
use crate::link::LinkedCode;
use crate::link::resolve::ResolvedModule;
use crate::model::{
    Diagnostic, DiagnosticCode, FileKind, Linkage, Severity, SuggestedFix, name, text,
};
use crate::source::MentionKind;

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let Some(product) = facts.product else {
        return Vec::new();
    };
    let mut diagnostics = unmatched_names(facts, product);
    if !facts.plan.options.has("kernels-used") {
        let kept = product.symbols.functions.iter().map(|f| &*f.name).collect();
        for module in facts.linked().filter(|module| module.is_known()) {
            let lost = lost_kernels(facts, module, &kept);
            diagnostics.extend(lost.or_else(|| empty(facts, module, product)));
        }
    }
    diagnostics
}

fn lost_kernels(
    facts: &LinkFacts,
    module: &ResolvedModule,
    kept: &HashSet<&str>,
) -> Option<Diagnostic> {
    // The linker renames a static kernel that two inputs share, so only exported ones are checked.
    let functions = module.symbols.functions.iter();
    let kernels = functions.filter(|f| f.kernel && f.linkage != Linkage::Local);
    let lost: Vec<_> = kernels.filter(|f| !kept.contains(&*f.name)).collect();
    let first = &lost.first()?.name;
    let names = text::list(lost.iter().map(|kernel| readable(&kernel.name)), 3);
    let label = facts.label(module);
    let message =
        format!("the kernel {names} of {label} is not in the result: LTO removed it as unused");
    let diagnostic = Diagnostic::warning(DiagnosticCode::SymbolOptimizedAway, message)
        .help(used_list_help(facts, module));
    Some(facts.point_at(diagnostic, module, first, MentionKind::Definition))
}

/// Reports a module without device code, but only if the whole result is empty: any file of host
/// code compiles to such a module.
fn empty(facts: &LinkFacts, module: &ResolvedModule, product: &LinkedCode) -> Option<Diagnostic> {
    // `instances` reports a source whose kernels are not instantiated.
    let source = facts.source(module);
    if source.is_some_and(|source| !super::sample_instances(source).is_empty()) {
        return None;
    }
    let is_empty = module.definitions().all(|d| d.linkage() == Linkage::Local);
    if module.has_kernel() || !is_empty || !product.functions.is_empty() {
        return None;
    }
    let label = facts.label(module);
    let message = format!("{label} adds no kernel, function or variable to the result");
    // nvcc compiles any host-only file to an empty module, so only bare LTO-IR or a source is
    // suspect.
    let severity = match facts.input(module).file.kind {
        FileKind::LtoIr | FileKind::Source => Severity::Warning,
        _ => Severity::Note,
    };
    let help = match source {
        Some(_) => {
            "inline and static functions generate no code until a kernel calls them".to_owned()
        }
        None => used_list_help(facts, module),
    };
    let diagnostic = Diagnostic::new(severity, DiagnosticCode::SymbolOptimizedAway, message);
    Some(diagnostic.help(help).about(facts.path(module)))
}

fn used_list_help(facts: &LinkFacts, module: &ResolvedModule) -> String {
    let rebuild = facts.and_rebuild(module);
    format!("list its kernels and variables in @llvm.used, as nvcc does{rebuild}")
}

/// Warns about values of `--kernels-used` and `--variables-used` that match nothing. These options
/// remove everything else even then.
fn unmatched_names(facts: &LinkFacts, product: &LinkedCode) -> Vec<Diagnostic> {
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
            let mut diagnostic = Diagnostic::warning(DiagnosticCode::UnmatchedName, message)
                .help("use a substring of one of those names, or remove the option")
                .fix(SuggestedFix::Options(vec![(option, rest)]));
            if !known.is_empty() {
                diagnostic =
                    diagnostic.note(format!("it is matched against the mangled names: {known}"));
            }
            diagnostics.push(diagnostic);
        }
    }
    diagnostics
}
