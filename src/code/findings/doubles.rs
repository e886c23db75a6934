//! Finds double-precision arithmetic that is caused only by a constant without the suffix `f`.
//!
//! The rule follows values forwards and backwards from each widened float. If any double comes from
//! memory or a parameter, escapes, or is carried around a loop, then the doubles are intentional.

use std::collections::{BTreeSet, HashSet};

use super::{CodeFinding, RoutineFacts, SlowPattern, is_library};
use crate::code::{Instruction, OpcodeClass, Register, RegisterAccess, RegisterClass};

/// No single expression takes more instructions than this.
const MAX_EXPRESSION_SIZE: usize = 400;
/// More operations per result than this indicate a library function.
const MAX_USER_OPERATIONS: usize = 8;

const POWER_WEIGHT: f64 = 512.0;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The instruction converts a float or an integer to a double.
    Source,
    /// The instruction converts a double to another type.
    Sink,
    Arithmetic,
    /// The instruction moves or alters one half of a double, or calls a slow path.
    Transfer,
    Constant,
}

pub(super) fn find(facts: &RoutineFacts) -> Vec<CodeFinding> {
    let labels = &facts.routine.labels;
    let has_trigonometry = labels.iter().any(|it| it.name.contains("trig_reduction"));
    let mut seen = HashSet::new();
    let mut findings = Vec::new();
    for (at, instruction) in facts.instructions() {
        let opcode = instruction.opcode_text();
        let is_small_integer =
            opcode.starts_with("I2F.F64") && !opcode.ends_with("S64") && !opcode.ends_with("U64");
        if (opcode.starts_with("F2F.F64.F32") || is_small_integer) && !seen.contains(&at) {
            let mut expression = DoubleExpression {
                facts,
                has_trigonometry,
                members: BTreeSet::from([at]),
            };
            if expression.grow(at).is_some() {
                findings.extend(expression.finding());
            }
            seen.extend(expression.members);
        }
    }
    findings
}

/// The instructions of one double-precision computation.
struct DoubleExpression<'a> {
    facts: &'a RoutineFacts<'a>,
    /// `sin` and `cos` load their coefficients from a table.
    has_trigonometry: bool,
    members: BTreeSet<usize>,
}

impl DoubleExpression<'_> {
    fn instruction(&self, at: usize) -> &Instruction {
        &self.facts.values.routine.instructions[at]
    }

    /// Returns `None` for an instruction through which a double enters or escapes.
    fn role(&self, at: usize) -> Option<Role> {
        let instruction = self.instruction(at);
        let reads = || instruction.registers(RegisterAccess::Read).next().is_some();
        let opcode = instruction.opcode_text();
        match OpcodeClass::of(instruction.mnemonic()) {
            OpcodeClass::Conversion
                if opcode.starts_with("F2F.F64") || opcode.starts_with("I2F") =>
            {
                Some(Role::Source)
            }
            OpcodeClass::Conversion => Some(Role::Sink),
            _ if instruction.text.contains("c[0x0]") => None,
            _ if self.has_trigonometry && is_table_load(instruction) => Some(Role::Constant),
            OpcodeClass::Double => Some(Role::Arithmetic),
            OpcodeClass::Constant
            | OpcodeClass::Move
            | OpcodeClass::Integer
            | OpcodeClass::Half
                if !reads() && !opcode.starts_with("S2") =>
            {
                Some(Role::Constant)
            }
            OpcodeClass::Move
            | OpcodeClass::Integer
            | OpcodeClass::Float
            | OpcodeClass::Special
                if reads() || opcode.starts_with("MUFU") =>
            {
                Some(Role::Transfer)
            }
            _ if instruction.is_call() && self.facts.routine.callee(at).is_some_and(is_library) => {
                Some(Role::Transfer)
            }
            _ => None,
        }
    }

    fn inputs(&self, at: usize) -> Option<Vec<usize>> {
        let read = self.instruction(at).registers(RegisterAccess::Read);
        let read = read.filter(Register::holds_data);
        let writers = read.map(|register| self.facts.values.writers(at, register));
        Some(writers.collect::<Option<Vec<_>>>()?.concat())
    }

    fn outputs(&self, at: usize) -> Option<Vec<usize>> {
        let written = self.facts.values.results(at).into_iter();
        let written = written.filter(|register| register.class == RegisterClass::General);
        let readers = written.map(|register| self.facts.values.readers(at, register));
        Some(readers.collect::<Option<Vec<_>>>()?.concat())
    }

    /// Adds all connected instructions. Returns `None` if the doubles are intentional, or may be.
    fn grow(&mut self, start: usize) -> Option<()> {
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            let role = self.role(at)?;
            let mut neighbours = Vec::new();
            if !matches!(role, Role::Source | Role::Constant) {
                neighbours = self.inputs(at)?;
                let is_carried = |&input: &usize| {
                    input >= at
                        && self.role(input) != Some(Role::Constant)
                        && self.facts.values.routine.loop_at(at).is_some()
                };
                if neighbours.iter().any(is_carried) {
                    return None;
                }
            }
            if !matches!(role, Role::Sink | Role::Constant) {
                neighbours.extend(self.outputs(at)?);
            }
            neighbours.retain(|&next| self.members.insert(next));
            pending.extend(neighbours);
            if self.members.len() > MAX_EXPRESSION_SIZE {
                return None;
            }
        }
        Some(())
    }

    /// Returns whether the operation has a constant operand, and whether another one feeds it.
    fn input_kinds(&self, at: usize) -> (bool, bool) {
        let instruction = self.instruction(at);
        let is_literal = |index: usize| {
            let operand = instruction.operand(index).trim_start_matches(['-', '|']);
            operand.starts_with(|first: char| first.is_ascii_digit() || "c+IQ".contains(first))
        };
        // The compiler writes `2.0 * x` as `x + x`.
        let adds_to_itself = instruction.mnemonic() == "DADD"
            && instruction.operand(1).split('.').next() == instruction.operand(2).split('.').next();
        let inputs = self.inputs(at).unwrap_or_default();
        let roles: Vec<_> = inputs.iter().filter_map(|&it| self.role(it)).collect();
        let has_constant = adds_to_itself
            || (1..instruction.operands.len()).any(is_literal)
            || roles.contains(&Role::Constant);
        let is_fed = roles.contains(&Role::Arithmetic) || roles.contains(&Role::Transfer);
        (has_constant, is_fed)
    }

    /// Reports the expression only if each first operation has a constant operand. Combining two
    /// floats as doubles is deliberate.
    fn finding(&self) -> Option<CodeFinding> {
        let with_role = |role| {
            let members = self.members.iter().copied();
            members.filter(move |&at| self.role(at) == Some(role))
        };
        let mut conversions = with_role(Role::Source).chain(with_role(Role::Sink));
        conversions.find(|&at| self.instruction(at).mnemonic() == "F2F")?;
        let operations: Vec<_> = with_role(Role::Arithmetic).collect();
        let input_kinds: Vec<_> = operations.iter().map(|&at| self.input_kinds(at)).collect();
        // A test for NaN has one value on both sides, and an absolute value is added to zero.
        let mut kinds = std::iter::zip(&operations, &input_kinds);
        let combines_floats = kinds.any(|(&at, &kind)| {
            let operation = self.instruction(at);
            kind == (false, false) && !operation.has("NAN") && operation.operand(1) != "-RZ"
        });
        let first = input_kinds.iter().position(|&(constant, _)| constant)?;
        let is_in_library =
            |at: usize| self.instruction(at).is_call() || self.instruction(at).mnemonic() == "MUFU";
        let max_operations = MAX_USER_OPERATIONS * with_role(Role::Sink).count().max(1);
        let is_plain =
            operations.len() <= max_operations && !with_role(Role::Transfer).any(is_in_library);
        let mut at = operations;
        at.swap(0, first);
        at.extend(with_role(Role::Source).chain(with_role(Role::Sink)));
        let pattern = SlowPattern::Double { is_plain };
        // A slow path is not counted, although the power function is one in whole.
        let calls = with_role(Role::Transfer).filter(|&at| self.instruction(at).is_call());
        let powers = calls.filter(|&at| {
            self.facts
                .routine
                .callee(at)
                .is_some_and(|it| it.contains("pow"))
        });
        let work =
            self.facts.work.of(at.iter().copied()) + POWER_WEIGHT * self.facts.work.of(powers);
        (!combines_floats).then_some(CodeFinding {
            pattern,
            instructions: at,
            work,
        })
    }
}

fn is_table_load(instruction: &Instruction) -> bool {
    instruction.mnemonic() == "LDG" && instruction.has("CONSTANT") && instruction.bytes_moved() >= 8
}
