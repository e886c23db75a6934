//! Lays out and draws one frame.

mod bars;
mod code_row;
mod columns;
mod inline_stack;
mod inputs;
mod linked;
pub(super) mod parts;
mod problems;
mod project;
mod sidebar;
pub(super) mod table;
mod viewer;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Layout;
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
    let is_zoomed = app.is_zoomed && app.focus == Pane::Viewer;
    let problems = match is_zoomed {
        true => problems::ProblemsPane::default(),
        false => problems::ProblemsPane::lay_out(app, body),
    };
    let [main, bottom] = Layout::vertical([Fill(1), Length(problems.height())]).areas(body);

    bars::header(frame, header, app);
    if is_zoomed
        || !app
            .panes()
            .iter()
            .any(|pane| matches!(pane, Pane::Project | Pane::Inputs))
    {
        viewer::draw(frame, main, app);
    } else if area.width >= TWO_COLUMN_WIDTH {
        let lists_width = sidebar::width(app, area.width);
        let [left, right] = Layout::horizontal([Length(lists_width), Fill(1)]).areas(main);
        sidebar::draw(frame, left, app);
        viewer::draw(frame, right, app);
    } else if matches!(app.focus, Pane::Project | Pane::Inputs | Pane::Linked) {
        sidebar::draw(frame, main, app);
    } else {
        viewer::draw(frame, main, app);
    }
    problems.draw(frame, bottom, app);
    bars::footer(frame, footer, app);
    if let Some(dialog) = &mut app.dialog {
        dialog.draw(frame, body, footer, &app.workbench);
    }
}
