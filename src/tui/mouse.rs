//! Mouse input. The wheel scrolls the pane under the pointer, and a click selects.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::app::App;
use super::dialog::Reaction;
use super::target::{Pane, Target};
use crate::workbench::Motion;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn point(&mut self, mouse: MouseEvent) {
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
            } else if is_click && dialog.click(position, &mut self.workbench) == Reaction::Close {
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
            _ if is_click => self.click(target, usize::from(position.y - area.y)),
            Some(Pane::Viewer) if wheel != 0 => {
                self.move_in(Pane::Viewer, Motion::Window(wheel * WHEEL_ROWS))
            }
            Some(pane) if wheel != 0 => self.move_in(pane, Motion::Rows(wheel)),
            _ => {}
        }
    }

    fn click(&mut self, target: Target, line: usize) {
        self.workbench.clear_status();
        if let Some(pane) = target.pane() {
            self.focus_on(pane);
        }
        match target {
            Target::Pane(_) => {}
            Target::Rows(pane, mut rows) => {
                if let Some(row) = rows.nth(line) {
                    self.move_in(pane, Motion::To(row));
                }
                if pane == Pane::Project {
                    self.choose_in_project();
                }
            }
            Target::Item(pane, row) => self.move_in(pane, Motion::To(row)),
            Target::Checkbox(row) => {
                self.move_in(Pane::Inputs, Motion::To(row));
                self.workbench.toggle_input();
            }
            Target::Fold(row) => {
                self.move_in(Pane::Inputs, Motion::To(row));
                let _ = self.workbench.set_unfolded(true) || self.workbench.set_unfolded(false);
            }
            Target::Heading(column) => {
                if let Some(sheet) = self.workbench.viewer_mut().sheet_mut() {
                    sheet.order_by(Some(column));
                }
            }
            Target::Column(column, mut rows) => {
                if let Some(columns) = self.workbench.viewer_mut().columns_mut()
                    && let Some(row) = rows.nth(line)
                {
                    columns.leader = column;
                    columns.move_cursor(Motion::To(row));
                }
            }
            Target::Tab(tab) => self.workbench.viewer_mut().choose_tab(tab),
            Target::Action(action) => self.perform(action),
        }
    }
}
