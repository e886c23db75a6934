//! A source's code without its comments, strings and directives, with its braces and its macros.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    let comment = r"//.*|(?s:/\*.*?\*/)";
    let switched_off = r"(?ms:^[ \t]*#[ \t]*if[ \t]+0\b.*?^[ \t]*#[ \t]*e(?:lse|lif|ndif))";
    let string = r#"extern\s*"C"|"(?:[^"\\\n]|\\.)*""#;
    let directive = r"(?m:^[ \t]*#.*)";
    Regex::new(&[comment, switched_off, string, directive].join("|")).expect("the pattern is valid")
});

pub(super) struct Scanned {
    /// Blanked byte for byte, so that offsets hold.
    pub code: String,
    /// Where each brace is, and where the innermost one that is open after it is.
    braces: Vec<(usize, Option<usize>)>,
    macros: HashMap<String, String>,
}

impl Scanned {
    pub fn of(text: &str) -> Self {
        let blank = |found: &Captures| match &found[0] {
            linkage if linkage.starts_with("extern") => {
                format!("{:<1$}", "extern_C", linkage.len())
            }
            other => other
                .bytes()
                .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
                .collect(),
        };
        let code = NOT_CODE.replace_all(text, blank).into_owned();

        let (mut open, mut braces) = (Vec::new(), Vec::new());
        for (at, brace) in code.match_indices(['{', '}']) {
            if brace == "{" {
                open.push(at);
            } else {
                open.pop();
            }
            braces.push((at, open.last().copied()));
        }
        let definition = |line: &str| {
            let (name, body) = line
                .trim()
                .strip_prefix("#define ")?
                .trim()
                .split_once(' ')?;
            Some((name.to_owned(), body.to_owned()))
        };
        let macros = text.lines().rev().filter_map(definition).collect();
        Self {
            code,
            braces,
            macros,
        }
    }

    /// What stands before each brace that is open at `at`, the outermost first.
    pub fn enclosing_heads(&self, at: usize) -> Vec<&str> {
        let innermost = |&at: &usize| {
            let before = self.braces.partition_point(|&(brace, _)| brace < at);
            self.braces[..before].last()?.1
        };
        let open = std::iter::successors(innermost(&at), innermost);
        let mut heads: Vec<&str> = open.map(|at| statement_before(&self.code, at)).collect();
        heads.reverse();
        heads
    }

    /// People shorten `__device__ __forceinline__` with a macro.
    pub fn with_macros_expanded(&self, head: &str) -> String {
        let used = words(head).filter_map(|word| self.macros.get_key_value(word));
        used.fold(head.to_owned(), |head, (name, body)| {
            head.replace(name, body)
        })
    }
}

pub(super) fn statement_before(code: &str, at: usize) -> &str {
    let start = code[..at].rfind([';', '{', '}']).map_or(0, |end| end + 1);
    code[start..at].trim()
}

pub(in crate::explain) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}
