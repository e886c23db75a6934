//! Finds the slow paths of the math library. They have their own local arrays, doubles and loops,
//! which rarely run and which the user cannot change.

use crate::code::Routine;

/// Above this value, `sinf` and related functions reduce their argument in a long inlined path.
const MAX_FAST_PATH_ANGLE: &str = "105615";
const MAX_REDUCTION_LENGTH: usize = 250;

pub(crate) fn is_library(function: &str) -> bool {
    ["__internal_", "__cuda_sm", "__nv_"]
        .iter()
        .any(|start| function.starts_with(start))
}

/// Returns, for each instruction, whether it is in a slow path.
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
        .any(|own| own.mnemonic() == "FSETP" && own.text.contains(MAX_FAST_PATH_ANGLE))
    {
        // The reduction ends by converting a 64-bit integer to a double.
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

/// The reduction starts after the nearest branch that can jump past its end.
fn reduction_start(routine: &Routine, end: usize) -> usize {
    let earliest = end.saturating_sub(MAX_REDUCTION_LENGTH);
    let passes_over = |&at: &usize| {
        let instruction = &routine.instructions[at];
        instruction.mnemonic() == "BRA" && instruction.targets().any(|target| target > end)
    };
    (earliest..end)
        .rfind(passes_over)
        .map_or(earliest, |branch| branch + 1)
}
