//! What the assembler drops or cannot bound in a link that succeeds.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::explain::ModuleFacts;
use crate::explain::facts::readable;
use crate::format::ptx::Lexer;
use crate::link::resolve::ModuleSymbols;
use crate::model::{Code, Diagnostic, Fix};
use crate::model::{name, occupancy, text};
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
    let log = Vec::from_iter(logs.chain([linker_log])).join("\n");
    [
        losses(facts, &log),
        ignored_bounds(facts, &log),
        recursion(facts, &log),
    ]
    .concat()
}

fn short_names<'a>(functions: impl IntoIterator<Item = &'a str>) -> String {
    text::list(
        functions
            .into_iter()
            .map(|function| readable(&name::without_parameters(function))),
        3,
    )
}

/// One for each remark and input.
fn losses(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let mut groups: BTreeMap<_, (&ModuleSymbols, Vec<&str>)> = BTreeMap::new();
    for found in LOSS.captures_iter(log) {
        let words = found.name("words").map_or("", |words| words.as_str());
        let named = found.name("function").map(|function| function.as_str());
        let culprits = match named {
            Some(function) => {
                Vec::from_iter(facts.home_of(function).map(|holder| (holder, function)))
            }
            None => suspects(facts, instruction_in(words)),
        };
        for (holder, function) in culprits {
            let (_, functions) = groups
                .entry((words, holder.unit))
                .or_insert((holder, Vec::new()));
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
    words
        .split(' ')
        .next()
        .unwrap_or_default()
        .trim_matches('\'')
}

/// The functions with this instruction: of several, those that call out of what the assembler sees.
fn suspects<'a>(facts: &ModuleFacts<'a>, instruction: &str) -> Vec<(&'a ModuleSymbols, &'a str)> {
    let mut all = Vec::new();
    for holder in facts.resolution.linked() {
        all.extend(
            facts
                .functions_with(holder, instruction)
                .into_iter()
                .map(|function| (holder, function.name.as_str())),
        );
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
    holder
        .needs()
        .filter(|need| reached.contains(need.name.as_str()))
        .find_map(|need| {
            let home = facts
                .home_of(&need.name)
                .filter(|home| !(home.is_lto && holder.is_lto))?;
            Some((need.name.as_str(), home))
        })
}

fn loss(
    facts: &ModuleFacts,
    holder: &ModuleSymbols,
    functions: &[&str],
    words: &str,
) -> Diagnostic {
    let message = format!(
        "{} of {} loses an optimization: {words}",
        short_names(functions.iter().copied()),
        facts.label(holder)
    );
    let mut diagnostic = Diagnostic::warning(Code::PerformanceLoss, message);
    diagnostic
        .symbols
        .extend(functions.iter().map(ToString::to_string));
    diagnostic.location = facts.line_with(holder, instruction_in(words));
    let Some((callee, home)) = foreign_callee(facts, holder, functions[0]) else {
        return diagnostic.help("remove what the assembler names, such as a call or a branch between those instructions").about(facts.path(holder));
    };
    diagnostic = diagnostic.note(format!(
        "it calls {} in {}, which the assembler cannot see into",
        readable(callee),
        facts.label(home)
    ));
    let lacking = [holder, home]
        .into_iter()
        .filter(|own| !own.is_lto && (facts.is_lto || !facts.module(own).has_lto_ir()));
    let diagnostic = match facts.labels(lacking) {
        none if none.is_empty() => diagnostic
            .help("link with --lto, which inlines the call")
            .fix(Fix::Lto(true)),
        labels => diagnostic.help(format!(
            "rebuild {labels} with -dlto and link with LTO, which inlines the call"
        )),
    };
    diagnostic.about(facts.path(holder))
}

/// One for each input and each set of bounds.
fn ignored_bounds(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let mut groups = BTreeMap::<_, (&ModuleSymbols, Vec<&str>)>::new();
    for (_, [what, kernel]) in BOUNDS.captures_iter(log).map(|found| found.extract()) {
        if let Some(holder) = facts.home_of(kernel) {
            let key = (holder.unit, what, bounds_of(holder, kernel));
            groups
                .entry(key)
                .or_insert((holder, Vec::new()))
                .1
                .push(kernel);
        }
    }
    let arch = facts.arch;
    let diagnostics =
        groups
            .into_iter()
            .map(|((_, what, (threads, blocks)), (holder, mut kernels))| {
                kernels.dedup();
                let message = format!(
                    "the launch bounds of {} in {} ask for more than {arch} has, and are ignored",
                    short_names(kernels.iter().copied()),
                    facts.label(holder)
                );
                let mut diagnostic = Diagnostic::warning(Code::LaunchBoundsIgnored, message);
                diagnostic
                    .notes
                    .extend(threads.zip(blocks).map(|(threads, blocks)| {
                    format!(
                        "they ask for {blocks} blocks of {threads} threads on each multiprocessor"
                    )
                }));
                let capacity = occupancy::capacity(arch);
                diagnostic.notes.extend(capacity.map(|(threads, blocks)| {
                    format!(
                        "one multiprocessor of {arch} holds {threads} threads and {blocks} blocks"
                    )
                }));
                let help = match threads.zip(capacity) {
                    _ if what == "maxntid" => {
                        "ask for at most 1024 threads in __launch_bounds__".to_owned()
                    }
                    Some((threads @ 1.., (room, most))) => format!(
                        "write __launch_bounds__({threads}, {})",
                        (room / threads.next_multiple_of(32)).min(most)
                    ),
                    _ => "ask for fewer blocks in __launch_bounds__".to_owned(),
                };
                facts.pin(
                    diagnostic.help(help + &facts.then_rebuild(holder)),
                    holder,
                    kernels[0],
                    MentionKind::Definition,
                )
            });
    diagnostics.collect()
}

/// The threads and the blocks that a kernel asks for.
fn bounds_of(holder: &ModuleSymbols, kernel: &str) -> (Option<u32>, Option<u32>) {
    let Some(function) = holder
        .symbols
        .functions
        .iter()
        .find(|function| function.name == kernel)
    else {
        return (None, None);
    };
    let text = holder
        .ptx
        .as_deref()
        .and_then(|text| text.get(function.extent.clone()));
    let head = Lexer::new(text.unwrap_or_default()).take_while(|&token| token != "{");
    let blocks = head.skip_while(|&token| token != ".minnctapersm").nth(1);
    (
        function
            .resources
            .max_threads
            .filter(|&threads| threads <= 1 << 16),
        blocks.and_then(|blocks| blocks.parse().ok()),
    )
}

/// A call through a pointer gets the same remark, so it takes a cycle in the calls as well.
fn recursion(facts: &ModuleFacts, log: &str) -> Vec<Diagnostic> {
    let logged = STACK
        .captures_iter(log)
        .map(|found| found.extract::<1>().1[0]);
    let mut cycles: BTreeMap<Vec<&str>, Vec<&str>> = BTreeMap::new();
    for kernel in BTreeSet::from_iter(logged) {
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
        let steps = cycle.iter().take(8).map(|function| {
            let place = facts
                .home_of(function)
                .map(|home| format!(" in {}", facts.label(home)));
            format!("{}{}", short_names([*function]), place.unwrap_or_default())
        });
        let steps = Vec::from_iter(steps.chain([short_names([cycle[0]])])).join(", which calls ");
        let message = format!(
            "the stack of {} has no bound, as {} is recursive",
            short_names(kernels),
            short_names([cycle[0]])
        );
        let diagnostic = Diagnostic::warning(Code::UnboundedStack, message)
            .note(format!("the cycle is {steps}"))
            .note("a thread gets 1 KB of stack by default, and faults beyond that")
            .help("break the cycle, or raise cudaLimitStackSize for the deepest input");
        Some(facts.pin(diagnostic, home, cycle[0], MentionKind::Definition))
    });
    diagnostics.collect()
}
