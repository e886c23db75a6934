//! Decodes the text of the instructions once, into steps that can be run many times.

use std::collections::HashMap;

use super::traffic::AccessKind;
use crate::code::routine::parse_integer;
use crate::code::{Instruction, OpcodeClass, Register, RegisterClass, Routine, registers};

/// An instruction with any other modifier is not evaluated, because it may do something else.
#[rustfmt::skip]
const KNOWN_MODIFIERS: [&str; 46] = [
    "MOV", "SHL", "IADD", "U32", "S32", "U64", "S64", "32", "64", "128", "WIDE", "HI", "LO", "X",
    "SX32", "L", "R", "W", "LUT", "LT", "LE", "GT", "GE", "EQ", "NE", "AND", "OR", "XOR", "EX",
    "IDX", "ANY", "ALL", "RP", "RCP", "FTZ", "TRUNC", "NTZ", "F32", "U8", "S8", "U16", "S16",
    "MMA", "UP", "DOWN", "BFLY",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LaneOperation {
    Move,
    Add,
    MultiplyAdd,
    ShiftAdd,
    Shift,
    Logic,
    Permute,
    ExtendSign,
    BitMask,
    Select,
    MinMax,
    AddMinMax,
    /// The function of one integer. A float function takes part only in divisions.
    Unary(UnaryFunction),
    Compare(IntegerTest, PredicateJoin),
    PredicateLogic,
    PackPredicates,
    UnpackPredicates,
    Shuffle,
    Vote,
    Elect,
    Access(AccessKind),
    /// The instruction stores a register to a spill slot, or loads it back.
    Spill,
    Barrier,
    Call,
    /// The results depend only on the inputs of the same thread.
    Pure,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum UnaryFunction {
    Absolute,
    CountBits,
    HighestBit,
    ReverseBits,
    ToFloat,
    Reciprocal,
    ToInteger,
}

/// The outcomes for which a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct IntegerTest {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PredicateJoin {
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Default)]
pub(super) struct StepModifiers {
    pub is_unsigned: bool,
    pub is_64_bit: bool,
    pub is_wide: bool,
    pub is_high: bool,
    /// The instruction continues a carry or a comparison of the lower halves.
    pub is_extended: bool,
    pub is_left: bool,
    pub wraps: bool,
}

#[derive(Clone, Copy)]
pub(super) enum StepSource<'a> {
    Slot(usize),
    Number(i64),
    Constant {
        bank: u32,
        index: Option<usize>,
        offset: u32,
    },
    Special(&'a str),
    /// The address of a variable, which a linker fills in.
    Symbol,
}

#[derive(Clone, Copy)]
pub(super) struct StepInput<'a> {
    pub source: StepSource<'a>,
    pub is_negated: bool,
    pub is_inverted: bool,
}

/// A predicate, or the constant `PT` if it has no index.
#[derive(Clone, Copy)]
pub(super) struct PredicateInput {
    pub index: Option<usize>,
    pub is_negated: bool,
}

/// An address is the sum of registers, each with a scale, and an offset.
#[derive(Clone, Default)]
pub(super) struct StepAddress {
    pub slots: Vec<(usize, u32)>,
    pub offset: u32,
}

pub(super) struct DecodedStep<'a> {
    pub instruction: &'a Instruction,
    pub operation: LaneOperation,
    pub modifiers: StepModifiers,
    pub guard: Option<PredicateInput>,
    /// The first slot that the instruction writes, and the number of slots.
    pub result: Option<(usize, usize)>,
    pub predicate_results: [Option<usize>; 2],
    pub inputs: Vec<StepInput<'a>>,
    pub conditions: Vec<PredicateInput>,
    pub addresses: Vec<Option<StepAddress>>,
}

/// Numbers the general registers, the uniform registers and the spill slots in one sequence.
pub(super) struct SlotLayout {
    spills: HashMap<u32, usize>,
}

pub(super) struct DecodedRoutine<'a> {
    pub steps: Vec<DecodedStep<'a>>,
    pub slots: usize,
}

/// Each class has room for its last register and for the widest range that can start there.
const SLOTS_PER_CLASS: usize = 256 + 128;

pub(super) fn slot_of(register: Register) -> Option<usize> {
    match register.class {
        RegisterClass::General => Some(register.number as usize),
        RegisterClass::Uniform => Some(SLOTS_PER_CLASS + register.number as usize),
        _ => None,
    }
}

pub(super) fn predicate_of(register: Register) -> Option<usize> {
    let number = register.number as usize;
    match register.class {
        RegisterClass::Predicate if number < 8 => Some(number),
        RegisterClass::UniformPredicate if number < 8 => Some(8 + number),
        _ => None,
    }
}

impl<'a> DecodedRoutine<'a> {
    pub fn new(routine: &'a Routine) -> Self {
        let mut layout = SlotLayout {
            spills: HashMap::new(),
        };
        let instructions = routine.instructions.iter();
        let steps = instructions.map(|it| decode(it, &mut layout)).collect();
        Self {
            steps,
            slots: 2 * SLOTS_PER_CLASS + layout.spills.len(),
        }
    }
}

fn decode<'a>(instruction: &'a Instruction, layout: &mut SlotLayout) -> DecodedStep<'a> {
    let mut step = DecodedStep {
        instruction,
        operation: operation(instruction),
        modifiers: StepModifiers::default(),
        guard: predicate(instruction.guard().trim_start_matches('@')),
        result: None,
        predicate_results: [None; 2],
        inputs: Vec::new(),
        conditions: Vec::new(),
        addresses: Vec::new(),
    };
    let is_understood = match step.operation {
        LaneOperation::Pure | LaneOperation::Other | LaneOperation::Call => true,
        LaneOperation::Barrier => true,
        LaneOperation::Access(_) => {
            step.read_addresses();
            true
        }
        LaneOperation::Spill => step.read_spill(layout).is_some(),
        _ => step.read_modifiers().is_some() && step.read_operands().is_some(),
    };
    if !is_understood {
        step.operation = fallback(instruction);
    }
    step
}

fn fallback(instruction: &Instruction) -> LaneOperation {
    match OpcodeClass::of(instruction.mnemonic()) {
        OpcodeClass::Float
        | OpcodeClass::Double
        | OpcodeClass::Half
        | OpcodeClass::Special
        | OpcodeClass::Integer
        | OpcodeClass::Conversion => LaneOperation::Pure,
        _ if matches!(instruction.mnemonic(), "SEL" | "PLOP3") => LaneOperation::Pure,
        _ => LaneOperation::Other,
    }
}

fn operation(instruction: &Instruction) -> LaneOperation {
    let mnemonic = instruction.mnemonic();
    match mnemonic.strip_prefix('U').unwrap_or(mnemonic) {
        "FFMA" | "FMUL" | "FADD" => LaneOperation::Pure,
        "MOV" | "LDC" | "LDCU" | "S2R" | "S2UR" | "CS2R" | "CS2UR" | "R2UR" => LaneOperation::Move,
        "HFMA2" if instruction.operand(1) == "-RZ" && instruction.operands.len() == 5 => {
            LaneOperation::Move
        }
        "IADD3" | "IADD" | "VIADD" => LaneOperation::Add,
        "IMAD" | "IMUL" => LaneOperation::MultiplyAdd,
        "LEA" => LaneOperation::ShiftAdd,
        "SHF" => LaneOperation::Shift,
        "LOP3" | "LOP" => LaneOperation::Logic,
        "PRMT" => LaneOperation::Permute,
        "SGXT" => LaneOperation::ExtendSign,
        "BMSK" => LaneOperation::BitMask,
        "SEL" => LaneOperation::Select,
        "IMNMX" | "VIMNMX" | "VIMNMX3" => LaneOperation::MinMax,
        "VIADDMNMX" => LaneOperation::AddMinMax,
        "IABS" => LaneOperation::Unary(UnaryFunction::Absolute),
        "POPC" => LaneOperation::Unary(UnaryFunction::CountBits),
        "FLO" => LaneOperation::Unary(UnaryFunction::HighestBit),
        "BREV" => LaneOperation::Unary(UnaryFunction::ReverseBits),
        "I2F" if instruction.has("RP") => LaneOperation::Unary(UnaryFunction::ToFloat),
        "MUFU" if instruction.has("RCP") => LaneOperation::Unary(UnaryFunction::Reciprocal),
        "F2I" if instruction.has("TRUNC") => LaneOperation::Unary(UnaryFunction::ToInteger),
        "ISETP" => comparison(instruction),
        "PLOP3" => LaneOperation::PredicateLogic,
        "P2R" | "P2UR" => LaneOperation::PackPredicates,
        "R2P" | "R2UP" => LaneOperation::UnpackPredicates,
        "SHFL" => LaneOperation::Shuffle,
        "VOTE" | "VOTEU" if !instruction.has("EQ") => LaneOperation::Vote,
        "ELECT" => LaneOperation::Elect,
        "LDL" | "STL" if instruction.is_spill => LaneOperation::Spill,
        "BAR" => LaneOperation::Barrier,
        "CALL" => LaneOperation::Call,
        _ => {
            AccessKind::of(instruction).map_or_else(|| fallback(instruction), LaneOperation::Access)
        }
    }
}

fn comparison(instruction: &Instruction) -> LaneOperation {
    let relation = instruction.modifiers().next().unwrap_or_default();
    let test = IntegerTest {
        less: matches!(relation, "LT" | "LE" | "NE"),
        equal: matches!(relation, "LE" | "GE" | "EQ"),
        greater: matches!(relation, "GT" | "GE" | "NE"),
    };
    let join = if instruction.has("OR") {
        PredicateJoin::Or
    } else if instruction.has("XOR") {
        PredicateJoin::Xor
    } else {
        PredicateJoin::And
    };
    LaneOperation::Compare(test, join)
}

impl DecodedStep<'_> {
    fn read_modifiers(&mut self) -> Option<()> {
        let modifiers = &mut self.modifiers;
        for modifier in self.instruction.modifiers() {
            modifiers.is_unsigned |= matches!(modifier, "U32" | "U64");
            modifiers.is_64_bit |= matches!(modifier, "64" | "U64" | "S64");
            modifiers.is_wide |= modifier == "WIDE";
            modifiers.is_high |= modifier == "HI";
            modifiers.is_extended |= matches!(modifier, "X" | "EX");
            modifiers.is_left |= modifier == "L";
            modifiers.wraps |= modifier == "W";
            KNOWN_MODIFIERS.contains(&modifier).then_some(())?;
        }
        Some(())
    }

    fn read_operands(&mut self) -> Option<()> {
        let instruction = self.instruction;
        let result_count = registers::results(instruction);
        let mut predicate_results = self.predicate_results.iter_mut();
        for position in 0..instruction.operands.len() {
            let operand = instruction.operand(position);
            match predicate(operand) {
                _ if matches!(operand, "PR" | "UPR") => {}
                Some(written) if position < result_count => {
                    *predicate_results.next()? = written.index;
                }
                Some(read) => self.conditions.push(read),
                None if position < result_count => self.result = result(instruction, position),
                None if position > 0 && instruction.mnemonic() == "HFMA2" => {}
                None => self.inputs.push(input(operand)?),
            }
        }
        if instruction.mnemonic() == "HFMA2" {
            let [high, low] = [3, 4].map(|position| half_bits(instruction.operand(position)));
            let is_product_zero = instruction.operand(2).ends_with("RZ");
            let number = is_product_zero.then_some(high? << 16 | low?)?;
            self.inputs.push(StepSource::Number(number.into()).into());
        }
        Some(())
    }

    fn read_addresses(&mut self) {
        let instruction = self.instruction;
        for position in 0..instruction.operands.len() {
            let operand = instruction.operand(position);
            if let Some((_, inside)) = operand.rsplit_once('[') {
                self.addresses.push(address(inside));
            } else if !self.addresses.is_empty() {
                self.conditions.extend(predicate(operand));
            }
        }
    }

    /// Turns a spill into a copy to or from the slots of its place in the stack frame.
    fn read_spill(&mut self, layout: &mut SlotLayout) -> Option<()> {
        let instruction = self.instruction;
        let is_store = instruction.mnemonic() == "STL";
        let (_, place) = instruction
            .operand(usize::from(!is_store))
            .split_once("[R1")?;
        let offset = address(place)?.offset;
        let words = (instruction.bytes_moved() / 4).max(1);
        for word in 0..words {
            let next = 2 * SLOTS_PER_CLASS + layout.spills.len();
            let slot = *(layout.spills.entry(offset.wrapping_add(4 * word))).or_insert(next);
            self.inputs.push(StepSource::Slot(slot).into());
        }
        self.result = match is_store {
            true => (instruction.registers_in(1).next().and_then(slot_of)).zip(Some(0)),
            false => result(instruction, 0),
        };
        Some(())
    }
}

fn result(instruction: &Instruction, position: usize) -> Option<(usize, usize)> {
    let term = instruction.terms_of(position).next()?;
    let mut written = term.registers(crate::code::RegisterAccess::Write);
    Some((slot_of(written.next()?)?, 1 + written.count()))
}

pub(super) fn predicate(operand: &str) -> Option<PredicateInput> {
    let name = operand.trim_start_matches('!');
    let index = match name.as_bytes() {
        b"PT" | b"UPT" => None,
        [b'P', digit @ b'0'..=b'7'] => Some(usize::from(digit - b'0')),
        [b'U', b'P', digit @ b'0'..=b'7'] => Some(8 + usize::from(digit - b'0')),
        _ => return None,
    };
    let is_negated = name.len() < operand.len();
    Some(PredicateInput { index, is_negated })
}

impl<'a> From<StepSource<'a>> for StepInput<'a> {
    fn from(source: StepSource<'a>) -> Self {
        Self {
            source,
            is_negated: false,
            is_inverted: false,
        }
    }
}

fn input(operand: &str) -> Option<StepInput<'_>> {
    if let Some(number) = parse_integer(operand) {
        return Some(StepSource::Number(number).into());
    }
    let text = operand.trim_start_matches(['-', '~']);
    let text = text.strip_suffix(".reuse").unwrap_or(text);
    let source = if let Some(constant) = text.strip_prefix("c[") {
        let (bank, inside) = constant.split_once("][")?;
        match (parse_integer(bank), address(inside)) {
            (Some(bank), Some(place)) if place.slots.len() < 2 => StepSource::Constant {
                bank: bank as u32,
                index: place.slots.first().map(|&(slot, _)| slot),
                offset: place.offset,
            },
            _ => StepSource::Symbol,
        }
    } else if text.starts_with("SR") {
        StepSource::Special(text)
    } else if text.contains('(') {
        StepSource::Symbol
    } else if matches!(text, "RZ" | "URZ") {
        StepSource::Number(0)
    } else {
        StepSource::Slot(slot(text.strip_suffix(".64").unwrap_or(text))?)
    };
    Some(StepInput {
        source,
        is_negated: operand.starts_with('-'),
        is_inverted: operand.starts_with('~'),
    })
}

fn slot(name: &str) -> Option<usize> {
    match name.strip_prefix("UR") {
        Some(digits) => Some(SLOTS_PER_CLASS + usize::from(digits.parse::<u8>().ok()?)),
        None => Some(name.strip_prefix('R')?.parse::<u8>().ok()?.into()),
    }
}

/// Parses what follows the bracket of an address, such as `R0.X4+UR4+-0x10]`.
fn address(inside: &str) -> Option<StepAddress> {
    let mut address = StepAddress::default();
    for part in inside.strip_suffix(']')?.split('+') {
        let (name, suffixes) = part.split_once('.').unwrap_or((part, ""));
        if let Some(offset) = parse_integer(part) {
            address.offset = address.offset.wrapping_add(offset as u32);
        } else if let Some(slot) = slot(name) {
            let mut suffixes = suffixes.split('.');
            let scale = suffixes.find_map(|suffix| suffix.strip_prefix('X')?.parse().ok());
            address.slots.push((slot, scale.unwrap_or(1)));
        } else if !matches!(name, "" | "RZ" | "URZ") && !part.contains(['(', ')']) {
            return None;
        }
    }
    Some(address)
}

/// Returns the bits of a half-precision number. ptxas loads many integers as two of them.
fn half_bits(text: &str) -> Option<u32> {
    let value: f64 = text.parse().ok().filter(|it: &f64| it.is_finite())?;
    let sign = u32::from(value.is_sign_negative()) << 15;
    let exponent = value.abs().log2().floor().clamp(-14.0, 15.0);
    // The leading one of a normal number carries into the exponent's field.
    let significand = (value.abs() * (10.0 - exponent).exp2()).round() as u32;
    Some(sign | ((((exponent + 14.0) as u32) << 10).saturating_add(significand) & 0x7fff))
}
