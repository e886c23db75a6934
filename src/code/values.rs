//! Where the values in SASS registers live: from the instructions that write them to those that read them.

use std::collections::{HashMap, HashSet};

use super::{Access, Instruction, Register, RegisterClass, Routine, flow};

/// Compilers' code settles in a few.
const MOST_PASSES: usize = 200;
/// How many instructions one question may look at, so that many of them stay linear.
const REACH: usize = 4000;
const STACK_POINTER: u32 = 1;
/// What a function that keeps to the calling convention may overwrite.
const SCRATCH: [std::ops::Range<u32>; 2] = [0..1, 3..16];
const FIRST_ARGUMENT: u32 = 4;

/// General registers, and then uniform ones.
#[derive(Clone, Copy, Default, PartialEq)]
struct Set([u128; 4]);

impl Set {
    fn of(registers: impl Iterator<Item = Register>) -> Self {
        let mut set = Self::default();
        for (word, bit) in registers.filter_map(Self::place) {
            set.0[word] |= bit;
        }
        set
    }

    fn place(register: Register) -> Option<(usize, u128)> {
        let first = match register.class {
            _ if register.number > 254 => return None,
            RegisterClass::General => 0,
            RegisterClass::Uniform => 2,
            _ => return None,
        };
        Some((
            first + register.number as usize / 128,
            1 << (register.number % 128),
        ))
    }

    fn has(self, register: Register) -> bool {
        Self::place(register).is_some_and(|(word, bit)| self.0[word] & bit != 0)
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
    Register {
        class: RegisterClass::General,
        number,
    }
}

/// A call that ends a block.
struct Call {
    /// Its first block, if it lies in this routine.
    callee: Option<usize>,
    overwritten: Set,
}

pub(crate) struct Values<'a> {
    pub routine: &'a Routine,
    predecessors: Vec<Vec<usize>>,
    /// By the index of the instruction.
    calls: HashMap<usize, Call>,
    live_in: Vec<Set>,
    is_settled: bool,
}

impl<'a> Values<'a> {
    pub fn new(routine: &'a Routine) -> Self {
        let mut values = Self {
            routine,
            predecessors: flow::predecessors(&routine.blocks),
            calls: calls(routine),
            live_in: vec![Set::default(); routine.blocks.len()],
            is_settled: false,
        };
        let effects = Vec::from_iter(routine.blocks.iter().map(|block| {
            let instructions = routine.instructions[block.instructions.clone()]
                .iter()
                .rev();
            instructions.fold(
                (Set::default(), Set::default()),
                |(read, ended), instruction| {
                    (
                        live_before(instruction, read),
                        ended.with(overwritten(instruction)),
                    )
                },
            )
        }));
        values.is_settled = (0..MOST_PASSES).any(|_| {
            let mut is_settled = true;
            for (block, &(read, ended)) in effects.iter().enumerate().rev() {
                let live = values.live_out(block).without(ended).with(read);
                is_settled &= std::mem::replace(&mut values.live_in[block], live) == live;
            }
            is_settled
        });
        values
    }

    /// With the effect of a call that ends it.
    fn live_out(&self, block: usize) -> Set {
        let block = &self.routine.blocks[block];
        let after = block
            .successors
            .iter()
            .fold(Set::default(), |live, &next| live.with(self.live_in[next]));
        match self.calls.get(&(block.instructions.end - 1)) {
            Some(call) => after.without(call.overwritten).with(self.arguments(call)),
            None => after,
        }
    }

    fn arguments(&self, call: &Call) -> Set {
        call.callee
            .map(|block| self.live_in[block])
            .unwrap_or_default()
    }

    /// For each instruction, the general registers that hold a value or get one, as nvdisasm counts
    /// them. `None` if we do not know how many registers some instruction touches.
    pub fn live_counts(&self) -> Option<Vec<u16>> {
        let instructions = &self.routine.instructions;
        if !self.is_settled
            || instructions
                .iter()
                .any(|instruction| instruction.has_unknown_width)
        {
            return None;
        }
        let (mut counts, always) = (
            vec![0; instructions.len()],
            Set::of([general(STACK_POINTER)].into_iter()),
        );
        for (index, block) in self.routine.blocks.iter().enumerate() {
            let mut live = self.live_out(index);
            for at in block.instructions.clone().rev() {
                live = live_before(&instructions[at], live);
                let written = Set::of(instructions[at].registers(Access::Write));
                counts[at] = live.with(written).with(always).general();
            }
        }
        Some(counts)
    }

    /// What an instruction gives a value. Of a call, all that it may.
    pub fn results(&self, at: usize) -> Vec<Register> {
        match self.calls.get(&at) {
            Some(call) => (0..255)
                .map(general)
                .filter(|&register| call.overwritten.has(register))
                .collect(),
            None => self.routine.instructions[at]
                .registers(Access::Write)
                .collect(),
        }
    }

    /// Whether it writes the register, and whether that ends the value before.
    fn writes(&self, at: usize, register: Register) -> (bool, bool) {
        let instruction = &self.routine.instructions[at];
        let writes = match instruction.is_call() {
            true => self
                .calls
                .get(&at)
                .is_some_and(|call| call.overwritten.has(register)),
            false => instruction
                .registers(Access::Write)
                .any(|own| own == register),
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
        is_passed
            || instruction
                .registers(Access::Read)
                .any(|own| own == register)
    }

    /// The instructions whose value instruction `at` may find in this register. `None` if that may
    /// come from the caller, or from too far.
    pub fn writers(&self, at: usize, register: Register) -> Option<Vec<usize>> {
        let (found, is_whole) = self.writers_within(at, register, REACH);
        is_whole.then_some(found)
    }

    fn writers_within(
        &self,
        at: usize,
        register: Register,
        mut reach: usize,
    ) -> (Vec<usize>, bool) {
        let (blocks, mut found, mut is_whole) = (&self.routine.blocks, Vec::new(), true);
        let (mut pending, mut seen) = (vec![(self.routine.block_index(at), at)], HashSet::new());
        'blocks: while let Some((block, end)) = pending.pop() {
            for earlier in (blocks[block].instructions.start..end).rev() {
                let Some(left) = reach.checked_sub(1) else {
                    return (found, false);
                };
                reach = left;
                let (writes, ends) = self.writes(earlier, register);
                found.extend((writes && !found.contains(&earlier)).then_some(earlier));
                if ends {
                    continue 'blocks;
                }
            }
            is_whole &= !self.predecessors[block].is_empty();
            let unseen = self.predecessors[block]
                .iter()
                .filter(|&&before| seen.insert(before));
            pending.extend(unseen.map(|&before| (before, blocks[before].instructions.end)));
        }
        (found, is_whole)
    }

    /// The instructions that may read what `at` puts into this register. `None` if they are too far.
    pub fn readers(&self, at: usize, register: Register) -> Option<Vec<usize>> {
        self.readers_within(at, register, REACH)
    }

    fn readers_within(
        &self,
        at: usize,
        register: Register,
        mut reach: usize,
    ) -> Option<Vec<usize>> {
        let (blocks, mut found) = (&self.routine.blocks, Vec::new());
        let (mut pending, mut seen) =
            (vec![(self.routine.block_index(at), at + 1)], HashSet::new());
        // What is passed by convention is read unseen, so a register that seems dead may not be.
        let is_tracked =
            Set::place(register).is_some() && self.routine.is_kernel && self.calls.is_empty();
        'blocks: while let Some((block, start)) = pending.pop() {
            for later in start..blocks[block].instructions.end {
                reach = reach.checked_sub(1)?;
                found.extend(self.reads(later, register).then_some(later));
                if self.writes(later, register).1 {
                    continue 'blocks;
                }
            }
            let onward = blocks[block]
                .successors
                .iter()
                .filter(|&&next| !is_tracked || self.live_in[next].has(register));
            pending.extend(
                onward
                    .filter(|&&next| seen.insert(next))
                    .map(|&next| (next, blocks[next].instructions.start)),
            );
        }
        Some(found)
    }

    /// The writers and the readers of the value that instruction `at` has in this register.
    pub fn life_of(&self, at: usize, register: Register, access: Access) -> [Vec<usize>; 2] {
        let mut reach = self.routine.instructions.len() * 2;
        let writers = match access {
            Access::Write => vec![at],
            Access::Read => self.writers_within(at, register, reach).0,
        };
        reach = REACH.max(reach / writers.len().max(1));
        let readers = writers
            .iter()
            .filter_map(|&writer| self.readers_within(writer, register, reach));
        let readers = readers
            .flatten()
            .chain((access == Access::Read).then_some(at))
            .collect();
        [writers, readers]
    }
}

/// A guarded write may leave the old value.
fn overwritten(instruction: &Instruction) -> Set {
    Set::of(
        instruction
            .registers(Access::Write)
            .filter(|_| !instruction.is_guarded()),
    )
}

fn live_before(instruction: &Instruction, after: Set) -> Set {
    after
        .without(overwritten(instruction))
        .with(Set::of(instruction.registers(Access::Read)))
}

fn calls(routine: &Routine) -> HashMap<usize, Call> {
    let by_convention = Set::of(SCRATCH.into_iter().flatten().map(general));
    let (mut calls, mut known) = (HashMap::new(), HashMap::new());
    for (at, instruction) in routine
        .instructions
        .iter()
        .enumerate()
        .filter(|(_, own)| own.is_call())
    {
        let target = instruction.targets().next();
        if target.is_some_and(|target| !routine.starts_function(target)) {
            continue;
        }
        let inner = target.filter(|&target| target > 0 && target < routine.instructions.len());
        let overwritten = inner.map_or(by_convention, |start| {
            *known.entry(start).or_insert_with(|| {
                let own = routine.instructions[routine.function_around(start).1].iter();
                Set::of(own.flat_map(|own| own.registers(Access::Write)))
            })
        });
        let callee = inner.map(|start| routine.block_index(start));
        calls.insert(
            at,
            Call {
                callee,
                overwritten,
            },
        );
    }
    calls
}
