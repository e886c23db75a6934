//! Finds a name in source text. Symbols cannot do that: an unused inline or static function leaves
//! none, and no symbol has a line number.

use std::path::Path;

use memchr::memmem;

use super::ScannedSource;
use super::lexer::{group, words};
use crate::model::{DiagnosticLocation, name};

/// Each mention costs a pass over the text, so only the first ones are reported.
const MAX_MENTIONS: usize = 50;
const BUILT_IN_TYPES: [&str; 5] = ["float", "double", "char", "bool", "short"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MentionKind {
    Definition,
    Declaration,
    Use,
}

#[derive(Clone, Debug)]
pub(crate) struct SourceMention {
    pub role: MentionKind,
    pub location: DiagnosticLocation,
    /// The specifiers and the type in front of the name.
    pub head: String,
    /// The parameter list of a function, or `None` for a variable.
    pub parameters: Option<String>,
    pub in_unnamed_namespace: bool,
    pub in_class: bool,
    /// The innermost class or namespace that the name belongs to.
    pub scope: Option<String>,
}

impl SourceMention {
    /// Returns whether this can be the symbol with this demangled name, rather than an overload or
    /// the same name in another scope. A type that is not built in matches any type.
    pub fn may_be(&self, readable: &str) -> bool {
        let family = name::family(readable);
        let scope = family.rsplit("::").nth(1);
        let is_in_scope = scope == self.scope.as_deref()
            || self.head.ends_with(">::")
            || !readable.contains(['(', ':']);
        let signature = readable.rsplit_once('(');
        let wanted = signature.and_then(|(_, list)| list.split_once(')'));
        match (wanted, &self.parameters) {
            (Some((wanted, _)), Some(written)) => {
                is_in_scope && parameters_may_match(wanted, written)
            }
            _ => is_in_scope,
        }
    }

    pub fn has(&self, keywords: &[&str]) -> bool {
        words(&self.head).any(|word| keywords.contains(&word))
    }
}

/// Compares a demangled parameter list with a written one, by their built-in types.
fn parameters_may_match(wanted: &str, written: &str) -> bool {
    if written.contains(['<', '(']) || wanted.contains('<') {
        return true;
    }
    let built_in_types = |list: &str| {
        let parameters = list
            .split(',')
            .filter(|it| !matches!(it.trim(), "" | "void"));
        let types =
            parameters.map(|text| BUILT_IN_TYPES.map(|name| words(text).any(|word| word == name)));
        types.collect::<Vec<_>>()
    };
    let wanted_types = built_in_types(wanted);
    let written_types = built_in_types(written);
    let mut pairs = wanted_types
        .iter()
        .zip(&written_types)
        .zip(written.split(','));
    wanted_types.len() == written_types.len()
        && pairs.all(|((wanted, written), text)| {
            let is_integer = words(text).any(|word| matches!(word, "int" | "long" | "unsigned"));
            wanted == written || (!written.contains(&true) && !is_integer)
        })
}

impl ScannedSource {
    /// Returns the places where `identifier` stands in the code of this scan of `text`, in order.
    pub fn mentions(&self, path: &Path, text: &str, identifier: &str) -> Vec<SourceMention> {
        let code = &self.code;
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let whole_words = memmem::find_iter(code.as_bytes(), identifier).filter(|&at| {
            !identifier.is_empty()
                && !code[..at].ends_with(is_word)
                && !code[at + identifier.len()..].starts_with(is_word)
        });
        whole_words
            .take(MAX_MENTIONS)
            .map(|at| {
                mention(
                    DiagnosticLocation::at(path, text, at),
                    self,
                    at,
                    identifier.len(),
                )
            })
            .collect()
    }

    /// Returns the text before each brace that is open at `at`, the outermost first.
    fn enclosing_heads(&self, at: usize) -> Vec<&str> {
        let mut open = Vec::new();
        let before = &self.code.as_bytes()[..at];
        for brace in memchr::memchr2_iter(b'{', b'}', before) {
            match before[brace] {
                b'{' => open.push(brace),
                _ => _ = open.pop(),
            }
        }
        open.iter().map(|&at| self.statement_before(at)).collect()
    }

    fn statement_before(&self, at: usize) -> &str {
        let before = &self.code[..at];
        let start = before.rfind([';', '{', '}']).map_or(0, |end| end + 1);
        before[start..].trim()
    }

    /// Expands the file's object-like macros, which often abbreviate `__device__ __forceinline__`.
    fn with_macros_expanded(&self, head: &str) -> String {
        let mut expanded = String::new();
        let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
        for piece in head.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            let body = self.macro_bodies.get(word).map(|body| body.trim());
            let is_plain = |body: &&str| !body.is_empty() && !body.starts_with('(');
            expanded += body.filter(is_plain).unwrap_or(word);
            expanded += &piece[word.len()..];
        }
        expanded
    }
}

/// Finds the line that defines this function, by its name.
pub(crate) fn definition_in(path: &Path, text: &str, symbol: &str) -> Option<DiagnosticLocation> {
    let readable = name::demangle(symbol);
    let identifier = name::identifier(symbol);
    text.find(&*identifier)?;
    let mentions = ScannedSource::new(text).mentions(path, text, &identifier);
    mentions
        .into_iter()
        .find(|mention| mention.role == MentionKind::Definition && mention.may_be(&readable))
        .map(|mention| mention.location)
}

/// Finds the last line that names this symbol, which is a use if the source has one.
pub(crate) fn last_mention_in(path: &Path, text: &str, symbol: &str) -> Option<DiagnosticLocation> {
    let identifier = name::identifier(symbol);
    text.find(&*identifier).filter(|_| !identifier.is_empty())?;
    let mut mentions = ScannedSource::new(text).mentions(path, text, &identifier);
    mentions.pop().map(|mention| mention.location)
}

/// Returns, for each symbol, whether this source seems to define it with external linkage.
pub(crate) fn seems_to_export(text: &str, symbols: &[&str]) -> Vec<bool> {
    let scanned = std::cell::LazyCell::new(|| ScannedSource::new(text));
    let has_c_linkage = text.contains("\"C\"");
    let exports = symbols.iter().map(|symbol| {
        let identifier = name::identifier(symbol);
        if !text.contains(&*identifier) {
            return false;
        }
        let mentions = scanned.mentions(Path::new(""), text, &identifier);
        mentions.iter().any(|mention| {
            (name::is_mangled(symbol) || mention.parameters.is_none() || has_c_linkage)
                && mention.role == MentionKind::Definition
                && mention.has(&["__device__", "__constant__", "__global__"])
                && !mention.has(&["static", "inline"])
                && mention.may_be(&name::demangle(symbol))
        })
    });
    exports.collect()
}

fn mention(
    location: DiagnosticLocation,
    scanned: &ScannedSource,
    at: usize,
    length: usize,
) -> SourceMention {
    let code = &scanned.code;
    let head = scanned.statement_before(at);
    let around = scanned.enclosing_heads(at);
    let is_class = |head: &&str| {
        !head.contains('(') && words(head).any(|word| matches!(word, "struct" | "class"))
    };
    let in_function = around
        .iter()
        .any(|head| head.contains(')') && !head.contains("__align__"));
    let qualifier = head.strip_suffix("::").and_then(|it| words(it).next_back());
    let enclosing_scope = around.iter().rev().find_map(|head| {
        let is_name = |word: &&str| !matches!(*word, "struct" | "class" | "namespace");
        let name = words(head).rev().take_while(is_name).last();
        name.filter(|_| is_class(head) || head.contains("namespace"))
    });
    let after = &code[at + length..];
    let after = group(after, '<', '>').map_or(after, |(_, rest)| rest);
    let call = group(after, '(', ')');
    let rest = call.map_or(after, |(_, rest)| rest);
    let ending = rest.chars().find(|letter| "{;=,)".contains(*letter));
    let is_extern = words(head).any(|word| word.starts_with("extern"));

    let is_in_expression =
        head.contains('=') || head.matches('(').count() > head.matches(')').count();
    let role = match (call, ending) {
        _ if in_function || is_in_expression || head.is_empty() => MentionKind::Use,
        (Some(_), Some('{')) => MentionKind::Definition,
        (Some(_), _) => MentionKind::Declaration,
        (None, _) if is_extern && ending != Some('=') => MentionKind::Declaration,
        (None, _) => MentionKind::Definition,
    };
    SourceMention {
        role,
        location,
        head: scanned.with_macros_expanded(head),
        parameters: call.map(|(inside, _)| inside.to_owned()),
        in_unnamed_namespace: around.contains(&"namespace"),
        in_class: around.last().is_some_and(is_class),
        scope: qualifier.or(enclosing_scope).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_definitions_from_declarations_and_uses() {
        let text = "// f(é) {\nextern \"C\" __device__ int f(int);\nextern __device__ int f;\n\
                    namespace { template <class T> static T f(T x) noexcept { return f<T>(x); } }\n\
                    __constant__ int f[2] = {1, 2}; int off = f(1);";
        let found = ScannedSource::new(text).mentions(Path::new("a.cu"), text, "f");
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
        assert!(found[2].in_unnamed_namespace && found[2].has(&["static"]));
        assert!(!found[4].in_unnamed_namespace);
    }
}
