//! Approximates the preprocessor, to find the code of a source that the compiler sees.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::lexer::{CppToken, blank, tokens, words};
use super::macros::{BranchCertainty, MacroTable};

/// GCC has the same limit.
const MAX_INCLUDE_DEPTH: usize = 200;

/// The prefixes of the toolkit's headers and of the common C headers.
#[rustfmt::skip]
const SYSTEM_HEADERS: [&str; 8] =
    ["cuda", "cub/", "thrust/", "cooperative_groups", "device_", "mma.h", "math", "std"];

#[derive(Default)]
pub(crate) struct ScannedSource {
    /// The text with comments, literals, directives and skipped `#if` branches blanked byte for
    /// byte, so that offsets and lines hold. `extern "C"` becomes the one word `extern_C`.
    pub code: String,
    /// All directives, also those in skipped branches.
    pub directives: Vec<Range<usize>>,
    /// The first body of each macro that the file defines.
    pub(super) macro_bodies: HashMap<String, String>,
}

impl ScannedSource {
    /// Scans one file by itself. A branch whose condition depends on anything outside it is kept.
    pub fn new(text: &str) -> Self {
        Self::translation_unit(&[(Path::new(""), text)], MacroTable::default()).remove(0)
    }

    /// Scans a source and its headers, which follow it in `files`, in the order of the includes.
    pub fn translation_unit(files: &[(&Path, &str)], macros: MacroTable) -> Vec<Self> {
        let mut preprocessor = Preprocessor {
            files,
            macros,
            scanned: files.iter().map(|_| None).collect(),
        };
        preprocessor.scan(0, BranchCertainty::Yes, 0);
        // An include that could not be followed may lead to any of the other headers.
        for file in 1..files.len() {
            if !preprocessor.macros.is_complete {
                preprocessor.macros = MacroTable::default();
                preprocessor.scan(file, BranchCertainty::Yes, 0);
            }
        }
        let scanned = preprocessor.scanned.into_iter();
        scanned.map(Option::unwrap_or_default).collect()
    }

    /// Blanks the comments and the literals, and finds the directives.
    fn lex(text: &str) -> Self {
        let mut code = text.to_owned();
        let mut directives = Vec::new();
        let mut directive_start = None;
        let mut previous_in_line: Option<Range<usize>> = None;
        for (token, range) in tokens(text) {
            if matches!(token, CppToken::Comment | CppToken::Literal) {
                blank(&mut code, range.clone());
            }
            match (token, previous_in_line.take()) {
                (CppToken::Comment, previous) => previous_in_line = previous,
                (CppToken::LineEnd, _) => {
                    directives.extend(directive_start.take().map(|start| start..range.start));
                }
                (_, Some(previous))
                    if &text[range.clone()] == "\"C\"" && &text[previous.clone()] == "extern" =>
                {
                    code.replace_range(previous.end..previous.end + 2, "_C");
                    previous_in_line = Some(range);
                }
                (_, previous) => {
                    if previous.is_none() && &text[range.clone()] == "#" {
                        directive_start = Some(range.start);
                    }
                    previous_in_line = Some(range);
                }
            }
        }
        directives.extend(directive_start.map(|start| start..text.len()));
        Self {
            code,
            directives,
            macro_bodies: HashMap::new(),
        }
    }
}

struct Preprocessor<'a> {
    files: &'a [(&'a Path, &'a str)],
    macros: MacroTable,
    scanned: Vec<Option<ScannedSource>>,
}

/// An `#if` whose `#endif` is still to come.
struct Conditional {
    is_active: BranchCertainty,
    /// Whether the compiler gets as far as the next branch.
    reaches_next: BranchCertainty,
    open_braces: isize,
}

impl Preprocessor<'_> {
    /// Scans a file, unless an earlier include has already done so.
    fn scan(&mut self, file: usize, mut is_active: BranchCertainty, depth: usize) {
        if self.scanned[file].is_some() {
            return;
        }
        self.scanned[file] = Some(ScannedSource::default());
        let text = self.files[file].1;
        let mut source = ScannedSource::lex(text);
        let mut conditionals = Vec::new();
        let mut open_braces = 0;
        let mut previous_end = 0;
        for range in &source.directives {
            let between = previous_end..range.start;
            if is_active == BranchCertainty::No {
                blank(&mut source.code, between);
            } else {
                let code = &source.code[between];
                open_braces +=
                    code.matches('{').count() as isize - code.matches('}').count() as isize;
            }
            let (directive, rest) = first_word(&source.code[range.start + 1..range.end]);
            let (name, body) = first_word(rest);
            if directive.starts_with("if") {
                conditionals.push(Conditional {
                    is_active,
                    reaches_next: is_active,
                    open_braces,
                });
            }
            match (directive, conditionals.last_mut()) {
                ("endif", _) => {
                    is_active = conditionals
                        .pop()
                        .map_or(is_active, |outer| outer.is_active)
                }
                (_, Some(open)) if directive.starts_with("if") || directive.starts_with("el") => {
                    is_active = open.enter(self.macros.condition(directive, rest), open_braces);
                }
                _ if is_active == BranchCertainty::No => {}
                ("define", _) => {
                    self.macros.define(name, body, is_active);
                    let first_body = source.macro_bodies.entry(name.to_owned());
                    first_body.or_insert_with(|| body.to_owned());
                }
                ("undef", _) => self.macros.undefine(name, is_active),
                ("include" | "include_next" | "import", _) => {
                    self.include(file, &text[range.clone()], is_active, depth + 1);
                }
                _ => {}
            }
            blank(&mut source.code, range.clone());
            previous_end = range.end;
        }
        self.scanned[file] = Some(source);
    }

    fn include(&mut self, from: usize, directive: &str, is_active: BranchCertainty, depth: usize) {
        let Some(name) = directive.split(['"', '<', '>']).nth(1) else {
            self.macros.is_complete = false;
            return;
        };
        let beside = self.files[from].0.with_file_name(name);
        let tail = name.trim_start_matches(['.', '/']);
        let mut paths = self.files.iter().map(|(path, _)| *path);
        let header = paths.clone().position(|path| path == beside);
        match header.or_else(|| paths.position(|path| path.ends_with(tail))) {
            Some(header) if depth < MAX_INCLUDE_DEPTH => self.scan(header, is_active, depth),
            _ => {
                self.macros.is_complete &= !name.contains(['.', '/'])
                    || SYSTEM_HEADERS.iter().any(|start| name.starts_with(start));
            }
        }
    }
}

impl Conditional {
    /// Enters the next branch, and returns whether the compiler sees it.
    fn enter(&mut self, condition: Option<bool>, open_braces: isize) -> BranchCertainty {
        // If several branches each open or close a brace, only the first one is kept.
        if open_braces != self.open_braces {
            self.reaches_next = BranchCertainty::No;
        }
        match condition {
            Some(true) => std::mem::replace(&mut self.reaches_next, BranchCertainty::No),
            Some(false) => BranchCertainty::No,
            None => {
                self.reaches_next = self.reaches_next.min(BranchCertainty::Maybe);
                self.reaches_next
            }
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let word = words(text).next().unwrap_or_default();
    let rest = text.trim_start().strip_prefix(word);
    rest.map_or(("", text), |rest| (word, rest))
}
