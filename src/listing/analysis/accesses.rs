//! Reports the sectors and wavefronts of a kernel's accesses, line by line.

use unicode_width::UnicodeWidthStr;

use super::places::place_or_offset;
use crate::code::CodeSourceLine;
use crate::code::lanes::AccessAction;
use crate::engine::analysis::{AnalyzedAccess, FunctionAnalysis};
use crate::listing::{TextPage, TextRole};
use crate::model::text;

const MAX_ROWS: usize = 12;

/// The accesses of one line that are alike.
struct AccessRow<'a> {
    first: &'a AnalyzedAccess,
    count: usize,
    kind: String,
    cost: String,
}

pub(super) fn report(
    page: &mut TextPage,
    analysis: &FunctionAnalysis,
    line_of: &dyn Fn(&CodeSourceLine) -> Option<String>,
) {
    if analysis.accesses.is_empty() || !analysis.function.kernel {
        return;
    }
    let mut rows = rows(&analysis.accesses);
    let hidden = rows.len().saturating_sub(MAX_ROWS);
    rows.sort_by(|one, other| ratio(other.first).total_cmp(&ratio(one.first)));
    rows.truncate(MAX_ROWS);
    rows.sort_by_key(|row| (row.first.source_lines.first(), row.first.offset));

    page.blank_line();
    page.paragraph(
        TextRole::Faint,
        &format!("Each request of a warp, for {}:", analysis.shapes),
    );
    let place = |row: &AccessRow| place_or_offset(row.first.source_lines.first(), row.first.offset);
    let widest = |width: &dyn Fn(&AccessRow) -> usize| rows.iter().map(width).max().unwrap_or(0);
    let kind_width = widest(&|row| row.kind.width());
    let cost_width = widest(&|row| row.cost.width());
    let place_width = widest(&|row| place(row).width());
    let room = page
        .width()
        .saturating_sub(kind_width + cost_width + place_width + 14);
    for row in &rows {
        let source = row.first.source_lines.first().and_then(line_of);
        let source = source
            .filter(|_| room >= 16)
            .unwrap_or_default()
            .replace('\t', " ");
        page.row(vec![
            TextRole::Plain.span(format!("{:>6}  {:<kind_width$}  ", row.count, row.kind)),
            role(row.first, TextRole::Plain).span(format!("{:<cost_width$}  ", row.cost)),
            TextRole::Faint.span(format!("{:<place_width$}  ", place(row))),
            TextRole::Plain.span(text::truncate(source.trim(), room)),
        ]);
    }
    if hidden > 0 {
        let rest = text::count(hidden, "more row");
        page.paragraph(TextRole::Faint, &format!("and {rest}, none of them worse"));
    }
    if rows
        .iter()
        .any(|row| row.first.cost.is_some_and(|cost| cost.has_unknown_stride))
    {
        let note = "* Lanes differ by multiples of a parameter, which is taken to be large.";
        page.paragraph(TextRole::Faint, note);
    }
}

fn rows(accesses: &[AnalyzedAccess]) -> Vec<AccessRow<'_>> {
    let mut rows: Vec<AccessRow> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for access in accesses {
        let (kind, cost) = (kind_of(access), cost_of(access));
        let key = (access.source_lines.first(), kind.clone(), cost.clone());
        let position = *positions.entry(key).or_insert(rows.len());
        match rows.get_mut(position) {
            Some(row) => row.count += 1,
            None => rows.push(AccessRow {
                first: access,
                count: 1,
                kind,
                cost,
            }),
        }
    }
    rows
}

fn ratio(access: &AnalyzedAccess) -> f64 {
    access.cost.map_or(1.0, |cost| cost.least.ratio())
}

fn kind_of(access: &AnalyzedAccess) -> String {
    let action = match access.kind.action {
        AccessAction::Atomic | AccessAction::Count => "atomic",
        _ if access.kind.is_store() => "store",
        _ => "load",
    };
    format!("{} {action}", access.kind.space.slug())
}

/// Formats a cost like `32 wavefronts, 1 would do`.
pub(super) fn cost_of(access: &AnalyzedAccess) -> String {
    let Some(cost) = access.cost else {
        return "unknown".to_owned();
    };
    let mut words = cost.describe(access.kind.space);
    if cost.has_unknown_stride {
        words.push('*');
    }
    if cost.most.ratio() > 1.0 {
        words += &format!(
            ", {} would do",
            text::decimal(cost.least.ideal_per_request())
        );
    }
    words
}

/// Returns the warning role for a wasteful access, and `sound` for any other that is known.
pub(super) fn role(access: &AnalyzedAccess, sound: TextRole) -> TextRole {
    match access.cost {
        Some(cost) => TextRole::warning_if(cost.waste().is_some(), sound),
        None => TextRole::Faint,
    }
}
