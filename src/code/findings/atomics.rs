//! Finds atomics in which the lanes of a warp all change one address, and so take turns.

use super::work::{SECTOR_WEIGHT, WAVEFRONT_WEIGHT};
use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::is_spin_wait;
use crate::code::lanes::{AccessAction, AccessSpace, AddressSample, MemoryAccess, lanes_of};

const MIN_LANES: u32 = 16;
/// The results of these operations can be combined within a warp first. `SPIN` marks the loop by which
/// ptxas adds floats in shared memory.
const COMBINABLE: [&str; 7] = ["ADD", "MIN", "MAX", "AND", "OR", "XOR", "SPIN"];

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let atomics = facts
        .accesses()
        .filter(|it| it.kind.action == AccessAction::Atomic);
    atomics.filter_map(|access| judge(facts, access)).collect()
}

fn judge(facts: &RoutineFacts, access: &MemoryAccess) -> Option<CodeFinding> {
    let instruction = &facts.routine.instructions[access.instruction];
    let cost = access.cost.filter(|cost| cost.are_lanes_certain)?;
    let is_everywhere = access.kind.space == AccessSpace::Shared || cost.most.per_request() == 1.0;
    // A compare-and-swap in a loop that is no lock computes an operation that the hardware lacks.
    let cycle = facts.routine.loop_at(access.instruction);
    let is_retried =
        instruction.has("CAS") && cycle.is_some_and(|it| !is_spin_wait(facts.routine, it));
    if !is_everywhere || !is_retried && !COMBINABLE.iter().any(|it| instruction.has(it)) {
        return None;
    }
    let samples = facts.lanes.samples(access).iter();
    let counts = samples
        .flat_map(AddressSample::warps)
        .map(|(addresses, lanes)| {
            let first = addresses[lanes.trailing_zeros() as usize];
            lanes_of(lanes)
                .filter(|&lane| addresses[lane] == first)
                .count() as u32
        });
    let lanes = counts.min().filter(|&lanes| lanes >= MIN_LANES)?;
    let weight = match access.kind.space {
        AccessSpace::Global => SECTOR_WEIGHT,
        AccessSpace::Shared => WAVEFRONT_WEIGHT,
    };
    // The other warps wait for the same address.
    let work = 8.0 * f64::from(lanes) * weight * facts.work.frequency(access.instruction);
    let kind = access.kind;
    let pattern = SlowPattern::ContendedAtomic { kind, lanes };
    Some(CodeFinding::new(pattern, access.instruction, work))
}
