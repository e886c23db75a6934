//! Finds which registers a SASS instruction reads and writes. Its text names only the first of a
//! range: `LDG.E.128 R4` also writes R5 to R7. A test checks these rules against nvdisasm's life
//! ranges.

use super::{Instruction, OperandTerm, Register, RegisterAccess, RegisterClass, TermMeaning};

const PREFIXES: [(&str, RegisterClass); 5] = [
    ("R", RegisterClass::General),
    ("UR", RegisterClass::Uniform),
    ("P", RegisterClass::Predicate),
    ("UP", RegisterClass::UniformPredicate),
    ("B", RegisterClass::Barrier),
];

/// No operand takes more registers than this.
const MAX_WIDTH: u32 = 128;

/// Parses the register at the start of a word like `R4.64`, as a read of that one register.
pub(super) fn parse(word: &str, start: usize) -> Option<OperandTerm> {
    let name = word.split('.').next()?;
    let (prefix, digits) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let &(_, class) = PREFIXES.iter().find(|(known, _)| *known == prefix)?;
    let number = digits.parse::<u8>().ok()?.into();
    let meaning = TermMeaning::Register {
        register: Register { class, number },
        width: 1,
        access: RegisterAccess::Read,
    };
    let range = start..start + name.len();
    Some(OperandTerm { range, meaning })
}

/// Sets the width and the access of each register in the operands.
pub(super) fn annotate(instruction: &mut Instruction) {
    let results = results(instruction);
    let mut terms = std::mem::take(&mut instruction.terms);
    let mut has_unknown_width = false;
    for term in &mut terms {
        let mut operands = instruction.operands.iter();
        let Some(position) = operands.position(|operand| operand.contains(&term.range.start))
        else {
            continue;
        };
        let TermMeaning::Register {
            register,
            width,
            access,
        } = &mut term.meaning
        else {
            continue;
        };
        let is_address = instruction.operand(position).contains('[');
        if position < results && !is_address {
            *access = RegisterAccess::Write;
        }
        if register.holds_data() {
            let stated = match is_address {
                true => address_width(instruction, term.range.clone()),
                false => value_width(instruction, position, &instruction.text[term.range.end..]),
            };
            has_unknown_width |= stated.is_none() && register.class == RegisterClass::General;
            // A register range starts at a multiple of its length, or of 4.
            *width = stated.unwrap_or(match register.number % 4 {
                0 => 4,
                2 => 2,
                _ => 1,
            });
        }
    }
    instruction.terms = terms;
    instruction.has_unknown_width = has_unknown_width;
}

fn is_predicate(operand: &str) -> bool {
    let name = operand.trim_start_matches(['!', 'U']);
    matches!(name.as_bytes(), [b'P', b'0'..=b'9' | b'T', ..])
}

/// Returns how many leading operands the instruction writes.
pub(super) fn results(instruction: &Instruction) -> usize {
    let predicates_from = |first: usize| {
        (first..first + 2)
            .take_while(|&position| is_predicate(instruction.operand(position)))
            .count()
    };
    match instruction.mnemonic() {
        "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" | "CALL" | "RET" | "EXIT" | "KILL"
        | "BAR" | "BSYNC" | "BREAK" | "WARPSYNC" | "NANOSLEEP" | "YIELD" => 0,
        _ if instruction.operand(0).contains('[') => 0,
        "VOTE" | "VOTEU" => instruction.operands.len().saturating_sub(1),
        "TEX" | "TLD" | "TLD4" | "TXD" | "TXQ" => predicates_from(0) + 2,
        "LOP3" | "ULOP3" | "SHFL" | "ATOM" | "ATOMG" | "ATOMS" | "LDG" | "MATCH" | "ELECT"
        | "R2UR" | "SULD" | "SUATOM" | "IMNMX" | "UIMNMX" => predicates_from(0) + 1,
        _ if is_predicate(instruction.operand(0)) => predicates_from(0),
        _ => 1 + predicates_from(1),
    }
}

fn address_width(instruction: &Instruction, range: std::ops::Range<usize>) -> Option<u32> {
    let before = &instruction.text[..range.start];
    let after = &instruction.text[range.end..];
    match instruction.mnemonic() {
        _ if after.starts_with(".64") => Some(2),
        _ if after.starts_with(".U32") => Some(1),
        _ if before.ends_with("gdesc[") => None,
        _ if before.ends_with("desc[") || before.ends_with("cx[") => Some(2),
        // The first address is in shared memory.
        "LDGSTS" if !before.contains(',') => Some(1),
        "LD" | "ST" | "LDG" | "STG" | "LDGSTS" | "ATOM" | "ATOMG" | "RED" | "REDG" | "CCTL"
        | "QSPC" => Some(1 + u32::from(instruction.has("E"))),
        "LDS" | "STS" | "LDL" | "STL" | "LDSM" | "STSM" | "ATOMS" | "LDC" | "ULDC" | "LDCU"
        | "SYNCS" => Some(1),
        _ => before.ends_with("][").then_some(1),
    }
}

/// Returns the width of a register in operand `index`. `after` is the text after the register.
fn value_width(instruction: &Instruction, index: usize, after: &str) -> Option<u32> {
    // The position counts only the operands that are not predicates.
    let earlier = (0..index).map(|index| instruction.operand(index));
    let position = earlier.filter(|operand| !is_predicate(operand)).count();
    let has = |modifier| instruction.has(modifier);
    let is_wide = |kind: &str| matches!(kind, "64" | "U64" | "S64" | "F64");
    let by_type = if has("128") {
        4
    } else {
        1 + u32::from(instruction.modifiers().any(is_wide))
    };
    let two_if = |is_pair: bool| Some(1 + u32::from(is_pair));
    match instruction.mnemonic() {
        _ if after.starts_with(".64") || after.starts_with(".F32x2") => Some(2),
        "IMAD" | "UIMAD" => {
            two_if(has("WIDE") && position == 0 || (has("WIDE") || has("HI")) && position == 3)
        }
        "DADD" | "DMUL" | "DFMA" | "DSETP" | "DMNMX" | "LEPC" | "RET" | "CALL" | "BRX" | "BRXU"
        | "JMX" => Some(2),
        "CS2R" | "CS2UR" => two_if(!has("32")),
        "FADD2" | "FMUL2" | "FFMA2" => two_if(position == 0),
        "F2F" => {
            let is_type = |kind: &&str| kind.ends_with(|last: char| last.is_ascii_digit());
            let mut types = instruction.modifiers().filter(is_type);
            two_if(types.nth(position).is_none_or(is_wide))
        }
        "F2I" | "I2F" | "UI2F" | "UF2I" => {
            let is_float = instruction.mnemonic().ends_with('F') == (position == 0);
            let is_long = has("U64") || has("S64");
            two_if(if is_float { has("F64") } else { is_long })
        }
        "LDSM" | "STSM" => Some(if has("4") { 4 } else { 1 + u32::from(has("2")) }),
        "LD" | "ST" | "LDG" | "STG" if has("256") => Some(4),
        "ATOM" | "ATOMG" | "RED" | "REDG"
            if instruction.modifiers().any(|kind| kind.contains('x')) =>
        {
            None
        }
        "LD" | "ST" | "LDG" | "STG" | "LDS" | "STS" | "LDL" | "STL" | "LDC" | "ULDC" | "LDCU"
        | "ATOM" | "ATOMG" | "ATOMS" | "RED" | "REDG" | "FRND" | "MOV" | "UMOV" | "SEL"
        | "USEL" | "IADD" | "IADD3" | "UIADD3" | "ISETP" | "UISETP" | "IMNMX" | "UIMNMX"
        | "MATCH" => Some(by_type),
        "HMMA" if has("16816") || has("1688") => hmma_width(instruction, position),
        "DMMA" | "IMMA" | "QMMA" => fragment_width(instruction, position),
        mnemonic if mnemonic.ends_with("GMMA") => {
            let operand = instruction.operand(index);
            Some(gmma_width(instruction, position, operand).unwrap_or(MAX_WIDTH))
        }
        "LDTM" | "STTM" => Some(tensor_memory_width(instruction).unwrap_or(MAX_WIDTH)),
        mnemonic => is_scalar(mnemonic).then_some(1),
    }
}

/// Returns the width of an `HMMA` operand. The operands are D, A, B and C.
fn hmma_width(instruction: &Instruction, position: usize) -> Option<u32> {
    let is_deep = instruction.has("16816") || instruction.has("TF32");
    match position {
        _ if instruction.has("SP") => None,
        1 => Some(if is_deep { 4 } else { 2 }),
        2 => Some(if is_deep { 2 } else { 1 }),
        _ => Some(if instruction.has("F32") { 4 } else { 2 }),
    }
}

/// Parses M, N and K from a modifier such as `64x128x16` or `16832`.
fn shape(instruction: &Instruction) -> Option<[u32; 3]> {
    let mut modifiers = instruction.modifiers();
    let shape = modifiers.find(|it| it.starts_with(|first: char| first.is_ascii_digit()))?;
    let extents = match (shape.strip_prefix("168"), shape.strip_prefix("88")) {
        (Some(k), _) if !shape.contains('x') => [16, 8, k.parse().ok()?],
        (_, Some(k)) if !shape.contains('x') => [8, 8, k.parse().ok()?],
        _ => {
            let extents = shape.split('x').map(|extent| extent.parse().ok());
            extents.collect::<Option<Vec<u32>>>()?.try_into().ok()?
        }
    };
    extents.iter().all(|&size| size <= 256).then_some(extents)
}

/// Returns the width of operand D, A, B or C, which is spread over the 32 threads of a warp.
fn fragment_width(instruction: &Instruction, position: usize) -> Option<u32> {
    let [m, n, k] =
        shape(instruction).filter(|_| !instruction.has("SP") && !instruction.has("SF"))?;
    let (factor, sum) = match instruction.mnemonic() {
        "DMMA" => (64, 64),
        _ if instruction.has("S4") || instruction.has("U4") => (4, 32),
        _ => (8, if instruction.has("F16") { 16 } else { 32 }),
    };
    let bits = match position {
        1 => m * k * factor,
        2 => k * n * factor,
        _ => m * n * sum,
    };
    Some((bits / 1024).clamp(1, MAX_WIDTH))
}

/// Returns the width of a `GMMA` operand. Four warps share the accumulators, and A is in registers
/// unless a descriptor takes its place.
fn gmma_width(instruction: &Instruction, position: usize, operand: &str) -> Option<u32> {
    let [_, n, _] = shape(instruction)?;
    let mut modifiers = instruction.modifiers();
    let has_half_sums = modifiers.find(|it| matches!(*it, "F16" | "F32")) == Some("F16");
    Some(match position {
        _ if operand.starts_with('U') => 4,
        1 => 4,
        _ => n / if has_half_sums { 4 } else { 2 },
    })
}

fn tensor_memory_width(instruction: &Instruction) -> Option<u32> {
    let mut modifiers = instruction.modifiers();
    let repeats = modifiers.find_map(|it| it.strip_prefix('x')?.parse::<u8>().ok());
    let each = [("16dp256bit", 4), ("16dp128bit", 2)]
        .into_iter()
        .find(|(shape, _)| instruction.has(shape));
    Some(u32::from(repeats.unwrap_or(1)) * each.map_or(1, |(_, registers)| registers))
}

#[rustfmt::skip]
fn is_scalar(mnemonic: &str) -> bool {
    matches!(
        mnemonic.strip_prefix('U').unwrap_or(mnemonic).trim_end_matches("32I"),
        "FADD" | "FMUL" | "FFMA" | "FMNMX" | "FMNMX3" | "FSEL" | "FSET" | "FSETP" | "FCHK" | "MUFU"
        | "HADD2" | "HMUL2" | "HFMA2" | "HMNMX2" | "HSET2" | "HSETP2" | "F2FP" | "I2FP" | "F2IP"
        | "I2I" | "I2IP" | "IABS" | "IADD" | "IDP" | "VIADD" | "VIMNMX" | "VIMNMX3" | "VIADDMNMX"
        | "LEA" | "LOP" | "LOP3" | "SHF" | "SHL" | "SHR" | "PRMT" | "SGXT" | "BMSK" | "BREV" | "FLO"
        | "POPC" | "BFE" | "BFI" | "XMAD" | "ISCADD" | "ISET" | "ICMP" | "MOV" | "MOVM" | "BMOV"
        | "S2R" | "S2UR" | "R2UR" | "P2R" | "P2UR" | "R2P" | "SHFL" | "VOTE" | "VOTEU" | "REDUX"
        | "CREDUX" | "BAR" | "BRA" | "WARPSYNC" | "NANOSLEEP" | "B2R" | "RRO"
    )
}
