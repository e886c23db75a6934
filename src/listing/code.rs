//! Listings of source, PTX and SASS, with the place of each function.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Listing;
use super::highlight::Language;
use super::rows::Style;

/// Strings and line comments are matched too, so that a `/*` inside one opens nothing.
static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"//.*|"(?:[^"\\\n]|\\.)*"|(?s:/\*.*?(?:\*/|\z))"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Where nvdisasm starts an instruction's guard and its opcode is 35 columns of mostly blanks.
const SASS_ADDRESS_GAP: usize = 11;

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

/// nvdisasm's output without its assembler directives and wide margins.
pub(crate) fn sass(disassembly: &str) -> Listing {
    let mut text = String::with_capacity(disassembly.len() / 2);
    let mut anchors = Vec::new();
    let mut count = 0;
    for line in disassembly.lines().map(str::trim) {
        let label = line.strip_suffix(':');
        if let Some(name) = label.filter(|label| !label.starts_with('.')) {
            if count > 0 {
                text.push('\n');
                count += 1;
            }
            // A function that only one kernel calls is named `$kernel$function`.
            anchors.push((name.rsplit('$').next().unwrap_or(name).to_owned(), count));
            text.push_str(line);
        } else if label.is_some_and(|label| label.starts_with(".L")) {
            text.push_str(line);
        } else if let Some((address, rest)) =
            line.split_once("*/").filter(|_| line.starts_with("/*"))
        {
            let blanks = rest.len() - rest.trim_start_matches(' ').len();
            let instruction = &rest[blanks.saturating_sub(1).min(SASS_ADDRESS_GAP)..];
            text.extend(["  ", address, "*/", instruction]);
        } else {
            continue;
        }
        text.push('\n');
        count += 1;
    }
    let mut listing = code(text.into(), Language::Sass);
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
