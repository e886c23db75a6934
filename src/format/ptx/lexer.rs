//! Splits PTX into words, strings and punctuation.

use memchr::memmem;

use crate::source;

#[derive(Clone)]
pub(crate) struct PtxLexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> PtxLexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// Returns the byte offset just after the last token.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// Consumes the next token if it is `expected`.
    pub fn eat(&mut self, expected: &str) -> bool {
        self.peek() == Some(expected) && self.next().is_some()
    }

    /// Moves to the end of the line, for the directives that have no semicolon.
    pub fn skip_line(&mut self) {
        let bytes = self.text.as_bytes();
        while let Some(found) = memchr::memchr3(b'\n', b'/', b'"', &bytes[self.at..]) {
            self.at += found;
            if matches!(bytes[self.at..], [b'\n', ..] | [b'/', b'/', ..]) {
                return self.skip_past(b"\n");
            }
            self.step();
        }
        self.at = bytes.len();
    }

    /// Moves past the `}` that closes the current block. Returns false if there is none.
    pub fn skip_block(&mut self) -> bool {
        let bytes = self.text.as_bytes();
        let mut depth = 1_usize;
        // Bodies are nearly all of a module, so they are searched rather than split into tokens.
        while let Some(found) = memchr::memchr3(b'{', b'}', b'/', &bytes[self.at..]) {
            if !self.advance_to(self.at + found) {
                continue;
            }
            match self.step() {
                b'{' => depth += 1,
                b'}' if depth == 1 => return true,
                b'}' => depth -= 1,
                _ => {}
            }
        }
        self.at = bytes.len();
        false
    }

    /// Moves to the next match outside comments and strings. Returns false if there is none.
    pub fn seek(&mut self, finder: &memmem::Finder) -> bool {
        let bytes = self.text.as_bytes();
        while let Some(found) = finder.find(&bytes[self.at..]) {
            if self.advance_to(self.at + found) {
                return true;
            }
        }
        false
    }

    /// Moves to `goal`. If a comment or a string covers it, moves past that and returns false.
    fn advance_to(&mut self, goal: usize) -> bool {
        while let Some(found) = memchr::memchr2(b'/', b'"', &self.text.as_bytes()[self.at..goal]) {
            self.at += found;
            self.step();
            if self.at > goal {
                return false;
            }
        }
        self.at = goal;
        true
    }

    /// Returns true if the previous byte is part of a word.
    pub fn is_inside_word(&self) -> bool {
        let before = self.text.as_bytes()[..self.at].last();
        before.copied().is_some_and(is_word_byte)
    }

    /// Moves past a comment, a string or else one byte, and returns the first byte of that.
    /// As in ptxas, a string has no escapes and may span lines.
    fn step(&mut self) -> u8 {
        let first = self.text.as_bytes()[self.at];
        if !self.skip_comment() {
            self.at += 1;
            if first == b'"' {
                self.skip_past(b"\"");
            }
        }
        first
    }

    fn skip_comment(&mut self) -> bool {
        let end: &[u8] = match self.text.as_bytes()[self.at..] {
            [b'/', b'/', ..] => b"\n",
            [b'/', b'*', ..] => b"*/",
            _ => return false,
        };
        self.at += 2;
        self.skip_past(end);
        true
    }

    fn skip_past(&mut self, end: &[u8]) {
        let rest = &self.text.as_bytes()[self.at..];
        let found = match end {
            [byte] => memchr::memchr(*byte, rest),
            _ => memmem::find(rest, end),
        };
        self.at += found.map_or(rest.len(), |found| found + end.len());
    }
}

/// Finds `wanted` outside comments and strings.
pub(crate) fn find(text: &str, wanted: &str) -> Option<usize> {
    let mut lexer = PtxLexer::new(text);
    lexer.seek(&memmem::Finder::new(wanted)).then_some(lexer.at)
}

/// Blanks out comments and strings, and keeps all offsets, for line-based parsers.
pub(crate) fn code_only(text: &str) -> String {
    let mut code = text.to_owned();
    let mut lexer = PtxLexer::new(text);
    while let Some(found) = memchr::memchr2(b'/', b'"', &text.as_bytes()[lexer.at..]) {
        let start = lexer.at + found;
        lexer.at = start;
        lexer.step();
        if lexer.at > start + 1 {
            source::blank(&mut code, start..lexer.at);
        }
    }
    code
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.') || !byte.is_ascii()
}

impl<'a> Iterator for PtxLexer<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.text.as_bytes();
        loop {
            if *bytes.get(self.at)? <= b' ' {
                self.at += 1;
            } else if !self.skip_comment() {
                break;
            }
        }
        let start = self.at;
        if is_word_byte(self.step()) {
            // Directives may be written without spaces between them, as in `.param.u64`.
            let is_directive = bytes[start] == b'.';
            let continues = |&&byte: &&u8| is_word_byte(byte) && !(is_directive && byte == b'.');
            self.at += bytes[self.at..].iter().take_while(continues).count();
        }
        Some(&self.text[start..self.at])
    }
}
