//! Highlights single lines with syntect and the bundled grammars.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{
    ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder,
};

use super::{TextRole, TextSpan};

/// The cache holds several screens of lines, so that scrolling parses only the new ones.
const MAX_CACHED_LINES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SyntaxGrammar {
    Cuda,
    Python,
    Ptx,
    Sass,
    TileIr,
}

const ROLES: [(&str, TextRole); 9] = [
    ("comment", TextRole::Comment),
    ("string", TextRole::Text),
    ("constant", TextRole::Number),
    ("keyword", TextRole::Keyword),
    ("storage.type", TextRole::Type),
    ("storage.modifier", TextRole::Directive),
    ("variable", TextRole::Register),
    ("entity.name.label", TextRole::Label),
    ("entity.name.function", TextRole::Strong),
];

macro_rules! grammar {
    ($file:literal) => {
        LazyLock::new(|| load(include_str!(concat!("../../assets/grammars/", $file))))
    };
}

static CUDA: LazyLock<SyntaxSet> = grammar!("cuda.sublime-syntax");
static PYTHON: LazyLock<SyntaxSet> = grammar!("python.sublime-syntax");
static PTX: LazyLock<SyntaxSet> = grammar!("ptx.sublime-syntax");
static SASS: LazyLock<SyntaxSet> = grammar!("sass.sublime-syntax");
static TILE_IR: LazyLock<SyntaxSet> = grammar!("tile-ir.sublime-syntax");

thread_local! {
    static CACHE: RefCell<HashMap<(SyntaxGrammar, String), Vec<TextSpan>>> = RefCell::default();
}

fn load(grammar: &str) -> SyntaxSet {
    let definition = SyntaxDefinition::load_from_str(grammar, false, None);
    let mut builder = SyntaxSetBuilder::new();
    builder.add(definition.expect("the built-in grammars are valid"));
    builder.build()
}

pub(super) fn highlight(grammar: SyntaxGrammar, line: &str) -> Vec<TextSpan> {
    CACHE.with_borrow_mut(|cache| {
        if cache.len() > MAX_CACHED_LINES {
            cache.clear();
        }
        let spans = cache.entry((grammar, line.to_owned())).or_insert_with(|| {
            parse(grammar, line).unwrap_or_else(|| vec![TextRole::Plain.span(line)])
        });
        spans.clone()
    })
}

fn parse(grammar: SyntaxGrammar, line: &str) -> Option<Vec<TextSpan>> {
    let set: &SyntaxSet = match grammar {
        SyntaxGrammar::Cuda => &CUDA,
        SyntaxGrammar::Python => &PYTHON,
        SyntaxGrammar::Ptx => &PTX,
        SyntaxGrammar::Sass => &SASS,
        SyntaxGrammar::TileIr => &TILE_IR,
    };
    let mut state = ParseState::new(set.syntaxes().first()?);
    let operations = state.parse_line(line, set).ok()?;
    let mut stack = ScopeStack::new();
    let mut spans = Vec::new();
    for (text, operation) in ScopeRegionIterator::new(&operations, line) {
        stack.apply(operation).ok()?;
        if !text.is_empty() {
            spans.push(
                stack
                    .scopes
                    .last()
                    .map_or(TextRole::Plain, role_of)
                    .span(text),
            );
        }
    }
    Some(spans)
}

fn role_of(scope: &Scope) -> TextRole {
    let name = scope.build_string();
    let known = ROLES.iter().find(|(prefix, _)| name.starts_with(prefix));
    known.map_or(TextRole::Plain, |&(_, role)| role)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(grammar: SyntaxGrammar, line: &str, expected: &[(&str, TextRole)]) {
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
            ("@%p1", TextRole::Register),
            ("mul", TextRole::Keyword),
            (".rn.f32", TextRole::Type),
            ("0f3F7AE148", TextRole::Number),
            ("// x", TextRole::Comment),
        ];
        let line = "  @%p1 mul.rn.f32 %f2, %f1, 0f3F7AE148; // x";
        check(SyntaxGrammar::Ptx, line, &ptx);
        let sass = [
            ("/*0040*/", TextRole::Comment),
            ("IMAD", TextRole::Keyword),
            ("R16", TextRole::Register),
        ];
        let line = "  /*0040*/  IMAD.WIDE R16, R3, 0x4, RZ ;";
        check(SyntaxGrammar::Sass, line, &sass);
        let cuda = [
            ("__global__", TextRole::Directive),
            ("float", TextRole::Type),
            ("run", TextRole::Strong),
        ];
        check(
            SyntaxGrammar::Cuda,
            "__global__ void run(float *é) {",
            &cuda,
        );
    }
}
