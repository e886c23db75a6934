//! The prompt that searches a text or filters a table, as it is typed.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::{Dialog, Reaction, chrome};
use crate::workbench::{Motion, Sheet, Workbench};

struct Search {
    input: Input,
    /// The line to search from, and to return to.
    origin: usize,
}

pub(in crate::tui) fn search(workbench: &Workbench) -> Box<dyn Dialog> {
    let origin = workbench
        .viewer()
        .document()
        .map_or(0, |document| document.scroll.cursor);
    let filter = workbench.viewer().sheet().map(|sheet| sheet.filter.clone());
    let input = Input::new(filter.unwrap_or_default());
    Box::new(Search { input, origin })
}

impl Search {
    fn filter(&mut self, key: KeyEvent, sheet: &mut Sheet) -> Reaction {
        match key.code {
            KeyCode::Enter => return Reaction::Close,
            KeyCode::Esc => {
                sheet.set_filter("");
                return Reaction::Close;
            }
            KeyCode::Down => sheet.move_cursor(Motion::Rows(1)),
            KeyCode::Up => sheet.move_cursor(Motion::Rows(-1)),
            _ if chrome::edit(&mut self.input, key) => sheet.set_filter(self.input.value()),
            _ => {}
        }
        Reaction::Stay
    }
}

impl Dialog for Search {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        let viewer = workbench.viewer_mut();
        if let Some(sheet) = viewer.sheet_mut() {
            return self.filter(key, sheet);
        }
        match key.code {
            KeyCode::Enter => return Reaction::Close,
            KeyCode::Esc => {
                viewer.search_from("", self.origin);
                return Reaction::Close;
            }
            KeyCode::Down | KeyCode::Up => viewer.next_match(key.code == KeyCode::Down),
            _ if chrome::edit(&mut self.input, key) => {
                viewer.search_from(self.input.value(), self.origin)
            }
            _ => {}
        }
        Reaction::Stay
    }

    fn draw(&mut self, frame: &mut Frame, _: Rect, footer: Rect, _: &Workbench) {
        chrome::field(frame, footer, " /", &self.input);
    }
}

struct ProjectFilter(Input);

pub(in crate::tui) fn filter_project(workbench: &Workbench) -> Box<dyn Dialog> {
    let filter = workbench.project().map(|open| open.tree().filter.clone());
    Box::new(ProjectFilter(Input::new(filter.unwrap_or_default())))
}

impl Dialog for ProjectFilter {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        let Some(tree) = workbench.project_mut().map(|open| open.tree_mut()) else {
            return Reaction::Close;
        };
        match key.code {
            KeyCode::Enter => return Reaction::Close,
            KeyCode::Esc => {
                tree.set_filter("");
                return Reaction::Close;
            }
            KeyCode::Down => tree.move_cursor(Motion::Rows(1)),
            KeyCode::Up => tree.move_cursor(Motion::Rows(-1)),
            _ if chrome::edit(&mut self.0, key) => tree.set_filter(self.0.value()),
            _ => {}
        }
        Reaction::Stay
    }

    fn draw(&mut self, frame: &mut Frame, _: Rect, footer: Rect, _: &Workbench) {
        chrome::field(frame, footer, " /", &self.0);
    }
}
