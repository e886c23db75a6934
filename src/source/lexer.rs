//! Splits C++ text into tokens, words and bracketed groups.

use std::ops::Range;

use memchr::memmem;

const RAW_STRING_PREFIXES: [&[u8]; 5] = [b"R", b"LR", b"uR", b"UR", b"u8R"];
const MAX_RAW_DELIMITER: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CppToken {
    /// A line comment, a block comment, or a backslash that continues its line.
    Comment,
    /// A character, string or raw string literal.
    Literal,
    LineEnd,
    Code,
}

/// Yields every token but the spaces. Each byte is read a bounded number of times.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = (CppToken, Range<usize>)> {
    let bytes = text.as_bytes();
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(|&byte| !is_space(byte))?;
        let (token, length) = first_token(&bytes[start..]);
        end = start + length;
        Some((token, start..end))
    })
}

fn first_token(rest: &[u8]) -> (CppToken, usize) {
    match rest {
        [b'\r' | b'\n', ..] => (CppToken::LineEnd, 1),
        [b'/', b'/', ..] => (CppToken::Comment, line_length(rest, None)),
        [b'/', b'*', ..] => (CppToken::Comment, length_through(rest, 2, b"*/")),
        [b'\\', ..] => (CppToken::Comment, continuation_length(rest).unwrap_or(1)),
        [quote @ (b'"' | b'\''), ..] => (CppToken::Literal, line_length(rest, Some(*quote))),
        [first, ..] if is_word_byte(*first) => {
            let is_separator = |at: usize| {
                let next = rest.get(at + 1).copied();
                rest[at] == b'\'' && first.is_ascii_digit() && next.is_some_and(is_word_byte)
            };
            let length = (0..rest.len())
                .take_while(|&at| is_word_byte(rest[at]) || is_separator(at))
                .count();
            match raw_string_length(rest, length) {
                Some(length) => (CppToken::Literal, length),
                None => (CppToken::Code, length),
            }
        }
        _ => (CppToken::Code, 1),
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\x0b' | b'\x0c')
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Measures a backslash and the line end after it. Compilers allow spaces between the two.
fn continuation_length(rest: &[u8]) -> Option<usize> {
    let at = 1 + rest[1..].iter().position(|&byte| !is_space(byte))?;
    match rest[at..] {
        [b'\r', b'\n', ..] => Some(at + 2),
        [b'\r' | b'\n', ..] => Some(at + 1),
        _ => None,
    }
}

/// Measures the rest of a logical line, or a literal that `quote` closes within that line.
fn line_length(rest: &[u8], quote: Option<u8>) -> usize {
    let mut at = 1;
    while let Some(&byte) = rest.get(at) {
        at += match byte {
            b'\r' | b'\n' => return at,
            b'\\' => continuation_length(&rest[at..]).unwrap_or(1 + usize::from(quote.is_some())),
            _ if Some(byte) == quote => return at + 1,
            _ => 1,
        };
    }
    rest.len()
}

fn length_through(rest: &[u8], from: usize, closing: &[u8]) -> usize {
    memmem::find(&rest[from..], closing).map_or(rest.len(), |at| from + at + closing.len())
}

fn raw_string_length(rest: &[u8], prefix_length: usize) -> Option<usize> {
    let (prefix, quoted) = rest.split_at(prefix_length);
    let inside = quoted.strip_prefix(b"\"")?;
    let mut opening = inside.iter().take(MAX_RAW_DELIMITER + 1);
    let length = opening.position(|&byte| byte == b'(')?;
    let closing = [b")", &inside[..length], b"\""].concat();
    RAW_STRING_PREFIXES
        .contains(&prefix)
        .then(|| length_through(rest, prefix_length + length + 2, &closing))
}

/// Finds the block comments that span several lines.
pub(crate) fn block_comments(text: &str) -> Vec<Range<usize>> {
    let ranges = tokens(text).map(|(_, range)| range);
    ranges
        .filter(|range| text[range.clone()].starts_with("/*"))
        .filter(|range| text[range.clone()].contains('\n'))
        .collect()
}

/// Finds `wanted` outside the comments. Literals are searched, as they hold inline PTX.
pub(crate) fn find(text: &str, wanted: &str) -> Option<usize> {
    text.find(wanted)?;
    let mut code = text.to_owned();
    for (_, range) in tokens(text).filter(|(token, _)| *token == CppToken::Comment) {
        blank(&mut code, range);
    }
    code.find(wanted)
}

/// Replaces all but the line ends with spaces, byte for byte.
pub(crate) fn blank(text: &mut String, range: Range<usize>) {
    let spaces = text[range.clone()].bytes().map(|byte| match byte {
        b'\r' | b'\n' => char::from(byte),
        _ => ' ',
    });
    text.replace_range(range, &spaces.collect::<String>());
}

/// Yields the identifiers and keywords.
pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    parts.filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
}

pub(crate) fn is_macro_name(word: &str) -> bool {
    word.len() > 1 && !word.contains(char::is_lowercase)
}

/// Returns what the brackets at the start of `text` enclose, and what follows them.
pub(super) fn group(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inside = text.trim_start().strip_prefix(open)?;
    let (mut depth, mut parentheses) = (1, 0);
    let end = inside.find(|letter: char| {
        // A `>` in parentheses is a comparison.
        parentheses +=
            i32::from(open == '<' && letter == '(') - i32::from(open == '<' && letter == ')');
        if parentheses == 0 {
            depth += i32::from(letter == open) - i32::from(letter == close);
        }
        depth == 0 || letter == ';'
    })?;
    (depth == 0).then(|| (&inside[..end], &inside[end + 1..]))
}

/// Splits a list at the commas outside all brackets.
pub(crate) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = list.split(move |letter: char| {
        depth += i32::from("<([{".contains(letter)) - i32::from(">)]}".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}
