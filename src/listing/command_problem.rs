//! The report of one problem of a command: the files that need and provide its symbols, and why.

use std::collections::BTreeSet;

use super::{TextPage, TextRole};
use crate::engine::symbol_holders::{MAX_SYMBOLS_PER_PROBLEM, SymbolHolder, SymbolHolders};
use crate::inspect::SymbolRole;
use crate::model::{Diagnostic, name, text};

const MAX_HOLDERS_PER_ROLE: usize = 8;
/// The cursor takes this many columns on the left.
pub(crate) const CURSOR_WIDTH: usize = 2;
const ROLE_WIDTH: usize = 15;

/// Returns the files that the report lists. A selectable row has its file's position as its number,
/// and the problem's own location has the next number.
pub(crate) fn listed_holders<'a>(
    problem: &'a Diagnostic,
    holders: &'a SymbolHolders,
) -> impl Iterator<Item = (&'a str, &'a SymbolHolder)> {
    let symbols = problem.symbols.iter().take(MAX_SYMBOLS_PER_PROBLEM);
    symbols.flat_map(|symbol| {
        let listed = groups_of(symbol, holders).flat_map(|it| it.iter().take(MAX_HOLDERS_PER_ROLE));
        listed.map(|holder| (symbol.as_str(), holder))
    })
}

fn groups_of<'a>(
    symbol: &str,
    holders: &'a SymbolHolders,
) -> impl Iterator<Item = &'a [SymbolHolder]> + use<'a> {
    let all = holders.by_symbol.get(symbol).map_or(&[][..], Vec::as_slice);
    all.chunk_by(|one, other| role_of(one) == role_of(other))
}

fn role_of(holder: &SymbolHolder) -> (&'static str, TextRole) {
    match holder.role {
        _ if holder.other_name.is_some() => ("nearly in", TextRole::Warning),
        SymbolRole::Needs => ("needed by", TextRole::Faint),
        SymbolRole::Defines => ("defined in", TextRole::Good),
        SymbolRole::Hides => ("private to", TextRole::Warning),
    }
}

pub(crate) fn fill(page: &mut TextPage, problem: &Diagnostic, holders: &SymbolHolders) {
    let mut number = 0;
    for symbol in problem.symbols.iter().take(MAX_SYMBOLS_PER_PROBLEM) {
        page.blank_line();
        let readable = name::shorten(&name::demangle(symbol), page.width());
        page.row(vec![TextRole::Strong.span(readable)]);
        let mut is_defined = false;
        for group in groups_of(symbol, holders) {
            for holder in group.iter().take(MAX_HOLDERS_PER_ROLE) {
                describe(page, holder, number);
                number += 1;
                is_defined |= holder.role != SymbolRole::Needs && holder.other_name.is_none();
            }
            if let rest @ 1.. = group.len().saturating_sub(MAX_HOLDERS_PER_ROLE) {
                page.field_as(TextRole::Faint, "", &format!("and {rest} more"));
            }
        }
        if !is_defined {
            page.row(vec![
                TextRole::Error.span(format!("{:<ROLE_WIDTH$}", "  not defined")),
                TextRole::Faint.span("in any file that was read"),
            ]);
        }
    }
    if let rest @ 1.. = problem
        .symbols
        .len()
        .saturating_sub(MAX_SYMBOLS_PER_PROBLEM)
    {
        page.blank_line();
        let more = format!("and {}", text::count(rest, "more symbol"));
        page.paragraph(TextRole::Faint, &more);
    }
    explanation(page, problem, number);
    if !problem.symbols.is_empty() && !holders.unread.is_empty() {
        page.heading("Not read");
        for reason in &holders.unread {
            page.paragraph(TextRole::Faint, reason);
        }
    }
}

fn describe(page: &mut TextPage, holder: &SymbolHolder, number: usize) {
    let (role, colour) = role_of(holder);
    let mut remarks = Vec::new();
    if let Some(source) = holder.source.as_ref().map(|it| it.display().to_string())
        && source != holder.label
    {
        remarks.push(format!("from {source}"));
    }
    if holder.is_device {
        remarks.push("device code".to_owned());
    }
    let remarks = remarks.join(", ");
    let room = page.width().saturating_sub(ROLE_WIDTH);
    let label_room = room.saturating_sub(text::width(&remarks) + 2).max(room / 2);
    page.row(vec![
        colour.span(format!("  {role:<width$}", width = ROLE_WIDTH - 2)),
        TextRole::Plain.span(text::truncate_start(&holder.label, label_room)),
        TextRole::Faint.span(format!("  {remarks}")),
    ]);
    page.make_selectable(&[number]);
    if let Some(other) = &holder.other_name {
        let readable = name::shorten(&name::demangle(other), 2 * room);
        page.field_as(TextRole::Faint, "", &format!("as {readable}"));
    }
}

fn explanation(page: &mut TextPage, problem: &Diagnostic, number: usize) {
    page.heading("Cause");
    if let Some(location) = &problem.location {
        page.row(vec![TextRole::Strong.span(location.to_string())]);
        page.make_selectable(&[number]);
    }
    page.paragraph(TextRole::Plain, &problem.message);
    for note in &problem.notes {
        page.hanging(TextRole::Faint.span("  note: "), TextRole::Plain, note);
    }
    if let Some(help) = &problem.help {
        page.hanging(TextRole::Good.span("  help: "), TextRole::Plain, help);
    }
}

/// Lists the symbols of a file that has no source in the build. Only `chosen` gets an anchor.
pub(crate) fn fill_symbols(
    page: &mut TextPage,
    symbols: &BTreeSet<(SymbolRole, String)>,
    chosen: &str,
) {
    let mut previous = None;
    for (role, symbol) in symbols {
        if previous.replace(role) != Some(role) {
            page.heading(match role {
                SymbolRole::Needs => "Needs",
                SymbolRole::Defines => "Defines",
                SymbolRole::Hides => "Keeps private",
            });
        }
        let mut colour = TextRole::Plain;
        if symbol == chosen {
            page.anchor(symbol);
            colour = TextRole::Highlighted;
        }
        page.row(vec![colour.span(name::demangle(symbol))]);
    }
}
