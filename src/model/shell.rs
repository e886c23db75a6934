//! Checks which arguments are safe for nvcc, which runs shell commands with them in double quotes.
//!
//! The host compiler, in turn, reads any argument that starts with `@` as a file of options.

use crate::platform::NAMES;
use std::path::Path;

/// Checks that this text, between double quotes, reaches the next program unchanged.
fn stays_quoted(text: &str) -> bool {
    // A trailing backslash would escape the closing quote.
    !text.contains(NAMES.special_in_quotes)
        && !text.ends_with('\\')
        && !text.contains(char::is_control)
}

/// Checks that a source's path is safe for nvcc, which derives other file names from it.
pub(crate) fn is_safe_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.to_str().is_some_and(stays_quoted) && !name.starts_with(['@', '-'])
}

/// Checks that a path is safe as an option's value. nvcc splits values at commas and mangles
/// apostrophes, and gcc expands a leading `=` to its sysroot.
pub(crate) fn is_safe_value(path: &Path) -> bool {
    path.to_str().is_some_and(|text| {
        stays_quoted(text) && !text.contains([',', '\'']) && !text.starts_with(['@', '-', '='])
    })
}

/// Checks that `NAME` or `NAME=VALUE` stays one definition, even if its quotes close nvcc's.
pub(crate) fn is_safe_definition(definition: &str) -> bool {
    let is_named = definition.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let can_split = definition.contains(NAMES.special_outside_quotes)
        || definition.contains(char::is_whitespace);
    let has_quotes = definition.contains('"');
    is_named
        && !definition.contains('\\')
        && stays_quoted(&definition.replace('"', ""))
        && !(has_quotes && can_split)
}

/// Checks that an argument has no shell metacharacters, so that it is safe even without quotes.
pub(crate) fn is_safe_unquoted(argument: &str) -> bool {
    argument
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "-=_+.,: ".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_that_stay_whole_are_plain() {
        for plain in ["A", "A=1", "A=\"b\"", "C=f(1, 2)", "T=a<b>", "é=1"] {
            assert!(is_safe_definition(plain), "{plain}");
        }
        let unsafe_definitions = [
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
        for definition in unsafe_definitions {
            assert!(!is_safe_definition(definition), "{definition}");
        }
    }
}
