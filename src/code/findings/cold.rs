//! Finds the slow paths of the math library. They have their own local arrays, doubles and loops,
//! which rarely run and which the user cannot change.

use crate::code::Routine;

/// Above this value, `sinf` and related functions reduce their argument in a long inlined path.
const MAX_FAST_PATH_ANGLE: &str = "105615";
const MAX_REDUCTION_LENGTH: usize = 250;

pub(crate) fn is_library(function: &str) -> bool {
    let prefixes = ["__internal_", "__cuda_sm", "__nv_"];
    prefixes.iter().any(|prefix| function.starts_with(prefix))
}

/// Returns, for each instruction, whether it is in a slow path.
pub(crate) fn cold_instructions(routine: &Routine) -> Vec<bool> {
    let instructions = &routine.instructions;
    let mut is_cold = vec![false; instructions.len()];
    let mut start = 0;
    while start < instructions.len() {
        let (name, range) = routine.enclosing_function(start);
        start = range.end;
        is_cold[range].fill(is_library(name));
    }
    let mut comparisons = instructions.iter().filter(|it| it.mnemonic() == "FSETP");
    if comparisons.any(|it| it.text.contains(MAX_FAST_PATH_ANGLE)) {
        for (end, instruction) in instructions.iter().enumerate() {
            // The reduction ends by converting a 64-bit integer to a double.
            if instruction.mnemonic() == "I2F" && instruction.has("F64") && instruction.has("S64") {
                let block = routine.block_at(end);
                let last = block.map_or(end, |block| block.instructions.end - 1);
                is_cold[reduction_start(routine, end)..=last].fill(true);
            }
        }
    }
    is_cold
}

/// Returns the start of the reduction, which follows the nearest branch that can jump past its end.
fn reduction_start(routine: &Routine, end: usize) -> usize {
    let earliest = end.saturating_sub(MAX_REDUCTION_LENGTH);
    let branch = (earliest..end).rfind(|&at| {
        let instruction = &routine.instructions[at];
        instruction.mnemonic() == "BRA" && instruction.targets().any(|target| target > end)
    });
    branch.map_or(earliest, |branch| branch + 1)
}
