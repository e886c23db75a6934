//! Parses a kernel argument from the command line. `docs/gpu.md` describes the syntax.

use std::fmt;
use std::str::FromStr;

use super::scalar::ScalarType;
use crate::model::text;
use crate::store;

const MAX_BUFFER_SIZE: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KernelArgument {
    pub scalar: ScalarType,
    /// If false, the argument is passed by value: one scalar, or several as a struct like `float4`.
    pub is_buffer: bool,
    pub bytes: Vec<u8>,
}

impl KernelArgument {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.size()
    }

    pub fn values(&self) -> impl Iterator<Item = String> + Clone {
        let elements = self.bytes.chunks_exact(self.scalar.size());
        elements.map(|bytes| self.scalar.decode(bytes))
    }
}

/// Formats the argument's type, such as `f32`, `f32 x4` or `f32[256]`.
impl fmt::Display for KernelArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_buffer, self.len()) {
            (true, len) => write!(f, "{}[{len}]", self.scalar),
            (false, 1) => write!(f, "{}", self.scalar),
            (false, len) => write!(f, "{} x{len}", self.scalar),
        }
    }
}

impl FromStr for KernelArgument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (head, values) = text.split_once([':', '=']).unwrap_or((text, ""));
        let (name, count) = match head.strip_suffix(']').and_then(|head| head.split_once('[')) {
            Some((name, count)) => (name, Some(count)),
            None => (head, None),
        };
        let scalar = ScalarType::named(name).ok_or_else(|| {
            let types = text::list(ScalarType::all(), usize::MAX);
            format!("write it like i32:5, f32[256] or f32[]:1,2,3; the types are {types}")
        })?;
        let bytes = match count {
            None if values.is_empty() => return Err(format!("it needs a value, as in {scalar}:1")),
            None | Some("") => parse_list(scalar, values)?,
            Some(count) => parse_array(scalar, count, values)?,
        };
        if bytes.is_empty() {
            let message = format!("a buffer needs a length or values, as in {scalar}[8]");
            return Err(message);
        }
        let is_buffer = count.is_some();
        Ok(Self {
            scalar,
            is_buffer,
            bytes,
        })
    }
}

/// Parses `count` elements: zeros, one repeated value, `N..` counting up, or a full list.
fn parse_array(scalar: ScalarType, count: &str, values: &str) -> Result<Vec<u8>, String> {
    let count: usize = count
        .parse()
        .map_err(|_| format!("`{count}` is not a valid length"))?;
    let size = count.saturating_mul(scalar.size());
    if size > MAX_BUFFER_SIZE {
        return Err("a buffer can be at most 1 GiB".to_owned());
    }
    if let Some(Ok(first)) = values.strip_suffix("..").map(str::parse::<i64>) {
        let numbers = (i128::from(first)..).take(count);
        return encode_all(scalar, numbers.map(|number| number.to_string()));
    }
    let bytes = parse_list(scalar, values)?;
    match bytes.len() / scalar.size() {
        0 => Ok(vec![0; size]),
        1 => Ok(bytes.repeat(count)),
        given if given == count => Ok(bytes),
        given => Err(format!("it has {given} values for {count} elements")),
    }
}

/// Parses comma-separated values, or reads the raw bytes of `@FILE`.
fn parse_list(scalar: ScalarType, values: &str) -> Result<Vec<u8>, String> {
    let Some(path) = values.strip_prefix('@') else {
        return encode_all(scalar, values.split_terminator(',').map(str::trim));
    };
    let bytes = store::read_at_most(path.as_ref(), MAX_BUFFER_SIZE as u64)
        .map_err(|error| format!("cannot read {path}: {error}"))?;
    let size = bytes.len();
    if !size.is_multiple_of(scalar.size()) {
        return Err(format!(
            "the {size} bytes of {path} are not a whole number of {scalar} values"
        ));
    }
    Ok(bytes)
}

fn encode_all(
    scalar: ScalarType,
    values: impl Iterator<Item: AsRef<str>>,
) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for value in values {
        let value = value.as_ref();
        let added = scalar.encode(value, &mut bytes);
        added.ok_or_else(|| format!("`{value}` is not a valid {scalar}"))?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::KernelArgument;

    #[test]
    fn every_form_reads_back() {
        let cases = [
            ("i32:-5", "i32 -5"),
            ("int=0x10", "i32 16"),
            ("u64:18446744073709551615", "u64 18446744073709551615"),
            ("f32:1,2.5", "f32 x2 1.0 2.5"),
            ("f16[2]:0.5", "f16[2] 0.5 0.5"),
            ("i8[3]:-128..", "i8[3] -128 -127 -126"),
            ("f64[]:1e300,-0.1", "f64[2] 1e300 -0.1"),
            ("bool[2]", "bool[2] false false"),
        ];
        for (text, expected) in cases {
            let argument: KernelArgument = text.parse().unwrap();
            let values = argument.values().collect::<Vec<_>>().join(" ");
            assert_eq!(format!("{argument} {values}"), expected);
        }
    }

    #[test]
    fn invalid_arguments_are_rejected() {
        let mistakes =
            "5 i32 i8:128 u8:-1 i32:1.5 f32[] f32[0] f32[3]:1,2 u8[300]:0.. f64[999999999]";
        for text in mistakes.split(' ') {
            assert!(text.parse::<KernelArgument>().is_err(), "{text}");
        }
    }
}
