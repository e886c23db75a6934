//! Reports a comparison: its summary, and each function's lines with the changed operands highlighted.

use std::collections::{BTreeMap, BTreeSet};

use super::readable::PtxSimplifier;
use super::{TableBuilder, TextPage, TextRole, TextSpan};
use crate::code::diff::{DiffLine, LineEdit, OpcodeChanges};
use crate::engine::compare::{ChangeStatus, CodeComparison, PairedBy, SymbolChange};
use crate::model::{Arch, CodeKind, MetricDelta, MetricVisibility, name, text};

const STATUSES: [ChangeStatus; 4] = [
    ChangeStatus::Changed,
    ChangeStatus::Added,
    ChangeStatus::Removed,
    ChangeStatus::Same,
];
const MAX_OPCODE_ROWS: usize = 8;
/// This many columns of an opcode row are kept for its count of further opcodes.
const MORE_WIDTH: usize = 11;

pub(crate) fn role_of(delta: &MetricDelta) -> TextRole {
    match delta.is_regression() {
        true if delta.metric.warns_if_nonzero() && delta.old == 0 => TextRole::Error,
        true => TextRole::Warning,
        false if delta.metric.weight == 0 => TextRole::Plain,
        false => TextRole::Good,
    }
}

/// Formats the metrics that differ, like `regs 24 → 32 (+8)`, or `regs +8` with `is_brief`.
pub(crate) fn deltas(deltas: &[MetricDelta], is_brief: bool) -> Vec<TextSpan> {
    let describe = |delta: &MetricDelta| {
        let role = role_of(delta);
        let what = match role {
            TextRole::Error => "NEW SPILL",
            _ => delta.metric.heading,
        };
        let growth = delta.growth();
        role.span(match is_brief {
            true => format!("{what} {growth:+}  "),
            false => format!("{what} {} → {} ({growth:+})  ", delta.old, delta.new),
        })
    };
    let shown = deltas
        .iter()
        .filter(|delta| !is_brief || delta.metric.min_width <= MetricVisibility::Brief);
    shown.map(describe).collect()
}

/// Formats counts like `21,495 functions: 3 changed, 1 added, 21,491 same (identical)`.
pub(crate) fn status_counts(comparison: &CodeComparison) -> String {
    if comparison.functions.is_empty() {
        return "no functions".to_owned();
    }
    let mut counts = Vec::new();
    for status in STATUSES {
        if let count @ 1.. = comparison.count(status) {
            counts.push(format!("{} {}", text::number(count), status.slug()));
        }
    }
    let changes = comparison.functions.iter();
    let identical = match changes.filter(|change| change.is_identical).count() {
        0 => String::new(),
        all if all == comparison.count(ChangeStatus::Same) => " (identical)".to_owned(),
        some => format!(" ({} identical)", text::number(some)),
    };
    let total = text::count(comparison.functions.len(), "function");
    format!("{total}: {}{identical}", counts.join(", "))
}

/// Formats code kinds and architectures like `SASS sm_80, sm_90; PTX sm_90`.
pub(crate) fn forms<'a>(all: impl IntoIterator<Item = &'a (CodeKind, Arch)>) -> String {
    let mut by_kind: BTreeMap<CodeKind, Vec<String>> = BTreeMap::new();
    for (kind, arch) in all {
        by_kind.entry(*kind).or_default().push(arch.to_string());
    }
    let forms = by_kind
        .iter()
        .map(|(kind, all)| format!("{kind} {}", all.join(", ")));
    forms.collect::<Vec<_>>().join("; ")
}

/// Adds the summary. `shown` lists the first functions that differ, and `hidden` counts the rest.
pub(crate) fn summary(
    page: &mut TextPage,
    comparison: &CodeComparison,
    shown: &[usize],
    hidden: usize,
) {
    let scope = &comparison.scope;
    page.paragraph(TextRole::Strong, &status_counts(comparison));
    let [mut compared, new] = scope.forms.each_ref().map(forms);
    if compared != new {
        compared += &format!(" against {new}");
    }
    page.field("compared", compared);
    page.field_as(TextRole::Warning, "only in old", &forms(&scope.unshared[0]));
    page.field_as(TextRole::Warning, "only in new", &forms(&scope.unshared[1]));
    page.field("paired", pair_counts(comparison));
    variables(page, comparison);
    for note in &scope.notes {
        page.field_as(TextRole::Warning, "not checked", &note.message);
    }

    let changes = &comparison.functions;
    let architectures: BTreeSet<_> = changes.iter().map(|change| change.item().arch).collect();
    if architectures.len() > 1 && scope.forms[0] == scope.forms[1] {
        let architectures: Vec<Arch> = architectures.into_iter().collect();
        let mut table = TableBuilder::new(&architectures).text("arch", |arch| arch);
        for status in STATUSES {
            table = table.number(status.slug(), move |&arch| {
                let of_arch = changes.iter().filter(|change| change.item().arch == arch);
                text::number(of_arch.filter(|change| change.status == status).count())
            });
        }
        page.row(Vec::new());
        page.table(table);
    }
    if shown.len() + hidden > 1 {
        page.heading("Worst first");
        for change in shown.iter().map(|&at| &comparison.functions[at]) {
            let metrics = deltas(&change.deltas(), true);
            let status = change.status.slug();
            let lead = TextRole::Faint.span(format!("{status:<8} {:<8}", change.item().arch));
            let taken = lead.text.len() + metrics.iter().map(|span| span.text.len()).sum::<usize>();
            let room = page.width().saturating_sub(taken + 2).max(30);
            let title = TextRole::Plain.span(title(change, room) + "  ");
            page.row([vec![lead, title], metrics].concat());
        }
        if hidden > 0 {
            let more = format!("and {} more: --top 0 shows all", text::number(hidden));
            page.paragraph(TextRole::Faint, &more);
        }
    }
}

/// Counts the pairs that were not made by name, like `12 by template, 3 by equal code`.
fn pair_counts(comparison: &CodeComparison) -> String {
    let mut counts: BTreeMap<PairedBy, usize> = BTreeMap::new();
    for how in comparison.functions.iter().filter_map(|it| it.paired_by) {
        *counts.entry(how).or_default() += 1;
    }
    counts.remove(&PairedBy::Name);
    let mut parts = Vec::new();
    for (how, count) in counts {
        parts.push(format!("{} {}", text::number(count), how.description()));
    }
    parts.join(", ")
}

/// Formats an old name in `width` columns. Of a long one, the part that has changed is kept.
pub(crate) fn old_name(old: &str, new: &str, width: usize) -> String {
    let symbols = [old, new].map(|it| name::with_unnamed_namespace(&name::unversioned(it)));
    let mut names = symbols.each_ref().map(|it| name::without_parameters(it));
    if names[0] == names[1] {
        names = symbols.each_ref().map(|it| name::demangle(it));
    }
    let [old, new] = names.map(|readable| name::without_casts(&readable));
    if text::width(&old) <= width {
        return old;
    }
    let bare = [&old, &new].map(|readable| name::without_namespaces(readable));
    let [old, new] = if bare[0] == bare[1] { [old, new] } else { bare };
    text::truncate(&name::differing_part(&old, &new), width)
}

/// Says what a function was called or where it was, and how it was paired.
fn pairing(change: &SymbolChange, width: usize) -> Option<String> {
    let how = change.paired_by.filter(|&how| how != PairedBy::Name)?;
    let how = format!("paired {}", how.description());
    let old_member = change.sides[0].as_ref()?.member.as_ref();
    Some(match (change.old_name(), old_member) {
        (Some(old), _) => {
            let width = width.saturating_sub(how.len() + 8).max(30);
            format!("was {}; {how}", old_name(old, &change.item().name, width))
        }
        (None, Some(old)) if old_member != change.item().member.as_ref() => {
            format!("was in {old}; {how}")
        }
        (None, _) => how,
    })
}

/// Names a loop like `loop 2`, `new loop 2` or `outside loops`.
fn opcode_place(changes: &OpcodeChanges, is_alone: bool) -> String {
    let indent = "  ".repeat(changes.depth.clamp(1, 4) - 1);
    match changes.loop_numbers {
        [Some(_), Some(number)] => format!("{indent}loop {number}"),
        [None, Some(number)] => format!("{indent}new loop {number}"),
        [Some(_), None] => format!("{indent}removed loop"),
        [None, None] if is_alone => "opcodes".to_owned(),
        [None, None] => "outside loops".to_owned(),
    }
}

/// Returns a row for each loop whose opcodes have changed, like `loop 1  45 → 47  +4 FFMA  -2 LDG`.
pub(super) fn opcode_rows(all: &[OpcodeChanges], width: usize) -> Vec<Vec<TextSpan>> {
    let mut rows = Vec::new();
    for changes in all.iter().take(MAX_OPCODE_ROWS) {
        let place = opcode_place(changes, all.len() == 1);
        let sizes = format!("{} → {}", changes.sizes[0], changes.sizes[1]);
        let mut row = vec![TextRole::Faint.span(format!("{place:<14} {sizes:<11} "))];
        let mut used = text::width(&row[0].text) + MORE_WIDTH;
        for (opcode, growth) in &changes.growth {
            let count = format!("{growth:+} {opcode}  ");
            used += count.len();
            if used > width && row.len() > 1 {
                break;
            }
            let role = if *growth > 0 {
                TextRole::Good
            } else {
                TextRole::Removed
            };
            row.push(role.span(count));
        }
        if let rest @ 1.. = changes.growth.len() + 1 - row.len() {
            row.push(TextRole::Faint.span(format!("and {rest} more")));
        }
        rows.push(row);
    }
    if let rest @ 1.. = all.len().saturating_sub(MAX_OPCODE_ROWS) {
        let rest = text::count(rest, "more place");
        rows.push(vec![TextRole::Faint.span(format!("and {rest}"))]);
    }
    rows
}

fn variables(page: &mut TextPage, comparison: &CodeComparison) {
    for status in STATUSES {
        let changes = comparison.variables.iter().filter(|it| it.status == status);
        let names: BTreeSet<_> = changes.map(|change| title(change, 60)).collect();
        page.field(&format!("data {}", status.slug()), text::list(names, 6));
    }
}

/// Formats the name of a changed symbol with its archive member.
pub(crate) fn title(change: &SymbolChange, width: usize) -> String {
    let item = change.item();
    let member = item
        .member
        .as_deref()
        .map(|member| format!(" in {}", member.rsplit('/').next().unwrap_or(member)));
    // A narrow column omits a long member, because the name is more useful.
    let member = member
        .filter(|member| width >= 60 || member.len() * 3 <= width)
        .unwrap_or_default();
    let room = width.saturating_sub(member.len()).max(20);
    match &change.label {
        Some(label) => label.fit(room) + &member,
        None => name::shorten(&change.readable_name(), room) + &member,
    }
}

/// Adds the differences between two links, function by function.
pub(crate) fn link_changes(page: &mut TextPage, comparison: &CodeComparison, shown: &[usize]) {
    for &at in shown {
        function(page, &comparison.functions[at]);
    }
    page.row(Vec::new());
    variables(page, comparison);
    let changes = comparison.functions.iter();
    if let same @ 1.. = changes.filter(|change| change.is_unchanged()).count() {
        let same = text::count(same, "function");
        page.paragraph(TextRole::Faint, &format!("{same} unchanged"));
    }
}

/// Names the code that was compared. SASS is compared through the PTX of its architecture, if there is any.
pub(crate) fn form(change: &SymbolChange) -> String {
    let item = change.item();
    let has_sass = item.kind == CodeKind::Ptx && item.resources.registers.is_some();
    let sass = if has_sass { "+SASS" } else { "" };
    format!("{}{sass} {}", item.kind, item.arch)
}

pub(crate) fn function(page: &mut TextPage, change: &SymbolChange) {
    function_up_to(page, change, usize::MAX);
}

pub(crate) fn function_up_to(page: &mut TextPage, change: &SymbolChange, max_lines: usize) {
    let item = change.item();
    page.blank_line();
    page.anchor(&item.name);
    let status = if change.is_identical {
        "identical"
    } else {
        change.status.slug()
    };
    let mut heading = vec![
        TextRole::Heading.span(title(change, page.width().saturating_sub(36))),
        TextRole::Faint.span(format!("  {status}")),
    ];
    if let Some((added, removed)) = change.lines.filter(|_| change.status != ChangeStatus::Same) {
        heading.push(TextRole::Good.span(format!("  +{added}")));
        heading.push(TextRole::Removed.span(format!(" -{removed}")));
    }
    heading.push(TextRole::Faint.span(format!("  {}", form(change))));
    page.row(heading);
    if let Some(pairing) = pairing(change, page.width()) {
        page.paragraph(TextRole::Faint, &pairing);
    }
    page.flow(deltas(&change.deltas(), false));
    for row in opcode_rows(&change.opcodes, page.width().min(120)) {
        page.row(row);
    }
    for remark in &change.remarks {
        page.paragraph(TextRole::Warning, remark);
    }
    let mut simplifier = PtxSimplifier::default();
    let lines = change.diff.as_ref().map_or(&[][..], |it| &it.lines);
    for line in lines.iter().take(max_lines) {
        page.row(spans(line, &mut simplifier));
    }
    if let rest @ 1.. = lines.len().saturating_sub(max_lines) {
        let rest = text::count(rest, "more line");
        let more = format!("and {rest}: --full prints them, and --open walks through them");
        page.paragraph(TextRole::Faint, &more);
    }
}

fn spans(line: &DiffLine, simplifier: &mut PtxSimplifier) -> Vec<TextSpan> {
    let (mark, role) = match line.edit {
        LineEdit::Same => ("  ", TextRole::Faint),
        LineEdit::Added => ("+ ", TextRole::Good),
        LineEdit::Removed => ("- ", TextRole::Removed),
        LineEdit::Gap => ("  ⋯ ", TextRole::Faint),
    };
    let mut spans = vec![role.span(mark)];
    let mut from = 0;
    for picked in &line.highlights {
        spans.push(role.span(simplifier.names(&line.text[from..picked.start])));
        spans.push(TextRole::Highlighted.span(simplifier.names(&line.text[picked.clone()])));
        from = picked.end;
    }
    spans.push(role.span(simplifier.names(&line.text[from..])));
    spans.extend(PtxSimplifier::floats(&line.text).map(|values| role.span(values)));
    spans
}

/// Describes in one line what was compared, and the differences that are not in any function.
pub(crate) fn scope_summary(comparison: &CodeComparison) -> String {
    let scope = &comparison.scope;
    let mut parts = Vec::new();
    for (side, unshared) in ["old", "new"].iter().zip(&scope.unshared) {
        if !unshared.is_empty() {
            parts.push(format!("Only in {side}: {}", forms(unshared)));
        }
    }
    if let count @ 1.. = comparison.variables.len() {
        parts.push(format!("Differences in {}", text::count(count, "variable")));
    }
    parts.extend(
        scope
            .notes
            .iter()
            .map(|note| format!("Not checked: {}", note.message)),
    );
    let pairs = pair_counts(comparison);
    if !pairs.is_empty() {
        parts.push(format!("Paired: {pairs}"));
    }
    parts.push(format!("Compared: {}", forms(&scope.forms[1])));
    parts.join(". ")
}
