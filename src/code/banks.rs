//! Finds which bytes of the constant banks a SASS routine can read.

use std::ops::{Range, RangeInclusive};

use super::{Instruction, Register, RegisterAccess, Routine};
use crate::format::data::DataItem;

/// An index register is traced back through at most this many instructions.
const MAX_TRACE_DEPTH: usize = 6;
const MAX_READ_SIZE: u64 = 16;

/// Returns the indices of the data items that the routine can read without a relocation.
pub(crate) fn read_from_banks(routine: &Routine, data: &[DataItem]) -> Vec<usize> {
    let mut reads = reads(routine);
    reads.sort_by_key(|(bank, bytes)| (*bank, *bytes.start(), *bytes.end()));
    reads.dedup();
    let is_read = |(bank, bytes): &(u8, Range<u64>)| {
        reads.iter().any(|(other, read)| {
            other == bank && *read.start() < bytes.end && bytes.start <= *read.end()
        })
    };
    (0..data.len())
        .filter(|&at| data[at].in_bank.as_ref().is_some_and(is_read))
        .collect()
}

/// Returns the bank and byte range of each read. An index with no known bound can reach any byte.
fn reads(routine: &Routine) -> Vec<(u8, RangeInclusive<u64>)> {
    let mut reads = Vec::new();
    for (at, instruction) in routine.instructions.iter().enumerate() {
        for operand_index in 0..instruction.operands.len() {
            let Some((bank @ 1.., address)) = constant(instruction.operand(operand_index)) else {
                continue;
            };
            let start = sum(routine, at, operand_index, address, MAX_TRACE_DEPTH);
            let last = size(instruction) - 1;
            let bytes = start.map_or(0..=u64::MAX, |(low, high)| low..=high + last);
            reads.push((bank, bytes));
        }
    }
    reads
}

/// Splits an operand like `c[0x3][R0+0x10]` into its bank and its address.
fn constant(operand: &str) -> Option<(u8, &str)> {
    let (bank, address) = operand.split_once("c[0x")?.1.split_once(']')?;
    let address = address.trim_start().strip_prefix('[')?.split(']').next()?;
    Some((u8::from_str_radix(bank, 16).ok()?, address))
}

fn size(instruction: &Instruction) -> u64 {
    let is_wide =
        instruction.has("64") || instruction.has("WIDE") || instruction.mnemonic().starts_with('D');
    if instruction.has("128") {
        MAX_READ_SIZE
    } else if is_wide {
        8
    } else {
        4
    }
}

type Bounds = Option<(u64, u64)>;

/// Bounds a sum of numbers and at most one register, in an operand of instruction `at`.
fn sum(routine: &Routine, at: usize, operand_index: usize, text: &str, depth: usize) -> Bounds {
    let register = routine.instructions[at].registers_in(operand_index).next();
    text.split('+').try_fold((0, 0), |(low, high), part| {
        let (min, max) = match part.strip_prefix("0x") {
            Some(digits) => {
                let value = u32::from_str_radix(digits, 16).ok()?.into();
                (value, value)
            }
            None if part.ends_with("RZ") => (0, 0),
            None if part.starts_with(['R', 'U']) => {
                value_of(routine, at, register?, depth.checked_sub(1)?)?
            }
            None => return None,
        };
        Some((low + min, high + max))
    })
}

/// Bounds a register's value by the last instruction that wrote it in the same block.
fn value_of(routine: &Routine, before: usize, register: Register, depth: usize) -> Bounds {
    let earlier = routine.block_at(before)?.instructions.start..before;
    let writes = |&at: &usize| routine.instructions[at].accesses(register, RegisterAccess::Write);
    let at = earlier.rev().take(200).find(writes)?;
    let writer = &routine.instructions[at];
    let operand = |index| sum(routine, at, index, writer.operand(index), depth);
    let add = |one: Bounds, other: Bounds| one.zip(other).map(|(a, b)| (a.0 + b.0, a.1 + b.1));
    let scale =
        |(low, high): (u64, u64), (min, max)| Some((low.checked_mul(min)?, high.checked_mul(max)?));
    let bounds = match writer.opcode_text().trim_start_matches('U') {
        _ if !writer.guard().is_empty() => None,
        "MOV" | "MOV32I" => operand(1),
        "LOP3.LUT" if writer.operand(4) == "0xc0" => operand(2).map(|(_, mask)| (0, mask)),
        "IMAD" | "IMAD.U32" | "IMAD.MOV.U32" | "IMAD.SHL.U32" => {
            let product =
                scale(operand(1)?, operand(2)?).filter(|&(_, high)| high <= u32::MAX.into());
            add(product, operand(3))
        }
        "SHF.L.U32" => operand(2)
            .filter(|&(_, max)| max < 32)
            .and_then(|(min, max)| scale(operand(1)?, (1 << min, 1 << max))),
        "VIADD" => add(operand(1), operand(2)),
        "IADD3" if writer.operands.len() == 4 => add(add(operand(1), operand(2)), operand(3)),
        _ => None,
    };
    // A sum above 32 bits has wrapped around.
    bounds.filter(|&(_, high)| high <= u32::MAX.into())
}
