//! Reports a comparison: its summary, and each function's lines with the changed operands highlighted.

use std::collections::{BTreeMap, BTreeSet};

use super::readable::PtxSimplifier;
use super::{Page, Role, Span, Table};
use crate::code::diff::{Edit, Line};
use crate::engine::compare::{Change, Comparison, Status};
use crate::model::{Arch, CodeKind, Delta, Reach, name, text};

const STATUSES: [Status; 4] = [
    Status::Changed,
    Status::Added,
    Status::Removed,
    Status::Same,
];

pub(crate) fn role_of(delta: &Delta) -> Role {
    match delta.is_regression() {
        true if delta.metric.is_alarming() && delta.old == 0 => Role::Error,
        true => Role::Warning,
        false if delta.metric.gravity == 0 => Role::Plain,
        false => Role::Good,
    }
}

/// Formats the metrics that differ, like `regs 24 → 32 (+8)`, or `regs +8` with `is_brief`.
pub(crate) fn deltas(deltas: &[Delta], is_brief: bool) -> Vec<Span> {
    let describe = |delta: &Delta| {
        let role = role_of(delta);
        let what = match role {
            Role::Error => "NEW SPILL",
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
        .filter(|delta| !is_brief || delta.metric.reach <= Reach::Brief);
    shown.map(describe).collect()
}

/// Formats counts like `21,495 functions: 3 changed, 1 added, 21,491 same (identical)`.
pub(crate) fn tally(comparison: &Comparison) -> String {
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
        all if all == comparison.count(Status::Same) => " (identical)".to_owned(),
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
pub(crate) fn summary(page: &mut Page, comparison: &Comparison, shown: &[usize], hidden: usize) {
    let scope = &comparison.scope;
    page.paragraph(Role::Strong, &tally(comparison));
    let [mut compared, new] = scope.forms.each_ref().map(forms);
    if compared != new {
        compared += &format!(" against {new}");
    }
    page.field("compared", compared);
    page.field_as(Role::Warning, "only in old", &forms(&scope.unshared[0]));
    page.field_as(Role::Warning, "only in new", &forms(&scope.unshared[1]));
    variables(page, comparison);

    let changes = &comparison.functions;
    let architectures: BTreeSet<_> = changes.iter().map(|change| change.item().arch).collect();
    if architectures.len() > 1 && scope.forms[0] == scope.forms[1] {
        let architectures: Vec<Arch> = architectures.into_iter().collect();
        let mut table = Table::new(&architectures).text("arch", |arch| arch);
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
            let lead = Role::Faint.span(format!("{status:<8} {:<8}", change.item().arch));
            let taken = lead.text.len() + metrics.iter().map(|span| span.text.len()).sum::<usize>();
            let room = page.width().saturating_sub(taken + 2).max(30);
            let title = Role::Plain.span(title(change, room) + "  ");
            page.row([vec![lead, title], metrics].concat());
        }
        if hidden > 0 {
            let more = format!("and {} more: --top 0 shows all", text::number(hidden));
            page.paragraph(Role::Faint, &more);
        }
    }
}

fn variables(page: &mut Page, comparison: &Comparison) {
    for status in STATUSES {
        let changes = comparison.variables.iter().filter(|it| it.status == status);
        let names: BTreeSet<_> = changes.map(|change| title(change, 60)).collect();
        page.field(&format!("data {}", status.slug()), text::list(names, 6));
    }
}

/// Formats the name of a changed symbol with its archive member.
pub(crate) fn title(change: &Change, width: usize) -> String {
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
    name::shorten(&name::demangle(&item.name), room) + &member
}

/// Adds the differences between two links, function by function.
pub(crate) fn of_link(page: &mut Page, comparison: &Comparison, shown: &[usize]) {
    for &at in shown {
        function(page, &comparison.functions[at]);
    }
    page.row(Vec::new());
    variables(page, comparison);
    let changes = comparison.functions.iter();
    if let same @ 1.. = changes.filter(|change| change.is_quiet()).count() {
        let same = text::count(same, "function");
        page.paragraph(Role::Faint, &format!("{same} unchanged"));
    }
}

/// Names the code that was compared. SASS is compared through the PTX of its architecture, if there is any.
pub(crate) fn form(change: &Change) -> String {
    let item = change.item();
    let has_sass = item.kind == CodeKind::Ptx && item.resources.registers.is_some();
    let sass = if has_sass { "+SASS" } else { "" };
    format!("{}{sass} {}", item.kind, item.arch)
}

pub(crate) fn function(page: &mut Page, change: &Change) {
    function_up_to(page, change, usize::MAX);
}

pub(crate) fn function_up_to(page: &mut Page, change: &Change, max_lines: usize) {
    let item = change.item();
    page.gap();
    page.anchor(&item.name);
    let status = if change.is_identical {
        "identical"
    } else {
        change.status.slug()
    };
    let mut heading = vec![
        Role::Heading.span(title(change, page.width().saturating_sub(36))),
        Role::Faint.span(format!("  {status}")),
    ];
    if let Some((added, removed)) = change.lines.filter(|_| change.status != Status::Same) {
        heading.push(Role::Good.span(format!("  +{added}")));
        heading.push(Role::Removed.span(format!(" -{removed}")));
    }
    heading.push(Role::Faint.span(format!("  {}", form(change))));
    page.row(heading);
    page.flow(deltas(&change.deltas(), false));
    for remark in &change.remarks {
        page.paragraph(Role::Warning, remark);
    }
    let mut simplifier = PtxSimplifier::default();
    let lines = change.drawing.as_ref().map_or(&[][..], |it| &it.lines);
    for line in lines.iter().take(max_lines) {
        page.row(spans(line, &mut simplifier));
    }
    if let rest @ 1.. = lines.len().saturating_sub(max_lines) {
        let rest = text::count(rest, "more line");
        let more = format!("and {rest}: --full prints them, and --open walks through them");
        page.paragraph(Role::Faint, &more);
    }
}

fn spans(line: &Line, simplifier: &mut PtxSimplifier) -> Vec<Span> {
    let (mark, role) = match line.edit {
        Edit::Same => ("  ", Role::Faint),
        Edit::Added => ("+ ", Role::Good),
        Edit::Removed => ("- ", Role::Removed),
        Edit::Gap => ("  ⋯ ", Role::Faint),
    };
    let mut spans = vec![role.span(mark)];
    let mut from = 0;
    for picked in &line.picked {
        spans.push(role.span(simplifier.names(&line.text[from..picked.start])));
        spans.push(Role::Picked.span(simplifier.names(&line.text[picked.clone()])));
        from = picked.end;
    }
    spans.push(role.span(simplifier.names(&line.text[from..])));
    spans.extend(PtxSimplifier::floats(&line.text).map(|values| role.span(values)));
    spans
}

/// Describes in one line what was compared, and the differences that are not in any function.
pub(crate) fn reach(comparison: &Comparison) -> String {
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
    parts.push(format!("Compared: {}", forms(&scope.forms[1])));
    parts.join(". ")
}
