//! Removes parts of a preprocessed text, so that every other line keeps its file and its number.

use std::fmt::Write;
use std::ops::Range;

/// These pragmas apply to the next declaration, and go with it.
const DECLARATION_PRAGMAS: [&str; 2] = ["nv_exec_check_disable", "hd_warning_disable"];

pub(super) struct TextCut {
    pub bytes: Range<usize>,
    /// A function's body leaves a semicolon, and a whole declaration leaves nothing.
    pub is_body: bool,
}

/// Applies `cuts`, which are in order and do not overlap.
pub(super) fn apply(text: &str, cuts: &[TextCut]) -> String {
    let mut result = String::new();
    let mut cuts = cuts.iter().peekable();
    let mut file = "\"\"";
    let mut is_system_header = false;
    let mut number = 1;
    let mut needs_marker = false;
    let mut end = 0;
    let mut kept = String::new();
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if let Some(marker) = line_marker(line) {
            (number, file, is_system_header) = marker;
            needs_marker = true;
            continue;
        }
        kept.clear();
        if line.trim_start().starts_with('#') {
            let is_attached = DECLARATION_PRAGMAS.iter().any(|name| line.contains(name));
            let is_cut = cuts.peek().is_some_and(|cut| {
                let is_inside = cut.bytes.start < start && !line.contains("pack");
                is_inside || (is_attached && !cut.is_body && precedes(text, end, cut.bytes.start))
            });
            // Libraries turn warnings off around every header, and an excerpt shows no warnings.
            kept += if is_cut || line.contains("diag") {
                ""
            } else {
                line
            };
        } else {
            let mut at = start;
            while let Some(cut) = cuts.peek().filter(|cut| cut.bytes.start < end) {
                if cut.bytes.start >= at {
                    kept += &text[at..cut.bytes.start];
                    kept += if cut.is_body { ";" } else { "" };
                }
                at = cut.bytes.end.min(end);
                if cuts.next_if(|cut| cut.bytes.end <= end).is_none() {
                    break;
                }
            }
            kept += &text[at..end];
        }
        if kept.trim().is_empty() && (needs_marker || kept.len() < line.len()) {
            needs_marker = true;
        } else {
            if std::mem::take(&mut needs_marker) {
                let flag = if is_system_header { " 3" } else { "" };
                let _ = writeln!(result, "# {number} {file}{flag}");
            }
            result += kept.strip_suffix('\n').unwrap_or(&kept);
            result.push('\n');
        }
        number = number.saturating_add(1);
    }
    result
}

/// Returns whether only a few directives and spaces lie between the two offsets.
fn precedes(text: &str, from: usize, to: usize) -> bool {
    const MAX_LINES: usize = 32;
    let mut lines = text
        .get(from..to)
        .unwrap_or_default()
        .lines()
        .map(str::trim);
    let mut first = lines.by_ref().take(MAX_LINES);
    first.all(|line| line.is_empty() || line.starts_with('#')) && lines.next().is_none()
}

/// Reads `# 7 "name" 1 3` or `#line 7 "name"`. Flag 3 marks a system header.
fn line_marker(line: &str) -> Option<(usize, &str, bool)> {
    let rest = line.strip_prefix("# ").or(line.strip_prefix("#line "))?;
    let (number, rest) = rest.split_once(' ')?;
    let (file, flags) = rest.split_at(rest.rfind('"')? + 1);
    Some((number.parse().ok()?, file, flags.contains('3')))
}
