//! Aligns two routines, so that one added instruction shows as one line of the diff.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

use super::renaming::shape;
use crate::code::{Access, Instruction, Meaning, Routine};

/// After this time the alignment becomes coarser, but it is never wrong.
const TIME_PER_FUNCTION: Duration = Duration::from_secs(2);

/// An old and a new instruction that correspond to each other.
pub(super) struct Pair {
    pub old: usize,
    pub new: usize,
    /// If this is false, the two instructions share only their opcode.
    pub has_same_shape: bool,
    /// The indices of the terms that read a different value, or that branch to a different target.
    pub rewired: Vec<usize>,
}

/// The instruction that last wrote a register in text order, and which of its results that is.
type Definition = Option<(usize, usize)>;

/// Returns the pairs in ascending order.
pub(super) fn align(old: &Routine, new: &Routine) -> Vec<Pair> {
    let bodies = [old.body(), new.body()];
    let origins = bodies.map(origins);
    // Terms are paired by index, and malformed text can give equal shapes different term counts.
    let shape_key = |instruction: &Instruction| hash((shape(instruction), instruction.terms.len()));
    let shapes: [Vec<_>; 2] = bodies.map(|body| body.iter().map(shape_key).collect());
    let ancestries = [0, 1]
        .map(|side| with_sources(&with_sources(&shapes[side], &origins[side]), &origins[side]));
    let opcodes: [Vec<_>; 2] =
        bodies.map(|body| body.iter().map(|it| hash(it.mnemonic())).collect());

    // Each round aligns the gaps that the previous, stricter round has left.
    let deadline = Some(Instant::now() + TIME_PER_FUNCTION);
    let mut gaps = vec![(0..bodies[0].len(), 0..bodies[1].len())];
    let mut pairs = Vec::new();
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
    let alike: Vec<_> = pairs.iter().copied().filter(is_alike).collect();
    let describe = |pair: (usize, usize)| {
        let (before, after) = (&bodies[0][pair.0], &bodies[1][pair.1]);
        let terms = (0..before.terms.len()).filter(|_| is_alike(&pair));
        let rewired =
            terms.filter(
                |&term| match (before.terms[term].meaning, after.terms[term].meaning) {
                    (Meaning::Target(from), Meaning::Target(to)) => {
                        !is_same_target(&alike, from, to)
                    }
                    _ => !is_same_value(&alike, origins[0][pair.0][term], origins[1][pair.1][term]),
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

/// Returns the definition that each term of each instruction reads.
fn origins(body: &[Instruction]) -> Vec<Vec<Definition>> {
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

/// Mixes in the keys of each instruction's inputs, to distinguish otherwise equal instructions.
fn with_sources(keys: &[u64], origins: &[Vec<Definition>]) -> Vec<u64> {
    let mix = |own: u64, origins: &Vec<Definition>| {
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

fn is_same_target(alike: &[(usize, usize)], old: usize, new: usize) -> bool {
    alike.partition_point(|pair| pair.0 < old) == alike.partition_point(|pair| pair.1 < new)
}

/// A use does not count as changed just because its value comes from an added or a changed line.
fn is_same_value(alike: &[(usize, usize)], old: Definition, new: Definition) -> bool {
    let Some(((old, old_result), (new, new_result))) = old.zip(new) else {
        return true;
    };
    let before = alike.binary_search_by_key(&old, |pair| pair.0);
    let after = alike.binary_search_by_key(&new, |pair| pair.1);
    before.is_err() || after.is_err() || (before == after && old_result == new_result)
}
