//! Splits preprocessed C++ into declarations, and finds the names by which each can be used.
//!
//! Unlike the outline of a source as written, this meets no macros, and the whole standard library.

use std::ops::Range;

use super::lexer::{CppToken, tokens};

/// Classes that nest deeper are not looked into, which bounds the time and the stack.
const MAX_CLASS_DEPTH: usize = 8;

const CLASS_KEYS: [&str; 4] = ["struct", "class", "union", "enum"];

/// The parentheses after these words are no parameter list.
#[rustfmt::skip]
const NOT_FUNCTIONS: [&str; 13] = [
    "__attribute__", "__attribute", "__declspec", "alignas", "decltype", "__decltype", "__typeof__",
    "__typeof", "typeof", "explicit", "requires", "__asm__", "__asm",
];

/// The tokens of a translation unit, without its directives.
pub(super) struct TokenList<'a> {
    pub text: &'a str,
    pub tokens: Vec<&'a str>,
    /// The index of the closing bracket for each opening one, and else the token's own index.
    group_ends: Vec<usize>,
}

/// A declaration at namespace scope or in a class. All ranges are of token indices.
#[derive(Default)]
pub(super) struct CppDeclaration<'a> {
    pub extent: Range<usize>,
    pub names: Vec<&'a str>,
    /// The `A` of a definition of `A::name`.
    pub qualifier: Option<&'a str>,
    pub is_class: bool,
    pub is_operator: bool,
    pub template_parameters: Option<Range<usize>>,
    /// The arguments after the name of a specialization.
    pub template_arguments: Range<usize>,
    /// The parameters, if this is a function.
    pub parameters: Option<Range<usize>>,
    /// The body of a function, with the initializers of a constructor.
    pub body: Option<Range<usize>>,
    pub members: Vec<CppDeclaration<'a>>,
}

pub(super) fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_') && !token.ends_with('"')
}

impl<'a> TokenList<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut list: Vec<&str> = Vec::new();
        let mut group_ends = Vec::new();
        let mut open = Vec::new();
        let mut is_directive = false;
        let mut previous_end = 0;
        for (kind, range) in tokens(text) {
            let token = &text[range.clone()];
            is_directive = kind != CppToken::LineEnd && (is_directive || token == "#");
            if is_directive || matches!(kind, CppToken::LineEnd | CppToken::Comment) {
                continue;
            }
            let is_adjacent = std::mem::replace(&mut previous_end, range.end) == range.start;
            if let Some(last) = list.last_mut().filter(|_| is_adjacent)
                && let (":", ":") | ("-", ">") | ("<", "<") | ("<" | ">" | "=" | "!", "=") =
                    (*last, token)
            {
                *last = &text[range.start - 1..range.end];
                continue;
            }
            group_ends.push(list.len());
            match token {
                "(" | "[" | "{" => open.push(list.len()),
                ")" | "]" | "}" => group_ends[open.pop().unwrap_or(list.len())] = list.len(),
                _ => {}
            }
            list.push(token);
        }
        Self {
            text,
            tokens: list,
            group_ends,
        }
    }

    /// Returns an empty token past the end.
    pub fn get(&self, index: usize) -> &'a str {
        self.tokens.get(index).copied().unwrap_or_default()
    }

    /// Converts a range of tokens, which must not be empty, to a range of bytes.
    pub fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        let offset = |token: &str| token.as_ptr().addr() - self.text.as_ptr().addr();
        let last = self.tokens[range.end - 1];
        offset(self.tokens[range.start])..offset(last) + last.len()
    }

    pub fn declarations(&self) -> Vec<CppDeclaration<'a>> {
        self.declarations_in(0..self.tokens.len(), 0)
    }

    fn declarations_in(&self, range: Range<usize>, depth: usize) -> Vec<CppDeclaration<'a>> {
        let mut found = Vec::new();
        let mut at = range.start;
        while at < range.end {
            if let Some(next) = self.after_scope_mark(at) {
                at = next;
            } else {
                let declaration = self.declaration(at..range.end, depth);
                at = declaration.extent.end;
                found.push(declaration);
            }
        }
        found
    }

    /// Skips the start or the end of a namespace or a linkage block, or an access specifier.
    fn after_scope_mark(&self, at: usize) -> Option<usize> {
        match [self.get(at), self.get(at + 1), self.get(at + 2)] {
            ["}" | ";", ..] => Some(at + 1),
            ["public" | "protected" | "private", ":", _] => Some(at + 2),
            ["extern", language, "{"] if language.starts_with('"') => Some(at + 3),
            ["namespace", ..] | ["inline", "namespace", _] => {
                let mut rest = self.tokens[at..].iter();
                let end = at + rest.position(|token| matches!(*token, "{" | ";"))?;
                (self.get(end) == "{").then_some(end + 1)
            }
            _ => None,
        }
    }

    /// Returns the index after the `>` that closes the `<` at `open`. If that was a comparison, the
    /// search ends with the declaration.
    fn after_angles(&self, open: usize) -> usize {
        let mut depth = 0;
        let mut at = open;
        loop {
            match self.get(at) {
                "<" if at == open || is_identifier(self.get(at - 1)) => depth += 1,
                ">" if depth == 1 => return at + 1,
                ">" => depth -= 1,
                "{" if self.group_ends[at] > at + 1 && self.get(at - 1) == ")" => return at,
                "" | ";" | "}" | ")" => return at,
                _ => {}
            }
            at = self.group_ends[at] + 1;
        }
    }

    /// Reads the declaration at the start of `range`.
    fn declaration(&self, range: Range<usize>, depth: usize) -> CppDeclaration<'a> {
        let mut found = CppDeclaration::default();
        let mut name = None;
        let mut class_key = None;
        let mut is_in_bases = false;
        let mut at = range.start;
        while at < range.end {
            let token = self.get(at);
            let mut next = self.group_ends[at] + 1;
            match token {
                "template" if self.get(next) == "<" => {
                    next = self.after_angles(next);
                    found.template_parameters = Some(at..next);
                }
                "<" => {
                    next = self.after_angles(at);
                    if !is_in_bases {
                        found.template_arguments = at..next;
                    }
                }
                "[" if self.get(at + 1) == "[" => {}
                _ if self.get(next) == "(" && NOT_FUNCTIONS.contains(&token) => {
                    next = self.group_ends[next] + 1;
                }
                "{" => {
                    found.names.extend(name.take());
                    found.is_class |= class_key.is_some();
                    match class_key.take() {
                        Some("enum") => found.names.extend(self.enumerators(at)),
                        Some(_) if depth < MAX_CLASS_DEPTH => {
                            found.members = self.declarations_in(at + 1..next - 1, depth + 1);
                        }
                        _ => {}
                    }
                    is_in_bases = false;
                }
                ";" | "=" => {
                    found.names.extend(name);
                    at = self.after_semicolon(at..range.end);
                    break;
                }
                _ if is_in_bases => {}
                ":" => is_in_bases = true,
                "," | "[" => found.names.extend(name.take()),
                // The name is inside, as in `(*callback)(int)` or `(max)(int, int)`.
                "(" if self.get(next) == "(" || matches!(self.get(at + 1), "*" | "&") => {
                    let inside = self.tokens[at..next].iter().copied();
                    let before_parameters = inside.skip(1).take_while(|token| *token != "(");
                    name = before_parameters.filter(|it| is_identifier(it)).last();
                }
                "operator" | "(" => {
                    found.is_operator = token == "operator";
                    found.names.extend(name.filter(|_| !found.is_operator));
                    at = self.read_function(at..range.end, &mut found);
                    break;
                }
                "final" => {}
                _ if CLASS_KEYS.contains(&token) => class_key = class_key.or(Some(token)),
                "::" => found.qualifier = name,
                _ if is_identifier(token) && !found.is_class => {
                    if !matches!(self.get(at.wrapping_sub(1)), "::" | "~") {
                        found.qualifier = None;
                    }
                    found.template_arguments = 0..0;
                    name = Some(token);
                }
                _ if is_identifier(token) => name = Some(token),
                _ => {}
            }
            at = next;
        }
        found.extent = range.start..at.clamp(range.start + 1, range.end);
        found
    }

    fn enumerators(&self, open: usize) -> impl Iterator<Item = &'a str> {
        let pairs = self.tokens[open..=self.group_ends[open]].windows(2);
        pairs.filter_map(|pair| matches!(pair[0], "{" | ",").then_some(pair[1]))
    }

    fn after_semicolon(&self, range: Range<usize>) -> usize {
        let mut at = range.start;
        while at < range.end && self.get(at) != ";" {
            at = self.group_ends[at] + 1;
        }
        at + 1
    }

    /// Reads a function from its parameters or from `operator` on, and returns its end.
    fn read_function(&self, range: Range<usize>, found: &mut CppDeclaration) -> usize {
        let mut at = range.start;
        if found.is_operator {
            if self.get(at.wrapping_sub(1)) != "::" {
                found.qualifier = None;
            }
            at += if self.get(at + 1) == "(" { 3 } else { 1 };
            while at < range.end && !matches!(self.get(at), "(" | ";") {
                at += 1;
            }
        }
        let mut initializers = None;
        while at < range.end {
            let next = self.group_ends[at] + 1;
            match self.get(at) {
                "(" if found.parameters.is_none() => found.parameters = Some(at..next),
                ";" => return next,
                ":" => initializers = initializers.or(Some(at)),
                // These braces initialize a member or a temporary, or hold a requirement.
                "{" if matches!(self.get(next), "{" | "," | "." | ">" | "&" | "|" | ")") => {}
                "{" => {
                    found.body = Some(initializers.unwrap_or(at)..next);
                    return next;
                }
                _ => {}
            }
            at = next;
        }
        at
    }
}
