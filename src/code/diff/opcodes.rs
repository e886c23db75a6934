//! Sums up the difference between two routines by opcode, loop by loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::align::AlignedPair;
use crate::code::{CodeLanguage, Instruction, Routine};

/// These modifiers make another instruction of an opcode: an access width or a state space.
#[rustfmt::skip]
const SASS_MODIFIERS: [&str; 3] = ["64", "128", "256"];
#[rustfmt::skip]
const PTX_MODIFIERS: [&str; 8] = ["global", "shared", "local", "const", "param", "v2", "v4", "v8"];

/// The opcodes whose counts differ in one loop, not counting its inner loops, or outside all loops.
#[derive(Clone, Debug)]
pub(crate) struct OpcodeChanges {
    /// The loop's number in the old and in the new routine, from 1. Both are `None` outside loops.
    pub loop_numbers: [Option<usize>; 2],
    pub depth: usize,
    /// The number of instructions before and after.
    pub sizes: [usize; 2],
    /// Each opcode with its growth, the largest change first.
    pub growth: Vec<(String, isize)>,
}

/// Returns the loops of the new routine, then the removed loops, and then the code outside loops.
pub(super) fn opcode_changes(routines: [&Routine; 2], pairs: &[AlignedPair]) -> Vec<OpcodeChanges> {
    let counts = routines.map(opcode_counts);
    let mut places = pair_loops(routines, pairs);
    places.push([None, None]);
    let mut all = Vec::new();
    for loops in places {
        let mut sizes = [0, 0];
        let mut growth: BTreeMap<&str, isize> = BTreeMap::new();
        for (side, sign) in [(0, -1), (1, 1)] {
            let is_present = loops[side].is_some() || loops == [None, None];
            let own = counts[side].get(&loops[side]).filter(|_| is_present);
            for (opcode, &count) in own.into_iter().flatten() {
                sizes[side] += count;
                *growth.entry(opcode).or_default() += sign * count as isize;
            }
        }
        growth.retain(|_, growth| *growth != 0);
        let mut growth = Vec::from_iter(growth.into_iter().map(|(it, n)| (it.to_owned(), n)));
        growth.sort_by_key(|&(_, growth)| Reverse((growth.abs(), growth)));
        let depth_on = |side: usize| Some(routines[side].loops[loops[side]?].depth);
        if !growth.is_empty() {
            all.push(OpcodeChanges {
                loop_numbers: loops.map(|index| Some(index? + 1)),
                depth: depth_on(1).or(depth_on(0)).unwrap_or(0),
                sizes,
                growth,
            });
        }
    }
    all
}

fn innermost_loop(routine: &Routine, instruction: usize) -> Option<usize> {
    routine.block_at(instruction)?.innermost_loop
}

fn opcode_counts(routine: &Routine) -> HashMap<Option<usize>, HashMap<String, usize>> {
    let mut counts: HashMap<_, HashMap<_, _>> = HashMap::new();
    for (index, instruction) in routine.body().iter().enumerate() {
        // A PTX routine also lists its signature and its declarations.
        if instruction.mnemonic().starts_with(char::is_alphabetic) {
            let own = counts.entry(innermost_loop(routine, index)).or_default();
            *own.entry(opcode_of(instruction, routine.language))
                .or_default() += 1;
        }
    }
    counts
}

fn opcode_of(instruction: &Instruction, language: CodeLanguage) -> String {
    let kept: &[&str] = match language {
        CodeLanguage::Sass => &SASS_MODIFIERS,
        CodeLanguage::Ptx => &PTX_MODIFIERS,
    };
    let mut opcode = instruction.mnemonic().to_owned();
    for modifier in instruction.modifiers().filter(|it| kept.contains(it)) {
        opcode.extend([".", modifier]);
    }
    opcode
}

/// Pairs the loops in order if both routines nest them alike, and otherwise by their aligned instructions.
fn pair_loops([old, new]: [&Routine; 2], pairs: &[AlignedPair]) -> Vec<[Option<usize>; 2]> {
    let depths = |routine: &Routine| Vec::from_iter(routine.loops.iter().map(|it| it.depth));
    if depths(old) == depths(new) {
        return Vec::from_iter((0..new.loops.len()).map(|index| [Some(index); 2]));
    }
    let mut shared: BTreeMap<(usize, usize), usize> = BTreeMap::new();
    for pair in pairs {
        if let Some(loops) = innermost_loop(old, pair.old).zip(innermost_loop(new, pair.new)) {
            *shared.entry(loops).or_default() += 1;
        }
    }
    let mut shared = Vec::from_iter(shared);
    shared.sort_by_key(|&(_, count)| Reverse(count));
    let mut places = Vec::from_iter((0..new.loops.len()).map(|index| [None, Some(index)]));
    let mut is_taken = vec![false; old.loops.len()];
    for ((before, after), _) in shared {
        if !is_taken[before] && places[after][0].is_none() {
            is_taken[before] = true;
            places[after][0] = Some(before);
        }
    }
    let removed = (0..old.loops.len()).filter(|&index| !is_taken[index]);
    places.extend(removed.map(|index| [Some(index), None]));
    places
}
