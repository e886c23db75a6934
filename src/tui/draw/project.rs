//! The project's tree of targets and sources.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::parts::{self, span};
use crate::model::text;
use crate::project::ProjectChoice;
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{OpenProject, Placeholder, ProjectRow};

/// The title and the number of sources need this many columns.
const TITLE_WIDTH: usize = 22;
const UNFOCUSED_WIDTH: usize = 26;

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Project;
    let Some(open) = app.workbench.project_mut() else {
        return;
    };
    let sources = open.project().steps.units.len();
    let tree = open.tree_mut();
    let summary = match &*tree.filter {
        "" => text::count(sources, "source"),
        filter => format!("/{filter}"),
    };
    let summary = Line::from(span(format!(" {summary} "), theme::FAINT)).right_aligned();
    let block = parts::pane("Project", focused).title(summary);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, ClickTarget::Pane(Pane::Project)));
    if tree.rows.is_empty() {
        let empty = Placeholder::new("Nothing matches", "Esc clears the filter.");
        return parts::empty_state(frame, inner, &empty);
    }
    let visible = tree.scroll.window(tree.rows.len(), inner.height.into());
    parts::scrollbar(frame, area, &visible, tree.rows.len());
    app.targets
        .push((inner, ClickTarget::Rows(Pane::Project, visible.clone())));
    for (index, place) in visible.zip(inner.rows()) {
        let selection =
            parts::selection(focused, false).filter(|_| index == open.tree().scroll.cursor);
        let row = describe(open, open.tree().rows[index], inner.width.into());
        parts::list_row(frame, place, row, selection);
    }
}

pub(super) fn needed_width(app: &TuiApp) -> usize {
    let Some(open) = app.workbench.project() else {
        return 0;
    };
    let rows = open.tree().rows.iter().take(parts::MEASURED_ROWS);
    let lines = rows.map(|&row| describe(open, row, parts::AMPLE_WIDTH));
    let widest = lines.map(|line| parts::needed_width(&line)).max();
    // A long path is cut at its start, unless the user is choosing among them.
    let most = if app.focus == Pane::Project {
        usize::MAX
    } else {
        UNFOCUSED_WIDTH
    };
    widest.unwrap_or(0).clamp(TITLE_WIDTH, most)
}

fn describe(open: &OpenProject, row: ProjectRow, width: usize) -> Line<'static> {
    let mark = |is_chosen: bool| is_chosen.then(|| span(" ●", theme::GOOD));
    match row {
        ProjectRow::Group(index, is_unfolded) => {
            let group = &open.tree().groups[index];
            let fold = span(if is_unfolded { "▾ " } else { "▸ " }, theme::FAINT);
            let is_chosen = matches!(
                open.chosen(),
                Some(ProjectChoice::Link(name) | ProjectChoice::Built(name)) if *name == group.name
            );
            let link = group.has_link.then(|| span("device link", theme::FAINT));
            let tags = link.into_iter().chain(mark(is_chosen));
            parts::spread(vec![fold, span(&group.name, theme::STRONG)], tags, width)
        }
        ProjectRow::Source(group, place) => {
            let (unit, label) = &open.tree().groups[group].sources[place];
            let name = text::truncate_start(label, width.saturating_sub(7));
            let left = vec![span("    ", theme::PLAIN), span(name, theme::PLAIN)];
            parts::spread(left, mark(open.chosen_unit() == Some(*unit)), width)
        }
    }
}
