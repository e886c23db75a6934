//! Finds what is slow because it is in a loop: spills, divisions, slow paths and calls.

use std::collections::{BTreeMap, HashSet};

use super::{CodeFinding, SlowOperation, SlowPattern, is_library};
use crate::code::{CodeLoop, DataFlow, Routine, TermMeaning};

/// At most this many instructions lie between a divisor's reciprocal and the quotient's multiply.
const DIVISION_STEPS: usize = 5;

/// Returns one finding per loop, with the spills that are not in one of its inner loops.
pub(super) fn spills(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let routine = values.routine;
    let mut by_loop: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for block in &routine.blocks {
        let Some(cycle) = block.innermost_loop else {
            continue;
        };
        for at in block.instructions.clone() {
            if routine.instructions[at].is_spill && !is_cold[at] {
                by_loop.entry(cycle).or_default().push(at);
            }
        }
    }
    let findings = by_loop.into_iter().map(|(cycle, at)| CodeFinding {
        pattern: SlowPattern::SpillInLoop(cycle),
        instructions: at,
    });
    findings.collect()
}

/// Checks only innermost loops, because the compiler divides to get an inner loop's trip count.
pub(super) fn divisions(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let routine = values.routine;
    let is_innermost = innermost(routine, is_cold);
    let is_hot = |&at: &usize| {
        let cycle = routine.block_at(at).and_then(|block| block.innermost_loop);
        !is_cold[at] && cycle.is_some_and(|cycle| is_innermost[cycle])
    };
    let mut findings = Vec::new();
    for (at, instruction) in routine.body().iter().enumerate() {
        if instruction.mnemonic().ends_with("I2F") && instruction.has("RP") {
            for at in quotients(values, at).into_iter().filter(is_hot) {
                let pattern = SlowPattern::SlowInLoop(SlowOperation::IntegerDivision);
                findings.push(CodeFinding::new(pattern, at));
            }
        } else if instruction.is_call()
            && is_hot(&at)
            && let Some(operation) = callee(routine, at).and_then(operation)
        {
            findings.push(CodeFinding::new(SlowPattern::SlowInLoop(operation), at));
        }
    }
    findings
}

fn innermost(routine: &Routine, is_cold: &[bool]) -> Vec<bool> {
    let loops = routine.loops.iter().enumerate().map(|(index, cycle)| {
        let mut blocks = cycle.blocks.iter().map(|&block| &routine.blocks[block]);
        blocks.all(|block| block.innermost_loop == Some(index) || is_cold[block.instructions.start])
    });
    loops.collect()
}

/// Follows a reciprocal to its quotients, since it is often computed before the loop that divides.
fn quotients(values: &DataFlow, start: usize) -> Vec<usize> {
    let mut current = vec![start];
    let mut found = Vec::new();
    for _ in 0..=DIVISION_STEPS {
        let readers = current.iter().flat_map(|&at| {
            let results = values.results(at).into_iter();
            results.flat_map(move |register| values.readers(at, register).unwrap_or_default())
        });
        let mut next = Vec::new();
        for at in readers.collect::<HashSet<_>>() {
            let instruction = &values.routine.instructions[at];
            match instruction.mnemonic().trim_start_matches('U') {
                "IMAD" if instruction.has("HI") && instruction.operand(3).ends_with('Z') => {
                    found.push(at)
                }
                "IMAD" | "MUFU" | "F2I" | "IADD" | "IADD3" | "VIADD" | "MOV" | "R2UR" => {
                    next.push(at)
                }
                _ => {}
            }
        }
        current = next;
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn callee(routine: &Routine, at: usize) -> Option<&str> {
    let instruction = &routine.instructions[at];
    let named = instruction.terms_of(0).next()?;
    match named.meaning {
        TermMeaning::Target(target) => routine
            .starts_function(target)
            .then(|| routine.enclosing_function(target).0),
        TermMeaning::Symbol => Some(&instruction.text[named.range.clone()]),
        TermMeaning::Register { .. } => None,
    }
}

fn operation(function: &str) -> Option<SlowOperation> {
    let has = |words: &[&str]| words.iter().any(|word| function.contains(word));
    let divides = has(&["div", "rem", "rcp"]);
    match is_library(function) {
        true if divides && has(&["_u64", "_s64"]) => Some(SlowOperation::LongDivision),
        true if divides && has(&["f64", "dblrcp"]) => Some(SlowOperation::DoubleDivision),
        true if divides && has(&["f32"]) => Some(SlowOperation::FloatDivision),
        true if has(&["sqrt"]) && has(&["f32"]) => Some(SlowOperation::FloatRoot),
        true if has(&["accurate_pow"]) => Some(SlowOperation::DoublePower),
        _ => None,
    }
}

/// Reports only calls that every iteration makes. A call on a rare path is out of line on purpose.
pub(super) fn calls(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let routine = values.routine;
    let mut findings = Vec::new();
    let mut seen = HashSet::new();
    let instructions = routine.body().iter().enumerate();
    for (at, instruction) in instructions.filter(|(at, it)| it.is_call() && !is_cold[*at]) {
        let name = callee(routine, at);
        // Non-relocatable code calls `printf` and the like indirectly too, but by absolute call.
        let is_user_function = match name {
            Some(name) => !is_library(name) && !crate::model::name::is_runtime_name(name),
            None => instruction.has("REL") && instruction.operand(0).starts_with('R'),
        };
        if is_user_function
            && !instruction.is_guarded()
            && let Some(cycle) = routine.loop_at(at)
            && seen.insert((cycle.header, name))
            && is_unavoidable(routine, cycle, at)
        {
            let pattern = SlowPattern::CallInLoop(name.map(str::to_owned));
            findings.push(CodeFinding::new(pattern, at));
        }
    }
    findings
}

fn is_unavoidable(routine: &Routine, cycle: &CodeLoop, at: usize) -> bool {
    let mut seen = HashSet::from([routine.block_index(at)]);
    let mut pending = vec![cycle.header];
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            let successors = &routine.blocks[block].successors;
            if successors.contains(&cycle.header) {
                return false;
            }
            let is_inside = |next: &&usize| cycle.blocks.binary_search(next).is_ok();
            pending.extend(successors.iter().filter(is_inside));
        }
    }
    true
}
