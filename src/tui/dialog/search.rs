//! The prompt that searches a text or filters a table, as it is typed.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::{Dialog, DialogOutcome, widgets};
use crate::workbench::{CursorMotion, Workbench};

struct Search {
    input: Input,
    /// The line to search from, and to return to. `None` filters the project's tree instead.
    origin: Option<usize>,
}

pub(in crate::tui) fn search(workbench: &Workbench) -> Box<dyn Dialog> {
    let viewer = workbench.viewer();
    let origin = Some(viewer.document().map_or(0, |it| it.scroll.cursor));
    let input = viewer.table().map_or("", |sheet| &sheet.filter).into();
    Box::new(Search { input, origin })
}

pub(in crate::tui) fn filter_project(workbench: &Workbench) -> Box<dyn Dialog> {
    let filter = workbench.project().map_or("", |open| &open.tree().filter);
    Box::new(Search {
        input: filter.into(),
        origin: None,
    })
}

impl Search {
    fn apply(&self, text: &str, workbench: &mut Workbench) {
        if let Some(origin) = self.origin {
            match workbench.viewer_mut().table_mut() {
                Some(sheet) => sheet.set_filter(text),
                None => workbench.viewer_mut().search_from(text, origin),
            }
        } else if let Some(open) = workbench.project_mut() {
            open.tree_mut().set_filter(text);
        }
    }

    /// Moves to the next or previous row or match.
    fn step(&self, by: isize, workbench: &mut Workbench) {
        if self.origin.is_some() {
            match workbench.viewer_mut().table_mut() {
                Some(sheet) => sheet.move_cursor(CursorMotion::Rows(by)),
                None => workbench.viewer_mut().next_match(by > 0),
            }
        } else if let Some(open) = workbench.project_mut() {
            open.tree_mut().move_cursor(CursorMotion::Rows(by));
        }
    }
}

impl Dialog for Search {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        match key.code {
            KeyCode::Enter => return DialogOutcome::Close,
            KeyCode::Esc => {
                self.apply("", workbench);
                return DialogOutcome::Close;
            }
            KeyCode::Down => self.step(1, workbench),
            KeyCode::Up => self.step(-1, workbench),
            _ if widgets::edit(&mut self.input, key) => self.apply(self.input.value(), workbench),
            _ => {}
        }
        DialogOutcome::Stay
    }

    fn draw(&mut self, frame: &mut Frame, _: Rect, footer: Rect, _: &Workbench) {
        widgets::field(frame, footer, " /", &self.input);
    }
}
