//! Reads the sizes of the blocks with which a source launches its kernels.

use super::ScannedSource;
use super::lexer::{group, split_list, words};
use crate::model::launch::threads_of;
use crate::model::name::{self, is_word};

/// A constant may be defined by way of at most this many others.
const MAX_DEFINITION_DEPTH: usize = 8;
/// The words that can stand before the name in a declaration of a size.
const SIZE_TYPES: [&str; 10] = [
    "int", "unsigned", "uint", "long", "size_t", "auto", "dim3", "uint32_t", "int32_t", "int64_t",
];

/// One launch in a source.
pub(crate) struct SourceLaunch {
    /// The kernel's name as it is written, with any namespaces.
    name: String,
    template_arguments: Vec<String>,
    /// The block is `None` if it is not a constant of this file.
    block: Option<[u32; 3]>,
}

pub(crate) fn launches_in(text: &str) -> Vec<SourceLaunch> {
    if !text.contains("<<<") {
        return Vec::new();
    }
    let source = ScannedSource::new(text);
    let reader = SizeReader {
        source: &source,
        text,
    };
    let mut launches = Vec::new();
    for (at, _) in source.code.match_indices("<<<") {
        let (name, template_arguments) = split_callee(&source.code[..at]);
        let configuration = source.code[at + 3..]
            .split(">>>")
            .next()
            .unwrap_or_default();
        let block = split_list(configuration).nth(1);
        launches.push(SourceLaunch {
            name: name.to_owned(),
            template_arguments,
            block: block.and_then(|block| reader.shape(block, at, MAX_DEFINITION_DEPTH)),
        });
    }
    launches
}

/// Returns the distinct blocks of a kernel's launches, if it has any and all are constants.
pub(crate) fn launched_blocks(launches: &[SourceLaunch], symbol: &str) -> Option<Vec<[u32; 3]>> {
    if launches.is_empty() {
        return None;
    }
    let readable = name::without_casts(&name::without_parameters(symbol));
    let (name, arguments) = split_callee(&readable);
    let mut blocks = Vec::new();
    for launch in launches {
        let scope = name.strip_suffix(launch.name.trim_start_matches("::"));
        let mut pairs = launch.template_arguments.iter().zip(&arguments);
        let is_other_instance =
            pairs.any(|(written, actual)| written.parse::<i64>().is_ok() && written != actual);
        if scope.is_some_and(|it| it.is_empty() || it.ends_with("::"))
            && !is_other_instance
            && !blocks.contains(&launch.block?)
        {
            blocks.push(launch.block?);
        }
    }
    (!blocks.is_empty()).then_some(blocks)
}

/// Returns the name at the end of some text, and the template arguments after it.
fn split_callee(text: &str) -> (&str, Vec<String>) {
    let text = text.trim_end();
    let mut depth = 0;
    let start = text.rfind(|letter: char| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0 || letter == ';'
    });
    let (before, list) = text.split_at(start.filter(|_| text.ends_with('>')).unwrap_or(text.len()));
    let mut names = before
        .trim_end()
        .rsplit(|letter: char| !is_word(letter) && letter != ':');
    let arguments =
        group(list, '<', '>').map(|(list, _)| split_list(list).map(str::to_owned).collect());
    (
        names.next().unwrap_or_default(),
        arguments.unwrap_or_default(),
    )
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
        let mut is_passed = false;
        for (at, _) in code[..before].rmatch_indices(name) {
            let (earlier, later) = (&code[..at], &code[at + name.len()..]);
            if earlier.ends_with(is_word) || later.starts_with(is_word) {
                continue;
            } else if is_declaration(earlier) {
                // A function may take a `dim3` by reference.
                let is_shape = earlier
                    .rsplit([';', '{', '}'])
                    .next()?
                    .trim_start()
                    .starts_with("dim3");
                if !is_scope_closed(&code[at..before]) {
                    return Some((initializer(later)?, at)).filter(|_| !is_passed || !is_shape);
                }
            } else if may_change(earlier, later) {
                return None;
            } else {
                let statement = earlier.rsplit([';', '{', '}']).next()?;
                is_passed |= earlier.trim_end().ends_with(['(', ','])
                    && later.trim_start().starts_with([')', ','])
                    && !statement.contains("<<<");
            }
        }
        None
    }
}

/// Returns true if the block that is open at the start of some code ends within it.
fn is_scope_closed(code: &str) -> bool {
    let mut depth = 0;
    code.chars().any(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth < 0
    })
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
    use super::{launched_blocks, launches_in};

    #[test]
    fn reads_constant_blocks_and_no_others() {
        let cases: [(&str, Option<&[[u32; 3]]>); 18] = [
            (
                "dim3 b(32, 8); { dim3 b(1, 64); } k<<<g, b>>>();",
                Some(&[[32, 8, 1]]),
            ),
            ("dim3 b(1, 8); tune(b); k<<<g, b>>>();", None),
            (
                "other::k<<<g, 64>>>(); ns::k<<<g, 96>>>();",
                Some(&[[96, 1, 1]]),
            ),
            (
                "k<1><<<g, 64>>>(); k<32><<<g, 96>>>();",
                Some(&[[96, 1, 1]]),
            ),
            ("k<1><<<g, 64>>>();", None),
            ("pick<<<g, 64>>>();", None),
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
                launched_blocks(&launches_in(source), "_ZN2ns1kILi32EEEvv").as_deref(),
                expected,
                "{source}"
            );
        }
    }
}
