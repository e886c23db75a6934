//! What the rules know about one routine.

use std::collections::HashSet;

use super::work::WorkEstimate;
use crate::code::lanes::{LaneAnalysis, MemoryAccess};
use crate::code::{CodeLoop, DataFlow, Instruction, Register, RegisterAccess, Routine};
use crate::model::occupancy::BlockRequirements;
use crate::model::{Arch, FunctionSymbol};

pub(crate) struct RoutineFacts<'a> {
    pub function: &'a FunctionSymbol,
    pub arch: Arch,
    /// What a block needs, if its size is known.
    pub block: Option<BlockRequirements>,
    pub routine: &'a Routine,
    pub values: &'a DataFlow<'a>,
    pub lanes: &'a LaneAnalysis,
    /// This is true for each instruction in a slow path of the math library.
    pub is_cold: &'a [bool],
    pub(super) work: WorkEstimate,
}

impl<'a> RoutineFacts<'a> {
    pub fn new(
        function: &'a FunctionSymbol,
        arch: Arch,
        block: Option<BlockRequirements>,
        values: &'a DataFlow<'a>,
        lanes: &'a LaneAnalysis,
        is_cold: &'a [bool],
    ) -> Self {
        Self {
            function,
            arch,
            block,
            routine: values.routine,
            values,
            lanes,
            is_cold,
            work: WorkEstimate::new(values.routine, lanes, is_cold),
        }
    }

    pub fn total_work(&self) -> f64 {
        self.work.total
    }

    /// Returns the instructions that run, with their indices.
    pub(super) fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction)> {
        let all = self.routine.body().iter().enumerate();
        all.filter(|&(at, _)| self.work.frequency(at) > 0.0)
    }

    /// Returns the global and shared accesses that run.
    pub(super) fn accesses(&self) -> impl Iterator<Item = &'a MemoryAccess> + Clone {
        let all = self.lanes.accesses.iter();
        all.filter(|access| self.work.frequency(access.instruction) > 0.0)
    }

    /// Returns the loops that have no loop inside, apart from those of slow paths.
    pub(super) fn innermost_loops(&self) -> impl Iterator<Item = &'a CodeLoop> {
        let routine = self.routine;
        let loops = routine
            .loops
            .iter()
            .enumerate()
            .filter(move |&(index, cycle)| {
                let mut blocks = cycle.blocks.iter().map(|&block| &routine.blocks[block]);
                blocks.all(|it| {
                    it.innermost_loop == Some(index) || self.is_cold[it.instructions.start]
                })
            });
        let runs = move |cycle: &&CodeLoop| {
            self.work
                .frequency(routine.blocks[cycle.header].instructions.start)
                > 0.0
        };
        loops.map(|(_, cycle)| cycle).filter(runs)
    }

    pub(super) fn is_in(&self, cycle: &CodeLoop, at: usize) -> bool {
        cycle
            .blocks
            .binary_search(&self.routine.block_index(at))
            .is_ok()
    }

    /// Returns true if every pass of a loop comes to this instruction.
    pub(super) fn is_unavoidable(&self, cycle: &CodeLoop, at: usize) -> bool {
        let mut seen = HashSet::from([self.routine.block_index(at)]);
        let mut pending = vec![cycle.header];
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                let successors = &self.routine.blocks[block].successors;
                if successors.contains(&cycle.header) {
                    return false;
                }
                let is_inside = |next: &&usize| cycle.blocks.binary_search(next).is_ok();
                pending.extend(successors.iter().filter(is_inside));
            }
        }
        true
    }

    /// Returns the instructions from whose results these registers of instruction `at` are computed,
    /// the nearest first. The search goes on through those for which `follows` is true.
    pub(super) fn inputs_of(
        &self,
        at: usize,
        registers: impl Iterator<Item = Register>,
        follows: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        const MAX_INPUTS: usize = 48;
        let mut found = Vec::new();
        let mut wanted: Vec<_> = registers.map(|register| (at, register)).collect();
        let mut next = 0;
        while let Some(&(reader, register)) = wanted.get(next).filter(|_| found.len() < MAX_INPUTS)
        {
            next += 1;
            for writer in self.values.nearby_writers(reader, register) {
                if !found.contains(&writer) {
                    found.push(writer);
                    if follows(writer) {
                        let read =
                            self.routine.instructions[writer].registers(RegisterAccess::Read);
                        wanted.extend(read.map(|register| (writer, register)));
                    }
                }
            }
        }
        found
    }
}
