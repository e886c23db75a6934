//! The prompt that saves the link set, and the question before quitting with unsaved changes.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::prompt::{PromptForm, REPLACE_QUESTION, SubmitResult, TextPrompt};
use super::{Dialog, DialogOutcome, widgets};
use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::Workbench;

struct SaveForm {
    then: DialogOutcome,
}

/// Opens the prompt. `then` is the outcome of a successful save.
pub(in crate::tui) fn save(workbench: &Workbench, then: DialogOutcome) -> Box<dyn Dialog> {
    TextPrompt::open(SaveForm { then }, workbench.suggested_set_file().display())
}

impl PromptForm for SaveForm {
    const TITLE: &str = "Save the link set";
    const HINTS: &[(&str, &str)] = &[("Enter", "save"), ("Esc", "close")];

    fn submit(&self, text: &str, last_error: &str, workbench: &mut Workbench) -> SubmitResult {
        let path = super::picker::expand(text);
        if path.is_file() && !workbench.is_open_set_file(&path) && last_error != REPLACE_QUESTION {
            return Err(REPLACE_QUESTION.to_owned());
        }
        workbench.save_set(path).map(|()| self.then)
    }
}

pub(in crate::tui) struct QuitQuestion;

impl Dialog for QuitQuestion {
    fn press(&mut self, key: KeyEvent, _: &mut Workbench) -> DialogOutcome {
        match key.code {
            KeyCode::Esc => DialogOutcome::Close,
            KeyCode::Char('q' | 'n') => DialogOutcome::Quit,
            KeyCode::Char('s' | 'y') | KeyCode::Enter => DialogOutcome::SaveAndQuit,
            _ => DialogOutcome::Stay,
        }
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = widgets::popup(frame, body, SaveForm::TITLE, (64, 3));
        let warning = span("The link set has changes that are not saved.", theme::PLAIN);
        frame.render_widget(warning, parts::row(inner, 0));
        let choices = [
            ("s", "save and quit"),
            ("q", "quit without saving"),
            ("Esc", "stay"),
        ];
        widgets::hints(frame, parts::row(inner, 2), &choices);
        widgets::hints(frame, footer, &choices);
    }
}
