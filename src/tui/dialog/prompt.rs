//! A dialog that asks for one line of text.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};
use tui_input::Input;

use super::{Dialog, DialogOutcome, widgets};
use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::Workbench;

pub(super) const REPLACE_QUESTION: &str = "That file exists. Press Enter again to replace it.";

/// What follows an accepted answer, or the error to show under the text.
pub(super) type SubmitResult = Result<DialogOutcome, String>;

/// What a prompt asks for, and what it does with the answer.
pub(super) trait PromptForm: 'static {
    const TITLE: &str;
    const HINTS: &[(&str, &str)];
    const WIDTH: usize = 64;

    /// Acts on the text. `last_error` is the displayed error, which a second Enter may override.
    fn submit(&self, text: &str, last_error: &str, workbench: &mut Workbench) -> SubmitResult;

    /// Returns the line above the text field.
    fn caption(&self) -> Option<Line<'static>> {
        None
    }

    /// Runs after each key other than Enter and Esc.
    fn after_key(&mut self, _key: KeyCode, _input: &mut Input) {}
}

pub(super) struct TextPrompt<F> {
    form: F,
    input: Input,
    error: String,
}

impl<F: PromptForm> TextPrompt<F> {
    pub fn open(form: F, text: impl ToString) -> Box<dyn Dialog> {
        Box::new(Self {
            form,
            input: Input::new(text.to_string()),
            error: String::new(),
        })
    }
}

impl<F: PromptForm> Dialog for TextPrompt<F> {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        let last_error = std::mem::take(&mut self.error);
        match key.code {
            KeyCode::Esc => return DialogOutcome::Close,
            KeyCode::Enter => match self.form.submit(self.input.value(), &last_error, workbench) {
                Ok(reaction) => return reaction,
                Err(error) => self.error = error,
            },
            other => {
                widgets::edit(&mut self.input, key);
                self.form.after_key(other, &mut self.input);
            }
        }
        DialogOutcome::Stay
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let caption = self.form.caption();
        let height = 3 + usize::from(caption.is_some());
        let mut area = widgets::popup(frame, body, F::TITLE, (F::WIDTH, height));
        if let Some(caption) = caption {
            frame.render_widget(caption, parts::row(area, 0));
            area = widgets::below(area, 1);
        }
        widgets::field(frame, parts::row(area, 0), "> ", &self.input);
        let error = Paragraph::new(span(&self.error, theme::WARNING)).wrap(Wrap { trim: true });
        frame.render_widget(error, widgets::below(area, 1));
        widgets::hints(frame, footer, F::HINTS);
    }
}
