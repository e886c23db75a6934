//! Reads the sizes of the blocks with which a source launches its kernels.

use std::collections::HashMap;

use super::ScannedSource;
use super::lexer::{group, split_list, words};
use crate::model::launch::threads_of;
use crate::model::name::is_word;

/// A constant may be defined by way of at most this many others.
const MAX_DEFINITION_DEPTH: usize = 8;
/// The words that can stand before the name in a declaration of a size.
const SIZE_TYPES: [&str; 10] = [
    "int", "unsigned", "uint", "long", "size_t", "auto", "dim3", "uint32_t", "int32_t", "int64_t",
];

/// The blocks of all launches of each kernel, by its identifier. They are `None` if any launch has
/// a block that is not a constant of this file.
pub(crate) fn launched_blocks(text: &str) -> HashMap<String, Option<Vec<[u32; 3]>>> {
    let mut launches: HashMap<String, Option<Vec<[u32; 3]>>> = HashMap::new();
    if !text.contains("<<<") {
        return launches;
    }
    let source = ScannedSource::new(text);
    let reader = SizeReader {
        source: &source,
        text,
    };
    for (at, _) in source.code.match_indices("<<<") {
        let Some(kernel) = launched_name(&source.code[..at]) else {
            continue;
        };
        let configuration = source.code[at + 3..]
            .split(">>>")
            .next()
            .unwrap_or_default();
        let block = split_list(configuration).nth(1);
        let block = block.and_then(|block| reader.shape(block, at, MAX_DEFINITION_DEPTH));
        let known = launches
            .entry(kernel.to_owned())
            .or_insert(Some(Vec::new()));
        match (known.as_mut(), block) {
            (Some(blocks), Some(block)) if blocks.contains(&block) => {}
            (Some(blocks), Some(block)) => blocks.push(block),
            _ => *known = None,
        }
    }
    launches
}

/// Returns the identifier before a launch's brackets, and before any template arguments.
fn launched_name(before: &str) -> Option<&str> {
    let mut depth = 0_usize;
    let end = before.rfind(|letter: char| {
        depth += usize::from(letter == '>');
        let is_outside = depth == 0 && !letter.is_whitespace();
        depth = depth.saturating_sub(usize::from(letter == '<'));
        is_outside || letter == ';'
    })?;
    words(before.get(..=end)?).next_back()
}

struct SizeReader<'a> {
    source: &'a ScannedSource,
    text: &'a str,
}

impl SizeReader<'_> {
    /// Reads `256`, `dim3(32, 8)` or a variable, as it stands at this offset.
    fn shape(&self, text: &str, at: usize, depth: usize) -> Option<[u32; 3]> {
        let text = text.trim();
        let call = text.strip_prefix("dim3").unwrap_or(text);
        let list = group(call, '(', ')').or_else(|| group(call, '{', '}'));
        let mut shape = [1; 3];
        match list.filter(|(_, rest)| rest.trim().is_empty()) {
            Some((list, _)) if split_list(list).count() > 1 || call.len() < text.len() => {
                for (axis, size) in split_list(list).enumerate() {
                    *shape.get_mut(axis)? = self.number(size, at, depth)?;
                }
            }
            _ if words(text).next() == Some(text) => {
                let (value, at) = self.definition(text, at)?;
                return self.shape(value, at, depth.checked_sub(1)?);
            }
            _ => shape[0] = self.number(text, at, depth)?,
        }
        threads_of(shape).map(|_| shape)
    }

    /// Evaluates sums, products and quotients of literals and constants.
    fn number(&self, text: &str, at: usize, depth: usize) -> Option<u32> {
        let text = text.trim();
        let depth = depth.checked_sub(1)?;
        for operators in [&['+', '-'][..], &['*', '/']] {
            let mut nesting = 0;
            let split = text.rfind(|letter: char| {
                nesting += i32::from(letter == ')') - i32::from(letter == '(');
                nesting == 0 && operators.contains(&letter)
            });
            if let Some(split) = split {
                let left = self.number(&text[..split], at, depth)?;
                let right = self.number(&text[split + 1..], at, depth)?;
                return match text.as_bytes()[split] {
                    b'+' => left.checked_add(right),
                    b'-' => left.checked_sub(right),
                    b'*' => left.checked_mul(right),
                    _ => left.checked_div(right),
                };
            }
        }
        if let Some((inside, "")) = group(text, '(', ')').or_else(|| group(text, '{', '}')) {
            self.number(inside, at, depth)
        } else if words(text).next() == Some(text) {
            let (value, at) = self.definition(text, at)?;
            self.number(value, at, depth)
        } else {
            text.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
        }
    }

    /// Returns the value of a name and its offset, if nothing else can have given it another.
    fn definition(&self, name: &str, before: usize) -> Option<(&str, usize)> {
        let directives = self
            .source
            .directives
            .iter()
            .map(|it| &self.text[it.clone()]);
        let mut naming = directives.filter(|directive| {
            words(directive).nth(1) == Some(name)
                || directive.contains("if") && words(directive).any(|word| word == name)
        });
        if naming.next().is_some() {
            // A second mention is an `#ifndef`, by which the command line may set the macro.
            let body = self.source.macro_bodies.get(name)?;
            return naming.next().is_none().then_some((body, before));
        }
        let code = &self.source.code;
        for (at, _) in code[..before].rmatch_indices(name) {
            let (earlier, later) = (&code[..at], &code[at + name.len()..]);
            if earlier.ends_with(is_word) || later.starts_with(is_word) {
                continue;
            } else if is_declaration(earlier) {
                return Some((initializer(later)?, at));
            } else if may_change(earlier, later) {
                return None;
            }
        }
        None
    }
}

fn is_declaration(before: &str) -> bool {
    let before = before.trim_end();
    let statement = before.rsplit([';', '{', '}']).next().unwrap_or_default();
    let is_type = |word: &str| SIZE_TYPES.contains(&word);
    let is_in_list = before.ends_with(',')
        && words(statement).take(3).any(is_type)
        && statement.matches('(').count() == statement.matches(')').count()
        && !statement.contains('<');
    is_in_list
        || words(before)
            .next_back()
            .is_some_and(|it| is_type(it) && before.ends_with(it))
}

/// Returns the text that initializes a variable. A parameter has none, whatever its default.
fn initializer(after_name: &str) -> Option<&str> {
    let (statement, _) = after_name.split_once(';')?;
    let is_balanced = ['(', '{', '<']
        .into_iter()
        .zip([')', '}', '>'])
        .all(|(open, close)| statement.matches(open).count() == statement.matches(close).count());
    let first = split_list(statement).next().filter(|_| is_balanced)?;
    match first.strip_prefix('=') {
        Some(value) => Some(value),
        None => first.starts_with(['(', '{']).then_some(first),
    }
}

fn may_change(before: &str, after: &str) -> bool {
    let after = after
        .trim_start()
        .trim_start_matches(['.', 'x', 'y', 'z'])
        .trim_start();
    let operator = after.trim_start_matches(['+', '-', '*', '/', '|', '&']);
    let is_assigned = operator.starts_with('=') && !operator.starts_with("==")
        || ["++", "--", "<<=", ">>="]
            .iter()
            .any(|it| after.starts_with(it));
    is_assigned
        || ["&", "++", "--"]
            .iter()
            .any(|it| before.trim_end().ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::launched_blocks;

    #[test]
    fn reads_constant_blocks_and_no_others() {
        let cases: [(&str, Option<&[[u32; 3]]>); 12] = [
            ("k<<<n, 256>>>(p);", Some(&[[256, 1, 1]])),
            (
                "k<float, A<2>><<<g, dim3(32, 8), 0, s>>>();",
                Some(&[[32, 8, 1]]),
            ),
            (
                "dim3 grid(n / 4), block(4, 64); k<<<grid, block>>>();",
                Some(&[[4, 64, 1]]),
            ),
            (
                "#define T 16\nconst dim3 b{T, T / 2}; k<<<g, b>>>();",
                Some(&[[16, 8, 1]]),
            ),
            (
                "constexpr int w = 4; auto t = (w + 4) * 32; k<<<g, t>>>();",
                Some(&[[256, 1, 1]]),
            ),
            (
                "k<<<g, 64>>>(); k<<<g, 128>>>();",
                Some(&[[64, 1, 1], [128, 1, 1]]),
            ),
            ("k<<<g, 64>>>(); k<<<g, n>>>();", None),
            ("#ifndef T\n#define T 16\n#endif\nk<<<g, T>>>();", None),
            ("int t = 64; if (big) t *= 2; k<<<g, t>>>();", None),
            ("dim3 b(32); b.y = rows; k<<<g, b>>>();", None),
            ("int t = 64; void f(int t = 32) { k<<<g, t>>>(); }", None),
            ("int t = 64; pick(&t); k<<<g, t>>>();", None),
        ];
        for (source, expected) in cases {
            assert_eq!(
                launched_blocks(source)["k"].as_deref(),
                expected,
                "{source}"
            );
        }
    }
}
