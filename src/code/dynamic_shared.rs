//! Decides whether a kernel uses dynamic shared memory, which no attribute of a cubin records.
//!
//! The cubin only shows which kernels have room for it, after their static shared memory. The code
//! shows whether an address can lie there.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Instruction, OpcodeClass, Register, RegisterAccess, Routine, TermMeaning, flow};

/// Larger constants are masks or negative numbers, and no offsets in shared memory.
const MAX_OFFSET: u32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DynamicSharedUse {
    Unused,
    /// The code does not settle it, as when static arrays may account for every access.
    Possible,
    Used,
}

/// The start of a kernel's shared memory, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct StaticSharedLayout {
    /// What the system reserves in front of the arrays.
    pub reserved: u32,
    pub arrays: u32,
}

/// Judges a kernel whose cubin leaves room for dynamic shared memory.
pub(crate) fn dynamic_shared_use(
    routine: &Routine,
    layout: StaticSharedLayout,
) -> DynamicSharedUse {
    let body = routine.body();
    // The offsets of relocatable code are still symbols, which the search below cannot judge.
    let has_open_offsets = body.iter().any(|it| it.text.contains("@lo("));
    let is_accessed = body.iter().any(is_plain_access) || body.iter().any(is_bulk_access);
    if layout.arrays == 0 && is_accessed {
        DynamicSharedUse::Used
    } else if body.iter().any(is_bulk_access)
        || body.iter().any(may_pass_address_on)
        || is_accessed && has_open_offsets
        || has_address_past_arrays(routine, layout)
    {
        DynamicSharedUse::Possible
    } else {
        DynamicSharedUse::Unused
    }
}

fn is_plain_access(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic();
    matches!(mnemonic, "LDGSTS" | "SYNCS") || OpcodeClass::of(mnemonic) == OpcodeClass::Shared
}

/// Returns true for the instructions that take their shared address from a descriptor.
fn is_bulk_access(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic();
    matches!(
        mnemonic,
        "UTMALDG" | "UTMASTG" | "UTMAREDG" | "UBLKCP" | "UBLKRED" | "UTCCP"
    ) || instruction.text.contains("gdesc[")
}

/// Returns true for a call of code that is not in the routine, or for the making of a generic
/// address from a shared one. Before sm_90, the base of that window is a constant.
fn may_pass_address_on(instruction: &Instruction) -> bool {
    if instruction.is_call() {
        let mut terms = instruction.terms.iter();
        return terms.any(|term| !matches!(term.meaning, TermMeaning::Target(_)));
    }
    instruction.text.contains("SR_SWINHI") || instruction.text.contains("c[0x0][0x18]")
}

/// Follows every shared address back to its constants, and returns true if one of them is too
/// large for the static arrays.
fn has_address_past_arrays(routine: &Routine, layout: StaticSharedLayout) -> bool {
    let predecessors = flow::predecessors(&routine.blocks);
    // These are the registers that go into a later address, at the end of each block.
    let mut needed_after = vec![HashSet::<Register>::default(); routine.blocks.len()];
    let mut pending: BTreeSet<usize> = (0..routine.blocks.len()).collect();
    while let Some(block) = pending.pop_last() {
        let mut needed = needed_after[block].clone();
        let range = routine.blocks[block].instructions.clone();
        for instruction in routine.instructions[range.clone()].iter().rev() {
            let mut results = instruction.registers(RegisterAccess::Write);
            if results.any(|result| needed.contains(&result)) {
                if instruction.is_spill || adds_large_constant(instruction, layout) {
                    return true;
                }
                if !instruction.is_guarded() {
                    for result in instruction.registers(RegisterAccess::Write) {
                        needed.remove(&result);
                    }
                }
                // A loaded value does not depend on the constants in its own address.
                if !instruction.text.contains('[') || instruction.text.contains("c[0x") {
                    let inputs = instruction.registers(RegisterAccess::Read);
                    needed.extend(inputs.filter(Register::holds_data));
                }
            }
            if is_plain_access(instruction) {
                let mut operands = 0..instruction.operands.len();
                let Some(address) = operands.find(|&at| instruction.operand(at).starts_with('['))
                else {
                    continue;
                };
                let mut parts = instruction.operand(address).split(['[', '+', ']']);
                if parts.any(|part| offset(part) >= Some(layout.arrays)) {
                    return true;
                }
                needed.extend(instruction.registers_in(address));
            }
        }
        // A callee inside the kernel gets this address from its caller.
        if range.start > 0 && routine.starts_function(range.start) && !needed.is_empty() {
            return true;
        }
        for &before in &predecessors[block] {
            if !needed.is_subset(&needed_after[before]) {
                needed_after[before].extend(&needed);
                pending.insert(before);
            }
        }
    }
    false
}

fn adds_large_constant(instruction: &Instruction, layout: StaticSharedLayout) -> bool {
    let operand_count = instruction.operands.len();
    let addends = match instruction.mnemonic().trim_start_matches('U') {
        "MOV" | "MOV32I" | "IADD" | "IADD3" | "IADD32I" | "VIADD" | "SEL" => 1..operand_count,
        "LOP3" if instruction.text.contains("0xfc,") => 1..operand_count.saturating_sub(2),
        "IMAD" => 3..4,
        "LEA" => 2..operand_count.saturating_sub(1),
        // ptxas also loads a constant as two halves, which are not decoded here.
        "HFMA2" => return !instruction.text.ends_with(" 0, 0"),
        _ => return false,
    };
    // A constant that is only moved is a whole address, which counts the reserved part too.
    let is_move = instruction.opcode_text().contains("MOV");
    let end = layout.arrays + if is_move { layout.reserved } else { 0 };
    let mut constants = addends.filter_map(|at| offset(instruction.operand(at)));
    constants.any(|constant| constant >= end)
}

fn offset(text: &str) -> Option<u32> {
    let value = u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()?;
    (value < MAX_OFFSET).then_some(value)
}
