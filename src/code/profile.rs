//! Static counts for a SASS routine: its instruction mix, its loops and its source lines.

use std::collections::BTreeMap;

use super::loop_work::loop_weights;
use super::{
    CodeLoop, CodeSourceLine, Instruction, LoopWeight, LoopWork, OpcodeClass, Routine,
    is_issue_loop, is_spin_wait, main_loop,
};

/// A line with this share of its only caller's instructions adds nothing to what the caller shows.
const WRAPPED_PERCENT: usize = 90;

#[derive(Clone, Debug, Default)]
pub(crate) struct InstructionMix {
    pub instructions: usize,
    /// The count of each mnemonic, without modifiers.
    pub opcodes: BTreeMap<String, usize>,
    /// The number of instructions that ptxas marked as spills, and the bytes that they move.
    pub spills: usize,
    pub spill_stores: u32,
    pub spill_loads: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct LoopProfile {
    pub depth: usize,
    /// The offset of the loop's header.
    pub offset: u32,
    /// The source line of the loop's backward branch.
    pub source_line: Option<CodeSourceLine>,
    pub mix: InstructionMix,
    pub work: LoopWork,
    /// This is true for a loop in a slow path of the math library.
    pub is_cold: bool,
    pub is_spin_wait: bool,
    pub is_issue_loop: bool,
    /// A slow path, a spin-wait and an issue loop have no weight.
    pub weight: Option<LoopWeight>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineCost {
    pub instructions: usize,
    pub spill_bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct LineProfile {
    pub exclusive: LineCost,
    /// The cost of the line including the code that was inlined into it.
    pub inclusive: LineCost,
    /// The line that this one was inlined into, if all its code was inlined into the same.
    only_caller: Option<CodeSourceLine>,
}

/// One of a function's heaviest lines.
pub(crate) struct HeavyLine<'a> {
    pub place: &'a CodeSourceLine,
    pub cost: LineCost,
    /// The end of the chain of wrappers that the line calls, if nearly all its code is from there.
    pub innermost: Option<&'a CodeSourceLine>,
}

#[derive(Clone, Debug)]
pub(crate) struct RegisterPeak {
    pub registers: u16,
    pub offset: u32,
    pub source_line: Option<CodeSourceLine>,
}

#[derive(Clone, Debug)]
pub(crate) struct RoutineProfile {
    pub mix: InstructionMix,
    pub loops: Vec<LoopProfile>,
    pub main_loop_index: Option<usize>,
    pub lines: BTreeMap<CodeSourceLine, LineProfile>,
    pub peak: Option<RegisterPeak>,
}

impl InstructionMix {
    pub fn of<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Self {
        let mut mix = Self::default();
        let mut opcodes: BTreeMap<&str, usize> = BTreeMap::new();
        for instruction in instructions {
            mix.instructions += 1;
            *opcodes.entry(instruction.mnemonic()).or_default() += 1;
            if instruction.is_spill {
                mix.spills += 1;
                match instruction.mnemonic() {
                    "STL" => mix.spill_stores += instruction.bytes_moved(),
                    _ => mix.spill_loads += instruction.bytes_moved(),
                }
            }
        }
        for (name, count) in opcodes {
            mix.opcodes.insert(name.to_owned(), count);
        }
        mix
    }

    pub fn of_loop(routine: &Routine, cycle: &CodeLoop) -> Self {
        Self::of(
            routine
                .loop_instructions(cycle)
                .map(|at| &routine.instructions[at]),
        )
    }

    pub fn count(&self, mnemonic: &str) -> usize {
        self.opcodes.get(mnemonic).copied().unwrap_or(0)
    }

    /// Returns the count of each opcode, the most frequent first.
    pub fn by_opcode(&self) -> Vec<(&str, usize)> {
        ranked(self.opcodes.iter().map(|(name, &count)| (&**name, count)))
    }

    pub fn by_class(&self) -> Vec<(OpcodeClass, usize)> {
        let mut classes = BTreeMap::new();
        for (name, count) in &self.opcodes {
            *classes.entry(OpcodeClass::of(name)).or_default() += count;
        }
        ranked(classes)
    }

    pub fn unknown_opcodes(&self) -> Vec<&str> {
        let names = self.opcodes.keys().map(String::as_str);
        names
            .filter(|name| OpcodeClass::of(name) == OpcodeClass::Unknown)
            .collect()
    }

    /// Counts the loads and stores of local memory that are not spills.
    pub fn other_local_accesses(&self) -> usize {
        (self.count("LDL") + self.count("STL")).saturating_sub(self.spills)
    }
}

fn ranked<T>(counts: impl IntoIterator<Item = (T, usize)>) -> Vec<(T, usize)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

impl LineCost {
    pub fn add(&mut self, instruction: &Instruction) {
        self.instructions += 1;
        if instruction.is_spill {
            self.spill_bytes += instruction.bytes_moved();
        }
    }
}

impl RoutineProfile {
    pub fn new(routine: &Routine, live: Option<&[u16]>, is_cold: &[bool]) -> Self {
        let place_of = |at: usize| routine.instructions[at].source_lines.first().cloned();
        let mut loops = Vec::new();
        for (index, weight) in loop_weights(routine, is_cold).into_iter().enumerate() {
            let cycle = &routine.loops[index];
            let header = routine.loop_header(cycle);
            loops.push(LoopProfile {
                depth: cycle.depth,
                offset: routine.instructions[header].offset,
                source_line: place_of(routine.back_edge(cycle)),
                mix: InstructionMix::of_loop(routine, cycle),
                work: LoopWork::of(routine, index),
                is_cold: is_cold[header],
                is_spin_wait: is_spin_wait(routine, cycle),
                is_issue_loop: is_issue_loop(routine, cycle),
                weight,
            });
        }
        let peak = live.and_then(|live| {
            let at = (0..routine.body().len()).rev().max_by_key(|&at| live[at])?;
            Some(RegisterPeak {
                registers: live[at],
                offset: routine.instructions[at].offset,
                source_line: place_of(at),
            })
        });
        // The trailing NOPs are only padding.
        let mut instructions = routine.instructions.iter();
        let last = instructions.rposition(|it| it.mnemonic() != "NOP");
        let end = last.map_or(0, |last| last + 1);
        Self {
            mix: InstructionMix::of(routine.instructions[..end].iter()),
            loops,
            main_loop_index: main_loop(routine, is_cold),
            lines: lines(routine),
            peak,
        }
    }

    pub fn main_loop(&self) -> Option<&LoopProfile> {
        self.loops.get(self.main_loop_index?)
    }

    /// Returns the lines with the most instructions, in source order. A chain of inlined wrappers
    /// counts once, at its outermost line.
    pub fn heaviest_lines(&self, limit: usize) -> Vec<HeavyLine<'_>> {
        let mut wrapped_by = BTreeMap::new();
        let mut heaviest = Vec::new();
        for (place, line) in &self.lines {
            let caller = line.only_caller.as_ref();
            match caller.and_then(|caller| self.lines.get_key_value(caller)) {
                Some((caller, whole))
                    if line.inclusive.instructions * 100
                        >= whole.inclusive.instructions * WRAPPED_PERCENT =>
                {
                    wrapped_by.insert(caller, place);
                }
                _ => heaviest.push(HeavyLine {
                    place,
                    cost: line.inclusive,
                    innermost: None,
                }),
            }
        }
        heaviest.sort_by_key(|line| std::cmp::Reverse(line.cost.instructions));
        heaviest.truncate(limit);
        heaviest.sort_by_key(|line| line.place);
        for line in &mut heaviest {
            while let Some(inner) = wrapped_by.remove(line.innermost.unwrap_or(line.place)) {
                line.innermost = Some(inner);
            }
        }
        heaviest
    }
}

fn lines(routine: &Routine) -> BTreeMap<CodeSourceLine, LineProfile> {
    let mut lines = BTreeMap::<CodeSourceLine, LineProfile>::new();
    let body = routine.body();
    for run in
        body.chunk_by(|one, next| std::sync::Arc::ptr_eq(&one.source_lines, &next.source_lines))
    {
        let places = &run[0].source_lines;
        for (level, place) in places.iter().enumerate() {
            // A line that is in the chain twice counts at its outermost call.
            if places[level + 1..].contains(place) {
                continue;
            }
            let line = lines.entry(place.clone()).or_default();
            let caller = places.get(level + 1);
            if line.inclusive.instructions == 0 {
                line.only_caller = caller.cloned();
            } else if line.only_caller.as_ref() != caller {
                line.only_caller = None;
            }
            for instruction in run {
                line.inclusive.add(instruction);
                if *place == places[0] {
                    line.exclusive.add(instruction);
                }
            }
        }
    }
    lines
}
