//! Aligns two routines, so that one added instruction shows as one line of the diff.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_deadline};

use super::renaming::shape;
use crate::code::{Instruction, RegisterAccess, Routine, TermMeaning};

/// After this time the alignment becomes coarser, but it is never wrong.
const TIME_PER_FUNCTION: Duration = Duration::from_secs(2);

/// An old and a new instruction that correspond to each other.
pub(super) struct AlignedPair {
    pub old: usize,
    pub new: usize,
    /// If this is false, the two instructions share only their opcode.
    pub has_same_shape: bool,
    /// The indices of the terms that read a different value, or that branch to a different target.
    pub changed_terms: Vec<usize>,
}

/// The instruction that last wrote a register in text order, and which of its results that is.
type Definition = Option<(usize, usize)>;

/// Returns the pairs in ascending order.
pub(super) fn align(old: &Routine, new: &Routine) -> Vec<AlignedPair> {
    let bodies = [old.body(), new.body()];
    let definitions = bodies.map(reaching_definitions);
    // Terms are paired by index, and malformed text can give equal shapes different term counts.
    let shape_key = |instruction: &Instruction| hash((shape(instruction), instruction.terms.len()));
    let shapes: [Vec<_>; 2] = bodies.map(|body| body.iter().map(shape_key).collect());
    let dependency_keys = [0, 1].map(|side| {
        with_inputs(
            &with_inputs(&shapes[side], &definitions[side]),
            &definitions[side],
        )
    });
    let opcodes: [Vec<_>; 2] =
        bodies.map(|body| body.iter().map(|it| hash(it.mnemonic())).collect());

    // Each round aligns the gaps that the previous, stricter round has left.
    let deadline = Some(Instant::now() + TIME_PER_FUNCTION);
    let mut gaps = vec![(0..bodies[0].len(), 0..bodies[1].len())];
    let mut pairs = Vec::new();
    for [old_keys, new_keys] in [&dependency_keys, &shapes, &opcodes] {
        for (before, after) in std::mem::take(&mut gaps) {
            let operations = capture_diff_deadline(
                Algorithm::Myers,
                old_keys,
                before,
                new_keys,
                after,
                deadline,
            );
            for operation in operations {
                let (before, after) = (operation.old_range(), operation.new_range());
                match operation {
                    DiffOp::Equal { .. } => pairs.extend(before.zip(after)),
                    DiffOp::Replace { .. } => gaps.push((before, after)),
                    DiffOp::Insert { .. } | DiffOp::Delete { .. } => {}
                }
            }
        }
    }
    pairs.sort_unstable();

    let is_alike = |&(before, after): &(usize, usize)| shapes[0][before] == shapes[1][after];
    let alike: Vec<_> = pairs.iter().copied().filter(is_alike).collect();
    let described = pairs.iter().map(|&(old, new)| {
        let has_same_shape = is_alike(&(old, new));
        let (before, after) = (&bodies[0][old].terms, &bodies[1][new].terms);
        let is_same = |term: usize| match (before[term].meaning, after[term].meaning) {
            (TermMeaning::Target(from), TermMeaning::Target(to)) => {
                is_same_target(&alike, from, to)
            }
            _ => is_same_value(&alike, definitions[0][old][term], definitions[1][new][term]),
        };
        let changed_terms = (0..before.len()).filter(|&term| has_same_shape && !is_same(term));
        AlignedPair {
            old,
            new,
            has_same_shape,
            changed_terms: changed_terms.collect(),
        }
    });
    described.collect()
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Returns the definition that each term of each instruction reads.
fn reaching_definitions(body: &[Instruction]) -> Vec<Vec<Definition>> {
    let mut writers = HashMap::new();
    let mut all = Vec::with_capacity(body.len());
    for (at, instruction) in body.iter().enumerate() {
        let definitions = instruction.terms.iter().map(|term| {
            let register = term.registers(RegisterAccess::Read).next()?;
            writers.get(&register).copied()
        });
        all.push(definitions.collect());
        for (result, register) in instruction.registers(RegisterAccess::Write).enumerate() {
            writers.insert(register, (at, result));
        }
    }
    all
}

/// Mixes in the keys of each instruction's inputs, to distinguish otherwise equal instructions.
fn with_inputs(keys: &[u64], definitions: &[Vec<Definition>]) -> Vec<u64> {
    let mixed = keys.iter().zip(definitions).map(|(&key, definitions)| {
        let inputs = definitions.iter().flatten();
        inputs.fold(key, |mixed, &(at, result)| hash((mixed, keys[at], result)))
    });
    mixed.collect()
}

fn is_same_target(alike: &[(usize, usize)], old: usize, new: usize) -> bool {
    alike.partition_point(|pair| pair.0 < old) == alike.partition_point(|pair| pair.1 < new)
}

/// Returns true if two uses read the same value, or if either reads an added or a changed line.
fn is_same_value(alike: &[(usize, usize)], old: Definition, new: Definition) -> bool {
    let Some(((old, old_result), (new, new_result))) = old.zip(new) else {
        return true;
    };
    let before = alike.binary_search_by_key(&old, |pair| pair.0);
    let after = alike.binary_search_by_key(&new, |pair| pair.1);
    before.is_err() || after.is_err() || (before == after && old_result == new_result)
}
