//! Short names for places in the code.

use crate::code::CodeSourceLine;

pub(super) fn file_and_line(place: &CodeSourceLine) -> String {
    let file = place.file.rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", place.line)
}

/// Formats a source location, or the instruction's offset if there is none.
pub(super) fn place_or_offset(place: Option<&CodeSourceLine>, offset: u32) -> String {
    place.map_or(format!("{offset:#x}"), file_and_line)
}
