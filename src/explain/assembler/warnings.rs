//! Reports the assembler's warnings in a successful link: lost optimizations, ignored launch bounds
//! and unbounded stacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::explain::ModuleFacts;
use crate::explain::facts::{readable, short_name};
use crate::format::ptx::PtxLexer;
use crate::link::resolve::ResolvedModule;
use crate::model::{Diagnostic, DiagnosticCode, SuggestedFix, occupancy, text};
use crate::project::is_device_runtime;
use crate::source::MentionKind;

static LOSS: LazyLock<Regex> = LazyLock::new(|| {
    let function = r"(?: (?:in|for) (?:the )?function '(?<function>[^']+)'.*)?";
    Regex::new(&format!(
        r"(?m)Potential Performance Loss: (?<remark>.*?)\.?{function}$"
    ))
    .expect("the pattern is valid")
});
static BOUNDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"Value of ([\w ]+),? for entry (\S+) is out of range")
        .expect("the pattern is valid")
});
static STACK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"entry function '([^']+)' cannot be statically determined")
        .expect("the pattern is valid")
});

pub(in crate::explain) fn explain(facts: &ModuleFacts, linker_log: &str) -> Vec<Diagnostic> {
    // A source that was compiled to SASS has the assembler's messages in its compiler's log.
    let logs = facts.sources.iter().map(|source| &*source.log);
    let log = logs.chain([linker_log]).collect::<Vec<_>>().join("\n");
    let rules = [losses, ignored_bounds, recursion];
    rules.iter().flat_map(|rule| rule(facts, &log)).collect()
}

fn short_names(functions: &[&str]) -> String {
    text::list(functions.iter().copied().map(short_name), 3)
}

/// Returns one warning for each performance loss and input.
fn losses(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let mut groups: BTreeMap<_, (&ResolvedModule, Vec<&str>)> = BTreeMap::new();
    for found in LOSS.captures_iter(log) {
        let remark = found.name("remark").map_or("", |remark| remark.as_str());
        let culprits = match found.name("function").map(|name| name.as_str()) {
            Some(name) => facts
                .definer_of(name)
                .map(|m| (m, name))
                .into_iter()
                .collect(),
            None => suspects(facts, instruction_in(remark)),
        };
        for (module, function) in culprits {
            let key = (remark, module.unit);
            let (_, functions) = groups.entry(key).or_insert((module, Vec::new()));
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
    }
    groups
        .into_iter()
        .map(|((remark, _), (module, functions))| loss(facts, module, &functions, remark))
        .collect()
}

fn instruction_in(remark: &str) -> &str {
    let first = remark.split(' ').next().unwrap_or_default();
    first.trim_matches('\'')
}

/// Returns the functions that use this instruction. If some of them call code that the assembler
/// cannot see, only those are returned.
fn suspects<'a>(facts: &ModuleFacts<'a>, instruction: &str) -> Vec<(&'a ResolvedModule, &'a str)> {
    let mut all = Vec::new();
    for module in facts.linked() {
        let functions = facts.functions_with(module, instruction);
        all.extend(functions.into_iter().map(|f| (module, f.name.as_str())));
    }
    let calls_out = |&(module, function): &(&ResolvedModule, &str)| {
        foreign_callee(facts, module, function).is_some()
    };
    if all.iter().any(calls_out) {
        all.retain(calls_out);
    }
    all
}

/// Returns a function in another input that `function` reaches, and that LTO cannot inline.
fn foreign_callee<'a>(
    facts: &ModuleFacts<'a>,
    module: &'a ResolvedModule,
    function: &str,
) -> Option<(&'a str, &'a ResolvedModule)> {
    let reached = facts.resolution.reached_from(|root| root.name == function);
    let names = module.required_symbols().map(|need| need.name.as_str());
    names
        .filter(|name| reached.contains(name))
        .filter_map(|name| Some((name, facts.definer_of(name)?)))
        .find(|(_, definer)| !(definer.is_lto && module.is_lto))
}

fn loss(
    facts: &ModuleFacts,
    module: &ResolvedModule,
    functions: &[&str],
    remark: &str,
) -> Diagnostic {
    let names = short_names(functions);
    let label = facts.label(module);
    let message = format!("{names} of {label} loses an optimization: {remark}");
    let mut diagnostic =
        Diagnostic::warning(DiagnosticCode::PerformanceLoss, message).about(facts.path(module));
    diagnostic.symbols = functions.iter().map(ToString::to_string).collect();
    diagnostic.location = facts.line_in_function(module, functions[0], instruction_in(remark));
    let Some((callee, definer)) = foreign_callee(facts, module, functions[0]) else {
        let help = "remove what the assembler reports, such as a call or a branch between those instructions";
        return diagnostic.help(help);
    };
    let callee = format!("{} in {}", readable(callee), facts.label(definer));
    let note = format!("it calls {callee}, which the assembler cannot see into");
    let lacking = [module, definer]
        .into_iter()
        .filter(|m| !m.is_lto && (facts.is_lto || !facts.input(m).has_lto_ir()));
    let labels = facts.labels(lacking);
    let help = if labels.is_empty() {
        diagnostic.fix = Some(SuggestedFix::Lto(true));
        "link with --lto, which inlines the call"
    } else {
        &format!("rebuild {labels} with -dlto and link with LTO, which inlines the call")
    };
    diagnostic.note(note).help(help)
}

/// Returns one warning for each input and set of launch bounds.
fn ignored_bounds(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    // The log does not say which architecture's limits were exceeded.
    if facts.has_several_archs {
        return Vec::new();
    }
    let mut groups = BTreeMap::<_, (&ResolvedModule, Vec<&str>)>::new();
    for (_, [what, kernel]) in BOUNDS.captures_iter(log).map(|found| found.extract()) {
        if let Some(module) = facts.definer_of(kernel) {
            let key = (module.unit, what, bounds_of(module, kernel));
            let (_, kernels) = groups.entry(key).or_insert((module, Vec::new()));
            kernels.push(kernel);
        }
    }
    let arch = facts.arch;
    let capacity = occupancy::capacity(arch);
    let mut diagnostics = Vec::new();
    for ((_, what, (threads, blocks)), (module, mut kernels)) in groups {
        kernels.dedup();
        let names = format!("{} in {}", short_names(&kernels), facts.label(module));
        let message =
            format!("the launch bounds of {names} exceed the limits of {arch}, and are ignored");
        let mut warning = Diagnostic::warning(DiagnosticCode::LaunchBoundsIgnored, message);
        if let Some((threads, blocks)) = threads.zip(blocks) {
            let note =
                format!("they ask for {blocks} blocks of {threads} threads on each multiprocessor");
            warning.notes.push(note);
        }
        if let Some((threads, blocks)) = capacity {
            let note = format!(
                "one multiprocessor of {arch} runs at most {threads} threads and {blocks} blocks"
            );
            warning.notes.push(note);
        }
        let help = match threads.zip(capacity) {
            _ if what == "maxntid" => "ask for at most 1024 threads in __launch_bounds__",
            Some((threads @ 1.., (max_threads, max_blocks))) => {
                let blocks = (max_threads / threads.next_multiple_of(32)).min(max_blocks);
                &format!("write __launch_bounds__({threads}, {blocks})")
            }
            _ => "ask for fewer blocks in __launch_bounds__",
        };
        let warning = warning.help(format!("{help}{}", facts.and_rebuild(module)));
        diagnostics.push(facts.point_at(warning, module, kernels[0], MentionKind::Definition));
    }
    diagnostics
}

/// Returns the threads per block and blocks per multiprocessor in a kernel's launch bounds.
fn bounds_of(module: &ResolvedModule, kernel: &str) -> (Option<u32>, Option<u32>) {
    let Some(function) = module.function(kernel) else {
        return (None, None);
    };
    let text = module.ptx_text().get(function.extent.clone());
    let head = PtxLexer::new(text.unwrap_or_default()).take_while(|&token| token != "{");
    let blocks = head.skip_while(|&token| token != ".minnctapersm").nth(1);
    let threads = function.resources.max_threads.filter(|&max| max <= 1 << 16);
    (threads, blocks.and_then(|blocks| blocks.parse().ok()))
}

/// Warns about recursion. An indirect call logs the same message, so the call graph must also have
/// a cycle.
fn recursion(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let matches = STACK.captures_iter(log);
    let kernels: BTreeSet<&str> = matches.map(|found| found.extract::<1>().1[0]).collect();
    let mut cycles: BTreeMap<Vec<&str>, Vec<&str>> = BTreeMap::new();
    for kernel in kernels {
        if let Some(mut cycle) = facts.resolution.cycle_from(kernel) {
            let first = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
            cycle.rotate_left(first);
            cycles.entry(cycle).or_default().push(kernel);
        }
    }
    let diagnostics = cycles.into_iter().filter_map(|(cycle, kernels)| {
        let definer = facts
            .definer_of(cycle[0])
            .filter(|definer| !is_device_runtime(facts.path(definer)))?;
        let steps = cycle
            .iter()
            .take(8)
            .map(|name| match facts.definer_of(name) {
                Some(definer) => format!("{} in {}", short_name(name), facts.label(definer)),
                None => short_name(name),
            });
        let first = short_name(cycle[0]);
        let steps: Vec<_> = steps.chain([first.clone()]).collect();
        let kernels = short_names(&kernels);
        let message = format!("the stack of {kernels} is unbounded, because {first} is recursive");
        let diagnostic = Diagnostic::warning(DiagnosticCode::UnboundedStack, message)
            .note(format!("the cycle is {}", steps.join(", which calls ")))
            .note("a thread gets 1 KB of stack by default, and faults beyond that")
            .help("break the cycle, or raise cudaLimitStackSize for the deepest input");
        Some(facts.point_at(diagnostic, definer, cycle[0], MentionKind::Definition))
    });
    diagnostics.collect()
}
