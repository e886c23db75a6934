//! Finds what a kernel keeps in local memory: spills, arrays, and copies of its parameters.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::routine::parse_integer;
use crate::code::{Instruction, OpcodeClass, Register, RegisterAccess, RegisterClass};

const STACK_POINTER: Register = Register {
    class: RegisterClass::General,
    number: 1,
};
/// A smaller copy may be the arguments of `printf`.
const MIN_PARAMETER_COPY: u32 = 32;

/// Returns the spills of the loop where they weigh most. All spills of a function have one cause.
pub(super) fn spills(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut by_loop: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (at, _) in facts.instructions().filter(|(_, it)| it.is_spill) {
        if let Some(cycle) = facts.routine.block_at(at).and_then(|it| it.innermost_loop) {
            by_loop.entry(cycle).or_default().push(at);
        }
    }
    let weigh = |spills: &[usize]| facts.work.of(spills.iter().copied());
    let work = by_loop.values().map(|spills| weigh(spills)).sum();
    let worst =
        (by_loop.into_iter()).max_by(|one, other| weigh(&one.1).total_cmp(&weigh(&other.1)));
    Vec::from_iter(worst.map(|(cycle, instructions)| CodeFinding {
        pattern: SlowPattern::SpillInLoop(cycle),
        instructions,
        work,
    }))
}

pub(super) fn arrays_and_parameters(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let mut indexed = indexed_accesses(facts);
    let frame = facts.function.resources.frame.unwrap_or(0);
    let mut findings = Vec::new();
    if let Some((mut copy, bytes)) = parameter_copy(facts) {
        // The copy is then the array that is indexed.
        if 2 * bytes > frame {
            copy.work += facts.work.of(indexed.drain(..));
        }
        findings.push(copy);
    }
    if !indexed.is_empty() {
        let all = facts.instructions().filter(|(_, it)| is_local(it));
        findings.push(CodeFinding {
            pattern: SlowPattern::LocalArray,
            instructions: indexed,
            work: facts.work.of(all.map(|(at, _)| at)),
        });
    }
    findings
}

fn is_local(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), "LDL" | "STL") && !instruction.is_spill
}

/// Returns the offset of an access like `STL [R1+0x18], R8`. Such a fixed slot holds a spill, an
/// argument or a saved register.
fn stack_slot(instruction: &Instruction) -> Option<i64> {
    let (registers, offset) = instruction.address()?;
    (registers == "R1").then_some(offset)
}

/// Returns the accesses at a run-time index into the function's own frame, the deepest first. Library
/// code also has a branch for a pointer that might be local, which never runs.
fn indexed_accesses(facts: &RoutineFacts) -> Vec<usize> {
    const MAX_TRACED: usize = 32;
    let all = facts.instructions();
    let indexed = all.filter(|(_, it)| is_local(it) && stack_slot(it).is_none());
    let mut indexed: Vec<_> = indexed.map(|(at, _)| at).collect();
    indexed.sort_by_key(|&at| Reverse(facts.routine.loop_at(at).map(|cycle| cycle.depth)));
    let is_in_frame = |&at: &usize| {
        let all = &facts.routine.instructions;
        let inputs = facts.inputs_of(at, all[at].address_registers(), |_| true);
        let mut inputs = inputs.into_iter().chain([at]);
        inputs.any(|at| all[at].accesses(STACK_POINTER, RegisterAccess::Read))
    };
    let first = indexed.iter().take(MAX_TRACED).position(is_in_frame);
    first.map_or(Vec::new(), |first| indexed.split_off(first))
}

/// Finds a struct parameter that is stored to the stack as it is, and returns the bytes of the copy.
fn parameter_copy(facts: &RoutineFacts) -> Option<(CodeFinding, u32)> {
    let prototype = facts
        .function
        .prototype
        .as_ref()
        .filter(|_| facts.function.kernel)?;
    let (parameter, &size) = prototype
        .parameters
        .iter()
        .enumerate()
        .max_by_key(|it| it.1)?;
    if size < MIN_PARAMETER_COPY.into() {
        return None;
    }
    // The stores of one copy all move their bytes by the same distance.
    let mut by_distance: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for (at, store) in facts.instructions() {
        if store.mnemonic() == "STL"
            && !store.is_spill
            && facts.routine.loop_at(at).is_none()
            && let Some(slot) = stack_slot(store)
            && let Some(register) = store.registers_in(1).next()
            && let Some(offset) = parameter_offset(facts, at, register)
        {
            by_distance.entry(offset - slot).or_default().push(at);
        }
    }
    let bytes_of = |stores: &[usize]| -> u32 {
        stores
            .iter()
            .map(|&at| facts.routine.instructions[at].bytes_moved())
            .sum()
    };
    let stores = by_distance
        .into_values()
        .max_by_key(|stores| bytes_of(stores))?;
    let bytes = bytes_of(&stores);
    if bytes < MIN_PARAMETER_COPY {
        return None;
    }
    let finding = CodeFinding {
        pattern: SlowPattern::ParameterCopy { parameter, bytes },
        work: facts.work.of(stores.iter().copied()),
        instructions: stores,
    };
    Some((finding, bytes))
}

/// Follows moves back to constant bank 0, and returns the offset that a register was read from.
fn parameter_offset(facts: &RoutineFacts, mut at: usize, mut register: Register) -> Option<i64> {
    const MAX_MOVES: usize = 3;
    for _ in 0..MAX_MOVES {
        let &[writer] = &facts.values.nearby_writers(at, register)[..] else {
            return None;
        };
        let instruction = &facts.routine.instructions[writer];
        let is_move = instruction.mnemonic().ends_with("MOV")
            || instruction.mnemonic() == "IMAD" && instruction.text.contains("RZ, RZ,")
            || OpcodeClass::of(instruction.mnemonic()) == OpcodeClass::Constant;
        let source = instruction
            .operands
            .len()
            .checked_sub(1)
            .filter(|_| is_move)?;
        let word = register
            .number
            .checked_sub(instruction.registers_in(0).next()?.number)?;
        if let Some(offset) = instruction.operand(source).strip_prefix("c[0x0][") {
            let offset = parse_integer(offset.strip_suffix(']')?)?;
            return Some(offset + 4 * i64::from(word));
        }
        at = writer;
        register = instruction.registers_in(source).next()?.plus(word);
    }
    None
}
