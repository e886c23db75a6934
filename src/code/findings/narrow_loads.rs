//! Finds adjacent loads from global memory that one wider load could replace.
//!
//! A wide load must be aligned, so the address must be a pointer parameter plus an index that is
//! known to be a multiple of the load's size. The neighbours in a stencil do not qualify.

use std::collections::{BTreeMap, HashMap};

use super::{CodeFinding, SlowPattern};
use crate::code::{DataFlow, Instruction, Register, RegisterAccess, RegisterClass};

const MAX_LOAD_SIZE: u32 = 16;
/// An address is traced back through at most this many instructions.
const MAX_TRACE_DEPTH: usize = 6;

/// Maps the offset of each load through one pointer to its instruction index.
type Loads = BTreeMap<i64, usize>;

pub(super) fn find(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let routine = values.routine;
    let mut groups = Vec::new();
    for block in &routine.blocks {
        let mut open: HashMap<(Register, &str, u32), Loads> = HashMap::new();
        for at in block.instructions.clone().filter(|&at| !is_cold[at]) {
            let instruction = &routine.instructions[at];
            if let Some((base, offset)) = address(instruction) {
                let key = (base, instruction.guard(), instruction.bytes_moved());
                open.entry(key).or_default().insert(offset, at);
            }
            // A store may change what a later load reads.
            let is_barrier = matches!(
                instruction.mnemonic(),
                "STG" | "ST" | "ATOMG" | "RED" | "REDG" | "BAR" | "MEMBAR"
            );
            let is_invalidated = |&(base, guard, _): &(Register, &str, u32), _: &mut Loads| {
                let is_guard = |register: Register| {
                    register.class == RegisterClass::Predicate
                        && guard.ends_with(&format!("P{}", register.number))
                };
                let mut written = instruction.registers(RegisterAccess::Write);
                is_barrier || written.any(|register| register == base || is_guard(register))
            };
            groups.extend(open.extract_if(is_invalidated));
        }
        groups.extend(open);
    }
    groups.retain(|(_, loads)| loads.len() > 1);
    let mut findings: Vec<_> = groups
        .into_iter()
        .filter_map(|((base, _, each), loads)| widest(values, base, each, &loads))
        .collect();
    findings.sort_by_key(|finding| finding.instructions[0]);
    findings
}

/// Returns the base register and the offset of a plain load like `LDG.E R0, desc[UR4][R2.64+0x8]`.
fn address(instruction: &Instruction) -> Option<(Register, i64)> {
    let is_plain_load = instruction.mnemonic() == "LDG" && !instruction.has("STRONG");
    if !is_plain_load || instruction.operands.len() != 2 {
        return None;
    }
    let operand = instruction.operand(1);
    let inside = operand.rsplit('[').next()?.strip_suffix(']')?;
    let offset = inside.split_once('+').map(|(_, offset)| offset);
    let offset = offset.map_or(Some(0), number)?;
    let base = instruction.registers_in(1).last()?;
    (base.class == RegisterClass::General).then_some((base, offset))
}

fn number(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches('-').strip_prefix("0x")?;
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(sign * i64::from(u32::from_str_radix(digits, 16).ok()?))
}

fn widest(values: &DataFlow, base: Register, each: u32, loads: &Loads) -> Option<CodeFinding> {
    let zeros = pointer_zeros(values, *loads.values().min()?, base, MAX_TRACE_DEPTH)?;
    // Without an index, all threads read the same few values, such as a seed: that is not a stream.
    if zeros >= u32::BITS {
        return None;
    }
    let alignment = 1 << zeros.min(MAX_LOAD_SIZE.ilog2());
    for whole in [16, 8, 4] {
        if whole <= each || whole > alignment {
            continue;
        }
        for &start in loads.keys().filter(|&start| start % i64::from(whole) == 0) {
            let offsets = (start..start + i64::from(whole)).step_by(each as usize);
            if let Some(at) = offsets.map(|offset| loads.get(&offset).copied()).collect() {
                let pattern = SlowPattern::NarrowLoads { each, whole };
                return Some(CodeFinding {
                    pattern,
                    instructions: at,
                });
            }
        }
    }
    None
}

/// Returns the instruction that defines this register, if there is exactly one.
fn writer<'a>(
    values: &DataFlow<'a>,
    at: usize,
    register: Register,
) -> Option<(usize, &'a Instruction)> {
    let &[only] = &values.writers(at, register)?[..] else {
        return None;
    };
    Some((only, &values.routine.instructions[only]))
}

/// Counts the low zero bits of the offset added to a pointer parameter. Other pointers give `None`.
fn pointer_zeros(values: &DataFlow, at: usize, register: Register, depth: usize) -> Option<u32> {
    let (at, instruction) = writer(values, at, register)?;
    let operands = value_operands(instruction);
    let depth = depth.checked_sub(1)?;
    let index = |position: usize| {
        let operand = operands.get(position);
        operand.map_or(0, |&operand| index_zeros(values, at, operand, depth))
    };
    let pointer = |position: usize| {
        let operand = *operands.get(position)?;
        if instruction.operand(operand).starts_with("c[0x0][0x") {
            return Some(u32::BITS);
        }
        pointer_zeros(values, at, instruction.registers_in(operand).next()?, depth)
    };
    match instruction.mnemonic() {
        "LDC" | "ULDC" | "LDCU" | "MOV" | "UMOV" => pointer(1),
        "IMAD" if instruction.has("MOV") || instruction.has("U32") && !instruction.has("WIDE") => {
            pointer(3).filter(|_| index(1) >= u32::BITS)
        }
        "IMAD" if instruction.has("WIDE") => Some(pointer(3)?.min(index(1) + index(2))),
        "LEA" if operands.len() == 4 && !instruction.has("HI") => {
            Some(pointer(2)?.min(index(1) + shift(instruction, operands[3])))
        }
        "IADD3" | "IADD" => {
            let sum = pointer(1)
                .map(|zeros| zeros.min(index(2)))
                .or_else(|| Some(pointer(2)?.min(index(1))));
            sum.filter(|_| operands.len() == 3 || index(3) >= u32::BITS)
        }
        _ => None,
    }
}

/// Returns the indices of the operands that are not predicates.
fn value_operands(instruction: &Instruction) -> Vec<usize> {
    let is_value = |&index: &usize| {
        let name = instruction.operand(index).trim_start_matches(['!', 'U']);
        !name.starts_with('P')
    };
    (0..instruction.operands.len()).filter(is_value).collect()
}

fn shift(instruction: &Instruction, operand: usize) -> u32 {
    number(instruction.operand(operand)).map_or(0, |bits| bits.clamp(0, 32) as u32)
}

/// Counts the low bits of an operand that are known to be zero.
fn index_zeros(values: &DataFlow, at: usize, operand: usize, depth: usize) -> u32 {
    let user = &values.routine.instructions[at];
    if user.operand(operand).ends_with("RZ") {
        return u32::BITS;
    }
    if let Some(value) = number(user.operand(operand)) {
        return value.trailing_zeros().min(u32::BITS);
    }
    let register = user.registers_in(operand).next();
    let register = register.filter(|_| depth > 0 && !user.operand(operand).contains('['));
    let Some((at, instruction)) = register.and_then(|register| writer(values, at, register)) else {
        return 0;
    };
    let operands = value_operands(instruction);
    let zeros = |position: usize| match operands.get(position) {
        Some(&operand) => index_zeros(values, at, operand, depth - 1),
        None => u32::BITS,
    };
    let shifted = |by: usize| {
        let amount = operands.get(by);
        zeros(1) + amount.map_or(0, |&operand| shift(instruction, operand))
    };
    let zeros = match instruction.mnemonic().trim_start_matches('U') {
        _ if instruction.has("HI") || instruction.has("X") => 0,
        "MOV" => zeros(1),
        "IMAD" => (zeros(1) + zeros(2)).min(zeros(3)),
        "SHF" if instruction.has("L") => shifted(2),
        "LEA" => shifted(3).min(zeros(2)),
        "IADD3" | "IADD" | "VIADD" => zeros(1).min(zeros(2)).min(zeros(3)),
        // This idiom loads a small constant, whose low half is the last operand.
        "HFMA2"
            if instruction.text.contains("-RZ, RZ, 0,")
                || instruction.text.contains("-RZ, -RZ, 0,") =>
        {
            let half = instruction.operand(4).parse::<f64>().unwrap_or(1.0);
            if half.abs() < 6e-5 {
                ((half * 16_777_216.0).round() as u32).trailing_zeros()
            } else {
                0
            }
        }
        _ => 0,
    };
    zeros.min(u32::BITS)
}
