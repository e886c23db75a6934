//! Lays out and draws one frame.

mod bars;
mod columns;
mod inputs;
mod linked;
pub(super) mod parts;
mod problems;
mod project;
pub(super) mod table;
mod viewer;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::{Paragraph, Wrap};

use super::app::TuiApp;
use super::target::Pane;
use parts::TWO_COLUMN_WIDTH;

const MIN_WIDTH: u16 = 30;
const MIN_HEIGHT: u16 = 8;

pub(super) fn frame(frame: &mut Frame, app: &mut TuiApp) {
    app.targets.clear();
    let area = frame.area();
    if area.width < MIN_WIDTH || area.height < MIN_HEIGHT {
        let message = format!("fatscope needs {MIN_WIDTH}x{MIN_HEIGHT} or more. q quits.");
        return frame.render_widget(Paragraph::new(message).wrap(Wrap { trim: true }), area);
    }
    let [header, body, footer] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    let problems = problems::ProblemsPane::lay_out(app, body);
    let [main, bottom] = Layout::vertical([Fill(1), Length(problems.height())]).areas(body);

    bars::header(frame, header, app);
    if !app
        .panes()
        .iter()
        .any(|pane| matches!(pane, Pane::Project | Pane::Inputs))
    {
        viewer::draw(frame, main, app);
    } else if area.width >= TWO_COLUMN_WIDTH {
        let has_room =
            app.workbench.files().has_link() || matches!(app.focus, Pane::Project | Pane::Inputs);
        // The typed command's output and problems need more room than its sources do.
        let is_explaining = app.workbench.command().is_some() && !has_room;
        let lists_width = if app.workbench.project().is_some() && !is_explaining {
            (area.width / 8 * 3).clamp(42, 76)
        } else if has_room {
            (area.width / 3).clamp(42, 60)
        } else {
            (area.width / 5).clamp(26, 42)
        };
        let [left, right] = Layout::horizontal([Length(lists_width), Fill(1)]).areas(main);
        lists(frame, left, app);
        viewer::draw(frame, right, app);
    } else if matches!(app.focus, Pane::Project | Pane::Inputs | Pane::Linked) {
        lists(frame, main, app);
    } else {
        viewer::draw(frame, main, app);
    }
    problems.draw(frame, bottom, app);
    bars::footer(frame, footer, app);
    if let Some(dialog) = &mut app.dialog {
        dialog.draw(frame, body, footer, &app.workbench);
    }
}

fn lists(frame: &mut Frame, mut area: Rect, app: &mut TuiApp) {
    if let Some(open) = app.workbench.project() {
        // The project tree leaves most of the height to the kernels, unless it has the focus.
        let share = area.height / if app.focus == Pane::Project { 2 } else { 4 };
        let needed = parts::cells(open.tree().rows.len() + 2);
        let height = if app.workbench.files().list().is_empty() {
            area.height
        } else {
            needed.max(3).min(share.max(3))
        };
        let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
        project::draw(frame, top, app);
        area = rest;
    }
    if area.is_empty() {
        return;
    }
    if !app.panes().contains(&Pane::Inputs) {
        return linked::draw(frame, area, app);
    }
    if !app.workbench.files().has_link() {
        return inputs::draw(frame, area, app);
    }
    // Each list gets the height that it needs. If both need more than half, each gets half.
    let needed = |rows: usize| parts::cells(rows.max(3) + 2);
    let for_linked = needed(app.workbench.functions().rows().len()).min(area.height / 2);
    let for_inputs = needed(app.workbench.tree().rows.len()).min(area.height - for_linked);
    let [top, bottom] = Layout::vertical([Length(for_inputs), Fill(1)]).areas(area);
    inputs::draw(frame, top, app);
    linked::draw(frame, bottom, app);
}
