//! Lays out the lists at the left: the project, the inputs and the functions.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::{inputs, linked, parts, project};
use crate::tui::app::TuiApp;
use crate::tui::target::Pane;

const MIN_WIDTH: usize = 24;
/// The viewer keeps this many columns, which is enough to name all of its tabs.
const MIN_VIEWER_WIDTH: usize = 70;
/// The borders and the padding of a pane.
const FRAME_WIDTH: usize = 4;

/// Returns the width that the lists' rows need, up to a share of the window.
pub(super) fn width(app: &TuiApp, window: u16) -> u16 {
    let mut needed = MIN_WIDTH - FRAME_WIDTH;
    for pane in app.panes() {
        needed = needed.max(match pane {
            Pane::Project => project::needed_width(app),
            Pane::Inputs => inputs::needed_width(app),
            Pane::Linked => linked::needed_width(app),
            Pane::Viewer | Pane::Problems => 0,
        });
    }
    // A file with nothing linked is read in the viewer's tables, until the user turns to its tree.
    let is_in_use =
        app.workbench.files().has_link() || matches!(app.focus, Pane::Project | Pane::Inputs);
    let window = usize::from(window);
    let share = if is_in_use { window / 3 } else { window / 5 };
    let most = share
        .min(window.saturating_sub(MIN_VIEWER_WIDTH))
        .max(MIN_WIDTH);
    parts::cells((needed + FRAME_WIDTH).min(most))
}

pub(super) fn draw(frame: &mut Frame, mut area: Rect, app: &mut TuiApp) {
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
