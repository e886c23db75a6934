//! Finds accesses whose memory space the compiler could not infer.

use std::cmp::Reverse;

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::{Instruction, InstructionOwner};

/// Checks only a kernel's own code, since a function that is not inlined cannot know its caller's
/// pointers. Atomics, volatile accesses and toolkit code such as `wmma` are generic by design.
pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let routine = facts.routine;
    let end = routine.enclosing_function(0).1.end;
    let is_tensor_code = || {
        facts
            .instructions()
            .any(|(_, it)| it.mnemonic().ends_with("MMA"))
    };
    let queries = facts
        .instructions()
        .filter(|(_, it)| it.mnemonic() == "QSPC");
    let queried: Vec<_> = queries.filter_map(|(_, it)| pointer(it)).collect();
    let generic = facts.instructions().filter(|&(at, instruction)| {
        matches!(instruction.mnemonic(), "LD" | "ST")
            && at < end
            && !instruction.has("STRONG")
            && !instruction.has("MMIO")
            && instruction.owner == InstructionOwner::User
            // An access after a query of its space is the fallback of an atomic.
            && !pointer(instruction).is_some_and(|it| queried.contains(&it))
    });
    let mut instructions: Vec<_> = generic.map(|(at, _)| at).collect();
    instructions.sort_by_key(|&at| Reverse(routine.loop_at(at).map(|cycle| cycle.depth)));
    if !routine.is_kernel || instructions.is_empty() || is_tensor_code() {
        return Vec::new();
    }
    vec![CodeFinding {
        pattern: SlowPattern::GenericAccess,
        // Only the look-up of the space is saved, not the access.
        work: facts.work.of(instructions.iter().copied()) / 4.0,
        instructions,
    }]
}

/// Returns the name of the register that holds an instruction's address.
fn pointer(instruction: &Instruction) -> Option<&str> {
    instruction.address()?.0.split('.').next()
}
