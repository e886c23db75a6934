//! Diffs the text of two Tile IR functions. Values are numbered in order, so one new line renames
//! all later ones: lines are aligned without those names.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffOp};

use super::lines::{CONTEXT, DiffLine, LineDiff, LineEdit};

/// After this time the alignment becomes coarser, but it is never wrong.
const TIME_PER_FUNCTION: Duration = Duration::from_secs(2);

/// Matches a value, or a string literal, whose `%` is no value.
static VALUE_OR_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|%[\w$.-]+"#).expect("the pattern is valid"));

/// Matches what follows a value where it is defined: as a result, a parameter or a loop variable.
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?::| in |(?:, %[\w$.-]+)* = )").expect("the pattern is valid"));

/// Maps each value to the aligned pair of lines and the place that define it. A value that an added
/// or a removed line defines has `None`.
type Definitions<'a> = HashMap<&'a str, Option<(usize, usize)>>;

/// Returns the changed lines with their context. A side that lacks the function is empty.
pub(crate) fn diff_tile_ir(old: &str, new: &str) -> LineDiff {
    let texts = [old, new].map(|text| Vec::from_iter(text.lines()));
    let [before, after] = texts
        .each_ref()
        .map(|lines| Vec::from_iter(lines.iter().map(|line| shape(line))));
    let deadline = Some(Instant::now() + TIME_PER_FUNCTION);
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, deadline);

    let mut definitions = [Definitions::new(), Definitions::new()];
    let mut lines = Vec::new();
    for operation in operations {
        let ranges = [operation.old_range(), operation.new_range()];
        if let DiffOp::Equal { .. } = operation {
            for (before, after) in ranges[0].clone().zip(ranges[1].clone()) {
                let pair = [texts[0][before], texts[1][after]];
                add_pair(&mut lines, pair, after, &mut definitions);
            }
            continue;
        }
        for (side, edit) in [(0, LineEdit::Removed), (1, LineEdit::Added)] {
            for &line in &texts[side][ranges[side].clone()] {
                for value in values(line).filter(|value| is_definition(line, value)) {
                    definitions[side].insert(&line[value], None);
                }
                lines.push(DiffLine::new(edit, line));
            }
        }
    }
    with_context(&lines)
}

/// Adds two lines of one shape, which differ if an operand comes from another definition.
fn add_pair<'a>(
    lines: &mut Vec<DiffLine>,
    [old, new]: [&'a str; 2],
    number: usize,
    definitions: &mut [Definitions<'a>; 2],
) {
    let mut removed = DiffLine::new(LineEdit::Removed, old);
    let mut added = DiffLine::new(LineEdit::Added, new);
    for (place, (before, after)) in values(old).zip(values(new)).enumerate() {
        let names = [&old[before.clone()], &new[after.clone()]];
        if is_definition(new, &after) {
            definitions[0].insert(names[0], Some((number, place)));
            definitions[1].insert(names[1], Some((number, place)));
        } else if definitions[0].get(names[0]) != definitions[1].get(names[1]) {
            removed.highlights.push(before);
            added.highlights.push(after);
        }
    }
    match added.highlights.is_empty() {
        true => lines.push(DiffLine::new(LineEdit::Same, new)),
        false => lines.extend([removed, added]),
    }
}

fn with_context(all: &[DiffLine]) -> LineDiff {
    let mut lines = Vec::new();
    let mut was_shown = true;
    for (index, line) in all.iter().enumerate() {
        let near = &all[index.saturating_sub(CONTEXT)..all.len().min(index + CONTEXT + 1)];
        let is_shown = near.iter().any(|line| line.edit != LineEdit::Same);
        if is_shown && !was_shown {
            lines.push(DiffLine::new(LineEdit::Gap, ""));
        }
        if is_shown {
            lines.push(line.clone());
        }
        was_shown = is_shown;
    }
    LineDiff {
        lines,
        ..LineDiff::default()
    }
}

fn values(line: &str) -> impl Iterator<Item = Range<usize>> {
    let found = VALUE_OR_STRING.find_iter(line);
    let values = found.filter(|found| found.as_str().starts_with('%'));
    values.map(|found| found.range())
}

fn is_definition(line: &str, value: &Range<usize>) -> bool {
    DEFINITION.is_match(&line[value.end..])
}

/// Returns the line without the names of its values.
fn shape(line: &str) -> String {
    let mut shape = String::new();
    let mut from = 0;
    for value in values(line) {
        shape += &line[from..=value.start];
        from = value.end;
    }
    shape + &line[from..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(old: &str, new: &str) -> Vec<String> {
        let mut lines = diff_tile_ir(old, new).lines;
        lines.retain(|line| matches!(line.edit, LineEdit::Added | LineEdit::Removed));
        lines.into_iter().map(|line| line.text).collect()
    }

    const OLD: &str = "f(%a: i32, %b: i32)\n%0 = subi %a, %b\n%1 = muli %0, %a\nreturn %1";

    #[test]
    fn renumbered_values_are_no_change() {
        let new = "f(%a: i32, %b: i32)\n%0 = iota\n%1 = subi %a, %b\n%2 = muli %1, %a\nreturn %2";
        assert_eq!(changes(OLD, new), ["%0 = iota"]);
    }

    #[test]
    fn swapped_operands_are_a_change() {
        let new = OLD.replace("subi %a, %b", "subi %b, %a");
        assert_eq!(changes(OLD, &new), ["%0 = subi %a, %b", "%0 = subi %b, %a"]);
    }

    #[test]
    fn a_format_string_holds_no_value() {
        assert_eq!(changes("print \"%d\"", "print \"%x\"").len(), 2);
    }
}
