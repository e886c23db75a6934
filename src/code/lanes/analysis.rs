//! Walks a kernel for each shape of its block, and holds the results.

use super::access::{AddressSample, MemoryAccess};
use super::decode::DecodedRoutine;
use super::order::BlockOrder;
use super::sample::SampleLaunch;
use super::tally::{BranchSplit, LaneTally};
use super::walk::KernelWalk;
use crate::code::{DataFlow, Routine};

/// Older code has other integer instructions, which are not evaluated.
const FIRST_ARCH: u32 = 70;

pub(crate) struct LaneAnalysis {
    /// Every global and shared access, in the order of the code.
    pub accesses: Vec<MemoryAccess>,
    tally: LaneTally,
    joins: Vec<Option<usize>>,
    /// The kernel's own blocks have been walked. Those of its callees have not.
    walked_blocks: usize,
}

impl LaneAnalysis {
    pub fn new(values: &DataFlow, sm: u32, shapes: &[[u32; 3]]) -> Self {
        let routine = values.routine;
        let order = BlockOrder::new(routine);
        let mut tally = LaneTally::new(routine);
        let mut walked_blocks = 0;
        if routine.is_kernel
            && sm >= FIRST_ARCH
            && !routine.blocks.is_empty()
            && let Some(walked) = walk_all(values, &order, sm, shapes)
        {
            tally = walked;
            walked_blocks = routine.block_index(routine.enclosing_function(0).1.end);
        }
        Self {
            accesses: tally.all_accesses(routine),
            tally,
            joins: order.joins,
            walked_blocks,
        }
    }

    /// Returns the accesses of one instruction. A copy has two.
    pub fn accesses_at(&self, at: usize) -> &[MemoryAccess] {
        let before = |at| {
            self.accesses
                .partition_point(|access| access.instruction < at)
        };
        &self.accesses[before(at)..before(at + 1)]
    }

    /// Returns the addresses of an access in its first executions, for the first shape of the block.
    pub fn samples(&self, access: &MemoryAccess) -> &[AddressSample] {
        let tally = self
            .tally
            .accesses
            .get(&(access.instruction, access.kind.space));
        let tally = tally.filter(|_| access.cost.is_some());
        tally.map_or(&[], |tally| &tally.samples)
    }

    /// Returns the share of the warps that run a basic block. It is 0 for a path that never runs.
    pub fn warp_share(&self, block: usize) -> f32 {
        match block < self.walked_blocks {
            true => self.tally.warp_shares[block],
            false => 1.0,
        }
    }

    /// Returns the number of passes of a loop, if it is short and the code fixes it.
    pub fn passes(&self, cycle: usize) -> Option<u32> {
        self.tally.passes[cycle].filter(|&passes| passes > 0)
    }

    /// Tells how the branch that ends a block divides warps.
    pub fn split(&self, block: usize) -> BranchSplit {
        self.tally.splits[block]
    }

    /// Returns the block at which the sides of the branch that ends a block join again.
    pub fn join(&self, block: usize) -> Option<usize> {
        self.joins[block]
    }
}

/// Returns the last axis of `threadIdx` that a routine reads, counted from 0.
pub(crate) fn last_thread_axis(routine: &Routine) -> usize {
    let reads = routine
        .instructions
        .iter()
        .filter(|it| it.operand(1).starts_with("SR_TID."));
    let axes = reads.filter_map(|it| "XYZ".find(it.text.chars().next_back()?));
    axes.max().unwrap_or(0)
}

fn walk_all(
    values: &DataFlow,
    order: &BlockOrder,
    sm: u32,
    shapes: &[[u32; 3]],
) -> Option<LaneTally> {
    let decoded = DecodedRoutine::new(values.routine);
    let mut tally = LaneTally::new(values.routine);
    for &shape in shapes {
        for is_round in [true, false] {
            let sample = SampleLaunch::new(shape, sm, is_round);
            KernelWalk::run(values, &decoded, order, &sample, &mut tally)?;
            tally.finish_walk();
        }
        tally.keeps_samples = false;
    }
    Some(tally)
}
