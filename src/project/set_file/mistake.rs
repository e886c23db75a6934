//! What can be wrong with the text of a link set.

use std::ops::Range;

/// A mistake, with where it is in the text.
#[derive(Debug)]
pub(crate) struct Mistake(pub Option<Range<usize>>, pub String);

pub(super) fn mistake<T>(
    span: Option<Range<usize>>,
    what: impl Into<String>,
) -> Result<T, Mistake> {
    Err(Mistake(span, what.into()))
}
