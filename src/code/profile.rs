//! Static counts for a SASS routine: its instruction mix, its loops and its source lines.

use std::collections::BTreeMap;

use super::{CodeLoop, CodeSourceLine, Instruction, OpcodeClass, Routine};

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
    pub offset: u32,
    /// The source line of the loop's backward branch.
    pub source_line: Option<CodeSourceLine>,
    pub mix: InstructionMix,
    /// This is true for a loop in a slow path of the math library.
    pub is_cold: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineCost {
    pub instructions: usize,
    pub spill_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LineProfile {
    pub exclusive: LineCost,
    /// The cost of the line including the code that was inlined into it.
    pub inclusive: LineCost,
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
        let describe = |cycle: &CodeLoop| {
            let header = routine.blocks[cycle.header].instructions.start;
            LoopProfile {
                depth: cycle.depth,
                offset: routine.instructions[header].offset,
                source_line: place_of(routine.back_edge(cycle)),
                mix: InstructionMix::of_loop(routine, cycle),
                is_cold: is_cold[header],
            }
        };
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
            loops: routine.loops.iter().map(describe).collect(),
            lines: lines(routine),
            peak,
        }
    }

    /// Guesses the hottest loop without running the code: the largest of the most deeply nested.
    pub fn hottest_loop(&self) -> Option<&LoopProfile> {
        let hot = self.loops.iter().filter(|cycle| !cycle.is_cold);
        hot.max_by_key(|cycle| (cycle.depth, cycle.mix.instructions))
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
            if places[..level].contains(place) {
                continue;
            }
            let line = lines.entry(place.clone()).or_default();
            for instruction in run {
                line.inclusive.add(instruction);
                if level == 0 {
                    line.exclusive.add(instruction);
                }
            }
        }
    }
    lines
}
