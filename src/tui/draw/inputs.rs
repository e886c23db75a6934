//! The tree of open files.

use std::collections::BTreeSet;
use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::parts::{self, span};
use crate::engine::{InputProblem, LinkedInput};
use crate::inspect::CodeFile;
use crate::model::{CodeKind, FileKind, text};
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{FilePart, InputRow, OpenFile, Placeholder, Workbench};

/// The width of `[x] `.
const CHECKBOX_WIDTH: usize = 4;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Inputs;
    let block = parts::pane("Inputs", focused);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, ClickTarget::Pane(Pane::Inputs)));

    let tree = app.workbench.tree_mut();
    if tree.rows.is_empty() {
        let empty = Placeholder::new("No files", "Press o to open one.");
        return parts::empty_state(frame, inner, &empty);
    }
    let visible = tree.scroll.window(tree.rows.len(), inner.height.into());
    parts::scrollbar(frame, area, &visible, tree.rows.len());
    let targets = &mut app.targets;
    targets.push((inner, ClickTarget::Rows(Pane::Inputs, visible.clone())));

    let workbench = &app.workbench;
    let selection = parts::selection(focused, !workbench.viewer().shows_link());
    for (index, place) in visible.zip(inner.rows()) {
        let row = &workbench.tree().rows[index];
        let Some(file) = workbench.files().get(row.node.file) else {
            continue;
        };
        let selection = selection.filter(|_| index == workbench.tree().scroll.cursor);
        let line = describe(workbench, file, row, inner.width.into());
        parts::list_row(frame, place, line, selection);
        if row.depth == 0 {
            targets.push((parts::columns(place, 0, 3), ClickTarget::Checkbox(index)));
        }
        let fold = parts::columns(place, CHECKBOX_WIDTH + 2 * row.depth, 2);
        targets.push((fold, ClickTarget::Fold(index)));
    }
}

pub(super) fn needed_width(app: &TuiApp) -> usize {
    let workbench = &app.workbench;
    let rows = workbench.tree().rows.iter().take(parts::MEASURED_ROWS);
    let lines = rows.filter_map(|row| {
        let file = workbench.files().get(row.node.file)?;
        Some(describe(workbench, file, row, parts::AMPLE_WIDTH))
    });
    lines
        .map(|line| parts::needed_width(&line))
        .max()
        .unwrap_or(0)
}

fn describe(workbench: &Workbench, file: &OpenFile, row: &InputRow, width: usize) -> Line<'static> {
    let output = workbench.link().latest().filter(|_| file.is_enabled());
    let linked = output.and_then(|output| output.linked_input(&file.path));
    let linked = linked.as_ref();

    let lead = match (row.depth, file.is_enabled()) {
        (0, true) => span("[x] ", theme::GOOD),
        (0, false) => span("[ ] ", theme::FAINT),
        (depth, _) => Span::raw(" ".repeat(CHECKBOX_WIDTH + 2 * depth)),
    };
    let is_picked = |entry| linked.is_some_and(|input| input.uses_entry(entry));
    let marker = match (row.unfolded, &row.node.part) {
        (Some(true), _) => span("▾ ", theme::FAINT),
        (Some(false), _) => span("▸ ", theme::FAINT),
        (None, &FilePart::Entry(entry)) if is_picked(entry) => span("● ", theme::GOOD),
        (None, _) => Span::raw("  "),
    };
    let (name, mut tags) = match (&row.node.part, file.catalog()) {
        (FilePart::Header(path), _) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let tag = match file.catalog().is_some_and(|source| source.is_python()) {
                true if name.ends_with(".py") => span("module", theme::FAINT),
                true => span("linked", theme::FAINT),
                false => span("header", theme::FAINT),
            };
            (span(name, theme::PLAIN), vec![tag])
        }
        (&FilePart::Entry(index), Some(catalog)) => {
            let entry = catalog.entry(index);
            let style = if is_picked(index) || linked.is_none() {
                theme::PLAIN
            } else {
                theme::FAINT
            };
            let kind = match entry.kind {
                CodeKind::TileIr => short_name(entry.kind),
                kind => kind.to_string(),
            };
            let mut name = format!("{kind:<6} {:<7}", entry.arch);
            if catalog.fatbins.len() > 1
                && let Some(indexed) = workbench.files().indexed(file.id)
                && let Some(label) = indexed.index.label_of(index)
            {
                name += &match entry.is_relocatable_copy() {
                    true => format!(" copy of {label}"),
                    false => format!(" {label}"),
                };
            }
            let size = span(text::size(entry.size()), theme::FAINT);
            (span(name, style), vec![size])
        }
        (&FilePart::Member(index), Some(catalog)) => {
            let member = &catalog.members[index];
            let name = span(member.name.as_deref().unwrap_or_default(), theme::PLAIN);
            let contents = contents(catalog, member.entries.clone());
            let mut tags = vec![span(contents, theme::FAINT)];
            let problem = linked.and_then(|input| input.problem(Some(&member.entries)));
            tags.extend(problem.map(problem_tag));
            (name, tags)
        }
        _ => (span(file.name(), theme::STRONG), file_tags(file, linked)),
    };
    // Tags are dropped before the name is truncated.
    let room = width.saturating_sub(lead.width() + marker.width() + name.width().min(26) + 1);
    while parts::width_of(&tags) > room {
        tags.remove(0);
    }
    parts::spread(vec![lead, marker, name], tags, width)
}

fn file_tags(file: &OpenFile, linked: Option<&LinkedInput>) -> Vec<Span<'static>> {
    let Some(catalog) = file.catalog() else {
        return vec![match file.read_error() {
            Some(fault) if fault.is_missing_file() => span("✗ missing", theme::ERROR),
            Some(_) => span("✗ unreadable", theme::ERROR),
            None => span("reading…", theme::FAINT),
        }];
    };
    let content = match (catalog.kind, linked.and_then(LinkedInput::compiled_to)) {
        (FileKind::Source, Some(kind)) => format!("source → {}", short_name(kind)),
        (FileKind::Source, None) => "source".to_owned(),
        _ => contents(catalog, 0..catalog.entries.len()),
    };
    let mut tags = vec![span(content, theme::FAINT)];
    if !catalog.read_errors.is_empty() {
        tags.push(span(" ✗ damaged", theme::ERROR));
    } else if linked.is_none()
        && !file.linkable
        && !catalog.entries.is_empty()
        && !catalog.has_only_tile_ir()
    {
        tags.push(span(" no RDC", theme::FAINT));
    } else if linked.is_some_and(LinkedInput::is_unused) {
        tags.push(span(" unused", theme::FAINT));
    } else if let Some(problem) = linked.and_then(|input| input.problem(None)) {
        tags.push(problem_tag(problem));
    }
    tags
}

fn contents(catalog: &CodeFile, entries: Range<usize>) -> String {
    match &catalog.entries[entries] {
        [] => "no device code".to_owned(),
        [only] => format!("{} {}", short_name(only.kind), only.arch),
        many if many.len() > 12 => text::count(many.len(), "entry"),
        few => {
            let kinds: BTreeSet<CodeKind> = few.iter().map(|entry| entry.kind).collect();
            let names: Vec<_> = kinds.into_iter().map(short_name).collect();
            names.join(" ")
        }
    }
}

fn short_name(kind: CodeKind) -> String {
    match kind {
        CodeKind::LtoIr => "LTO".to_owned(),
        CodeKind::TileIr => "Tile".to_owned(),
        _ => kind.to_string(),
    }
}

fn problem_tag(problem: InputProblem) -> Span<'static> {
    match problem {
        InputProblem::NoCodeFor(arch) => span(format!(" ✗ no {arch}"), theme::ERROR),
        InputProblem::NeedsLto => span(" ✗ needs LTO", theme::ERROR),
        InputProblem::NotRelocatable => span(" ! no RDC", theme::WARNING),
        InputProblem::NoLtoIr => span(" ! no LTO", theme::WARNING),
    }
}
