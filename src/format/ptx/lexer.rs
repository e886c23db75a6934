//! Splitting PTX into words, strings and punctuation.

use memchr::memmem;

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The byte offset just after the last token.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.clone().next()
    }

    /// Consumes the next token if it is `expected`.
    pub fn eat(&mut self, expected: &str) -> bool {
        let matches = self.peek() == Some(expected);
        if matches {
            self.next();
        }
        matches
    }

    /// Moves to the end of the line, for the directives that have no semicolon.
    pub fn skip_line(&mut self) {
        self.skip_past(b"\n");
    }

    /// After a `{`, moves past its partner. Returns false if there is none.
    pub fn skip_block(&mut self) -> bool {
        let bytes = self.text.as_bytes();
        let mut depth = 1_usize;
        // Bodies are nearly all of a module, so they are searched rather than split into tokens.
        while let Some(found) = memchr::memchr3(b'{', b'}', b'/', &bytes[self.at..]) {
            self.at += found;
            if self.skip_comment() {
                continue;
            }
            self.at += 1;
            match bytes[self.at - 1] {
                b'{' => depth += 1,
                b'}' if depth == 1 => return true,
                b'}' => depth -= 1,
                _ => {}
            }
        }
        self.at = bytes.len();
        false
    }

    /// Moves to the next place outside a comment where `finder` matches. Returns false at the end.
    pub fn seek(&mut self, finder: &memmem::Finder) -> bool {
        let bytes = self.text.as_bytes();
        'search: while let Some(found) = finder.find(&bytes[self.at..]) {
            let hit = self.at + found;
            while let Some(slash) = memchr::memchr(b'/', &bytes[self.at..hit]) {
                self.at += slash;
                if !self.skip_comment() {
                    self.at += 1;
                } else if self.at > hit {
                    continue 'search;
                }
            }
            self.at = hit;
            return true;
        }
        false
    }

    /// Whether the next byte goes on with a word.
    pub fn is_inside_word(&self) -> bool {
        let before = self.text.as_bytes()[..self.at].last();
        before.copied().is_some_and(is_word_byte)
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

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.') || !byte.is_ascii()
}

impl<'a> Iterator for Lexer<'a> {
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
        self.at += 1;
        if bytes[start] == b'"' {
            self.skip_past(b"\"");
        } else if is_word_byte(bytes[start]) {
            // Directives may be written without spaces between them, as in `.param.u64`.
            let is_directive = bytes[start] == b'.';
            let continues = |&&byte: &&u8| is_word_byte(byte) && !(is_directive && byte == b'.');
            self.at += bytes[self.at..].iter().take_while(continues).count();
        }
        Some(&self.text[start..self.at])
    }
}
