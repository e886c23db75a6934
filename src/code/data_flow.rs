//! Liveness analysis and def-use chains for SASS registers.

use std::collections::{HashMap, HashSet};

use super::{Instruction, Register, RegisterAccess, RegisterClass, Routine, flow};

/// Liveness converges in a few passes on compiler output.
const MAX_PASSES: usize = 200;
/// One query visits at most this many instructions, so that many queries take linear time in total.
const MAX_VISITS: usize = 4000;
const STACK_POINTER: u32 = 1;
/// The calling convention lets a callee overwrite these registers.
const CALLER_SAVED: [std::ops::Range<u32>; 2] = [0..1, 3..16];
const FIRST_ARGUMENT: u32 = 4;

/// A bit set of the general registers, followed by the uniform registers.
#[derive(Clone, Copy, Default, PartialEq)]
struct RegisterSet([u128; 4]);

impl RegisterSet {
    fn of(registers: impl Iterator<Item = Register>) -> Self {
        let mut set = Self::default();
        for (word, bit) in registers.filter_map(Self::bit_of) {
            set.0[word] |= bit;
        }
        set
    }

    fn bit_of(register: Register) -> Option<(usize, u128)> {
        let first = match register.class {
            _ if register.number > 254 => return None,
            RegisterClass::General => 0,
            RegisterClass::Uniform => 2,
            _ => return None,
        };
        let number = register.number as usize;
        Some((first + number / 128, 1 << (number % 128)))
    }

    fn has(self, register: Register) -> bool {
        Self::bit_of(register).is_some_and(|(word, bit)| self.0[word] & bit != 0)
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    fn general(self) -> u16 {
        (self.0[0].count_ones() + self.0[1].count_ones()) as u16
    }
}

fn general(number: u32) -> Register {
    let class = RegisterClass::General;
    Register { class, number }
}

/// A call that ends a block.
struct Call {
    /// The callee's first block, if the callee is in this routine.
    callee: Option<usize>,
    overwritten: RegisterSet,
}

pub(crate) struct DataFlow<'a> {
    pub routine: &'a Routine,
    predecessors: Vec<Vec<usize>>,
    /// The calls, keyed by instruction index.
    calls: HashMap<usize, Call>,
    live_in: Vec<RegisterSet>,
    has_converged: bool,
}

impl<'a> DataFlow<'a> {
    pub fn new(routine: &'a Routine) -> Self {
        let mut values = Self {
            routine,
            predecessors: flow::predecessors(&routine.blocks),
            calls: calls(routine),
            live_in: vec![RegisterSet::default(); routine.blocks.len()],
            has_converged: false,
        };
        let mut effects = Vec::new();
        for block in &routine.blocks {
            let mut read = RegisterSet::default();
            let mut killed = RegisterSet::default();
            let instructions = &routine.instructions[block.instructions.clone()];
            for instruction in instructions.iter().rev() {
                read = live_before(instruction, read);
                killed = killed.with(overwritten(instruction));
            }
            effects.push((read, killed));
        }
        values.has_converged = (0..MAX_PASSES).any(|_| {
            let mut has_converged = true;
            for (block, &(read, killed)) in effects.iter().enumerate().rev() {
                let live = values.live_out(block).without(killed).with(read);
                has_converged &= std::mem::replace(&mut values.live_in[block], live) == live;
            }
            has_converged
        });
        values
    }

    /// Returns the registers live after a block, including the effect of a call that ends it.
    fn live_out(&self, block: usize) -> RegisterSet {
        let block = &self.routine.blocks[block];
        let successors = block.successors.iter().map(|&next| self.live_in[next]);
        let after = successors.fold(RegisterSet::default(), RegisterSet::with);
        match self.calls.get(&(block.instructions.end - 1)) {
            Some(call) => after.without(call.overwritten).with(self.arguments(call)),
            None => after,
        }
    }

    fn arguments(&self, call: &Call) -> RegisterSet {
        let live = call.callee.map(|block| self.live_in[block]);
        live.unwrap_or_default()
    }

    /// Counts the general registers that are live or written at each instruction, as nvdisasm does.
    /// Returns `None` if the register width of some instruction is unknown.
    pub fn live_counts(&self) -> Option<Vec<u16>> {
        let instructions = &self.routine.instructions;
        if !self.has_converged || instructions.iter().any(|it| it.has_unknown_width) {
            return None;
        }
        let always = RegisterSet::of([general(STACK_POINTER)].into_iter());
        let mut counts = vec![0; instructions.len()];
        for (index, block) in self.routine.blocks.iter().enumerate() {
            let mut live = self.live_out(index);
            for at in block.instructions.clone().rev() {
                live = live_before(&instructions[at], live);
                let written = RegisterSet::of(instructions[at].registers(RegisterAccess::Write));
                counts[at] = live.with(written).with(always).general();
            }
        }
        Some(counts)
    }

    /// Returns the registers that an instruction writes, or that a call may overwrite.
    pub fn results(&self, at: usize) -> Vec<Register> {
        let Some(call) = self.calls.get(&at) else {
            let instruction = &self.routine.instructions[at];
            return instruction.registers(RegisterAccess::Write).collect();
        };
        let all = (0..255).map(general);
        all.filter(|&it| call.overwritten.has(it)).collect()
    }

    /// Returns the general registers that a call passes to a function inside this routine.
    pub fn passed(&self, at: usize) -> Vec<Register> {
        let live = self.calls.get(&at).map(|call| self.arguments(call));
        let all = (0..255).map(general);
        all.filter(|&it| live.is_some_and(|live| live.has(it)))
            .collect()
    }

    /// Returns whether the instruction may write the register, and whether it always does.
    fn writes(&self, at: usize, register: Register) -> (bool, bool) {
        let instruction = &self.routine.instructions[at];
        let writes = match instruction.is_call() {
            true => matches!(self.calls.get(&at), Some(call) if call.overwritten.has(register)),
            false => instruction.accesses(register, RegisterAccess::Write),
        };
        (writes, writes && !instruction.is_guarded())
    }

    fn reads(&self, at: usize, register: Register) -> bool {
        let instruction = &self.routine.instructions[at];
        let may_be_passed =
            register.class == RegisterClass::General && register.number >= FIRST_ARGUMENT;
        let is_passed = match instruction.is_call().then(|| self.calls.get(&at)).flatten() {
            Some(call) if call.callee.is_some() => self.arguments(call).has(register),
            Some(call) => may_be_passed && call.overwritten.has(register),
            None => may_be_passed && instruction.mnemonic() == "RET",
        };
        is_passed || instruction.accesses(register, RegisterAccess::Read)
    }

    /// Returns the instructions whose result can reach instruction `at` in this register. Returns
    /// `None` if the value may come from the caller, or from too far away.
    pub fn writers(&self, at: usize, register: Register) -> Option<Vec<usize>> {
        let (found, is_complete) = self.writers_within(at, register, MAX_VISITS);
        is_complete.then_some(found)
    }

    /// Returns the writers that can be found, whether or not there may be others.
    pub fn nearby_writers(&self, at: usize, register: Register) -> Vec<usize> {
        self.writers_within(at, register, MAX_VISITS).0
    }

    fn writers_within(
        &self,
        at: usize,
        register: Register,
        mut budget: usize,
    ) -> (Vec<usize>, bool) {
        let blocks = &self.routine.blocks;
        let mut found = Vec::new();
        let mut is_complete = true;
        let instructions = &self.routine.instructions;
        // A write under a guard that is known to hold on the way to `at` ends the search too.
        let mut pending = vec![(self.routine.block_index(at), at, instructions[at].guard())];
        let mut seen = HashSet::new();
        'blocks: while let Some((block, end, mut guard)) = pending.pop() {
            for earlier in (blocks[block].instructions.start..end).rev() {
                let Some(left) = budget.checked_sub(1) else {
                    return (found, false);
                };
                budget = left;
                let (writes, ends) = self.writes(earlier, register);
                if writes && !found.contains(&earlier) {
                    found.push(earlier);
                }
                if ends || writes && !guard.is_empty() && instructions[earlier].guard() == guard {
                    continue 'blocks;
                }
                if !guard.is_empty() && changes_guard(&instructions[earlier], guard) {
                    guard = "";
                }
            }
            is_complete &= !self.predecessors[block].is_empty();
            for &before in &self.predecessors[block] {
                let end = blocks[before].instructions.end;
                let is_taken = before + 1 != block && instructions[end - 1].is_guarded();
                let guard = if is_taken {
                    instructions[end - 1].guard()
                } else {
                    guard
                };
                if seen.insert((before, guard)) {
                    pending.push((before, end, guard));
                }
            }
        }
        (found, is_complete)
    }

    /// Finds the instructions that may read what `at` writes here, or `None` if they are too far.
    pub fn readers(&self, at: usize, register: Register) -> Option<Vec<usize>> {
        self.readers_within(at, register, MAX_VISITS)
    }

    fn readers_within(
        &self,
        at: usize,
        register: Register,
        mut budget: usize,
    ) -> Option<Vec<usize>> {
        let blocks = &self.routine.blocks;
        let mut found = Vec::new();
        let mut pending = vec![(self.routine.block_index(at), at + 1)];
        let mut seen = HashSet::new();
        // Calls and returns read registers implicitly, so a register that seems dead may not be.
        let is_tracked = RegisterSet::bit_of(register).is_some()
            && self.routine.is_kernel
            && self.calls.is_empty();
        'blocks: while let Some((block, start)) = pending.pop() {
            for later in start..blocks[block].instructions.end {
                budget = budget.checked_sub(1)?;
                if self.reads(later, register) {
                    found.push(later);
                }
                if self.writes(later, register).1 {
                    continue 'blocks;
                }
            }
            for &next in &blocks[block].successors {
                if (!is_tracked || self.live_in[next].has(register)) && seen.insert(next) {
                    pending.push((next, blocks[next].instructions.start));
                }
            }
        }
        Some(found)
    }

    /// Returns the writers and the readers of the value that instruction `at` has in this register.
    pub fn def_use_chain(
        &self,
        at: usize,
        register: Register,
        access: RegisterAccess,
    ) -> [Vec<usize>; 2] {
        let mut budget = self.routine.instructions.len() * 2;
        let writers = match access {
            RegisterAccess::Write => vec![at],
            RegisterAccess::Read => self.writers_within(at, register, budget).0,
        };
        budget = MAX_VISITS.max(budget / writers.len().max(1));
        let readers = writers
            .iter()
            .filter_map(|&writer| self.readers_within(writer, register, budget))
            .flatten()
            .chain((access == RegisterAccess::Read).then_some(at))
            .collect();
        [writers, readers]
    }
}

/// Returns true if an instruction may write the predicate of a guard like `@!P0`.
fn changes_guard(instruction: &Instruction, guard: &str) -> bool {
    let name = guard.trim_start_matches(['@', '!']);
    let mut terms = instruction.terms.iter();
    instruction.is_call()
        || instruction.operand(0).ends_with("PR")
        || terms.any(|term| {
            let is_written = term.registers(RegisterAccess::Write).next().is_some();
            is_written && instruction.text[term.range.clone()] == *name
        })
}

/// Returns the registers that are always written. A guarded write may leave the old value.
fn overwritten(instruction: &Instruction) -> RegisterSet {
    let written = instruction.registers(RegisterAccess::Write);
    RegisterSet::of(written.filter(|_| !instruction.is_guarded()))
}

fn live_before(instruction: &Instruction, after: RegisterSet) -> RegisterSet {
    let read = RegisterSet::of(instruction.registers(RegisterAccess::Read));
    after.without(overwritten(instruction)).with(read)
}

fn calls(routine: &Routine) -> HashMap<usize, Call> {
    let by_convention = RegisterSet::of(CALLER_SAVED.into_iter().flatten().map(general));
    let mut calls = HashMap::new();
    let mut known = HashMap::new();
    let instructions = routine.instructions.iter().enumerate();
    for (at, instruction) in instructions.filter(|(_, instruction)| instruction.is_call()) {
        let target = instruction.targets().next();
        if target.is_some_and(|target| !routine.starts_function(target)) {
            continue;
        }
        let inner = target.filter(|&target| target > 0 && target < routine.instructions.len());
        let overwritten = inner.map_or(by_convention, |start| {
            *known.entry(start).or_insert_with(|| {
                let other = routine.instructions[routine.enclosing_function(start).1].iter();
                RegisterSet::of(other.flat_map(|other| other.registers(RegisterAccess::Write)))
            })
        });
        let call = Call {
            callee: inner.map(|start| routine.block_index(start)),
            overwritten,
        };
        calls.insert(at, call);
    }
    calls
}
