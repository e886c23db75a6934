//! Finds the statements on the lines of a function. Inline PTX may have hundreds on one line.

use std::ops::Range;

/// A statement, a label or a block's brace, or the part of one that is on a line.
pub(crate) struct StatementSpan {
    /// The bytes of the line. A comment belongs to the span before it.
    pub range: Range<usize>,
    /// The number of blocks around it. It is 0 for a label.
    pub depth: usize,
}

/// Splits the lines of one function, which it must be given in order.
#[derive(Default)]
pub(crate) struct StatementSplitter {
    depth: usize,
    /// Whether a statement has begun and has not ended. A brace inside one belongs to a vector.
    is_in_statement: bool,
}

impl StatementSplitter {
    /// Splits a line whose comments and strings have been blanked. A blank line has no spans.
    pub fn split(&mut self, code: &str) -> Vec<StatementSpan> {
        let bytes = code.as_bytes();
        let mut spans: Vec<StatementSpan> = Vec::new();
        let mut has_open_span = false;
        for (at, &byte) in bytes.iter().enumerate() {
            if byte.is_ascii_whitespace() {
                continue;
            }
            let is_block_brace =
                matches!(byte, b'{' | b'}') && (!self.is_in_statement || self.depth == 0);
            if is_block_brace && byte == b'}' {
                self.depth = self.depth.saturating_sub(1);
            }
            let is_stray_semicolon = byte == b';' && !spans.is_empty();
            if is_block_brace || !(has_open_span || is_stray_semicolon) {
                if let Some(previous) = spans.last_mut() {
                    previous.range.end = at;
                }
                let start = if spans.is_empty() { 0 } else { at };
                spans.push(StatementSpan {
                    range: start..bytes.len(),
                    depth: self.depth,
                });
            }
            if is_block_brace && byte == b'{' {
                self.depth += 1;
            }
            let mut is_end = is_block_brace || byte == b';';
            if byte == b':'
                && ends_label(bytes, at)
                && let Some(label) = spans.last_mut()
            {
                label.depth = 0;
                is_end = true;
            }
            has_open_span = !is_end;
            self.is_in_statement = !is_end;
        }
        // `.loc` ends with its line, and has no semicolon.
        if let Some(last) = spans.last()
            && code[last.range.clone()].split_whitespace().next() == Some(".loc")
        {
            self.is_in_statement = false;
        }
        spans
    }
}

/// Tells a label's colon from those of `shared::cta`, and from the one that names a prototype.
fn ends_label(bytes: &[u8], colon: usize) -> bool {
    let next = bytes[colon + 1..].trim_ascii_start().first();
    !bytes[..colon].ends_with(b":") && !matches!(next, Some(b':' | b'.'))
}
