//! Double arithmetic that only a constant without its `f` has brought about.
//!
//! From each widened float, this follows the values both ways. If any double comes from memory or a
//! parameter, leaves, or is carried around a loop, then doubles were meant.

use std::collections::{BTreeSet, HashSet};

use super::{Finding, Pattern};
use crate::code::{Access, Class, Instruction, RegisterClass, Values};

/// No one expression takes more instructions.
const LARGEST_WEB: usize = 400;
/// More operations than these are a library function.
const MOST_PLAIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// It makes a double of a float or an integer.
    Source,
    /// It makes something else of a double.
    Sink,
    Arithmetic,
    /// It moves or alters a half of a double, or is a slow path.
    Plumbing,
    Constant,
}

pub(super) fn find(values: &Values, is_cold: &[bool]) -> Vec<Finding> {
    let (mut seen, mut findings) = (HashSet::new(), Vec::new());
    for (at, instruction) in values.routine.body().iter().enumerate() {
        if instruction.text[instruction.opcode.clone()].starts_with("F2F.F64.F32")
            && !is_cold[at]
            && !seen.contains(&at)
        {
            let mut web = Web {
                values,
                is_cold,
                members: BTreeSet::from([at]),
            };
            let is_closed = web.grow(at).is_some();
            findings.extend(is_closed.then(|| web.finding()).flatten());
            seen.extend(web.members);
        }
    }
    findings
}

/// The instructions that one computation in double is made of.
struct Web<'a> {
    values: &'a Values<'a>,
    is_cold: &'a [bool],
    members: BTreeSet<usize>,
}

impl Web<'_> {
    fn instruction(&self, at: usize) -> &Instruction {
        &self.values.routine.instructions[at]
    }

    /// `None` for one that takes a double in or out.
    fn part(&self, at: usize) -> Option<Part> {
        let instruction = self.instruction(at);
        let reads = || instruction.registers(Access::Read).next().is_some();
        let opcode = &instruction.text[instruction.opcode.clone()];
        match Class::of(instruction.mnemonic()) {
            Class::Conversion if opcode.starts_with("F2F.F64") || opcode.starts_with("I2F") => {
                Some(Part::Source)
            }
            Class::Conversion => Some(Part::Sink),
            _ if instruction.text.contains("c[0x0]") => None,
            Class::Double => Some(Part::Arithmetic),
            Class::Constant | Class::Move | Class::Integer | Class::Half
                if !reads() && !opcode.starts_with("S2") =>
            {
                Some(Part::Constant)
            }
            Class::Move | Class::Integer | Class::Float | Class::Special
                if reads() || opcode.starts_with("MUFU") =>
            {
                Some(Part::Plumbing)
            }
            _ if instruction.is_call()
                && instruction
                    .targets()
                    .any(|target| self.is_cold.get(target) == Some(&true)) =>
            {
                Some(Part::Plumbing)
            }
            _ => None,
        }
    }

    fn inputs(&self, at: usize) -> Option<Vec<usize>> {
        let read = self.instruction(at).registers(Access::Read);
        let read = read.filter(|register| {
            matches!(
                register.class,
                RegisterClass::General | RegisterClass::Uniform
            )
        });
        let writers = read.map(|register| self.values.writers(at, register));
        Some(writers.collect::<Option<Vec<_>>>()?.concat())
    }

    fn outputs(&self, at: usize) -> Option<Vec<usize>> {
        let written = self
            .values
            .results(at)
            .into_iter()
            .filter(|register| register.class == RegisterClass::General);
        let readers = written.map(|register| self.values.readers(at, register));
        Some(readers.collect::<Option<Vec<_>>>()?.concat())
    }

    /// `None` if doubles were meant, or it cannot be told.
    fn grow(&mut self, start: usize) -> Option<()> {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            let (part, mut neighbours) = (self.part(at)?, Vec::new());
            if !matches!(part, Part::Source | Part::Constant) {
                neighbours = self.inputs(at)?;
                let is_carried = |&input: &usize| {
                    input >= at
                        && self.part(input) != Some(Part::Constant)
                        && self.values.routine.loop_at(at).is_some()
                };
                if neighbours.iter().any(is_carried) {
                    return None;
                }
            }
            if !matches!(part, Part::Sink | Part::Constant) {
                neighbours.extend(self.outputs(at)?);
            }
            pending.extend(
                neighbours
                    .into_iter()
                    .filter(|&next| self.members.insert(next)),
            );
            if self.members.len() > LARGEST_WEB {
                return None;
            }
        }
        Some(())
    }

    /// Whether a constant comes in with this operation, and whether an earlier one feeds it.
    fn feeding(&self, at: usize) -> (bool, bool) {
        let instruction = self.instruction(at);
        let is_literal = |place: usize| {
            let operand = instruction.operand(place).trim_start_matches(['-', '|']);
            operand.starts_with(|first: char| first.is_ascii_digit() || first == 'c')
        };
        // The compiler writes `2.0 * x` as `x + x`.
        let doubles = instruction.mnemonic() == "DADD"
            && instruction.operand(1).split('.').next() == instruction.operand(2).split('.').next();
        let parts = Vec::from_iter(
            self.inputs(at)
                .into_iter()
                .flatten()
                .filter_map(|input| self.part(input)),
        );
        let has_constant = doubles
            || (1..instruction.operands.len()).any(is_literal)
            || parts.contains(&Part::Constant);
        (
            has_constant,
            parts.contains(&Part::Arithmetic) || parts.contains(&Part::Plumbing),
        )
    }

    /// Two floats are combined in double only on purpose, so each first operation must have a constant.
    fn finding(&self) -> Option<Finding> {
        let of_part = |part| {
            self.members
                .iter()
                .copied()
                .filter(move |&at| self.part(at) == Some(part))
        };
        let operations = Vec::from_iter(of_part(Part::Arithmetic));
        let feeding = Vec::from_iter(operations.iter().map(|&at| self.feeding(at)));
        let first = feeding.iter().position(|&(has_constant, _)| has_constant)?;
        let is_library =
            |at: usize| self.instruction(at).is_call() || self.instruction(at).mnemonic() == "MUFU";
        let is_plain = operations.len() <= MOST_PLAIN * of_part(Part::Sink).count().max(1)
            && !of_part(Part::Plumbing).any(is_library);
        let mut at = operations;
        at.swap(0, first);
        at.extend(of_part(Part::Source).chain(of_part(Part::Sink)));
        (!feeding.contains(&(false, false))).then_some(Finding {
            pattern: Pattern::Double { is_plain },
            at,
        })
    }
}
