//! Asking which folder to extract the selected entries into.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::replace::ReplaceConfirmation;
use super::{Dialog, Reaction, chrome};
use crate::model::text;
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::{Extraction, Workbench};

struct Extract {
    what: Extraction,
    input: Input,
    objection: &'static str,
    confirmation: ReplaceConfirmation,
}

pub(in crate::tui) fn extract(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let Some(what) = workbench.selected_entries() else {
        workbench.complain("Select a file, a member or an entry to extract");
        return None;
    };
    let input = Input::new("extracted".to_owned());
    Some(Box::new(Extract {
        what,
        input,
        objection: "",
        confirmation: ReplaceConfirmation::default(),
    }))
}

impl Dialog for Extract {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        match key.code {
            KeyCode::Esc => {}
            KeyCode::Enter => {
                let folder = super::picker::expand(self.input.value());
                let existing = self.what.existing_file(&folder);
                if existing.is_some_and(|path| self.confirmation.must_ask(&path)) {
                    self.objection = "Such files exist. Press Enter again to replace them.";
                    return Reaction::Stay;
                }
                workbench.extract(self.what.clone(), folder);
            }
            _ => {
                chrome::edit(&mut self.input, key);
                self.objection = "";
                self.confirmation = ReplaceConfirmation::default();
                return Reaction::Stay;
            }
        }
        Reaction::Close
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = chrome::popup(frame, body, "Extract", (64, 3));
        let Extraction { file, entries } = &self.what;
        let size = text::size(
            file.entries_in(entries.clone())
                .map(|entry| entry.size())
                .sum(),
        );
        let what = format!(
            "Write {} ({size}) into this folder:",
            text::count(entries.len(), "entry")
        );
        frame.render_widget(words(what, theme::PLAIN), parts::row(inner, 0));
        frame.render_widget(words(self.objection, theme::WARNING), parts::row(inner, 1));
        chrome::field(frame, parts::row(inner, 2), "> ", &self.input);
        chrome::hints(frame, footer, &[("Enter", "extract"), ("Esc", "close")]);
    }
}
