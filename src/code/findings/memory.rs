//! Finds arrays in local memory, and accesses whose memory space the compiler could not infer.

use super::{CodeFinding, SlowPattern};
use crate::code::{DataFlow, Instruction};

/// Finds indexed accesses only. A fixed stack slot holds a spill, an argument or a saved register.
pub(super) fn local_arrays(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let is_indexed = |instruction: &Instruction| {
        let address = instruction.text.rsplit('[').next().unwrap_or_default();
        let stack_slots = ["R1]", "R1+0x", "R1+-"];
        let is_fixed = stack_slots.iter().any(|slot| address.starts_with(slot));
        matches!(instruction.mnemonic(), "LDL" | "STL") && !instruction.is_spill && !is_fixed
    };
    collect_matches(values, is_cold, SlowPattern::LocalArray, is_indexed)
}

/// Checks only a kernel's own code, since a function that is not inlined cannot know its caller's
/// pointers. Atomics, volatile accesses and toolkit code such as `wmma` are generic by design.
pub(super) fn generic_accesses(values: &DataFlow, is_cold: &[bool]) -> Vec<CodeFinding> {
    let is_generic = |instruction: &Instruction| {
        let is_volatile = instruction.has("STRONG") || instruction.has("MMIO");
        matches!(instruction.mnemonic(), "LD" | "ST")
            && !is_volatile
            && !instruction.is_from_toolkit
    };
    let routine = values.routine;
    let mut findings = collect_matches(values, is_cold, SlowPattern::GenericAccess, is_generic);
    let end = routine.enclosing_function(0).1.end;
    findings.retain_mut(|finding| {
        finding
            .instructions
            .retain(|&at| routine.is_kernel && at < end);
        !finding.instructions.is_empty()
    });
    findings
}

/// Collects all matching instructions into one finding, the most deeply nested first.
fn collect_matches(
    values: &DataFlow,
    is_cold: &[bool],
    pattern: SlowPattern,
    is_match: impl Fn(&Instruction) -> bool,
) -> Vec<CodeFinding> {
    let routine = values.routine;
    let mut at: Vec<_> = (0..routine.body().len()).collect();
    at.retain(|&at| !is_cold[at] && is_match(&routine.instructions[at]));
    at.sort_by_key(|&at| std::cmp::Reverse(routine.loop_at(at).map(|cycle| cycle.depth)));
    if at.is_empty() {
        return Vec::new();
    }
    vec![CodeFinding {
        pattern,
        instructions: at,
    }]
}
