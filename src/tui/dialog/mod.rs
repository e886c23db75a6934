//! Modal dialogs. Each receives all keys until it closes.

mod extract;
mod finder;
mod help;
mod instantiate;
mod menu;
mod options;
mod picker;
mod prompt;
mod save;
mod search;
mod sweep;
mod trust;
mod widgets;
mod write;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};

pub(super) use extract::extract;
pub(super) use finder::{go_to, palette};
pub(super) use help::help;
pub(super) use instantiate::instantiate;
pub(super) use menu::{architectures, toolkits};
pub(super) use options::options;
pub(super) use picker::picker;
pub(super) use save::{QuitQuestion, save};
pub(super) use search::{filter_project, search};
pub(super) use sweep::sweep;
pub(super) use trust::trust;
pub(super) use write::write;

use super::keys::UserAction;
use crate::workbench::Workbench;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DialogOutcome {
    Stay,
    Close,
    Quit,
    SaveAndQuit,
    /// Closes the dialog and then performs the action.
    Perform(UserAction),
    /// Closes the dialog and focuses the viewer.
    Reveal,
}

pub(super) trait Dialog {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome;

    /// Draws the dialog over `body`, and its key hints in `footer`.
    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench);

    /// Returns the list in which a click chooses a row. Any other click acts as Esc.
    fn list(&mut self) -> Option<&mut widgets::DialogList> {
        None
    }

    fn click(&mut self, position: Position, workbench: &mut Workbench) -> DialogOutcome {
        let key = self
            .list()
            .map_or(KeyCode::Esc.into(), |list| list.click(position));
        self.press(key, workbench)
    }

    fn takes_text(&self) -> bool {
        true
    }

    fn paste(&mut self, text: &str, workbench: &mut Workbench) {
        if self.takes_text() {
            for letter in text.chars().filter(|letter| !letter.is_control()) {
                self.press(KeyCode::Char(letter).into(), workbench);
            }
        }
    }
}
