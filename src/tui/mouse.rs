//! Mouse input. The wheel scrolls the pane under the pointer, and a click selects.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::TuiApp;
use super::dialog::DialogOutcome;
use super::keys::UserAction;
use super::target::{ClickTarget, Pane};
use crate::workbench::CursorMotion;

const WHEEL_ROWS: isize = 3;

impl TuiApp {
    pub(super) fn handle_mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let is_click = mouse.kind == MouseEventKind::Down(MouseButton::Left);
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            _ => 0,
        };
        if let Some(dialog) = &mut self.dialog {
            if wheel > 0 {
                self.press(KeyCode::Down.into());
            } else if wheel < 0 {
                self.press(KeyCode::Up.into());
            } else if is_click
                && dialog.click(position, &mut self.workbench) == DialogOutcome::Close
            {
                self.dialog = None;
            }
            return;
        }
        let mut targets = self.targets.iter().rev();
        let Some((area, target)) = targets.find(|(area, _)| area.contains(position)).cloned()
        else {
            return;
        };
        match target.pane() {
            _ if mouse.kind == MouseEventKind::ScrollLeft => self.perform(UserAction::Sideways(-1)),
            _ if mouse.kind == MouseEventKind::ScrollRight => self.perform(UserAction::Sideways(1)),
            _ if is_click => self.click(target, usize::from(position.y - area.y)),
            Some(Pane::Viewer) if wheel != 0 => {
                self.move_in(Pane::Viewer, CursorMotion::Window(wheel * WHEEL_ROWS))
            }
            Some(pane) if wheel != 0 => self.move_in(pane, CursorMotion::Rows(wheel)),
            _ => {}
        }
    }

    fn click(&mut self, target: ClickTarget, line: usize) {
        self.workbench.clear_status();
        if let Some(pane) = target.pane() {
            self.focus_on(pane);
        }
        match target {
            ClickTarget::Pane(_) => {}
            ClickTarget::Rows(pane, mut rows) => {
                if let Some(row) = rows.nth(line) {
                    self.move_in(pane, CursorMotion::To(row));
                }
                if pane == Pane::Project {
                    self.choose_in_project();
                }
            }
            ClickTarget::Item(pane, row) => self.move_in(pane, CursorMotion::To(row)),
            ClickTarget::Checkbox(row) => {
                self.move_in(Pane::Inputs, CursorMotion::To(row));
                self.workbench.toggle_input();
            }
            ClickTarget::Fold(row) => {
                self.move_in(Pane::Inputs, CursorMotion::To(row));
                let _ = self.workbench.set_unfolded(true) || self.workbench.set_unfolded(false);
            }
            ClickTarget::Heading(column) => {
                if let Some(sheet) = self.workbench.viewer_mut().table_mut() {
                    sheet.order_by(Some(column));
                }
            }
            ClickTarget::Column(column, mut rows) => {
                if let Some(columns) = self.workbench.viewer_mut().columns_mut()
                    && let Some(row) = rows.nth(line)
                {
                    columns.lead_with(column);
                    columns.move_cursor(CursorMotion::To(row));
                }
            }
            ClickTarget::Tab(tab) => self.workbench.viewer_mut().choose_tab(tab),
            ClickTarget::Action(action) => self.perform(action),
        }
    }
}
