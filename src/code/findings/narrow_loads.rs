//! Neighbouring loads from global memory that one wider load could replace.
//!
//! A wide load must be aligned, so this takes only addresses that are a pointer among the parameters
//! plus an index that is known to be a multiple of its size. A stencil's neighbours are not.

use std::collections::{BTreeMap, HashMap};

use super::{Finding, Pattern};
use crate::code::{Access, Instruction, Meaning, Register, RegisterClass, Values};

const WIDEST: u32 = 16;
/// How many instructions an address is followed back through.
const DEEPEST: usize = 6;

/// The loads through one pointer, by their offsets.
type Loads = BTreeMap<i64, usize>;

pub(super) fn find(values: &Values, is_cold: &[bool]) -> Vec<Finding> {
    let (routine, mut groups) = (values.routine, Vec::new());
    for block in &routine.blocks {
        let mut open: HashMap<(Register, &str, u32), Loads> = HashMap::new();
        for at in block.instructions.clone().filter(|&at| !is_cold[at]) {
            let instruction = &routine.instructions[at];
            if let Some((base, offset)) = address(instruction) {
                open.entry((base, instruction.guard(), instruction.bytes_moved()))
                    .or_default()
                    .insert(offset, at);
            }
            // A store may change what a later load finds.
            let is_barrier = matches!(
                instruction.mnemonic(),
                "STG" | "ST" | "ATOMG" | "RED" | "REDG" | "BAR" | "MEMBAR"
            );
            let is_over = |&(base, guard, _): &(Register, &str, u32), _: &mut Loads| {
                let mut written = instruction.registers(Access::Write);
                is_barrier
                    || written.any(|own| {
                        own == base
                            || (own.class == RegisterClass::Predicate
                                && guard.ends_with(&format!("P{}", own.number)))
                    })
            };
            groups.extend(open.extract_if(is_over));
        }
        groups.extend(open);
    }
    groups.retain(|(_, loads)| loads.len() > 1);
    let mut findings = Vec::from_iter(
        groups
            .into_iter()
            .filter_map(|((base, _, each), loads)| widest(values, base, each, &loads)),
    );
    findings.sort_by_key(|finding| finding.at[0]);
    findings
}

/// Of a plain load such as `LDG.E R0, desc[UR4][R2.64+0x8]`.
fn address(instruction: &Instruction) -> Option<(Register, i64)> {
    if instruction.mnemonic() != "LDG"
        || instruction.has("STRONG")
        || instruction.operands.len() != 2
    {
        return None;
    }
    let inside = instruction
        .operand(1)
        .rsplit('[')
        .next()?
        .strip_suffix(']')?;
    let offset = inside
        .split_once('+')
        .map_or(Some(0), |(_, offset)| number(offset))?;
    let base = registers(instruction, 1).last()?;
    (base.class == RegisterClass::General).then_some((base, offset))
}

fn registers(instruction: &Instruction, operand: usize) -> impl Iterator<Item = Register> {
    instruction
        .terms_of(operand)
        .filter_map(|term| match term.meaning {
            Meaning::Register { register, .. } => Some(register),
            _ => None,
        })
}

fn number(text: &str) -> Option<i64> {
    let magnitude =
        i64::from(u32::from_str_radix(text.trim_start_matches('-').strip_prefix("0x")?, 16).ok()?);
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

fn widest(values: &Values, base: Register, each: u32, loads: &Loads) -> Option<Finding> {
    let zeros = pointer_zeros(values, *loads.values().min()?, base, DEEPEST)?;
    // With no index, all threads read the same few values, such as a seed: that is no stream of data.
    if zeros >= u32::BITS {
        return None;
    }
    let alignment = 1 << zeros.min(WIDEST.ilog2());
    let sizes = [16, 8, 4]
        .into_iter()
        .filter(|&whole| whole > each && whole <= alignment);
    let mut windows = sizes.flat_map(|whole| {
        loads
            .keys()
            .filter(move |&start| start % i64::from(whole) == 0)
            .map(move |&start| (start, whole))
    });
    windows.find_map(|(start, whole)| {
        let offsets = (start..start + i64::from(whole)).step_by(each as usize);
        let at = offsets
            .map(|offset| loads.get(&offset).copied())
            .collect::<Option<_>>()?;
        Some(Finding {
            pattern: Pattern::NarrowLoads { each, whole },
            at,
        })
    })
}

/// The one instruction that gives this register its value.
fn writer<'a>(
    values: &Values<'a>,
    at: usize,
    register: Register,
) -> Option<(usize, &'a Instruction)> {
    let &[only] = &values.writers(at, register)?[..] else {
        return None;
    };
    Some((only, &values.routine.instructions[only]))
}

/// How many low bits are zero in what has been added to a parameter. `None` for any other pointer.
fn pointer_zeros(values: &Values, at: usize, register: Register, depth: usize) -> Option<u32> {
    let (at, instruction) = writer(values, at, register)?;
    let (places, depth) = (value_places(instruction), depth.checked_sub(1)?);
    let index = |place: usize| {
        places
            .get(place)
            .map_or(0, |&place| index_zeros(values, at, place, depth))
    };
    let pointer = |place: usize| {
        let place = *places.get(place)?;
        match instruction.operand(place).starts_with("c[0x0][0x") {
            true => Some(u32::BITS),
            false => pointer_zeros(values, at, registers(instruction, place).next()?, depth),
        }
    };
    match instruction.mnemonic() {
        "LDC" | "ULDC" | "LDCU" | "MOV" | "UMOV" => pointer(1),
        "IMAD" if instruction.has("MOV") || instruction.has("U32") && !instruction.has("WIDE") => {
            pointer(3).filter(|_| index(1) >= u32::BITS)
        }
        "IMAD" if instruction.has("WIDE") => Some(pointer(3)?.min(index(1) + index(2))),
        "LEA" if places.len() == 4 && !instruction.has("HI") => {
            Some(pointer(2)?.min(index(1) + shift(instruction, places[3])))
        }
        "IADD3" | "IADD" => {
            let sum = pointer(1)
                .map(|own| own.min(index(2)))
                .or_else(|| Some(pointer(2)?.min(index(1))));
            sum.filter(|_| places.len() == 3 || index(3) >= u32::BITS)
        }
        _ => None,
    }
}

/// The places of the operands that are no predicates.
fn value_places(instruction: &Instruction) -> Vec<usize> {
    let is_value = |&place: &usize| {
        !instruction
            .operand(place)
            .trim_start_matches(['!', 'U'])
            .starts_with('P')
    };
    (0..instruction.operands.len()).filter(is_value).collect()
}

fn shift(instruction: &Instruction, place: usize) -> u32 {
    number(instruction.operand(place)).map_or(0, |bits| bits.clamp(0, 32) as u32)
}

/// How many low bits of an operand are sure to be zero.
fn index_zeros(values: &Values, at: usize, place: usize, depth: usize) -> u32 {
    let user = &values.routine.instructions[at];
    if user.operand(place).ends_with("RZ") {
        return u32::BITS;
    }
    if let Some(value) = number(user.operand(place)) {
        return value.trailing_zeros().min(u32::BITS);
    }
    let register = registers(user, place)
        .next()
        .filter(|_| depth > 0 && !user.operand(place).contains('['));
    let Some((at, instruction)) = register.and_then(|register| writer(values, at, register)) else {
        return 0;
    };
    let places = value_places(instruction);
    let zeros = |place: usize| {
        places.get(place).map_or(u32::BITS, |&place| {
            index_zeros(values, at, place, depth - 1)
        })
    };
    let shifted =
        |by: usize| zeros(1) + places.get(by).map_or(0, |&place| shift(instruction, place));
    let zeros = match instruction.mnemonic().trim_start_matches('U') {
        _ if instruction.has("HI") || instruction.has("X") => 0,
        "MOV" => zeros(1),
        "IMAD" => (zeros(1) + zeros(2)).min(zeros(3)),
        "SHF" if instruction.has("L") => shifted(2),
        "LEA" => shifted(3).min(zeros(2)),
        "IADD3" | "IADD" | "VIADD" => zeros(1).min(zeros(2)).min(zeros(3)),
        // An idiom for a small constant, whose low half is the last operand.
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
