//! Reports kernels that, together with their callees, exceed a register or memory limit.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::facts::{LinkFacts, readable};
use crate::model::{
    CodeKind, Diagnostic, DiagnosticCode, FunctionSymbol, MemorySpace, Suffix, SuggestedFix, name,
    text,
};
use crate::source::MentionKind;

const STATIC_SHARED_LIMIT: u64 = 48 << 10;

static REGISTERS: LazyLock<Regex> = LazyLock::new(|| {
    let caller = r"entry function '([^']+)' with max regcount of (\d+)";
    let callee = r"function '([^']+)' with regcount of (\d+)";
    Regex::new(&format!("(?i){caller} calls {callee}")).expect("the pattern is valid")
});

static MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    let what = r"(?:function '([^']+)'|File) uses too much ([a-z ]+)";
    let sizes = r"\(0x([0-9a-f]+) bytes.*?0x([0-9a-f]+) max";
    Regex::new(&format!("{what} {sizes}")).expect("the pattern is valid")
});

pub(super) fn explain(facts: &LinkFacts) -> Vec<Diagnostic> {
    let conflicts = REGISTERS.captures_iter(&facts.log);
    let mut diagnostics: Vec<_> = conflicts
        .filter_map(|found| register_conflict(facts, &found))
        .collect();
    for found in MEMORY.captures_iter(&facts.log) {
        let [used, limit] = [3, 4].map(|group| u64::from_str_radix(&found[group], 16).unwrap_or(0));
        let kernel = found.get(1).map(|kernel| kernel.as_str());
        diagnostics.push(too_much_memory(facts, kernel, &found[2], used, limit));
    }
    if let Some(product) = facts.product {
        let kernels = product.functions.iter().filter(|function| function.kernel);
        diagnostics.extend(kernels.filter_map(|kernel| unnoticed_shared_memory(facts, kernel)));
    }
    diagnostics
}

/// Checks the limit on static shared memory, which nvJitLink 13 enforces and 12.4 does not. Only
/// `a` and `f` targets may exceed it.
fn unnoticed_shared_memory(facts: &LinkFacts, kernel: &FunctionSymbol) -> Option<Diagnostic> {
    let reserved = if facts.arch.sm >= 90 { 1024 } else { 0 };
    let used = u64::from(kernel.resources.shared?.checked_sub(reserved)?);
    let limit = STATIC_SHARED_LIMIT;
    (facts.arch.suffix == Suffix::None && used > limit)
        .then(|| too_much_memory(facts, Some(&kernel.name), "shared data", used, limit))
}

fn register_conflict(facts: &LinkFacts, found: &Captures) -> Option<Diagnostic> {
    let (_, [kernel, limit, callee, needed]) = found.extract();
    let caller = facts.definer_of(kernel)?;
    let definer = facts.definer_of(callee)?;
    let label = facts.label(definer);
    let message = format!(
        "{} in {} is limited to {limit} registers, but calls {} in {label}, which uses {needed}",
        readable(kernel),
        facts.label(caller),
        readable(callee),
    );
    let diagnostic = Diagnostic::error(DiagnosticCode::RegisterLimitConflict, message)
        .note("the kernel's limit comes from its __launch_bounds__ or from -maxrregcount");
    let diagnostic = match facts.input(definer).picked_kind() {
        Some(CodeKind::Sass) => diagnostic.help(format!(
            "rebuild {label} with -maxrregcount={limit}, or with -dlto"
        )),
        _ => diagnostic
            .help(format!(
                "link with --maxrregcount {limit}, or relax the kernel's launch bounds"
            ))
            .fix(SuggestedFix::Options(vec![(
                "maxrregcount",
                vec![limit.to_owned()],
            )])),
    };
    Some(facts.point_at(diagnostic, definer, callee, MentionKind::Definition))
}

fn too_much_memory(
    facts: &LinkFacts,
    kernel: Option<&str>,
    kind: &str,
    used: u64,
    limit: u64,
) -> Diagnostic {
    let (space, what, help) = match kind {
        "shared data" => (
            Some(MemorySpace::Shared),
            "static shared memory",
            "shrink these, or use extern __shared__, which can be larger",
        ),
        _ if kind.contains("constant") => (
            Some(MemorySpace::Constant),
            "constant memory",
            "shrink these, or make the largest __device__",
        ),
        other => (
            None,
            other,
            "use less of it, or pass large data through a pointer",
        ),
    };
    let who = kernel.map_or_else(|| "the link".to_owned(), readable);
    let message = format!("{who} needs {used} bytes of {what}, and the limit is {limit}");
    let mut diagnostic = Diagnostic::error(DiagnosticCode::MemoryLimitExceeded, message).help(help);

    let is_root = |function: &FunctionSymbol| kernel.is_none_or(|kernel| function.name == kernel);
    let reached = facts.resolution.reached_from(is_root);
    let mut users = Vec::new();
    for module in facts.linked() {
        if kernel.is_none() || module.function_names().any(|name| reached.contains(name)) {
            let variables = module.symbols.variables.iter();
            let in_space = variables.filter(|variable| Some(variable.space) == space);
            users.extend(in_space.map(|variable| (facts.label(module), variable)));
        }
    }
    users.sort_by_key(|(_, variable)| std::cmp::Reverse(variable.size));
    for (label, variable) in users.iter().take(6) {
        let name = name::shorten(&name::demangle(&variable.name), 80);
        let size = text::number(variable.size as usize);
        diagnostic = diagnostic.note(format!("{name} in {label} uses {size} bytes"));
    }
    match kernel.and_then(|kernel| Some((kernel, facts.definer_of(kernel)?))) {
        Some((kernel, definer)) => {
            facts.point_at(diagnostic, definer, kernel, MentionKind::Definition)
        }
        None => diagnostic,
    }
}
