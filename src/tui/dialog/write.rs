//! Asking where to write the result. The extension chooses the form.

use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::replace::{self, ReplaceConfirmation};
use super::{Dialog, Reaction, chrome};
use crate::engine::Emit;
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::{Tab, Workbench};

struct Write {
    input: Input,
    /// The form for a name whose extension does not tell.
    emit: Emit,
    objection: Option<String>,
    confirmation: ReplaceConfirmation,
}

pub(in crate::tui) fn write(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let emit = if workbench.viewer().tab() == Tab::Sass {
        Emit::Cubin
    } else {
        Emit::Ptx
    };
    let path = workbench.suggested_output(emit);
    if let Err(reason) = workbench.check_result() {
        workbench.complain(reason);
        return None;
    }
    Some(Box::new(Write {
        input: Input::new(path.display().to_string()),
        emit,
        objection: None,
        confirmation: ReplaceConfirmation::default(),
    }))
}

impl Write {
    fn submit(&mut self, workbench: &mut Workbench) -> Reaction {
        let path = super::picker::expand(self.input.value());
        if let Err(reason) = workbench.check_output(&path) {
            self.objection = Some(reason);
        } else if self.confirmation.must_ask(&path) {
            self.objection = Some(replace::QUESTION.to_owned());
        } else {
            workbench.write_output(self.emit, path);
            return Reaction::Close;
        }
        Reaction::Stay
    }
}

impl Dialog for Write {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        match key.code {
            KeyCode::Esc => return Reaction::Close,
            KeyCode::Enter => return self.submit(workbench),
            KeyCode::Tab => {
                let mut forms = Emit::ALL
                    .into_iter()
                    .cycle()
                    .skip_while(|&emit| emit != self.emit);
                self.emit = forms.nth(1).unwrap_or(self.emit);
                let renamed = Path::new(self.input.value()).with_extension(self.emit.extension());
                self.input = Input::new(renamed.display().to_string());
            }
            _ => drop(chrome::edit(&mut self.input, key)),
        }
        self.emit = Emit::for_path(Path::new(self.input.value())).unwrap_or(self.emit);
        self.objection = None;
        self.confirmation = ReplaceConfirmation::default();
        Reaction::Stay
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = chrome::popup(frame, body, "Write", (64, 4));
        let form = |emit: Emit| {
            let style = if emit == self.emit {
                theme::SELECTED
            } else {
                theme::FAINT
            };
            words(format!(" {} ", emit.extension()), style)
        };
        frame.render_widget(
            Emit::ALL.into_iter().map(form).collect::<Line>(),
            parts::row(inner, 0),
        );
        chrome::field(frame, parts::row(inner, 2), "> ", &self.input);
        let objection = self.objection.as_deref().unwrap_or_default();
        frame.render_widget(words(objection, theme::WARNING), parts::row(inner, 3));
        chrome::hints(
            frame,
            footer,
            &[("Tab", "form"), ("Enter", "write"), ("Esc", "close")],
        );
    }
}
