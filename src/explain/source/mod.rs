//! Finding a name in source text. An unused inline or static function leaves no symbol, and no
//! symbol has a line, so the text is all there is to go by. This is a reader of habits, not a parser.

mod scanned;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use memchr::memmem;

pub(super) use scanned::words;

use crate::model::{Location, name};
use scanned::{Scanned, statement_before};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MentionKind {
    Definition,
    Declaration,
    Use,
}

#[derive(Clone, Debug)]
pub(super) struct Mention {
    pub role: MentionKind,
    pub location: Location,
    /// The specifiers and the type in front of the name.
    pub head: String,
    /// `None` for a variable.
    pub parameters: Option<String>,
    pub in_unnamed_namespace: bool,
    pub in_class: bool,
    /// The innermost class or namespace that it belongs to.
    pub scope: Option<String>,
}

impl Mention {
    /// Whether this can be the function or variable with this readable name, rather than an overload
    /// or a namesake in another scope. A type that is not built in could be anything.
    pub fn may_be(&self, readable: &str) -> bool {
        let family = name::family(readable);
        let scope = family.rsplit("::").nth(1);
        let is_in_scope = scope == self.scope.as_deref()
            || self.head.ends_with(">::")
            || !readable.contains(['(', ':']);
        let listed = |list: &str| -> Vec<Vec<&'static str>> {
            let built_in = |text: &str| {
                ["float", "double", "char", "bool", "short"]
                    .into_iter()
                    .filter(|&name| words(text).any(|word| word == name))
                    .collect()
            };
            list.split(',')
                .filter(|text| !matches!(text.trim(), "" | "void"))
                .map(built_in)
                .collect()
        };
        let wanted = readable
            .rsplit_once('(')
            .and_then(|(_, list)| list.split_once(')'));
        let takes_the_same = match (wanted, &self.parameters) {
            (Some((wanted, _)), Some(written))
                if !written.contains(['<', '(']) && !wanted.contains('<') =>
            {
                let is_integer = |text: &str| {
                    words(text).any(|word| matches!(word, "int" | "long" | "unsigned"))
                };
                let (ours, theirs) = (listed(wanted), listed(written));
                let mut pairs = ours.iter().zip(&theirs).zip(written.split(','));
                ours.len() == theirs.len()
                    && pairs.all(|((a, b), text)| a == b || (b.is_empty() && !is_integer(text)))
            }
            _ => true,
        };
        is_in_scope && takes_the_same
    }

    pub fn has(&self, keywords: &[&str]) -> bool {
        words(&self.head).any(|word| keywords.contains(&word))
    }
}

/// Finds names in texts, each of which it scans only once. The texts must outlive it.
#[derive(Default)]
pub(super) struct Reader(RefCell<HashMap<usize, Scanned>>);

impl Reader {
    /// Every place where `identifier` stands in the code, in order.
    pub fn mentions(&self, path: &Path, text: &str, identifier: &str) -> Vec<Mention> {
        if identifier.is_empty() || !text.contains(identifier) {
            return Vec::new();
        }
        let mut known = self.0.borrow_mut();
        let scanned = known
            .entry(text.as_ptr().addr())
            .or_insert_with(|| Scanned::of(text));
        let code = &scanned.code;
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let whole_words = memmem::find_iter(code.as_bytes(), identifier).filter(|&at| {
            !code[..at].ends_with(is_word) && !code[at + identifier.len()..].starts_with(is_word)
        });
        whole_words
            .take(50)
            .map(|at| mention(Location::at(path, text, at), scanned, at, identifier.len()))
            .collect()
    }
}

/// The line that defines this function, going by its name.
pub(crate) fn definition_in(path: &Path, text: &str, symbol: &str) -> Option<Location> {
    let readable = name::demangle(symbol);
    let mut mentions = Reader::default()
        .mentions(path, text, &name::identifier(symbol))
        .into_iter();
    mentions
        .find(|mention| mention.role == MentionKind::Definition && mention.may_be(&readable))
        .map(|mention| mention.location)
}

/// For each symbol, whether this source seems to define it for others to use.
pub(crate) fn seems_to_export(text: &str, symbols: &[&str]) -> Vec<bool> {
    let reader = Reader::default();
    let has_c_linkage = text.contains("\"C\"");
    let is_export = |mention: &Mention| {
        mention.role == MentionKind::Definition
            && mention.has(&["__device__", "__constant__", "__global__"])
            && !mention.has(&["static", "inline"])
    };
    let defines = |symbol: &&str| {
        let mentions = reader.mentions(Path::new(""), text, &name::identifier(symbol));
        mentions
            .iter()
            .filter(|mention| {
                name::is_mangled(symbol) || mention.parameters.is_none() || has_c_linkage
            })
            .any(|mention| is_export(mention) && mention.may_be(&name::demangle(symbol)))
    };
    symbols.iter().map(defines).collect()
}

fn mention(location: Location, scanned: &Scanned, at: usize, length: usize) -> Mention {
    let code = &scanned.code;
    let head = statement_before(code, at);
    let around = scanned.enclosing_heads(at);
    let is_class = |head: &&str| {
        !head.contains('(') && words(head).any(|word| matches!(word, "struct" | "class"))
    };
    let in_function = around
        .iter()
        .any(|head| head.contains(')') && !head.contains("__align__"));
    let qualifier = head
        .strip_suffix("::")
        .and_then(|head| words(head).next_back());
    let named_scope = |head: &&str| {
        let after_keyword = words(head)
            .rev()
            .take_while(|word| !matches!(*word, "struct" | "class" | "namespace"));
        after_keyword
            .last()
            .filter(|_| is_class(head) || head.contains("namespace"))
            .map(str::to_owned)
    };
    let after = skip_group(code[at + length..].trim_start(), '<', '>')
        .map_or(&code[at + length..], |(_, rest)| rest);
    let call = skip_group(after.trim_start(), '(', ')');
    let ending = call
        .map_or(after, |(_, rest)| rest)
        .chars()
        .find(|letter| "{;=,)".contains(*letter));

    let is_in_expression =
        head.contains('=') || head.matches('(').count() > head.matches(')').count();
    let role = match (call, ending) {
        _ if in_function || is_in_expression || head.is_empty() => MentionKind::Use,
        (Some(_), Some('{')) => MentionKind::Definition,
        (Some(_), _) => MentionKind::Declaration,
        (None, ending)
            if ending != Some('=') && words(head).any(|word| word.starts_with("extern")) =>
        {
            MentionKind::Declaration
        }
        (None, _) => MentionKind::Definition,
    };
    Mention {
        role,
        location,
        head: scanned.with_macros_expanded(head),
        parameters: call.map(|(inside, _)| inside.to_owned()),
        in_unnamed_namespace: around.contains(&"namespace"),
        in_class: around.last().is_some_and(is_class),
        scope: qualifier
            .map(str::to_owned)
            .or_else(|| around.iter().rev().find_map(named_scope)),
    }
}

/// What the brackets at the start of `text` enclose, and what follows them.
fn skip_group(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(open)?;
    let mut depth = 1;
    let end = inside.find(|letter: char| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0 || letter == ';'
    })?;
    (depth == 0).then(|| (&inside[..end], &inside[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_definitions_from_declarations_and_uses() {
        let text = "// f(é) {\nextern \"C\" __device__ int f(int);\nextern __device__ int f;\n\
                    namespace { template <class T> static T f(T x) noexcept { return f<T>(x); } }\n\
                    __constant__ int f[2] = {1, 2}; int off = f(1);";
        let found = Reader::default().mentions(Path::new("a.cu"), text, "f");
        let roles: Vec<_> = found.iter().map(|m| (m.role, m.location.line)).collect();
        use MentionKind::{Declaration, Definition, Use};
        assert_eq!(
            roles,
            [
                (Declaration, 2),
                (Declaration, 3),
                (Definition, 4),
                (Use, 4),
                (Definition, 5),
                (Use, 5)
            ]
        );
        assert!(
            found[2].in_unnamed_namespace
                && found[2].has(&["static"])
                && !found[4].in_unnamed_namespace
        );
    }
}
