//! Finds kernels whose shared memory leaves too few warps to hide the latency of their loads.

use super::{CodeFinding, RoutineFacts, SlowPattern};
use crate::code::OpcodeClass;
use crate::code::lanes::{AccessAction, AccessSpace};
use crate::model::occupancy::{BlockRequirements, KernelOccupancy};

/// Shared memory must leave at most one in this many of a multiprocessor's warps.
const MIN_SHORTFALL: u32 = 3;

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    Vec::from_iter(judge(facts))
}

fn judge(facts: &RoutineFacts) -> Option<CodeFinding> {
    let block = facts.block?;
    let with_shared =
        |shared| KernelOccupancy::of(BlockRequirements { shared, ..block }, facts.arch);
    let actual = with_shared(block.shared)?;
    let possible = with_shared(0)?.warps;
    if actual.warps == 0
        || actual.warps * MIN_SHORTFALL > actual.max_warps
        || 2 * actual.warps > possible
    {
        return None;
    }
    // Asynchronous copies and tensor cores are fed from large tiles on purpose, by few warps.
    let is_pipelined = facts.instructions().any(|(_, instruction)| {
        let mnemonic = instruction.mnemonic();
        OpcodeClass::of(mnemonic) == OpcodeClass::Tensor
            || matches!(mnemonic, "LDGSTS" | "UTMALDG" | "UBLKCP")
    });
    let mut accesses = facts.accesses();
    let has_loads = (accesses.clone())
        .any(|it| it.kind.space == AccessSpace::Global && it.kind.action == AccessAction::Load);
    let first = accesses.find(|access| access.kind.space == AccessSpace::Shared);
    let first = first.filter(|_| has_loads && !is_pipelined)?;
    let doubles = |&bytes: &u32| with_shared(bytes).is_some_and(|it| it.warps >= 2 * actual.warps);
    let pattern = SlowPattern::SharedLimitsOccupancy {
        bytes: block.shared,
        warps: actual.warps,
        possible,
        bytes_to_double: (0..block.shared / 1024)
            .map(|it| it * 1024)
            .rfind(doubles)?,
    };
    Some(CodeFinding::new(
        pattern,
        first.instruction,
        facts.total_work() / 4.0,
    ))
}
