//! The tree of open files.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::parts::{self, words};
use crate::inspect::{CodeFile, Member};
use crate::link::{Module, Pick, Plan};
use crate::model::{CodeKind, FileKind, text};
use crate::tui::app::App;
use crate::tui::target::{Pane, Target};
use crate::tui::theme;
use crate::workbench::{Empty, OpenFile, Part, Row, Workbench};

/// `[x] `.
const CHECKBOX_WIDTH: usize = 4;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let focused = app.focus == Pane::Inputs;
    let block = parts::pane("Inputs", focused);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, Target::Pane(Pane::Inputs)));

    let tree = app.workbench.tree_mut();
    if tree.rows.is_empty() {
        let empty = Empty::new("No files", "Press o to open one.");
        return parts::empty_state(frame, inner, &empty);
    }
    let visible = tree.scroll.window(tree.rows.len(), inner.height.into());
    parts::scrollbar(frame, area, &visible, tree.rows.len());
    app.targets
        .push((inner, Target::Rows(Pane::Inputs, visible.clone())));

    let workbench = &app.workbench;
    for (line, index) in visible.enumerate() {
        let (row, place) = (&workbench.tree().rows[index], parts::row(inner, line));
        let Some(file) = workbench.files().get(row.node.file) else {
            continue;
        };
        let is_on_show = !workbench.viewer().shows_link();
        let selection = parts::selection(focused, is_on_show)
            .filter(|_| index == workbench.tree().scroll.cursor);
        parts::list_row(
            frame,
            place,
            describe(workbench, file, row, inner.width.into()),
            selection,
        );
        if row.depth == 0 {
            app.targets
                .push((parts::columns(place, 0, 3), Target::Checkbox(index)));
        }
        app.targets.push((
            parts::columns(place, CHECKBOX_WIDTH + 2 * row.depth, 2),
            Target::Fold(index),
        ));
    }
}

fn describe(workbench: &Workbench, file: &OpenFile, row: &Row, width: usize) -> Line<'static> {
    let plan = workbench
        .link()
        .latest()
        .filter(|_| file.is_enabled())
        .and_then(|report| report.plan());
    let modules = plan.iter().flat_map(|plan| &plan.modules);
    let modules: Vec<&Module> = modules
        .filter(|module| module.file.path == file.path)
        .collect();

    let lead = match (row.depth, file.is_enabled()) {
        (0, true) => words("[x] ", theme::GOOD),
        (0, false) => words("[ ] ", theme::FAINT),
        (depth, _) => Span::raw(" ".repeat(CHECKBOX_WIDTH + 2 * depth)),
    };
    let is_picked = |entry| {
        modules
            .iter()
            .any(|module| module.picked().contains(&entry))
    };
    let marker = match (row.unfolded, &row.node.part) {
        (Some(true), _) => words("▾ ", theme::FAINT),
        (Some(false), _) => words("▸ ", theme::FAINT),
        (None, &Part::Entry(entry)) if is_picked(entry) => words("● ", theme::GOOD),
        (None, _) => Span::raw("  "),
    };
    let (name, tags) = match (&row.node.part, file.catalog()) {
        (Part::Header(path), _) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (
                words(name, theme::PLAIN),
                vec![words("header", theme::FAINT)],
            )
        }
        (&Part::Entry(index), Some(catalog)) => {
            let entry = catalog.entry(index);
            let style = if is_picked(index) || plan.is_none() {
                theme::PLAIN
            } else {
                theme::FAINT
            };
            let label = workbench
                .files()
                .indexed(file.id)
                .and_then(|indexed| indexed.index.label_of(index));
            let copy = if entry.is_spare_copy() {
                "copy of "
            } else {
                ""
            };
            let label = label
                .filter(|_| catalog.bundles.len() > 1)
                .map(|label| format!(" {copy}{label}"));
            let name = format!(
                "{:<6} {:<7}{}",
                entry.kind,
                entry.arch,
                label.unwrap_or_default()
            );
            (
                words(name, style),
                vec![words(text::size(entry.size()), theme::FAINT)],
            )
        }
        (&Part::Member(index), Some(catalog)) => {
            let member = &catalog.members[index];
            let name = words(member.name.as_deref().unwrap_or_default(), theme::PLAIN);
            (name, member_tags(catalog, member, plan, &modules))
        }
        _ => (
            words(file.name(), theme::STRONG),
            file_tags(file, plan, &modules),
        ),
    };
    // The name matters more than what is said about it.
    let room = width.saturating_sub(lead.width() + marker.width() + name.width().min(26) + 1);
    let mut tags = tags;
    while parts::width_of(&tags) > room {
        tags.remove(0);
    }
    parts::spread(vec![lead, marker, name], tags, width)
}

fn file_tags(file: &OpenFile, plan: Option<&Plan>, modules: &[&Module]) -> Vec<Span<'static>> {
    let Some(catalog) = file.catalog() else {
        return vec![match file.fault() {
            Some(fault) if fault.is_missing_file() => words("✗ missing", theme::ERROR),
            Some(_) => words("✗ unreadable", theme::ERROR),
            None => words("reading…", theme::FAINT),
        }];
    };
    let content = match (catalog.kind, plan) {
        (FileKind::Source, Some(_)) => {
            let form = modules.first().and_then(|module| module.picked_kind());
            form.map_or_else(
                || "source".to_owned(),
                |kind| format!("source → {}", short_name(kind)),
            )
        }
        (FileKind::Source, None) => "source".to_owned(),
        _ => contents(catalog, 0..catalog.entries.len()),
    };
    let remark = if !catalog.faults.is_empty() {
        Some(words(" ✗ damaged", theme::ERROR))
    } else if plan.is_none() && !file.linkable && !catalog.entries.is_empty() {
        Some(words(" final", theme::FAINT))
    } else if modules.is_empty() && plan.is_some_and(|plan| is_passed_over(file, plan)) {
        Some(words(" unused", theme::FAINT))
    } else {
        plan.and_then(|plan| trouble(plan, modules))
    };
    [words(content, theme::FAINT)]
        .into_iter()
        .chain(remark)
        .collect()
}

fn is_passed_over(file: &OpenFile, plan: &Plan) -> bool {
    plan.set
        .enabled_inputs()
        .any(|input| input.only_needed && input.path == file.path)
}

fn member_tags(
    catalog: &CodeFile,
    member: &Member,
    plan: Option<&Plan>,
    modules: &[&Module],
) -> Vec<Span<'static>> {
    let is_inside = |module: &&Module| {
        module
            .offers
            .iter()
            .any(|offer| member.entries.contains(&offer.entry))
    };
    let own: Vec<&Module> = modules.iter().copied().filter(is_inside).collect();
    let content = words(contents(catalog, member.entries.clone()), theme::FAINT);
    [content]
        .into_iter()
        .chain(plan.and_then(|plan| trouble(plan, &own)))
        .collect()
}

fn contents(catalog: &CodeFile, entries: std::ops::Range<usize>) -> String {
    let entries = &catalog.entries[entries];
    match entries {
        [] => "no device code".to_owned(),
        [only] => format!("{} {}", short_name(only.kind), only.arch),
        many if many.len() > 12 => text::count(many.len(), "entry"),
        few => {
            let kinds: std::collections::BTreeSet<CodeKind> =
                few.iter().map(|entry| entry.kind).collect();
            kinds
                .into_iter()
                .map(short_name)
                .collect::<Vec<_>>()
                .join(" ")
        }
    }
}

fn short_name(kind: CodeKind) -> String {
    if kind == CodeKind::LtoIr {
        "LTO".to_owned()
    } else {
        kind.to_string()
    }
}

/// The worst that the plan has to say about these modules.
fn trouble(plan: &Plan, modules: &[&Module]) -> Option<Span<'static>> {
    let any = |pick: Pick| modules.iter().any(|module| module.pick == pick);
    let is_opaque = |module: &&Module| {
        module
            .picked_kind()
            .is_some_and(|kind| kind != CodeKind::LtoIr)
    };
    if any(Pick::NoFit) {
        Some(words(format!(" ✗ no {}", plan.arch), theme::ERROR))
    } else if any(Pick::NeedsLto) {
        Some(words(" ✗ needs LTO", theme::ERROR))
    } else if any(Pick::NotRelocatable) {
        Some(words(" ! final", theme::WARNING))
    } else {
        (plan.wants_lto && modules.iter().any(is_opaque))
            .then(|| words(" ! no LTO", theme::WARNING))
    }
}
