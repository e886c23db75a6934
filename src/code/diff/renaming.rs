//! Whether one routine is the other under a one-to-one renaming of its registers and labels.

use std::collections::HashMap;
use std::ops::Range;

use crate::code::{Instruction, Language, Meaning, Register, RegisterClass, Routine, Term};
use crate::model::name;

pub(crate) fn is_renaming(old: &Routine, new: &Routine) -> bool {
    let mut renaming = Renaming::new(old, new);
    let mut pairs = old.body().iter().zip(new.body());
    old.body().len() == new.body().len()
        && pairs.all(|(before, after)| {
            shape(before) == shape(after) && renaming.objections(before, after).is_empty()
        })
}

/// For two routines of which one is a renaming of the other.
pub(crate) fn renames_any(old: &Routine, new: &Routine) -> bool {
    let [before, after] = [old, new].map(|routine| {
        routine
            .body()
            .iter()
            .flat_map(|instruction| &instruction.terms)
    });
    before
        .zip(after)
        .any(|(before, after)| before.meaning != after.meaning)
}

/// Equal for two PTX routines exactly if one is a renaming of the other. Their parser numbers the
/// registers in the order of their first use.
pub(crate) fn canonical_text(routine: &Routine) -> String {
    let mut text = routine.declared.join(" ");
    for instruction in routine.body() {
        text.extend(["\n", &shape(instruction)]);
        for term in &instruction.terms {
            match term.meaning {
                Meaning::Register { register, .. } => text += &format!(" {}", register.number),
                Meaning::Target(at) => text += &format!(" {at}"),
                Meaning::Symbol => {}
            }
        }
    }
    text
}

/// The text without what a renaming can change.
pub(super) fn shape(instruction: &Instruction) -> String {
    shape_of(instruction, 0..instruction.text.len())
}

pub(super) fn shape_of(instruction: &Instruction, part: Range<usize>) -> String {
    let (text, mut from) = (&instruction.text, part.start);
    let mut shape = String::with_capacity(part.len());
    for term in instruction
        .terms
        .iter()
        .filter(|term| part.contains(&term.range.start))
    {
        shape += &text[from..term.range.start];
        match term.meaning {
            Meaning::Register { register, .. } => {
                shape.extend(['\0', char::from(b'a' + register.class as u8)])
            }
            Meaning::Target(_) => shape += "\0:",
            Meaning::Symbol => shape += &name::stable(&text[term.range.clone()]),
        }
        from = term.range.end;
    }
    shape += &text[from..part.end];
    shape.retain(|letter| letter != ' ');
    shape
}

/// The registers that mean something without being named, and so cannot be renamed.
#[derive(Default)]
struct Fixed {
    /// The stack pointer, and those that can hold arguments and results.
    arguments: bool,
    /// `PR` is all predicates as one number.
    predicates: bool,
    /// On sm_8x, each global access reads a pair of uniform registers that its text leaves out.
    uniforms: bool,
    /// Functions of one cubin that call each other may agree on any registers.
    everything: bool,
}

impl Fixed {
    fn of(routine: &Routine) -> Self {
        let mut fixed = Self::default();
        if routine.language == Language::Ptx {
            return fixed;
        }
        let mut returns_by_convention = false;
        for instruction in routine.body() {
            let is_call = instruction.is_call();
            let is_conventional = instruction.has("ABS") || instruction.mnemonic() == "JCAL";
            fixed.arguments |= is_call && is_conventional;
            fixed.everything |=
                is_call && !is_conventional && instruction.targets().next().is_none();
            fixed.predicates |=
                (0..2).any(|place| matches!(instruction.operand(place), "PR" | "UPR"));
            fixed.uniforms |= instruction.hides_descriptor();
            returns_by_convention |= instruction.mnemonic() == "RET" && is_conventional;
        }
        fixed.arguments |= !routine.is_kernel;
        fixed.everything |= !routine.is_kernel && !returns_by_convention;
        fixed
    }

    fn holds(&self, register: Register) -> bool {
        self.everything
            || match register.class {
                RegisterClass::General => {
                    self.arguments && (register.number == 1 || register.number >= 4)
                }
                RegisterClass::Predicate | RegisterClass::UniformPredicate => self.predicates,
                RegisterClass::Uniform => self.uniforms,
                _ => false,
            }
    }
}

/// The renaming that the instructions so far call for.
pub(super) struct Renaming<'a> {
    declared: [&'a [String]; 2],
    fixed: Fixed,
    new_of: HashMap<Register, Register>,
    old_of: HashMap<Register, Register>,
}

impl<'a> Renaming<'a> {
    pub fn new(old: &'a Routine, new: &'a Routine) -> Self {
        Self {
            declared: [&old.declared, &new.declared],
            fixed: Fixed::of(old),
            new_of: HashMap::new(),
            old_of: HashMap::new(),
        }
    }

    /// The indices of the terms that do not fit it, of two instructions of one shape.
    pub fn objections(&mut self, old: &Instruction, new: &Instruction) -> Vec<usize> {
        let pairs = old.terms.iter().zip(&new.terms).enumerate();
        pairs
            .filter(|(_, (before, after))| !self.admits(before, after))
            .map(|(place, _)| place)
            .collect()
    }

    fn admits(&mut self, old: &Term, new: &Term) -> bool {
        match (old.meaning, new.meaning) {
            (
                Meaning::Register {
                    register: from,
                    width,
                    ..
                },
                Meaning::Register {
                    register: to,
                    width: other,
                    ..
                },
            ) => {
                let [before, after] = self.declared;
                before.get(from.number as usize) == after.get(to.number as usize)
                    && (0..width.max(other)).all(|step| self.bind(from.plus(step), to.plus(step)))
            }
            (before, after) => before == after,
        }
    }

    fn bind(&mut self, from: Register, to: Register) -> bool {
        let is_free = from == to || !(self.fixed.holds(from) || self.fixed.holds(to));
        is_free
            && *self.new_of.entry(from).or_insert(to) == to
            && *self.old_of.entry(to).or_insert(from) == from
    }
}
