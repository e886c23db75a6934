//! Highlights single lines with syntect and the bundled grammars.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{
    ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder,
};

use super::{Role, Span};

/// The cache holds several screens of lines, so that scrolling parses only the new ones.
const MAX_CACHED_LINES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Grammar {
    Cuda,
    Ptx,
    Sass,
}

const ROLES: [(&str, Role); 9] = [
    ("comment", Role::Comment),
    ("string", Role::Text),
    ("constant", Role::Number),
    ("keyword", Role::Keyword),
    ("storage.type", Role::Type),
    ("storage.modifier", Role::Directive),
    ("variable", Role::Register),
    ("entity.name.label", Role::Label),
    ("entity.name.function", Role::Strong),
];

macro_rules! grammar {
    ($file:literal) => {
        LazyLock::new(|| load(include_str!(concat!("../../assets/grammars/", $file))))
    };
}

static CUDA: LazyLock<SyntaxSet> = grammar!("cuda.sublime-syntax");
static PTX: LazyLock<SyntaxSet> = grammar!("ptx.sublime-syntax");
static SASS: LazyLock<SyntaxSet> = grammar!("sass.sublime-syntax");

thread_local! {
    static CACHE: RefCell<HashMap<(Grammar, String), Vec<Span>>> = RefCell::default();
}

fn load(grammar: &str) -> SyntaxSet {
    let definition = SyntaxDefinition::load_from_str(grammar, false, None);
    let mut builder = SyntaxSetBuilder::new();
    builder.add(definition.expect("the built-in grammars are valid"));
    builder.build()
}

pub(super) fn highlight(grammar: Grammar, line: &str) -> Vec<Span> {
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > MAX_CACHED_LINES {
            cache.clear();
        }
        let spans = cache.entry((grammar, line.to_owned())).or_insert_with(|| {
            parse(grammar, line).unwrap_or_else(|| vec![Role::Plain.span(line)])
        });
        spans.clone()
    })
}

fn parse(grammar: Grammar, line: &str) -> Option<Vec<Span>> {
    let set: &SyntaxSet = match grammar {
        Grammar::Cuda => &CUDA,
        Grammar::Ptx => &PTX,
        Grammar::Sass => &SASS,
    };
    let mut state = ParseState::new(set.syntaxes().first()?);
    let operations = state.parse_line(line, set).ok()?;
    let mut stack = ScopeStack::new();
    let mut spans = Vec::new();
    for (text, operation) in ScopeRegionIterator::new(&operations, line) {
        stack.apply(operation).ok()?;
        if !text.is_empty() {
            spans.push(stack.scopes.last().map_or(Role::Plain, role_of).span(text));
        }
    }
    Some(spans)
}

fn role_of(scope: &Scope) -> Role {
    let name = scope.build_string();
    let known = ROLES.iter().find(|(prefix, _)| name.starts_with(prefix));
    known.map_or(Role::Plain, |&(_, role)| role)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(grammar: Grammar, line: &str, expected: &[(&str, Role)]) {
        let spans = parse(grammar, line).unwrap();
        assert_eq!(spans.iter().map(|s| &*s.text).collect::<String>(), line);
        for &(text, role) in expected {
            let found = spans
                .iter()
                .any(|span| span.text.trim() == text && span.role == role);
            assert!(found, "{text} in {spans:?}");
        }
    }

    #[test]
    fn each_grammar_tells_the_parts_of_a_line_apart() {
        let ptx = [
            ("@%p1", Role::Register),
            ("mul", Role::Keyword),
            (".rn.f32", Role::Type),
            ("0f3F7AE148", Role::Number),
            ("// x", Role::Comment),
        ];
        let line = "  @%p1 mul.rn.f32 %f2, %f1, 0f3F7AE148; // x";
        check(Grammar::Ptx, line, &ptx);
        let sass = [
            ("/*0040*/", Role::Comment),
            ("IMAD", Role::Keyword),
            ("R16", Role::Register),
        ];
        let line = "  /*0040*/  IMAD.WIDE R16, R3, 0x4, RZ ;";
        check(Grammar::Sass, line, &sass);
        let cuda = [
            ("__global__", Role::Directive),
            ("float", Role::Type),
            ("run", Role::Strong),
        ];
        check(Grammar::Cuda, "__global__ void run(float *é) {", &cuda);
    }
}
