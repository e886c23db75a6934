//! Checks whether two routines are equal under a one-to-one renaming of registers and labels.

use std::collections::HashMap;
use std::ops::Range;

use crate::code::{
    CodeLanguage, Instruction, OperandTerm, Register, RegisterClass, Routine, TermMeaning,
};
use crate::format::data::DigestScheme;

pub(crate) fn is_renaming(old: &Routine, new: &Routine) -> bool {
    let mut renaming = RegisterMapping::new(old, new);
    let mut pairs = old.body().iter().zip(new.body());
    old.body().len() == new.body().len()
        && pairs.all(|(before, after)| {
            shape(before) == shape(after) && renaming.conflicts(before, after).is_empty()
        })
}

/// Checks whether anything is in fact renamed in two routines that are equal under a renaming.
pub(crate) fn renames_any(old: &Routine, new: &Routine) -> bool {
    let [before, after] = [old, new].map(|routine| routine.body().iter().flat_map(|it| &it.terms));
    let mut pairs = before.zip(after);
    pairs.any(|(before, after)| before.meaning != after.meaning)
}

/// Returns text that is equal for two PTX routines exactly if one is a renaming of the other. This
/// works because the parser numbers registers in the order of their first use.
pub(crate) fn canonical_text(routine: &Routine, scheme: DigestScheme) -> String {
    let mut text = routine.declared.join(" ");
    for instruction in routine.body() {
        let whole = 0..instruction.text.len();
        text.extend(["\n", &shape_in_scheme(instruction, whole, scheme)]);
        for term in &instruction.terms {
            match term.meaning {
                TermMeaning::Register { register, .. } => text += &format!(" {}", register.number),
                TermMeaning::Target(at) => text += &format!(" {at}"),
                TermMeaning::Symbol => {}
            }
        }
    }
    text
}

/// Returns the instruction's text without the parts that a renaming can change.
pub(super) fn shape(instruction: &Instruction) -> String {
    shape_of(instruction, 0..instruction.text.len())
}

pub(super) fn shape_of(instruction: &Instruction, part: Range<usize>) -> String {
    shape_in_scheme(instruction, part, DigestScheme::Current)
}

fn shape_in_scheme(instruction: &Instruction, part: Range<usize>, scheme: DigestScheme) -> String {
    let text = &instruction.text;
    let mut from = part.start;
    let mut shape = String::with_capacity(part.len());
    let terms = instruction.terms.iter();
    for term in terms.filter(|term| part.contains(&term.range.start)) {
        shape += &text[from..term.range.start];
        match term.meaning {
            TermMeaning::Register { register, .. } => {
                shape.extend(['\0', char::from(b'a' + register.class as u8)])
            }
            TermMeaning::Target(_) => shape += "\0:",
            TermMeaning::Symbol => shape += &scheme.name(&text[term.range.clone()]),
        }
        from = term.range.end;
    }
    shape += &text[from..part.end];
    shape.retain(|letter| letter != ' ');
    shape
}

/// The registers that are used implicitly, and so cannot be renamed.
#[derive(Default)]
struct PinnedRegisters {
    /// This pins the stack pointer, and the registers that can hold arguments and results.
    arguments: bool,
    /// `PR` accesses all predicates as one number.
    predicates: bool,
    /// On sm_8x, each global access reads a pair of uniform registers that its text omits.
    uniforms: bool,
    /// Functions of one cubin that call each other may pass values in any registers.
    everything: bool,
}

impl PinnedRegisters {
    fn of(routine: &Routine) -> Self {
        let mut pinned = Self::default();
        if routine.language == CodeLanguage::Ptx {
            return pinned;
        }
        let mut returns_by_convention = false;
        for instruction in routine.body() {
            let is_call = instruction.is_call();
            let is_conventional = instruction.has("ABS") || instruction.mnemonic() == "JCAL";
            pinned.arguments |= is_call && is_conventional;
            pinned.everything |=
                is_call && !is_conventional && instruction.targets().next().is_none();
            pinned.predicates |=
                (0..2).any(|index| matches!(instruction.operand(index), "PR" | "UPR"));
            pinned.uniforms |= instruction.hides_descriptor();
            returns_by_convention |= instruction.mnemonic() == "RET" && is_conventional;
        }
        pinned.arguments |= !routine.is_kernel;
        pinned.everything |= !routine.is_kernel && !returns_by_convention;
        pinned
    }

    fn contains(&self, register: Register) -> bool {
        match register.class {
            _ if self.everything => true,
            RegisterClass::General => self.arguments && matches!(register.number, 1 | 4..),
            RegisterClass::Predicate | RegisterClass::UniformPredicate => self.predicates,
            RegisterClass::Uniform => self.uniforms,
            _ => false,
        }
    }
}

/// The register mapping that the instructions seen so far require.
pub(super) struct RegisterMapping<'a> {
    declared: [&'a [String]; 2],
    pinned: PinnedRegisters,
    new_of: HashMap<Register, Register>,
    old_of: HashMap<Register, Register>,
}

impl<'a> RegisterMapping<'a> {
    pub fn new(old: &'a Routine, new: &'a Routine) -> Self {
        Self {
            declared: [&old.declared, &new.declared],
            pinned: PinnedRegisters::of(old),
            new_of: HashMap::new(),
            old_of: HashMap::new(),
        }
    }

    /// Lists the indices of the terms that break the mapping, for two instructions of equal shape.
    pub fn conflicts(&mut self, old: &Instruction, new: &Instruction) -> Vec<usize> {
        let pairs = old.terms.iter().zip(&new.terms).enumerate();
        pairs
            .filter(|(_, (before, after))| !self.accepts(before, after))
            .map(|(index, _)| index)
            .collect()
    }

    fn accepts(&mut self, old: &OperandTerm, new: &OperandTerm) -> bool {
        let range = |term: &OperandTerm| match term.meaning {
            TermMeaning::Register {
                register, width, ..
            } => Some((register, width)),
            _ => None,
        };
        let (Some((from, old_width)), Some((to, new_width))) = (range(old), range(new)) else {
            return old.meaning == new.meaning;
        };
        let [before, after] = self.declared;
        before.get(from.number as usize) == after.get(to.number as usize)
            && (0..old_width.max(new_width)).all(|step| self.bind(from.plus(step), to.plus(step)))
    }

    fn bind(&mut self, from: Register, to: Register) -> bool {
        let is_free = from == to || !(self.pinned.contains(from) || self.pinned.contains(to));
        is_free
            && *self.new_of.entry(from).or_insert(to) == to
            && *self.old_of.entry(to).or_insert(from) == from
    }
}
