//! Runs one sample of a block through a kernel's control flow graph.
//!
//! Threads follow the branches that are known, and both sides of the others. A loop runs while its
//! end is known and it is short. Otherwise it runs a first pass and a sample of a later one.

use std::collections::BTreeMap;

use super::condition::{LaneCondition, LaneDoubt};
use super::decode::{DecodedRoutine, LaneOperation, StepSource, predicate, slot_of};
use super::machine::StepMachine;
use super::mask::ThreadMask;
use super::order::BlockOrder;
use super::sample::SampleLaunch;
use super::state::PathState;
use super::tally::LaneTally;
use super::value::ThreadValue;
use crate::code::{DataFlow, RegisterAccess, findings};

/// A loop whose end is known is followed for at most this many passes and instructions.
const MAX_EXACT_PASSES: u32 = 32;
const MAX_EXACT_STEPS: usize = 4000;
/// Each sampled pass lets an unknown value spread by one more register.
const MAX_SAMPLED_PASSES: u32 = 3;
/// Once a walk has run this many steps, its loops run only once. That keeps the time linear.
const STEPS_PER_INSTRUCTION: usize = 8;
const FREE_STEPS: usize = 20_000;

/// A loop that is being run, or the whole kernel.
#[derive(Default)]
struct WalkLevel {
    cycle: Option<usize>,
    /// The threads that wait at each block, by its rank.
    waiting: BTreeMap<usize, PathState>,
    /// The threads that have come back to the loop's header.
    returned: Option<PathState>,
    /// This is true if some thread may both leave the loop and stay in it.
    has_open_end: bool,
    is_sampled: bool,
}

pub(super) struct KernelWalk<'a> {
    values: &'a DataFlow<'a>,
    decoded: &'a DecodedRoutine<'a>,
    order: &'a BlockOrder,
    sample: &'a SampleLaunch,
    tally: &'a mut LaneTally,
    levels: Vec<WalkLevel>,
    steps: usize,
    step_budget: usize,
}

impl<'a> KernelWalk<'a> {
    /// Returns `None` if the walk did not end, which no compiler's code causes.
    pub fn run(
        values: &'a DataFlow<'a>,
        decoded: &'a DecodedRoutine<'a>,
        order: &'a BlockOrder,
        sample: &'a SampleLaunch,
        tally: &'a mut LaneTally,
    ) -> Option<()> {
        let mut walk = Self {
            values,
            decoded,
            order,
            sample,
            tally,
            levels: vec![WalkLevel::default()],
            steps: 0,
            step_budget: FREE_STEPS + STEPS_PER_INSTRUCTION * decoded.steps.len(),
        };
        walk.send(0, PathState::new(sample.threads, decoded.slots));
        walk.run_level()
    }

    fn level(&mut self) -> Option<&mut WalkLevel> {
        self.levels.last_mut()
    }

    fn run_level(&mut self) -> Option<()> {
        while let Some((rank, state)) = self.level()?.waiting.pop_first() {
            if self.steps > 4 * self.step_budget {
                return None;
            }
            let block = self.order.blocks[rank];
            let outer = self.level()?.cycle;
            match self.order.loop_inside(outer, block) {
                Some(cycle) => self.run_loop(cycle, block, state)?,
                None => self.run_block(block, state),
            }
        }
        Some(())
    }

    fn run_loop(&mut self, cycle: usize, mut entry: usize, mut state: PathState) -> Option<()> {
        let routine = self.values.routine;
        let first_step = self.steps;
        let is_over_budget = self.steps > self.step_budget;
        if is_over_budget {
            self.forget_results(cycle, &mut state);
        }
        let mut sampled_passes = u32::from(is_over_budget);
        for pass in 1.. {
            self.levels.push(WalkLevel {
                cycle: Some(cycle),
                waiting: BTreeMap::from([(self.order.ranks[entry], state.clone())]),
                is_sampled: sampled_passes > 0,
                ..WalkLevel::default()
            });
            self.run_level()?;
            let level = self.levels.pop()?;
            let Some(mut next) = level.returned else {
                self.tally
                    .count_passes(cycle, (sampled_passes == 0).then_some(pass));
                break;
            };
            let is_long = pass >= MAX_EXACT_PASSES || self.steps - first_step > MAX_EXACT_STEPS;
            if level.has_open_end || is_long || sampled_passes > 0 {
                self.tally.count_passes(cycle, None);
                let has_lost_value = next.generalize(&state, self.sample);
                let needs_more = sampled_passes == 0 || has_lost_value;
                if !needs_more || sampled_passes == MAX_SAMPLED_PASSES {
                    break;
                }
                sampled_passes += 1;
            }
            state = next;
            entry = routine.loops[cycle].header;
        }
        Some(())
    }

    /// Makes all that a loop writes unknown, so that one pass stands for every pass.
    fn forget_results(&self, cycle: usize, state: &mut PathState) {
        let routine = self.values.routine;
        for at in routine.loop_instructions(&routine.loops[cycle]) {
            let step = &self.decoded.steps[at];
            for slot in self.values.results(at).into_iter().filter_map(slot_of) {
                state.set(slot, ThreadValue::Unknown.into());
            }
            for input in step
                .inputs
                .iter()
                .filter(|_| step.instruction.mnemonic() == "STL")
            {
                if let StepSource::Slot(slot) = input.source {
                    state.set(slot, ThreadValue::Unknown.into());
                }
            }
        }
        state
            .predicates
            .fill(LaneCondition::open(LaneDoubt::Data).into());
    }

    fn run_block(&mut self, block: usize, mut state: PathState) {
        let rank = self.order.ranks[block];
        state.uncertain_until.take_if(|until| *until == rank);
        self.tally.count_block(block, &state.threads, self.sample);
        let instructions = self.values.routine.blocks[block].instructions.clone();
        self.steps += instructions.len();
        let is_sampled = self.levels.iter().any(|level| level.is_sampled);
        for at in instructions {
            let step = &self.decoded.steps[at];
            if let Some(mut machine) = StepMachine::new(step, self.sample, &mut state) {
                if let LaneOperation::Access(kind) = step.operation {
                    self.tally.count_access(at, kind, &machine, is_sampled);
                }
                execute(&mut machine, at, self.values);
            }
        }
        self.leave_block(block, state);
    }

    fn leave_block(&mut self, block: usize, mut state: PathState) {
        let routine = self.values.routine;
        let successors = &routine.blocks[block].successors;
        let step = &self.decoded.steps[routine.blocks[block].instructions.end - 1];
        let instruction = step.instruction;
        let target = instruction.targets().next();
        let target = target.filter(|&at| !routine.starts_function(at));
        let taken = match instruction.mnemonic() {
            "BRA" | "CALL" if target.is_some() => target.map(|at| routine.block_index(at)),
            "EXIT" | "KILL" | "RET" => None,
            _ => return self.leave_by_table(block, state),
        };
        let mut condition = LaneCondition::TRUE;
        let extra = predicate(instruction.operand(0));
        for input in step.guard.into_iter().chain(extra) {
            condition = condition.and(&state.condition(input));
        }
        // `BRA.DIV` leads to a fallback for a warp that has not reconverged.
        if instruction.has("DIV") {
            condition = LaneCondition::TRUE.negated();
        }
        let next = Some(block + 1).filter(|next| successors.contains(next));
        let taken = taken.filter(|taken| successors.contains(taken));
        if condition.depends_on_data(&state.threads) {
            state
                .uncertain_until
                .get_or_insert(self.order.join_rank(block));
        }
        let is_open = condition.is_open_in(&state.threads);
        let mut sides = [condition.may_hold, condition.may_fail].map(|side| side & state.threads);
        let splits = (!is_open).then_some(sides);
        self.tally.count_branch(block, splits, &state.threads);
        for level in &mut self.levels {
            for (side, target) in sides.iter_mut().zip([taken, next]) {
                let stays = target.is_some_and(|target| self.order.contains(level.cycle, target));
                if level.cycle.is_some() && !stays {
                    level.has_open_end |= is_open;
                    // Those that stay in a sampled pass leave in a later one.
                    if level.is_sampled && !condition.is_exact {
                        *side = state.threads;
                    }
                }
            }
        }
        let guard = step.guard.and_then(|guard| state.guard_key(guard));
        let guard = guard.filter(|_| extra.is_none() && !instruction.has("DIV"));
        let guards = [guard.clone(), guard.map(|guard| guard.negated())];
        for ((threads, target), guard) in sides.into_iter().zip([taken, next]).zip(guards) {
            if let Some(target) = target.filter(|_| !threads.is_empty()) {
                let mut side = state.clone();
                side.threads = threads;
                if let Some(guard) = guard {
                    side.assume(&guard);
                }
                self.send(target, side);
            }
        }
    }

    /// Sends the threads to every successor. Only a jump through a table has more than one.
    fn leave_by_table(&mut self, block: usize, mut state: PathState) {
        let routine = self.values.routine;
        let Some((&last, others)) = routine.blocks[block].successors.split_last() else {
            return;
        };
        if !others.is_empty() {
            let jump = &routine.instructions[routine.blocks[block].instructions.end - 1];
            let slot = jump.registers_in(0).next().and_then(slot_of);
            let place = slot.map_or(ThreadValue::Unknown, |it| state.slot(it).value.clone());
            if place.varies_in(&state.threads) {
                state
                    .uncertain_until
                    .get_or_insert(self.order.join_rank(block));
            }
            self.tally
                .count_branch(block, first_case(&place, &state.threads), &state.threads);
            for level in &mut self.levels {
                level.has_open_end = true;
            }
        }
        for &target in others {
            self.send(target, state.clone());
        }
        self.send(last, state);
    }

    fn send(&mut self, block: usize, state: PathState) {
        let mut levels = self.levels.iter_mut();
        let Some(level) = levels.rfind(|level| self.order.contains(level.cycle, block)) else {
            return;
        };
        let loops = &self.values.routine.loops;
        let rank = self.order.ranks[block];
        let is_header = level.cycle.is_some_and(|it| loops[it].header == block);
        let waiting = match is_header {
            true => level.returned.as_mut(),
            false => level.waiting.get_mut(&rank),
        };
        match waiting {
            Some(waiting) => waiting.merge(&state, self.sample),
            None if is_header => level.returned = Some(state),
            None => drop(level.waiting.insert(rank, state)),
        }
    }
}

/// Splits the threads into those that jump where the first lane of their warp does, and the rest.
fn first_case(place: &ThreadValue, threads: &ThreadMask) -> Option<[ThreadMask; 2]> {
    let ThreadValue::Known(places, _) = place else {
        return None;
    };
    let mut same = ThreadMask::NONE;
    for (warp, lanes) in threads.warps() {
        let places = places.warp(warp);
        for (lane, place) in places.iter().enumerate() {
            same.0[warp] |= u32::from(*place == places[lanes.trailing_zeros() as usize]) << lane;
        }
    }
    Some([same & *threads, threads.without(same)])
}

fn execute(machine: &mut StepMachine, at: usize, values: &DataFlow) {
    let step = machine.step;
    let written = machine.written_registers();
    match step.operation {
        LaneOperation::Move => machine.copy(),
        LaneOperation::Add => machine.add(),
        LaneOperation::MultiplyAdd => machine.multiply_add(),
        LaneOperation::ShiftAdd => machine.shift_add(),
        LaneOperation::Shift => machine.shift(),
        LaneOperation::Logic => machine.logic(),
        LaneOperation::Permute => machine.permute(),
        LaneOperation::ExtendSign => machine.extend_sign(),
        LaneOperation::BitMask => machine.bit_mask(),
        LaneOperation::Unary(function) => machine.unary(function),
        LaneOperation::Select => machine.select(),
        LaneOperation::MinMax => machine.min_max(false),
        LaneOperation::AddMinMax => machine.min_max(true),
        LaneOperation::Compare(test, join) => machine.compare(test, join),
        LaneOperation::PredicateLogic => machine.predicate_logic(),
        LaneOperation::PackPredicates => machine.pack_predicates(),
        LaneOperation::UnpackPredicates => machine.unpack_predicates(),
        LaneOperation::Shuffle => machine.shuffle(),
        LaneOperation::Vote => machine.vote(),
        LaneOperation::Elect => machine.elect(),
        LaneOperation::Spill => machine.spill(),
        LaneOperation::Access(kind) => machine.load(kind),
        LaneOperation::Barrier => {
            // All threads of the block meet here.
            machine.state.uncertain_until = None;
        }
        LaneOperation::Call => {
            let is_library = values.routine.callee(at).is_some_and(findings::is_library);
            let common = match is_library {
                true => machine.common_result(values.passed(at).into_iter()),
                false => ThreadValue::Unknown,
            };
            machine.write_any(values.results(at).into_iter(), &common);
        }
        LaneOperation::Pure => {
            let read = step.instruction.registers(RegisterAccess::Read);
            machine.write_any(written, &machine.common_result(read));
        }
        LaneOperation::Other => machine.write_any(written, &ThreadValue::Unknown),
    }
}
