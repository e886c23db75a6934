//! Parses PTX numbers and initializers.

use super::lexer::PtxLexer;
use crate::model::VariableSymbol;

/// Parses an integer in any base, with an optional `U` suffix.
pub(super) fn integer(token: &str) -> Option<u64> {
    let digits = token.strip_suffix('U').unwrap_or(token);
    let (digits, base) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', _, ..] => (&digits[1..], 8),
        _ => (digits, 10),
    };
    u64::from_str_radix(digits, base).ok()
}

/// Counts the items between the outermost braces.
pub(super) fn count_outermost(initializer: &str) -> u64 {
    let (mut depth, mut count, mut starts_item) = (0_i64, 0, true);
    for token in PtxLexer::new(initializer) {
        if depth == 1 && token != "}" {
            count += u64::from(starts_item);
            starts_item = token == ",";
        }
        depth += i64::from(token == "{") - i64::from(token == "}");
    }
    count
}

/// Encodes values of `width` bytes each. Returns `None` unless they are a flat list of numbers.
pub(super) fn bytes(initializer: &str, width: u64) -> Option<Vec<u8>> {
    let row = initializer.trim().strip_prefix('{').unwrap_or(initializer);
    let (mut bytes, mut is_negative) = (Vec::new(), false);
    for token in PtxLexer::new(row).filter(|token| !matches!(*token, "," | "}")) {
        let mut value = match token.as_bytes() {
            b"-" => {
                is_negative = true;
                continue;
            }
            [b'0', b'f' | b'F' | b'd' | b'D', ..] => u64::from_str_radix(&token[2..], 16).ok()?,
            _ => integer(token)?,
        };
        if std::mem::take(&mut is_negative) {
            value = value.wrapping_neg();
        }
        bytes.extend(value.to_le_bytes().get(..width as usize)?);
    }
    Some(VariableSymbol::initial_of(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_has_its_size_however_its_length_is_written() {
        let lengths = [
            ("[] = {1, 2, 3, 4}", 16),
            ("[0X4]", 16),
            ("[4U]", 16),
            ("[010]", 32),
            ("[0b11]", 12),
            ("[][2] = {{1, 2}, {3, 4}, {5, 6}}", 24),
            ("[] = {generic(a) + 4, b}", 8),
        ];
        for (length, size) in lengths {
            let symbols =
                crate::format::ptx::symbols(&format!(".visible .global .u32 v{length}, w;"));
            let sizes: Vec<u64> = symbols.variables.iter().map(|it| it.size).collect();
            assert_eq!(sizes, [size, 4], "{length}");
        }
    }

    #[test]
    fn equal_values_have_equal_bytes() {
        assert_eq!(bytes("{0, 0, 128, 63, 0}", 1), bytes("0f3F800000", 4));
        assert_eq!(bytes("-2", 2), Some(vec![0xFE, 0xFF]));
        assert_eq!(bytes("{generic(a)}", 8), None);
    }
}
