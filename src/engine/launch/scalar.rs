//! The scalar types of kernel arguments.

use std::fmt;

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarType {
    Bool,
    /// A signed integer of this many bytes.
    Signed(usize),
    /// An unsigned integer of this many bytes.
    Unsigned(usize),
    F16,
    Bf16,
    F32,
    F64,
}

/// Each type with its short name and its C++ names, as the demangler prints them.
#[rustfmt::skip]
const TYPES: [(ScalarType, &str, &[&str]); 13] = [
    (ScalarType::Bool, "bool", &["bool"]),
    (ScalarType::Signed(1), "i8", &["char", "signed char"]),
    (ScalarType::Signed(2), "i16", &["short"]),
    (ScalarType::Signed(4), "i32", &["int"]),
    (ScalarType::Signed(8), "i64", &["long", "long long"]),
    (ScalarType::Unsigned(1), "u8", &["unsigned char"]),
    (ScalarType::Unsigned(2), "u16", &["unsigned short"]),
    (ScalarType::Unsigned(4), "u32", &["unsigned int"]),
    (ScalarType::Unsigned(8), "u64", &["unsigned long", "unsigned long long"]),
    (ScalarType::F16, "f16", &["__half"]),
    (ScalarType::Bf16, "bf16", &["__nv_bfloat16"]),
    (ScalarType::F32, "f32", &["float"]),
    (ScalarType::F64, "f64", &["double"]),
];

impl ScalarType {
    pub fn all() -> impl Iterator<Item = Self> {
        TYPES.into_iter().map(|(scalar, ..)| scalar)
    }

    /// Looks up a type by its short name or its C++ name.
    pub fn named(word: &str) -> Option<Self> {
        let mut types = TYPES.into_iter();
        let found = types.find(|(_, ours, theirs)| *ours == word || theirs.contains(&word));
        found.map(|(scalar, ..)| scalar)
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Signed(size) | Self::Unsigned(size) => size,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Returns whether the types are equal, or are integers of the same size.
    pub fn is_compatible_with(self, other: Self) -> bool {
        self == other || (self.size() == other.size() && !self.is_float() && !other.is_float())
    }

    /// Appends the bytes of a value. Returns `None` if `text` is not a value of this type.
    pub fn encode(self, text: &str, bytes: &mut Vec<u8>) -> Option<()> {
        let integer = || match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        };
        let bits: i128 = match self {
            Self::Bool if matches!(text, "true" | "false") => (text == "true").into(),
            Self::Bool => integer().filter(|value| (0..2).contains(value))?,
            Self::Signed(size) => {
                integer().filter(|value| (-1..=0).contains(&(value >> (8 * size - 1))))?
            }
            Self::Unsigned(size) => integer().filter(|value| value >> (8 * size) == 0)?,
            Self::F16 => text.parse::<f16>().ok()?.to_bits().into(),
            Self::Bf16 => text.parse::<bf16>().ok()?.to_bits().into(),
            Self::F32 => text.parse::<f32>().ok()?.to_bits().into(),
            Self::F64 => text.parse::<f64>().ok()?.to_bits().into(),
        };
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.size()]);
        Some(())
    }

    /// Returns the shortest text that parses back to this value.
    pub fn decode(self, bytes: &[u8]) -> String {
        let bits = bytes
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::Bool => (bits != 0).to_string(),
            Self::Signed(size) => {
                let unused = 64 - 8 * size;
                ((bits << unused).cast_signed() >> unused).to_string()
            }
            Self::Unsigned(_) => bits.to_string(),
            Self::F16 => format!("{:?}", f16::from_bits(bits as u16)),
            Self::Bf16 => format!("{:?}", bf16::from_bits(bits as u16)),
            Self::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Self::F64 => format!("{:?}", f64::from_bits(bits)),
        }
    }
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = TYPES.iter().find(|(scalar, ..)| scalar == self);
        f.pad(found.map_or("?", |(_, name, _)| name))
    }
}
