//! Listings of source, PTX and SASS, with the place of each function.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Listing;
use super::highlight::Language;
use super::rows::Style;
use crate::code::Routine;

/// Strings and line comments are matched too, so that a `/*` inside one opens nothing.
static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"//.*|"(?:[^"\\\n]|\\.)*"|(?s:/\*.*?(?:\*/|\z))"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn code(text: Arc<str>, language: Language) -> Listing {
    let block_comments = match language {
        Language::Cuda => (COMMENT_OR_STRING.find_iter(&text))
            .filter(|found| found.as_str().contains('\n'))
            .map(|found| found.range())
            .collect(),
        Language::Ptx | Language::Sass => Vec::new(),
    };
    Listing::new(
        text,
        Style::Code {
            language,
            block_comments,
        },
    )
}

pub(crate) fn source(text: &str) -> Listing {
    code(text.into(), Language::Cuda)
}

pub(super) fn ptx_rows(text: Arc<str>) -> Listing {
    code(text, Language::Ptx)
}

pub(crate) fn sass(routines: &[Routine]) -> Listing {
    let (mut rows, mut anchors) = (Vec::new(), Vec::new());
    for routine in routines {
        for (at, instruction) in routine.instructions.iter().enumerate() {
            for label in routine.labels_at(at) {
                if label.starts_function {
                    rows.extend((!rows.is_empty()).then(String::new));
                    // A function that only one kernel calls is named `$kernel$function`.
                    let name = label
                        .name
                        .rsplit('$')
                        .next()
                        .filter(|_| label.name.starts_with('$'));
                    anchors.push((name.unwrap_or(&label.name).to_owned(), rows.len()));
                }
                rows.push(format!("{}:", label.name));
            }
            let (guard, rest) = (
                instruction.guard(),
                &instruction.text[instruction.opcode.start..],
            );
            rows.push(format!(
                "  /*{:04x}*/{guard:>7} {rest} ;",
                instruction.offset
            ));
        }
    }
    let mut listing = code(rows.join("\n").into(), Language::Sass);
    listing.anchors = anchors;
    listing
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::listing::{Query, Role};

    #[test]
    fn a_block_comment_colours_its_later_lines() {
        let listing = source("char *s = \"/*\";\nint a; /* one\ntwo */ int b;\r\n");
        assert_eq!(listing.spans(1, 80)[0], Role::Type.span("int"));
        assert_eq!(listing.spans(2, 80)[0], Role::Comment.span("two */"));
        assert_eq!(listing.len(), 3);
    }

    #[test]
    fn search_ignores_case_until_a_capital_is_typed() {
        let listing = source("Mul a\nadd\nmul \ta; mul a\n");
        let lines = |text| listing.matching_lines(&Query::new(text).unwrap());
        assert_eq!(lines("mul a"), [0, 2]);
        assert_eq!(lines("Mul"), [0]);
    }
}
