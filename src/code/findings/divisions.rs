//! Finds divisions, roots and powers in loops.

use std::collections::{HashMap, HashSet};

use super::{CodeFinding, RoutineFacts, SlowOperation, SlowPattern, is_library};
use crate::code::{CodeLoop, DataFlow, OpcodeClass, RegisterAccess};

/// At most this many instructions lie between a divisor's reciprocal and the quotient's multiply.
const DIVISION_STEPS: usize = 5;
/// The fast path of a division starts at most this many instructions before its slow one is called.
const MAX_FAST_PATH: usize = 40;

/// Checks only innermost loops, because the compiler divides to get an inner loop's trip count.
pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let routine = facts.routine;
    let loops = facts.innermost_loops();
    let is_memory_bound: HashMap<_, _> = loops
        .map(|it| (it.header, facts.work.is_memory_bound(routine, it)))
        .collect();
    let mut findings = Vec::new();
    let mut report = |operation, at: usize, reciprocal: Option<usize>| {
        let cycle = routine.loop_at(at)?;
        let is_memory_bound = *is_memory_bound.get(&cycle.header)?;
        let is_divisor_fixed = reciprocal.is_some_and(|it| is_invariant(facts, cycle, it));
        // Little is gained behind the memory, so only a cure that is a line's work is offered there.
        // A power is too long for any memory to hide.
        let is_float = matches!(
            operation,
            SlowOperation::FloatDivision | SlowOperation::DoubleDivision
        );
        let is_power = operation == SlowOperation::DoublePower;
        if is_float && is_divisor_fixed || is_power || !is_memory_bound {
            let pattern = SlowPattern::SlowInLoop {
                operation,
                is_divisor_fixed,
            };
            let work = weight(operation, is_divisor_fixed) * facts.work.frequency(at);
            findings.push(CodeFinding::new(pattern, at, work));
        }
        Some(())
    };
    for (at, instruction) in facts.instructions() {
        if instruction.mnemonic().ends_with("I2F") && instruction.has("RP") {
            for quotient in quotients(facts.values, at) {
                report(SlowOperation::IntegerDivision, quotient, Some(at));
            }
        } else if instruction.is_call()
            && let Some(operation) = routine.callee(at).and_then(operation)
        {
            report(operation, at, reciprocal_of(facts, at, operation));
        }
    }
    findings
}

/// Returns how many additions an operation outweighs, beyond what its cure takes.
fn weight(operation: SlowOperation, is_divisor_fixed: bool) -> f64 {
    match operation {
        SlowOperation::IntegerDivision if is_divisor_fixed => 8.0,
        SlowOperation::IntegerDivision => 16.0,
        SlowOperation::FloatDivision | SlowOperation::FloatRoot => 12.0,
        SlowOperation::LongDivision => 40.0,
        SlowOperation::DoubleDivision => 64.0,
        SlowOperation::DoublePower => 512.0,
    }
}

/// Returns the instruction of the fast path that takes the divisor's reciprocal.
fn reciprocal_of(facts: &RoutineFacts, call: usize, operation: SlowOperation) -> Option<usize> {
    let all = &facts.routine.instructions;
    let is_reciprocal = |&at: &usize| match operation {
        SlowOperation::FloatDivision => all[at].opcode_text() == "MUFU.RCP",
        SlowOperation::DoubleDivision => all[at].has("RCP64H"),
        SlowOperation::LongDivision => all[at].mnemonic().ends_with("I2F") && all[at].has("RP"),
        _ => false,
    };
    let mut before = call.saturating_sub(MAX_FAST_PATH)..call;
    let mut after = call..all.len().min(call + MAX_FAST_PATH);
    // `1 / x` and the 64-bit division have their fast path after the call.
    match facts.routine.callee(call)?.contains("rcp") || operation == SlowOperation::LongDivision {
        true => after
            .find(is_reciprocal)
            .or_else(|| before.rfind(is_reciprocal)),
        false => before.rfind(is_reciprocal),
    }
}

/// Returns true if an instruction gets the same inputs in every pass of a loop.
fn is_invariant(facts: &RoutineFacts, cycle: &CodeLoop, at: usize) -> bool {
    let all = &facts.routine.instructions;
    let is_inside = |at: usize| facts.is_in(cycle, at);
    if !is_inside(at) {
        return true;
    }
    let inputs = facts.inputs_of(at, all[at].registers(RegisterAccess::Read), is_inside);
    inputs.into_iter().filter(|&it| is_inside(it)).all(|input| {
        let class = OpcodeClass::of(all[input].mnemonic());
        let is_copy = matches!(
            class,
            OpcodeClass::Move | OpcodeClass::Constant | OpcodeClass::Conversion
        ) || all[input].has("MOV")
            || matches!(all[input].opcode_text(), "IABS" | "IMAD.U32");
        is_copy && input < at && !all[input].is_guarded()
    })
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
