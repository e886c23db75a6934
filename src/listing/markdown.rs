//! Formats a comparison as a pull request comment. All text from a file is formatted as code.

use std::fmt::Write;

use super::diff;
use crate::code::diff::LineEdit;
use crate::engine::compare::{CodeComparison, RegressionRule, RuleViolation, SymbolChange};
use crate::model::text;

/// The size limit, which stays below GitHub's 65,536 characters for a comment.
const MAX_COMMENT_SIZE: usize = 60_000;
const MAX_LINES: usize = 80;
const MAX_VIOLATIONS: usize = 10;
const MAX_NAME_WIDTH: usize = 100;

/// Returns the comment. `shown` lists the first functions that differ, and `hidden` counts the rest.
pub(crate) fn comment(
    comparison: &CodeComparison,
    shown: &[usize],
    hidden: usize,
    verdicts: &[(&RegressionRule, Vec<RuleViolation>)],
) -> String {
    let files = comparison.files.each_ref();
    let [old, new] = files.map(|file| code(&file.path.to_string_lossy()));
    let mut text = format!(
        "### Device code: {}\n\n{old} against {new}. {}.\n",
        diff::status_counts(comparison),
        diff::scope_summary(comparison)
    );
    for (rule, violations) in verdicts {
        let verdict = if violations.is_empty() {
            "holds"
        } else {
            "**is broken**"
        };
        _ = write!(text, "\n- The rule {} {verdict}.", code(&rule.to_string()));
        for violation in violations.iter().take(MAX_VIOLATIONS) {
            text += "\n  - ";
            text += &match violation.function.map(|at| &comparison.functions[at]) {
                Some(change) => format!(
                    "{} for {}: {}",
                    title(change),
                    change.item().arch,
                    violation.message
                ),
                None => code(&text::truncate(&violation.message, 2 * MAX_NAME_WIDTH)),
            };
        }
        if let rest @ 1.. = violations.len().saturating_sub(MAX_VIOLATIONS) {
            _ = write!(text, "\n  - and {} more", text::number(rest));
        }
    }
    if !verdicts.is_empty() {
        text.push('\n');
    }
    if !shown.is_empty() {
        text += "\n| Function | Code | Status | Metrics |\n| --- | --- | --- | --- |\n";
    }
    let changes = shown.iter().map(|&at| &comparison.functions[at]);
    let mut left = shown.len() + hidden;
    for change in changes.clone() {
        if text.len() < MAX_COMMENT_SIZE / 2 {
            let metrics = diff::deltas(&change.deltas(), false);
            let metrics: Vec<_> = metrics.iter().map(|span| span.text.trim_end()).collect();
            let title = title(change).replace('|', "\\|");
            let form = diff::form(change);
            let cells = [&*title, &form, change.status.slug(), &metrics.join(", ")];
            _ = writeln!(text, "| {} |", cells.join(" | "));
            left -= 1;
        }
    }
    if left > 0 {
        _ = writeln!(text, "\nAnd {} more.", text::number(left));
    }
    for block in changes.filter_map(lines) {
        if text.len() + block.len() < MAX_COMMENT_SIZE {
            text += &block;
        }
    }
    text
}

fn title(change: &SymbolChange) -> String {
    code(&diff::title(change, MAX_NAME_WIDTH))
}

/// Returns a run of backticks that is longer than any in `text`.
fn fence(text: &str, min_length: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max();
    "`".repeat(min_length.max(longest.unwrap_or(0) + 1))
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    let text = text::printable(text);
    let needs_padding = fence.len() > 1 || text.is_empty();
    let pad = if needs_padding { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn lines(change: &SymbolChange) -> Option<String> {
    let drawing = change.diff.as_ref().filter(|it| !it.lines.is_empty())?;
    let mut body = String::new();
    for line in drawing.lines.iter().take(MAX_LINES) {
        let mark = match line.edit {
            LineEdit::Same => " ",
            LineEdit::Added => "+",
            LineEdit::Removed => "-",
            LineEdit::Gap => "@@",
        };
        let line = text::truncate(&text::printable(&line.text), 2 * MAX_NAME_WIDTH);
        _ = writeln!(body, "{mark} {line}");
    }
    if drawing.lines.len() > MAX_LINES {
        body += "@@ and more\n";
    }
    let fence = fence(&body, 3);
    let [added, removed] = [LineEdit::Added, LineEdit::Removed].map(|edit| drawing.count(edit));
    let summary = format!("+{added} -{removed} lines for {}", change.item().arch);
    Some(format!(
        "\n{}\n\n<details><summary>{summary}</summary>\n\n{fence}diff\n{body}{fence}\n\n</details>\n",
        title(change)
    ))
}
