//! Which bytes of the constant banks a SASS routine can read.

use std::ops::{Range, RangeInclusive};

use super::{Access, Instruction, Meaning, Register, Routine};
use crate::format::data::Datum;

/// How many instructions an index is followed back through.
const DEEPEST: usize = 6;
const WIDEST_READ: u64 = 16;

/// The indices of the data that it can read with no relocation to tell.
pub(crate) fn read_from_banks(routine: &Routine, data: &[Datum]) -> Vec<usize> {
    let mut reads = reads(routine);
    reads.sort_by_key(|(bank, bytes)| (*bank, *bytes.start(), *bytes.end()));
    reads.dedup();
    let is_read = |(bank, bytes): &(u8, Range<u64>)| {
        reads.iter().any(|(own, read)| {
            own == bank && *read.start() < bytes.end && bytes.start <= *read.end()
        })
    };
    (0..data.len())
        .filter(|&at| data[at].in_bank.as_ref().is_some_and(is_read))
        .collect()
}

/// Each read as its bank and its bytes. One whose index has no plain bound can reach any.
fn reads(routine: &Routine) -> Vec<(u8, RangeInclusive<u64>)> {
    let mut reads = Vec::new();
    for (at, instruction) in routine.instructions.iter().enumerate() {
        for place in 0..instruction.operands.len() {
            let Some((bank @ 1.., address)) = constant(instruction.operand(place)) else {
                continue;
            };
            let start = sum(routine, at, place, address, DEEPEST);
            let bytes = start.map_or(0..=u64::MAX, |(low, high)| {
                low..=high + size(instruction) - 1
            });
            reads.push((bank, bytes));
        }
    }
    reads
}

/// The two parts of `c[0x3][R0+0x10]`.
fn constant(operand: &str) -> Option<(u8, &str)> {
    let (bank, address) = operand.split_once("c[0x")?.1.split_once(']')?;
    let address = address.trim_start().strip_prefix('[')?.split(']').next()?;
    Some((u8::from_str_radix(bank, 16).ok()?, address))
}

fn size(instruction: &Instruction) -> u64 {
    let is_wide =
        instruction.has("64") || instruction.has("WIDE") || instruction.mnemonic().starts_with('D');
    if instruction.has("128") {
        WIDEST_READ
    } else if is_wide {
        8
    } else {
        4
    }
}

type Bounds = Option<(u64, u64)>;

/// Of numbers and at most one register with `+` between them, in an operand of instruction `at`.
fn sum(routine: &Routine, at: usize, place: usize, text: &str, depth: usize) -> Bounds {
    let register = routine.instructions[at]
        .terms_of(place)
        .find_map(|term| match term.meaning {
            Meaning::Register { register, .. } => Some(register),
            _ => None,
        });
    text.split('+').try_fold((0, 0), |(low, high), part| {
        let (least, most) = match part.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16)
                .ok()
                .map(|value| (value.into(), value.into()))?,
            None if part.ends_with("RZ") => (0, 0),
            None if part.starts_with(['R', 'U']) => {
                value_of(routine, at, register?, depth.checked_sub(1)?)?
            }
            None => return None,
        };
        Some((low + least, high + most))
    })
}

/// From the instruction of the same block that last wrote it.
fn value_of(routine: &Routine, before: usize, register: Register, depth: usize) -> Bounds {
    let earlier = routine.block_at(before)?.instructions.start..before;
    let writes = |&at: &usize| {
        routine.instructions[at]
            .registers(Access::Write)
            .any(|own| own == register)
    };
    let at = earlier.rev().take(200).find(writes)?;
    let writer = &routine.instructions[at];
    let operand = |place: usize| sum(routine, at, place, writer.operand(place), depth);
    let add = |one: Bounds, other: Bounds| one.zip(other).map(|(a, b)| (a.0 + b.0, a.1 + b.1));
    let scale = |(low, high): (u64, u64), (least, most)| {
        Some((low.checked_mul(least)?, high.checked_mul(most)?))
    };
    let bounds = match writer.text[writer.opcode.clone()].trim_start_matches('U') {
        _ if !writer.guard().is_empty() => None,
        "MOV" | "MOV32I" => operand(1),
        "LOP3.LUT" if writer.operand(4) == "0xc0" => operand(2).map(|(_, mask)| (0, mask)),
        "IMAD" | "IMAD.U32" | "IMAD.MOV.U32" | "IMAD.SHL.U32" => {
            let product =
                scale(operand(1)?, operand(2)?).filter(|&(_, high)| high <= u32::MAX.into());
            add(product, operand(3))
        }
        "SHF.L.U32" => operand(2)
            .filter(|&(_, most)| most < 32)
            .and_then(|(least, most)| scale(operand(1)?, (1 << least, 1 << most))),
        "VIADD" => add(operand(1), operand(2)),
        "IADD3" if writer.operands.len() == 4 => add(add(operand(1), operand(2)), operand(3)),
        _ => None,
    };
    // Past this the sum has wrapped around.
    bounds.filter(|&(_, high)| high <= u32::MAX.into())
}
