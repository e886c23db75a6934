//! Weighs the instructions of a routine against each other, to rank its findings.
//!
//! The weights are rough, and stand for no GPU in particular. They tell a loop from its prologue and
//! a sector from an addition, and are never shown as a time.

use crate::code::lanes::{AccessSpace, LaneAnalysis, MemoryAccess};
use crate::code::{CodeLoop, Instruction, OpcodeClass, Routine, is_spin_wait};

/// The passes of a loop whose end is not known, and of such a loop inside another.
const ASSUMED_PASSES: f64 = 128.0;
const ASSUMED_INNER_PASSES: f64 = 16.0;

/// These weights are multiples of that of an addition.
pub(super) const SECTOR_WEIGHT: f64 = 6.0;
pub(super) const WAVEFRONT_WEIGHT: f64 = 4.0;
const LOCAL_WORD_WEIGHT: f64 = 8.0;

pub(super) struct WorkEstimate {
    /// How often each instruction runs, for each time that the routine starts.
    frequencies: Vec<f64>,
    weights: Vec<f64>,
    pub total: f64,
}

impl WorkEstimate {
    pub fn new(routine: &Routine, lanes: &LaneAnalysis, is_cold: &[bool]) -> Self {
        let mut weights: Vec<_> = routine.instructions.iter().map(weight).collect();
        for access in &lanes.accesses {
            weights[access.instruction] += access_weight(access);
        }
        let passes = passes_of_loops(routine, lanes);
        let mut frequencies = vec![0.0; weights.len()];
        for (index, block) in routine.blocks.iter().enumerate() {
            let passes = block.innermost_loop.map_or(1.0, |cycle| passes[cycle]);
            for at in block.instructions.clone().filter(|&at| !is_cold[at]) {
                frequencies[at] = passes * f64::from(lanes.warp_share(index));
            }
        }
        frequencies[routine.body().len()..].fill(0.0);
        let each = frequencies.iter().zip(&weights);
        Self {
            total: each.map(|(frequency, weight)| frequency * weight).sum(),
            frequencies,
            weights,
        }
    }

    pub fn frequency(&self, at: usize) -> f64 {
        self.frequencies[at]
    }

    pub fn of(&self, instructions: impl IntoIterator<Item = usize>) -> f64 {
        let each = instructions.into_iter();
        each.map(|at| self.frequencies[at] * self.weights[at]).sum()
    }

    /// Returns true if a loop's global accesses outweigh the rest of it, and so hide that.
    pub fn is_memory_bound(&self, routine: &Routine, cycle: &CodeLoop) -> bool {
        let all = routine.loop_instructions(cycle);
        let is_global = |&at: &usize| {
            OpcodeClass::of(routine.instructions[at].mnemonic()) == OpcodeClass::Global
        };
        2.0 * self.of(all.clone().filter(is_global)) > self.of(all)
    }
}

/// Returns how often the body of each loop runs, with the passes of the loops around it.
fn passes_of_loops(routine: &Routine, lanes: &LaneAnalysis) -> Vec<f64> {
    let mut totals: Vec<f64> = Vec::new();
    let mut is_assumed: Vec<bool> = Vec::new();
    for (index, outer) in routine.outer_loops().into_iter().enumerate() {
        let is_inside_assumed = outer.is_some_and(|outer| is_assumed[outer]);
        let is_wait = is_spin_wait(routine, &routine.loops[index]);
        let known = lanes.passes(index).or(is_wait.then_some(1));
        let passes = match known {
            Some(passes) => passes.into(),
            None if is_inside_assumed => ASSUMED_INNER_PASSES,
            None => ASSUMED_PASSES,
        };
        totals.push(passes * outer.map_or(1.0, |outer| totals[outer]));
        is_assumed.push(is_inside_assumed || known.is_none());
    }
    totals
}

fn weight(instruction: &Instruction) -> f64 {
    match OpcodeClass::of(instruction.mnemonic()) {
        OpcodeClass::Tensor if instruction.mnemonic().len() > "HMMA".len() => 128.0,
        OpcodeClass::Tensor | OpcodeClass::Double | OpcodeClass::Sync => 8.0,
        OpcodeClass::Conversion if instruction.has("F64") => 8.0,
        OpcodeClass::Special | OpcodeClass::Warp => 4.0,
        OpcodeClass::Local => LOCAL_WORD_WEIGHT * f64::from(instruction.bytes_moved().div_ceil(4)),
        OpcodeClass::Generic | OpcodeClass::Texture => 4.0 * SECTOR_WEIGHT,
        _ => 1.0,
    }
}

/// An access whose addresses are unknown counts as one of neighbouring elements.
fn access_weight(access: &MemoryAccess) -> f64 {
    let known = access.cost.map(|cost| cost.least.per_request());
    let bytes = f64::from(access.kind.bytes);
    match access.kind.space {
        AccessSpace::Global => SECTOR_WEIGHT * known.unwrap_or(bytes),
        AccessSpace::Shared => WAVEFRONT_WEIGHT * known.unwrap_or((bytes / 4.0).max(1.0)),
    }
}
