//! The code of the math library's slow paths. It has local arrays, doubles and loops of its own, which
//! hardly ever run, and which nobody can change.

use crate::code::Routine;

/// Above this, `sinf` and its kin reduce their argument in a long path that is inlined.
const LARGEST_PLAIN_ANGLE: &str = "105615";
const LONGEST_REDUCTION: usize = 250;

pub(crate) fn is_library(function: &str) -> bool {
    ["__internal_", "__cuda_sm", "__nv_"]
        .iter()
        .any(|start| function.starts_with(start))
}

/// For each instruction.
pub(crate) fn cold_instructions(routine: &Routine) -> Vec<bool> {
    let instructions = &routine.instructions;
    let mut is_cold = vec![false; instructions.len()];
    let mut start = 0;
    while start < instructions.len() {
        let (name, own) = routine.function_around(start);
        is_cold[own.clone()].fill(is_library(name));
        start = own.end;
    }
    if instructions
        .iter()
        .any(|own| own.mnemonic() == "FSETP" && own.text.contains(LARGEST_PLAIN_ANGLE))
    {
        // The reduction ends by turning a 64-bit integer into a double.
        let is_end = |&at: &usize| {
            instructions[at].mnemonic() == "I2F"
                && instructions[at].has("F64")
                && instructions[at].has("S64")
        };
        for end in (0..instructions.len()).filter(is_end) {
            let last = routine
                .block_at(end)
                .map_or(end, |block| block.instructions.end - 1);
            is_cold[reduction_start(routine, end)..=last].fill(true);
        }
    }
    is_cold
}

/// Behind the nearest branch that can pass over its end.
fn reduction_start(routine: &Routine, end: usize) -> usize {
    let earliest = end.saturating_sub(LONGEST_REDUCTION);
    let passes_over = |&at: &usize| {
        let instruction = &routine.instructions[at];
        instruction.mnemonic() == "BRA" && instruction.targets().any(|target| target > end)
    };
    (earliest..end)
        .rfind(passes_over)
        .map_or(earliest, |branch| branch + 1)
}
