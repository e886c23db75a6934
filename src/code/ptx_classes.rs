//! Sorts PTX instructions into the classes of the SASS that they become.

use super::{Instruction, OpcodeClass};

/// Returns `None` for a declaration or a directive.
pub(super) fn class_of(instruction: &Instruction) -> Option<OpcodeClass> {
    Some(match instruction.mnemonic() {
        "" => return None,
        "ld" | "ldu" | "st" | "atom" | "red" | "prefetch" | "prefetchu" => space(instruction),
        "cp" if is_about_completion(instruction) => OpcodeClass::Sync,
        "cp" | "multimem" | "applypriority" | "discard" => OpcodeClass::Global,
        "ldmatrix" | "stmatrix" => OpcodeClass::Shared,
        "isspacep" => OpcodeClass::Generic,
        "wmma" if !instruction.has("mma") => space(instruction),
        "wgmma" if !instruction.has("mma_async") => OpcodeClass::Sync,
        "mma" | "wmma" | "wgmma" => OpcodeClass::Tensor,
        "tcgen05" if instruction.has("mma") => OpcodeClass::Tensor,
        "tcgen05" if is_about_completion(instruction) => OpcodeClass::Sync,
        "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => OpcodeClass::Texture,
        "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => OpcodeClass::Warp,
        "bar" | "barrier" | "membar" | "fence" | "mbarrier" | "nanosleep" => OpcodeClass::Sync,
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => OpcodeClass::Control,
        "mov" | "movmatrix" | "selp" | "slct" | "cvta" | "mapa" => OpcodeClass::Move,
        "cvt" => OpcodeClass::Conversion,
        "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => OpcodeClass::Special,
        "add" | "addc" | "sub" | "subc" | "mul" | "mul24" | "mad" | "madc" | "mad24" | "fma"
        | "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" | "set" | "setp" | "testp"
        | "copysign" => arithmetic(instruction),
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shf" | "shl" | "shr" | "prmt"
        | "popc" | "clz" | "bfind" | "fns" | "brev" | "bfe" | "bfi" | "bmsk" | "szext" | "dp4a"
        | "dp2a" => OpcodeClass::Integer,
        // These are the video instructions, such as `vadd4`.
        other if other.starts_with('v') => OpcodeClass::Integer,
        _ => OpcodeClass::Other,
    })
}

/// Returns true if the instruction computes with doubles. One that only moves them does not.
pub(super) fn works_on_doubles(instruction: &Instruction) -> bool {
    instruction.has("f64")
        && match instruction.mnemonic() {
            "ld" | "ldu" | "st" | "mov" | "selp" | "slct" | "" => false,
            "wmma" => instruction.has("mma"),
            "multimem" => !instruction.has("st"),
            _ => true,
        }
}

/// Iterates over the modifiers without their qualifiers, so that `shared::cta` gives `shared`.
fn plain_modifiers(instruction: &Instruction) -> impl Iterator<Item = &str> {
    let modifiers = instruction.modifiers();
    modifiers.filter_map(|modifier| modifier.split("::").next())
}

fn is_about_completion(instruction: &Instruction) -> bool {
    plain_modifiers(instruction).any(|modifier| {
        matches!(modifier, "arrive" | "fence")
            || modifier.starts_with("commit")
            || modifier.starts_with("wait")
    })
}

fn space(instruction: &Instruction) -> OpcodeClass {
    let named = plain_modifiers(instruction).find_map(|modifier| match modifier {
        "global" => Some(OpcodeClass::Global),
        "shared" => Some(OpcodeClass::Shared),
        "local" => Some(OpcodeClass::Local),
        "const" | "param" => Some(OpcodeClass::Constant),
        _ => None,
    });
    named.unwrap_or(OpcodeClass::Generic)
}

fn arithmetic(instruction: &Instruction) -> OpcodeClass {
    // The last type is that of the inputs.
    let by_type = instruction
        .modifiers()
        .filter_map(|modifier| match modifier {
            "f64" => Some(OpcodeClass::Double),
            "f32" | "f32x2" => Some(OpcodeClass::Float),
            "f16" | "f16x2" | "bf16" | "bf16x2" => Some(OpcodeClass::Half),
            _ => None,
        });
    by_type.last().unwrap_or(OpcodeClass::Integer)
}
