//! Reads and writes the operands of one instruction, in the threads that its guard lets run.

use std::rc::Rc;

use super::condition::{LaneCondition, LaneDoubt};
use super::decode::{DecodedStep, PredicateInput, StepAddress, StepSource, predicate_of, slot_of};
use super::mask::{ThreadMask, WARP_SIZE};
use super::sample::{SampleLaunch, scramble};
use super::state::{GuardKey, PathState, RegisterSlot};
use super::value::{LaneNumbers, ThreadValue, ValueSources};
use crate::code::{Register, RegisterAccess, RegisterClass};

pub(super) struct StepMachine<'a> {
    pub step: &'a DecodedStep<'a>,
    pub sample: &'a SampleLaunch,
    pub state: &'a mut PathState,
    /// The threads that may run the instruction.
    pub threads: ThreadMask,
    guard: Option<(GuardKey, LaneCondition)>,
}

impl PathState {
    pub fn condition(&self, input: PredicateInput) -> LaneCondition {
        let condition = input.index.map(|index| &*self.predicates[index]);
        let condition = condition.unwrap_or(&LaneCondition::TRUE);
        match input.is_negated {
            true => condition.negated(),
            false => condition.clone(),
        }
    }

    pub fn guard_key(&self, input: PredicateInput) -> Option<GuardKey> {
        Some(GuardKey {
            condition: Rc::clone(&self.predicates[input.index?]),
            is_negated: input.is_negated,
        })
    }
}

impl<'a> StepMachine<'a> {
    /// Returns `None` if no thread runs the instruction.
    pub fn new(
        step: &'a DecodedStep<'a>,
        sample: &'a SampleLaunch,
        state: &'a mut PathState,
    ) -> Option<Self> {
        let mut threads = state.threads;
        let mut guard = None;
        if let Some(input) = step.guard {
            let condition = state.condition(input);
            threads = threads & condition.may_hold;
            if threads.is_empty() {
                return None;
            }
            guard = state.guard_key(input).zip(Some(condition));
        }
        Some(Self {
            step,
            sample,
            state,
            threads,
            guard,
        })
    }

    /// Returns false if data decides which of the threads run the instruction.
    pub fn are_threads_certain(&self) -> bool {
        let mut guards = self.guard.iter();
        self.state.uncertain_until.is_none()
            && !guards.any(|(_, guard)| guard.depends_on_data(&self.threads))
    }

    pub fn slot(&self, index: usize) -> &ThreadValue {
        let guard = self.guard.as_ref().map(|(key, _)| key);
        self.state.slot(index).under(guard)
    }

    pub fn input(&self, position: usize) -> ThreadValue {
        let value = self.unsigned_input(position, 0);
        match self.step.inputs.get(position) {
            Some(input) if input.is_negated => value.map(u32::wrapping_neg),
            _ => value,
        }
    }

    /// Returns the lower and the upper half of a 64-bit input.
    pub fn wide_input(&self, position: usize) -> [ThreadValue; 2] {
        let low = self.input(position);
        let high = self.unsigned_input(position, 1);
        if !self.is_negated(position) {
            return [low, high];
        }
        let negate = |[low, high]: [u32; 2]| (!high).wrapping_add(u32::from(low == 0));
        let high = ThreadValue::combine([&low, &high], negate);
        [low, high]
    }

    pub fn is_negated(&self, position: usize) -> bool {
        self.step
            .inputs
            .get(position)
            .is_some_and(|it| it.is_negated)
    }

    /// Returns one word of an input, without its minus sign. An input that is left out is zero.
    pub fn unsigned_input(&self, position: usize, word: usize) -> ThreadValue {
        let Some(input) = self.step.inputs.get(position) else {
            return ThreadValue::ZERO;
        };
        let value = match input.source {
            StepSource::Slot(index) => self.slot(index + word).clone(),
            StepSource::Number(number) => ThreadValue::exact((number >> (32 * word.min(1))) as u32),
            StepSource::Special(name) => self.sample.special(name),
            StepSource::Symbol => self.sample.round_value(self.step.instruction.offset),
            StepSource::Constant {
                bank,
                index,
                offset,
            } => self.constant(bank, index, offset.wrapping_add(4 * word as u32)),
        };
        match value {
            ThreadValue::Undefined => ThreadValue::Unknown,
            _ if input.is_inverted => value.map(|number| !number),
            _ => value,
        }
    }

    fn constant(&self, bank: u32, index: Option<usize>, offset: u32) -> ThreadValue {
        let Some(index) = index.map(|slot| self.slot(slot)) else {
            return self.sample.constant(bank, offset);
        };
        match index {
            ThreadValue::Known(LaneNumbers::Same(number), _) if index.is_exact() => {
                self.sample.constant(bank, offset.wrapping_add(*number))
            }
            ThreadValue::Known(LaneNumbers::Same(number), _) if bank == 0 => {
                self.sample.round_value(offset.wrapping_add(*number) >> 1)
            }
            // Lanes with one index get one number, which shows whether a jump table splits a warp.
            _ if self.varies(index) => {
                let sources = ValueSources::LOADED | ValueSources::IRREGULAR;
                index.map(scramble).with_sources(sources)
            }
            _ => self.any_function_of(&[index], ValueSources::LOADED),
        }
    }

    pub fn address(&self, address: &StepAddress) -> ThreadValue {
        let mut sum = ThreadValue::ZERO;
        for (position, &(slot, scale)) in address.slots.iter().enumerate() {
            sum = match (position, scale) {
                (0, 1) => self.slot(slot).clone(),
                _ => ThreadValue::combine([&sum, self.slot(slot)], |[sum, number]| {
                    sum.wrapping_add(number.wrapping_mul(scale))
                }),
            };
        }
        sum
    }

    /// Returns a predicate among the inputs. One that is left out is false.
    pub fn condition(&self, position: usize) -> LaneCondition {
        match self.step.conditions.get(position) {
            Some(&input) => self.state.condition(input),
            None => LaneCondition::TRUE.negated(),
        }
    }

    /// Returns 1 in the threads where a condition holds, and 0 in the others.
    pub fn flags(&self, condition: &LaneCondition) -> ThreadValue {
        if !condition.is_open_in(&self.threads) {
            return condition.to_flags(&self.threads, self.sample.warps);
        }
        let one = ThreadValue::exact(1);
        (self.sample).choose(condition, &self.threads, &one, &ThreadValue::ZERO)
    }

    pub fn varies(&self, value: &ThreadValue) -> bool {
        value.varies_in(&self.threads)
    }

    /// Returns the result of a function that is not evaluated. Lanes that agree on its inputs agree
    /// on it too.
    pub fn any_function_of(&self, inputs: &[&ThreadValue], sources: ValueSources) -> ThreadValue {
        if inputs.iter().any(|input| self.varies(input)) {
            return ThreadValue::Unknown;
        }
        let mut seeds = ThreadValue::exact(self.step.instruction.offset);
        for input in inputs {
            seeds = ThreadValue::combine([&seeds, input], |[seed, input]| scramble(seed) ^ input);
        }
        let numbers = seeds.map(|seed| self.sample.any_number(seed));
        numbers.with_sources(sources)
    }

    /// Returns a number for each warp, of which nothing is known.
    pub fn any_per_warp(&self) -> ThreadValue {
        let seed = self.step.instruction.offset;
        ThreadValue::per_warp(self.sample.warps, ValueSources::LOADED, |warp| {
            [self.sample.any_number(seed ^ (warp as u32) << 24); WARP_SIZE]
        })
    }

    /// Writes one word of the result.
    pub fn write(&mut self, word: usize, value: ThreadValue) {
        if let Some((first, width)) = self.step.result
            && word < width
        {
            self.write_slot(first + word, value);
        }
    }

    pub fn write_slot(&mut self, index: usize, value: ThreadValue) {
        let Some((key, guard)) = &self.guard else {
            return self.state.set(index, value.into());
        };
        let kept = self.state.slot(index).under(Some(&key.negated()));
        let slot = RegisterSlot {
            value: self.sample.choose(guard, &self.state.threads, &value, kept),
            guarded: matches!(value, ThreadValue::Known(..)).then(|| (key.clone(), value)),
        };
        self.state.set(index, slot);
    }

    /// Writes one of the predicate results. It is computed only if the instruction has it.
    pub fn write_predicate(&mut self, position: usize, of: impl FnOnce(&Self) -> LaneCondition) {
        if let Some(index) = self.step.predicate_results[position] {
            self.set_predicate(index, of(self));
        }
    }

    pub fn set_predicate(&mut self, index: usize, mut condition: LaneCondition) {
        if let Some((_, guard)) = &self.guard {
            condition = guard.select(&condition, &self.state.predicates[index]);
        }
        self.state.predicates[index] = Rc::new(condition);
    }

    /// Writes results that are not evaluated. `common` is a value that all lanes of a warp agree on,
    /// or else unknown. A uniform register cannot differ between lanes in any case.
    pub fn write_any(&mut self, results: impl Iterator<Item = Register>, common: &ThreadValue) {
        for register in results {
            let is_known = matches!(common, ThreadValue::Known(..));
            if let Some(index) = predicate_of(register) {
                let is_uniform = is_known || register.class == RegisterClass::UniformPredicate;
                let doubt = match is_uniform {
                    true => LaneDoubt::Uniform,
                    false => LaneDoubt::Data,
                };
                self.set_predicate(index, LaneCondition::open(doubt));
            } else if let Some(index) = slot_of(register) {
                let value = match register.class {
                    RegisterClass::Uniform if !is_known => self.any_per_warp(),
                    _ => common.map(|seed| self.sample.any_number(seed ^ register.number)),
                };
                self.write_slot(index, value);
            }
        }
    }

    /// Runs a function of these registers that is not evaluated.
    pub fn common_result(&self, inputs: impl Iterator<Item = Register>) -> ThreadValue {
        let mut values = Vec::new();
        for register in inputs {
            if let Some(index) = slot_of(register) {
                if !matches!(self.slot(index), ThreadValue::Known(..)) {
                    return ThreadValue::Unknown;
                }
                values.push(self.slot(index));
            } else if let Some(index) = predicate_of(register)
                && self.varies(&self.flags(&self.state.predicates[index]))
            {
                return ThreadValue::Unknown;
            }
        }
        self.any_function_of(&values, ValueSources::PARAMETER)
    }

    pub fn written_registers(&self) -> impl Iterator<Item = Register> + use<'a> {
        self.step.instruction.registers(RegisterAccess::Write)
    }
}
