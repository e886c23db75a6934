//! Formats a comparison as a pull request comment. All text from a file is formatted as code.

use std::fmt::Write;

use super::diff;
use crate::code::diff::LineEdit;
use crate::engine::compare::{CodeComparison, PairedBy, RulePlace, RuleResult, SymbolChange};
use crate::model::{CheckOutcome, CheckVerdict, DiagnosticCode, text};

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
    rules: &[RuleResult],
    verdict: &CheckVerdict,
) -> String {
    let files = comparison.files.each_ref();
    let [old, new] = files.map(|file| code(&file.path.to_string_lossy()));
    let mut text = format!(
        "### Device code: {}\n\n{old} against {new}. {}.\n",
        diff::status_counts(comparison),
        diff::scope_summary(comparison)
    );
    add_verdict(&mut text, rules, verdict);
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
            let mut status = change.status.slug().to_owned();
            if let Some(how) = change.paired_by.filter(|&how| how != PairedBy::Name) {
                _ = write!(status, ", paired {}", how.description());
            }
            let cells = [&*title, &form, &status, &metrics.join(", ")];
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

fn add_verdict(text: &mut String, rules: &[RuleResult], verdict: &CheckVerdict) {
    if rules.is_empty() && verdict.is_pass() {
        return;
    }
    let (outcome, coverage) = (verdict.outcome().slug(), verdict.coverage());
    _ = writeln!(text, "\n**Verdict: {outcome}.** {coverage}.");
    // A rule names its own unchecked places below.
    let mut unread = verdict.unchecked().to_vec();
    unread.retain(|part| part.code != DiagnosticCode::NotCompared);
    for part in unread.iter().take(MAX_VIOLATIONS) {
        _ = write!(text, "\n- Not checked: {}", message(&part.message));
    }
    for result in rules {
        let state = match result.outcome() {
            CheckOutcome::Pass if unread.is_empty() => "holds",
            CheckOutcome::Pass => "holds in what was checked",
            CheckOutcome::Incomplete => "**could not be checked**",
            CheckOutcome::Fail => "**is broken**",
        };
        _ = write!(
            text,
            "\n- The rule {} {state}.",
            code(&result.rule.to_string())
        );
        add_places(text, "", &result.violations);
        add_places(text, "Not checked: ", &result.unchecked);
    }
    text.push('\n');
}

fn add_places(text: &mut String, lead: &str, places: &[RulePlace]) {
    for place in places.iter().take(MAX_VIOLATIONS) {
        _ = write!(text, "\n  - {lead}");
        if let Some(change) = place.function {
            _ = write!(text, "{} for {}: ", title(change), change.item().arch);
        }
        *text += &message(&place.message);
    }
    if let rest @ 1.. = places.len().saturating_sub(MAX_VIOLATIONS) {
        _ = write!(text, "\n  - {lead}{} more", text::number(rest));
    }
}

/// A message can contain a name from a file.
fn message(text: &str) -> String {
    code(&text::truncate(text, 2 * MAX_NAME_WIDTH))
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
    for row in diff::opcode_rows(&change.opcodes, MAX_NAME_WIDTH) {
        let row = String::from_iter(row.iter().map(|span| &*span.text));
        _ = writeln!(body, "@@ {}", text::printable(row.trim_end()));
    }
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
