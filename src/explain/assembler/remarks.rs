//! What the assembler drops or cannot bound in a link that succeeds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::explain::ModuleFacts;
use crate::explain::facts::{readable, short_name};
use crate::format::ptx::Lexer;
use crate::link::resolve::ModuleSymbols;
use crate::model::{Code, Diagnostic, Fix, occupancy, text};
use crate::project::is_device_runtime;
use crate::source::MentionKind;

static LOSS: LazyLock<Regex> = LazyLock::new(|| {
    let function = r"(?: (?:in|for) (?:the )?function '(?<function>[^']+)'.*)?";
    Regex::new(&format!(
        r"(?m)Potential Performance Loss: (?<words>.*?)\.?{function}$"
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
    // A source that came as machine code was assembled by its compiler.
    let logs = facts.sources.iter().map(|source| &*source.log);
    let log = logs.chain([linker_log]).collect::<Vec<_>>().join("\n");
    let rules = [losses, ignored_bounds, recursion];
    rules.iter().flat_map(|rule| rule(facts, &log)).collect()
}

fn short_names(functions: &[&str]) -> String {
    text::list(functions.iter().copied().map(short_name), 3)
}

/// One for each remark and input.
fn losses(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let mut groups: BTreeMap<_, (&ModuleSymbols, Vec<&str>)> = BTreeMap::new();
    for found in LOSS.captures_iter(log) {
        let words = found.name("words").map_or("", |words| words.as_str());
        let culprits = match found.name("function").map(|name| name.as_str()) {
            Some(name) => facts.home_of(name).map(|m| (m, name)).into_iter().collect(),
            None => suspects(facts, instruction_in(words)),
        };
        for (holder, function) in culprits {
            let key = (words, holder.unit);
            let (_, functions) = groups.entry(key).or_insert((holder, Vec::new()));
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
    }
    groups
        .into_iter()
        .map(|((words, _), (holder, functions))| loss(facts, holder, &functions, words))
        .collect()
}

fn instruction_in(words: &str) -> &str {
    let first = words.split(' ').next().unwrap_or_default();
    first.trim_matches('\'')
}

/// The functions with this instruction: of several, those that call out of what the assembler sees.
fn suspects<'a>(facts: &ModuleFacts<'a>, instruction: &str) -> Vec<(&'a ModuleSymbols, &'a str)> {
    let mut all = Vec::new();
    for holder in facts.linked() {
        let functions = facts.functions_with(holder, instruction);
        all.extend(functions.into_iter().map(|f| (holder, f.name.as_str())));
    }
    let calls_out = |&(holder, function): &(&ModuleSymbols, &str)| {
        foreign_callee(facts, holder, function).is_some()
    };
    if all.iter().any(calls_out) {
        all.retain(calls_out);
    }
    all
}

/// A function of another input that this one reaches, and that LTO does not bring in.
fn foreign_callee<'a>(
    facts: &ModuleFacts<'a>,
    holder: &'a ModuleSymbols,
    function: &str,
) -> Option<(&'a str, &'a ModuleSymbols)> {
    let reached = facts.resolution.reached_from(|root| root.name == function);
    let names = holder.needs().map(|need| need.name.as_str());
    names
        .filter(|name| reached.contains(name))
        .filter_map(|name| Some((name, facts.home_of(name)?)))
        .find(|(_, home)| !(home.is_lto && holder.is_lto))
}

fn loss(
    facts: &ModuleFacts,
    holder: &ModuleSymbols,
    functions: &[&str],
    words: &str,
) -> Diagnostic {
    let names = short_names(functions);
    let label = facts.label(holder);
    let message = format!("{names} of {label} loses an optimization: {words}");
    let mut diagnostic =
        Diagnostic::warning(Code::PerformanceLoss, message).about(facts.path(holder));
    diagnostic.symbols = functions.iter().map(ToString::to_string).collect();
    diagnostic.location = facts.line_with(holder, instruction_in(words));
    let Some((callee, home)) = foreign_callee(facts, holder, functions[0]) else {
        let help = "remove what the assembler reports, such as a call or a branch between those instructions";
        return diagnostic.help(help);
    };
    let callee = format!("{} in {}", readable(callee), facts.label(home));
    let note = format!("it calls {callee}, which the assembler cannot see into");
    let lacking = [holder, home]
        .into_iter()
        .filter(|m| !m.is_lto && (facts.is_lto || !facts.module(m).has_lto_ir()));
    let labels = facts.labels(lacking);
    let help = if labels.is_empty() {
        diagnostic.fix = Some(Fix::Lto(true));
        "link with --lto, which inlines the call"
    } else {
        &format!("rebuild {labels} with -dlto and link with LTO, which inlines the call")
    };
    diagnostic.note(note).help(help)
}

/// One for each input and each set of bounds.
fn ignored_bounds(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let mut groups = BTreeMap::<_, (&ModuleSymbols, Vec<&str>)>::new();
    for (_, [what, kernel]) in BOUNDS.captures_iter(log).map(|found| found.extract()) {
        if let Some(holder) = facts.home_of(kernel) {
            let key = (holder.unit, what, bounds_of(holder, kernel));
            let (_, kernels) = groups.entry(key).or_insert((holder, Vec::new()));
            kernels.push(kernel);
        }
    }
    let arch = facts.arch;
    let capacity = occupancy::capacity(arch);
    let mut diagnostics = Vec::new();
    for ((_, what, (threads, blocks)), (holder, mut kernels)) in groups {
        kernels.dedup();
        let names = format!("{} in {}", short_names(&kernels), facts.label(holder));
        let message =
            format!("the launch bounds of {names} exceed the limits of {arch}, and are ignored");
        let mut warning = Diagnostic::warning(Code::LaunchBoundsIgnored, message);
        if let Some((threads, blocks)) = threads.zip(blocks) {
            let note =
                format!("they ask for {blocks} blocks of {threads} threads on each multiprocessor");
            warning.notes.push(note);
        }
        if let Some((threads, blocks)) = capacity {
            let note =
                format!("one multiprocessor of {arch} runs at most {threads} threads and {blocks} blocks");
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
        let warning = warning.help(format!("{help}{}", facts.then_rebuild(holder)));
        diagnostics.push(facts.pin(warning, holder, kernels[0], MentionKind::Definition));
    }
    diagnostics
}

/// The threads and the blocks that a kernel asks for.
fn bounds_of(holder: &ModuleSymbols, kernel: &str) -> (Option<u32>, Option<u32>) {
    let Some(function) = holder.function(kernel) else {
        return (None, None);
    };
    let text = holder.ptx_text().get(function.extent.clone());
    let head = Lexer::new(text.unwrap_or_default()).take_while(|&token| token != "{");
    let blocks = head.skip_while(|&token| token != ".minnctapersm").nth(1);
    let threads = function.resources.max_threads.filter(|&max| max <= 1 << 16);
    (threads, blocks.and_then(|blocks| blocks.parse().ok()))
}

/// A call through a pointer gets the same remark, so it takes a cycle in the calls as well.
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
        let home = facts
            .home_of(cycle[0])
            .filter(|home| !is_device_runtime(facts.path(home)))?;
        let steps = cycle.iter().take(8).map(|name| match facts.home_of(name) {
            Some(home) => format!("{} in {}", short_name(name), facts.label(home)),
            None => short_name(name),
        });
        let first = short_name(cycle[0]);
        let steps: Vec<_> = steps.chain([first.clone()]).collect();
        let kernels = short_names(&kernels);
        let message = format!("the stack of {kernels} is unbounded, because {first} is recursive");
        let diagnostic = Diagnostic::warning(Code::UnboundedStack, message)
            .note(format!("the cycle is {}", steps.join(", which calls ")))
            .note("a thread gets 1 KB of stack by default, and faults beyond that")
            .help("break the cycle, or raise cudaLimitStackSize for the deepest input");
        Some(facts.pin(diagnostic, home, cycle[0], MentionKind::Definition))
    });
    diagnostics.collect()
}
