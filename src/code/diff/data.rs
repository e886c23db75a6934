//! Formats the initial values of data as the lines of a diff.

use std::collections::HashSet;

use similar::{Algorithm, ChangeTag};

use super::lines::{DiffLine, LineDiff, LineEdit};
use crate::format::data::{DataContent, DataItem};

/// A longer table is shown as its hash, because every function that reaches it gets a copy.
const MAX_SHOWN_SIZE: usize = 16 << 10;
const BYTES_PER_LINE: usize = 16;
const VALUES_PER_LINE: usize = 8;

/// Returns the lines that differ between two lists of data.
pub(crate) fn diff_data(old: &[&DataItem], new: &[&DataItem]) -> LineDiff {
    let [old, new] = [(old, new), (new, old)].map(|(side, other)| {
        let known: HashSet<_> = other.iter().map(|datum| datum.digest).collect();
        let differing = side.iter().filter(|datum| !known.contains(&datum.digest));
        differing.flat_map(|datum| lines(datum)).collect::<Vec<_>>()
    });
    let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let mut lines = Vec::new();
    for change in operations.iter().flat_map(|op| op.iter_changes(&old, &new)) {
        match change.tag() {
            ChangeTag::Equal => {}
            ChangeTag::Delete => lines.push(DiffLine::new(LineEdit::Removed, change.value())),
            ChangeTag::Insert => lines.push(DiffLine::new(LineEdit::Added, change.value())),
        }
    }
    LineDiff {
        lines,
        ..LineDiff::default()
    }
}

fn lines(datum: &DataItem) -> Vec<String> {
    let name = crate::model::name::stable(&datum.name);
    let digest = datum.digest;
    match &datum.content {
        DataContent::Declaration(text) if text.len() <= MAX_SHOWN_SIZE => {
            let (head, values) = text.split_once('=').unwrap_or((text, ""));
            let head: Vec<_> = head.split_whitespace().collect();
            let head = head.join(" ").replace(&datum.name, &name);
            let values = values.trim_matches([' ', '{', '}']).split_terminator(',');
            let values: Vec<_> = values.map(str::trim).collect();
            let rows = values.chunks(VALUES_PER_LINE).enumerate();
            let rows = rows.map(|(row, values)| {
                format!("{name}[{}] = {}", row * VALUES_PER_LINE, values.join(", "))
            });
            std::iter::once(head).chain(rows).collect()
        }
        DataContent::Bytes { bytes, remarks } if bytes.len() <= MAX_SHOWN_SIZE => {
            let rows = bytes.chunks(BYTES_PER_LINE).enumerate();
            let rows = rows.map(|(row, bytes)| {
                let offset = row * BYTES_PER_LINE;
                format!("{name}+{offset:#x} = {}", format_bytes(bytes))
            });
            let remarks = remarks.iter().map(|remark| format!("{name}{remark}"));
            remarks.chain(rows).collect()
        }
        _ => vec![format!("{name} = a large table with the hash {digest}")],
    }
}

/// Formats bytes as a string if they are printable, and otherwise as 32-bit words.
fn format_bytes(bytes: &[u8]) -> String {
    let text = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    let is_printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    if text.len() > 3 && text.iter().all(is_printable) {
        return format!("\"{}\"", bytes.escape_ascii());
    }
    let hex = |word: &[u8]| word.iter().rev().map(|it| format!("{it:02x}")).collect();
    bytes.chunks(4).map(hex).collect::<Vec<String>>().join(" ")
}
