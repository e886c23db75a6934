//! Saving the link set, and the question before quitting without.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::{Paragraph, Wrap};
use tui_input::Input;

use super::replace::{self, ReplaceConfirmation};
use super::{Dialog, Reaction, chrome};
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::Workbench;

struct Save {
    /// `None` while only asking whether to save.
    input: Option<Input>,
    then: Reaction,
    objection: String,
    confirmation: ReplaceConfirmation,
}

pub(in crate::tui) fn save(workbench: &Workbench) -> Box<dyn Dialog> {
    Box::new(Save {
        input: Some(suggestion(workbench)),
        then: Reaction::Close,
        objection: String::new(),
        confirmation: ReplaceConfirmation::default(),
    })
}

pub(in crate::tui) fn quit() -> Box<dyn Dialog> {
    Box::new(Save {
        input: None,
        then: Reaction::Quit,
        objection: String::new(),
        confirmation: ReplaceConfirmation::default(),
    })
}

fn suggestion(workbench: &Workbench) -> Input {
    Input::new(workbench.suggested_set_file().display().to_string())
}

impl Dialog for Save {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        match (&mut self.input, key.code) {
            (_, KeyCode::Esc) => return Reaction::Close,
            (None, KeyCode::Char('q' | 'n')) => return Reaction::Quit,
            (None, KeyCode::Char('s' | 'y') | KeyCode::Enter) => {
                self.input = Some(suggestion(workbench))
            }
            (None, _) => {}
            (Some(input), KeyCode::Enter) => {
                let path = super::picker::expand(input.value());
                if !workbench.is_open_set_file(&path) && self.confirmation.must_ask(&path) {
                    self.objection = replace::QUESTION.to_owned();
                    return Reaction::Stay;
                }
                match workbench.save_set(path) {
                    Ok(()) => return self.then,
                    Err(objection) => self.objection = objection,
                }
            }
            (Some(input), _) => {
                chrome::edit(input, key);
                self.objection.clear();
                self.confirmation = ReplaceConfirmation::default();
            }
        }
        Reaction::Stay
    }

    fn takes_text(&self) -> bool {
        self.input.is_some()
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = chrome::popup(frame, body, "Save the link set", (64, 3));
        let Some(input) = &self.input else {
            frame.render_widget(
                words("The link set has changes that are not saved.", theme::PLAIN),
                parts::row(inner, 0),
            );
            let choices = [
                ("s", "save and quit"),
                ("q", "quit without saving"),
                ("Esc", "stay"),
            ];
            chrome::hints(frame, parts::row(inner, 2), &choices);
            return chrome::hints(frame, footer, &choices);
        };
        chrome::field(frame, parts::row(inner, 0), "> ", input);
        frame.render_widget(
            Paragraph::new(words(&self.objection, theme::WARNING)).wrap(Wrap { trim: true }),
            chrome::below(inner, 1),
        );
        chrome::hints(frame, footer, &[("Enter", "save"), ("Esc", "close")]);
    }
}
