//! Reads the directives at the start of a PTX module.

use std::ops::Range;

use super::lexer::PtxLexer;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct PtxHeader<'a> {
    pub version: Option<&'a str>,
    pub target: Option<&'a str>,
    pub is_debug: bool,
    pub is_32_bit: bool,
}

impl<'a> PtxHeader<'a> {
    pub fn of(text: &'a str) -> Self {
        let tokens: Vec<&str> = PtxLexer::new(text).take(12).collect();
        let after = |directive: &str| {
            let at = tokens.iter().position(|&token| token == directive)?;
            tokens.get(at + 1).copied()
        };
        Self {
            version: after(".version"),
            target: after(".target"),
            is_debug: tokens.windows(2).any(|pair| pair == [",", "debug"]),
            is_32_bit: after(".address_size") == Some("32"),
        }
    }
}

/// Returns the byte range of a header directive's value.
pub(crate) fn header_value(text: &str, directive: &str) -> Option<Range<usize>> {
    let mut tokens = PtxLexer::new(text);
    tokens.by_ref().take(12).find(|&token| token == directive)?;
    let value = tokens.next()?;
    Some(tokens.position() - value.len()..tokens.position())
}
