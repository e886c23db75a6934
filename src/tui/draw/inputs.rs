//! The tree of open files.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::parts::{self, words};
use crate::engine::{InputProblem, LinkedInput};
use crate::inspect::CodeFile;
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
    let output = workbench.link().latest().filter(|_| file.is_enabled());
    let linked = output.and_then(|output| output.linked_input(&file.path));
    let linked = linked.as_ref();

    let lead = match (row.depth, file.is_enabled()) {
        (0, true) => words("[x] ", theme::GOOD),
        (0, false) => words("[ ] ", theme::FAINT),
        (depth, _) => Span::raw(" ".repeat(CHECKBOX_WIDTH + 2 * depth)),
    };
    let is_picked = |entry| linked.is_some_and(|input| input.uses_entry(entry));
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
            let style = if is_picked(index) || linked.is_none() {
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
            let mut tags = vec![words(
                contents(catalog, member.entries.clone()),
                theme::FAINT,
            )];
            let problem = linked.and_then(|input| input.problem(Some(&member.entries)));
            tags.extend(problem.map(problem_tag));
            (name, tags)
        }
        _ => (words(file.name(), theme::STRONG), file_tags(file, linked)),
    };
    // The name matters more than what is said about it.
    let room = width.saturating_sub(lead.width() + marker.width() + name.width().min(26) + 1);
    let mut tags = tags;
    while parts::width_of(&tags) > room {
        tags.remove(0);
    }
    parts::spread(vec![lead, marker, name], tags, width)
}

fn file_tags(file: &OpenFile, linked: Option<&LinkedInput>) -> Vec<Span<'static>> {
    let Some(catalog) = file.catalog() else {
        return vec![match file.fault() {
            Some(fault) if fault.is_missing_file() => words("✗ missing", theme::ERROR),
            Some(_) => words("✗ unreadable", theme::ERROR),
            None => words("reading…", theme::FAINT),
        }];
    };
    let content = match (catalog.kind, linked.and_then(LinkedInput::compiled_to)) {
        (FileKind::Source, Some(kind)) => format!("source → {}", short_name(kind)),
        (FileKind::Source, None) => "source".to_owned(),
        _ => contents(catalog, 0..catalog.entries.len()),
    };
    let remark = if !catalog.faults.is_empty() {
        Some(words(" ✗ damaged", theme::ERROR))
    } else if linked.is_none() && !file.linkable && !catalog.entries.is_empty() {
        Some(words(" final", theme::FAINT))
    } else if linked.is_some_and(LinkedInput::is_unused) {
        Some(words(" unused", theme::FAINT))
    } else {
        linked
            .and_then(|input| input.problem(None))
            .map(problem_tag)
    };
    [words(content, theme::FAINT)]
        .into_iter()
        .chain(remark)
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

fn problem_tag(problem: InputProblem) -> Span<'static> {
    match problem {
        InputProblem::NoCodeFor(arch) => words(format!(" ✗ no {arch}"), theme::ERROR),
        InputProblem::NeedsLto => words(" ✗ needs LTO", theme::ERROR),
        InputProblem::NotRelocatable => words(" ! final", theme::WARNING),
        InputProblem::NoLtoIr => words(" ! no LTO", theme::WARNING),
    }
}
