//! What may be handed to nvcc, which builds shell commands with its arguments in double quotes.
//!
//! Past the shell there is the host compiler, which reads any word that starts with `@` as a file of
//! further options.

use crate::platform::NAMES;
use std::path::Path;

/// Whether this text, between double quotes, reaches the next program as it is.
fn stays_quoted(text: &str) -> bool {
    // A last backslash would take the closing quote for text.
    !text.contains(NAMES.special_in_quotes)
        && !text.ends_with('\\')
        && !text.contains(char::is_control)
}

/// Whether a source may be named to nvcc. Its name becomes the start of other files' names.
pub(crate) fn is_plain_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.to_str().is_some_and(stays_quoted) && !name.starts_with(['@', '-'])
}

/// Whether a path may be an option's value, which nvcc splits at commas and whose apostrophes it
/// mangles. gcc takes a leading `=` for its system root.
pub(crate) fn is_plain_value(path: &Path) -> bool {
    path.to_str().is_some_and(|text| {
        stays_quoted(text) && !text.contains([',', '\'']) && !text.starts_with(['@', '-', '='])
    })
}

/// Whether `NAME` or `NAME=VALUE` stays one definition, even where its quotes end nvcc's.
pub(crate) fn is_plain_definition(definition: &str) -> bool {
    let is_named = definition.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let can_split = definition.contains(NAMES.special_outside_quotes)
        || definition.contains(char::is_whitespace);
    let has_quotes = definition.contains('"');
    is_named
        && !definition.contains('\\')
        && stays_quoted(&definition.replace('"', ""))
        && !(has_quotes && can_split)
}

/// Whether a word means nothing to a shell, also outside any quotes.
pub(crate) fn is_inert(word: &str) -> bool {
    word.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-=_+.,: ".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_that_stay_whole_are_plain() {
        for plain in ["A", "A=1", "A=\"b\"", "C=f(1, 2)", "T=a<b>", "é=1"] {
            assert!(is_plain_definition(plain), "{plain}");
        }
        let hostile = [
            "@flags",
            "-fplugin=x",
            "",
            "A=$(x)",
            "A=`x`",
            "A=\" -MD \"",
            "A=\"*\"",
            "A=\\",
            "A=1\n#include <x>",
        ];
        for definition in hostile {
            assert!(!is_plain_definition(definition), "{definition}");
        }
    }
}
