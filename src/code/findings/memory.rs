//! Accesses to a slower memory than need be, or to one that the compiler could not tell.

use super::{Finding, Pattern};
use crate::code::{Instruction, Values};

/// What lies at a fixed place of the stack is a spill, an argument or a saved register.
pub(super) fn local_arrays(values: &Values, is_cold: &[bool]) -> Vec<Finding> {
    let is_indexed = |instruction: &Instruction| {
        let address = instruction.text.rsplit('[').next().unwrap_or_default();
        let is_fixed = address.starts_with("R1]")
            || address.starts_with("R1+0x")
            || address.starts_with("R1+-");
        matches!(instruction.mnemonic(), "LDL" | "STL") && !instruction.is_spill && !is_fixed
    };
    gather(values, is_cold, Pattern::LocalArray, is_indexed)
}

/// Only in a kernel's own code: a function that was not inlined cannot know its caller's pointers.
/// Atomics, volatile accesses and the toolkit's own, as in `wmma`, are generic by the libraries' design.
pub(super) fn generic_accesses(values: &Values, is_cold: &[bool]) -> Vec<Finding> {
    let is_generic = |own: &Instruction| {
        matches!(own.mnemonic(), "LD" | "ST")
            && !own.has("STRONG")
            && !own.has("MMIO")
            && !own.is_from_toolkit
    };
    let (routine, mut findings) = (
        values.routine,
        gather(values, is_cold, Pattern::GenericAccess, is_generic),
    );
    let end = routine.function_around(0).1.end;
    findings.retain_mut(|finding| {
        finding.at.retain(|&at| routine.is_kernel && at < end);
        !finding.at.is_empty()
    });
    findings
}

/// All in one finding, the most deeply nested first.
fn gather(
    values: &Values,
    is_cold: &[bool],
    pattern: Pattern,
    shows: impl Fn(&Instruction) -> bool,
) -> Vec<Finding> {
    let routine = values.routine;
    let mut at = Vec::from_iter(
        (0..routine.body().len()).filter(|&at| !is_cold[at] && shows(&routine.instructions[at])),
    );
    at.sort_by_key(|&at| std::cmp::Reverse(routine.loop_at(at).map(|cycle| cycle.depth)));
    Vec::from_iter((!at.is_empty()).then_some(Finding { pattern, at }))
}
