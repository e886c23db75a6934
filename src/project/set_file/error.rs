//! Errors in the text of a link set.

use std::ops::Range;

use toml_edit::Array;

/// The byte range of an error in the text, and its message.
#[derive(Debug)]
pub(crate) struct SetFileError(pub Option<Range<usize>>, pub String);

pub(super) fn invalid<T>(
    span: Option<Range<usize>>,
    what: impl ToString,
) -> Result<T, SetFileError> {
    Err(SetFileError(span, what.to_string()))
}

/// Returns `None` unless every item is a string.
pub(super) fn strings_of(list: &Array) -> Option<Vec<String>> {
    let strings = list.iter().map(|item| item.as_str().map(str::to_owned));
    strings.collect()
}
