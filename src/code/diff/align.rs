//! Lining up two routines, so that one added instruction reads as one line.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

use super::renaming::shape;
use crate::code::{Access, Instruction, Meaning, Routine};

/// Past this the alignment is coarser, never wrong.
const TIME_PER_FUNCTION: Duration = Duration::from_secs(2);

/// Two instructions that stand for each other.
pub(super) struct Pair {
    pub old: usize,
    pub new: usize,
    /// Otherwise they only have the same opcode.
    pub has_same_shape: bool,
    /// The indices of the terms whose values come from elsewhere, or that lead elsewhere.
    pub rewired: Vec<usize>,
}

/// The instruction that last wrote a register, going by the order of the text, and which of its
/// results that is.
type Origin = Option<(usize, usize)>;

/// In rising order.
pub(super) fn align(old: &Routine, new: &Routine) -> Vec<Pair> {
    let bodies = [old.body(), new.body()];
    let origins = bodies.map(origins);
    // Terms are paired by their index, and odd text can give one shape to more or fewer of them.
    let shape_key = |instruction: &Instruction| hash((shape(instruction), instruction.terms.len()));
    let shapes = bodies.map(|body| Vec::from_iter(body.iter().map(shape_key)));
    let ancestries = [0, 1]
        .map(|side| with_sources(&with_sources(&shapes[side], &origins[side]), &origins[side]));
    let opcodes = bodies
        .map(|body| Vec::from_iter(body.iter().map(|instruction| hash(instruction.mnemonic()))));

    // Each round works on the gaps that the stricter one before it has left.
    let deadline = Some(Instant::now() + TIME_PER_FUNCTION);
    let (mut gaps, mut pairs) = (vec![(0..bodies[0].len(), 0..bodies[1].len())], Vec::new());
    for [old_keys, new_keys] in [&ancestries, &shapes, &opcodes] {
        for (before, after) in std::mem::take(&mut gaps) {
            for operation in similar::capture_diff_deadline(
                Algorithm::Myers,
                old_keys,
                before,
                new_keys,
                after,
                deadline,
            ) {
                match operation {
                    DiffOp::Equal { .. } => {
                        pairs.extend(operation.old_range().zip(operation.new_range()))
                    }
                    DiffOp::Replace { .. } => {
                        gaps.push((operation.old_range(), operation.new_range()))
                    }
                    DiffOp::Insert { .. } | DiffOp::Delete { .. } => {}
                }
            }
        }
    }
    pairs.sort_unstable();

    let is_alike = |&(before, after): &(usize, usize)| shapes[0][before] == shapes[1][after];
    let alike = Vec::from_iter(pairs.iter().copied().filter(is_alike));
    let describe = |pair: (usize, usize)| {
        let (before, after) = (&bodies[0][pair.0], &bodies[1][pair.1]);
        let terms = (0..before.terms.len()).filter(|_| is_alike(&pair));
        let rewired =
            terms.filter(
                |&term| match (before.terms[term].meaning, after.terms[term].meaning) {
                    (Meaning::Target(from), Meaning::Target(to)) => {
                        !lead_to_one_place(&alike, from, to)
                    }
                    _ => {
                        !hold_one_value(&alike, origins[0][pair.0][term], origins[1][pair.1][term])
                    }
                },
            );
        Pair {
            old: pair.0,
            new: pair.1,
            has_same_shape: is_alike(&pair),
            rewired: rewired.collect(),
        }
    };
    pairs.iter().copied().map(describe).collect()
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// For each term of each instruction.
fn origins(body: &[Instruction]) -> Vec<Vec<Origin>> {
    let mut writers = HashMap::new();
    let mut all = Vec::with_capacity(body.len());
    for (at, instruction) in body.iter().enumerate() {
        let reads = instruction
            .terms
            .iter()
            .map(|term| term.registers(Access::Read).next());
        all.push(
            reads
                .map(|register| writers.get(&register?).copied())
                .collect(),
        );
        writers.extend(
            instruction
                .registers(Access::Write)
                .zip((0..).map(|result| (at, result))),
        );
    }
    all
}

/// Keys that also tell apart equal instructions whose operands come from unequal ones.
fn with_sources(keys: &[u64], origins: &[Vec<Origin>]) -> Vec<u64> {
    let mix = |own: u64, origins: &Vec<Origin>| {
        origins
            .iter()
            .flatten()
            .fold(own, |mixed, &(at, result)| hash((mixed, keys[at], result)))
    };
    keys.iter()
        .zip(origins)
        .map(|(&own, origins)| mix(own, origins))
        .collect()
}

fn lead_to_one_place(alike: &[(usize, usize)], old: usize, new: usize) -> bool {
    alike.partition_point(|pair| pair.0 < old) == alike.partition_point(|pair| pair.1 < new)
}

/// A value that only an added or a changed line makes is no change of the line that uses it.
fn hold_one_value(alike: &[(usize, usize)], old: Origin, new: Origin) -> bool {
    let Some(((old, old_result), (new, new_result))) = old.zip(new) else {
        return true;
    };
    let before = alike.binary_search_by_key(&old, |pair| pair.0);
    let after = alike.binary_search_by_key(&new, |pair| pair.1);
    before.is_err() || after.is_err() || (before == after && old_result == new_result)
}
