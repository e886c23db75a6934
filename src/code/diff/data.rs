//! The initial values of data, as the lines of a diff.

use std::collections::HashSet;

use similar::{Algorithm, ChangeTag};

use super::draw::{Drawing, Edit, Line};
use crate::format::data::{Content, Datum};

/// A longer table is shown by its hash, since every function that reaches it gets a copy.
const LONGEST_SHOWN: usize = 16 << 10;
const BYTES_PER_LINE: usize = 16;
const VALUES_PER_LINE: usize = 8;

/// The lines that differ between two lists of data.
pub(crate) fn draw_data(old: &[&Datum], new: &[&Datum]) -> Drawing {
    let [old, new] = [(old, new), (new, old)].map(|(own, other)| {
        let known = HashSet::<_>::from_iter(other.iter().map(|datum| datum.digest));
        let differing = own.iter().filter(|datum| !known.contains(&datum.digest));
        Vec::from_iter(differing.flat_map(|datum| lines(datum)))
    });
    let operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    let changes = operations
        .iter()
        .flat_map(|operation| operation.iter_changes(&old, &new));
    let lines = changes.filter_map(|change| match change.tag() {
        ChangeTag::Equal => None,
        ChangeTag::Delete => Some(Line::new(Edit::Removed, change.value())),
        ChangeTag::Insert => Some(Line::new(Edit::Added, change.value())),
    });
    Drawing {
        lines: lines.collect(),
    }
}

fn lines(datum: &Datum) -> Vec<String> {
    let name = crate::model::name::stable(&datum.name);
    match &datum.content {
        Content::Declaration(text) if text.len() <= LONGEST_SHOWN => {
            let (head, values) = text.split_once('=').unwrap_or((text, ""));
            let head = Vec::from_iter(head.split_whitespace())
                .join(" ")
                .replace(&datum.name, &name);
            let values = Vec::from_iter(
                values
                    .trim_matches([' ', '{', '}'])
                    .split_terminator(',')
                    .map(str::trim),
            );
            let rows = values.chunks(VALUES_PER_LINE).enumerate();
            let rows = rows.map(|(row, values)| {
                format!("{name}[{}] = {}", row * VALUES_PER_LINE, values.join(", "))
            });
            std::iter::once(head).chain(rows).collect()
        }
        Content::Bytes { bytes, remarks } if bytes.len() <= LONGEST_SHOWN => {
            let rows = bytes.chunks(BYTES_PER_LINE).enumerate();
            let rows = rows.map(|(row, bytes)| {
                format!("{name}+{:#x} = {}", row * BYTES_PER_LINE, spelled(bytes))
            });
            remarks
                .iter()
                .map(|remark| format!("{name}{remark}"))
                .chain(rows)
                .collect()
        }
        _ => vec![format!(
            "{name} = a large table with the hash {}",
            datum.digest
        )],
    }
}

/// As text if it is some, and else as 32-bit words.
fn spelled(bytes: &[u8]) -> String {
    let text = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    if text.len() > 3
        && text
            .iter()
            .all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    {
        return format!("\"{}\"", bytes.escape_ascii());
    }
    let word =
        |bytes: &[u8]| String::from_iter(bytes.iter().rev().map(|byte| format!("{byte:02x}")));
    Vec::from_iter(bytes.chunks(4).map(word)).join(" ")
}
