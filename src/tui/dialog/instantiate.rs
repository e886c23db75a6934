//! The dialog that asks for the arguments of a template kernel.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::widgets::{self, DialogList};
use super::{Dialog, DialogOutcome};
use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::Workbench;

struct Instantiate {
    /// A suggested instantiation of each kernel, with the first line of its template.
    samples: Vec<(String, String)>,
    input: Input,
    list: DialogList,
}

pub(in crate::tui) fn instantiate(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let samples = workbench.sample_instances();
    let Some((first, _)) = samples.first() else {
        workbench.show_error("No open source has a template kernel or a Python kernel");
        return None;
    };
    // An instantiation that failed to compile is offered again, so that it can be corrected.
    let instances = workbench.session().set().options.values("instantiate");
    let failed = instances.last().filter(|_| workbench.link().is_stale());
    Some(Box::new(Instantiate {
        input: Input::new(failed.unwrap_or(first).clone()),
        list: DialogList::default(),
        samples,
    }))
}

impl Dialog for Instantiate {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        match key.code {
            KeyCode::Esc => return DialogOutcome::Close,
            KeyCode::Enter => {
                workbench.instantiate(self.input.value());
                return DialogOutcome::Close;
            }
            _ if self.list.navigate(key, self.samples.len()) => {
                self.input = Input::new(self.samples[self.list.scroll.cursor].0.clone());
            }
            _ => drop(widgets::edit(&mut self.input, key)),
        }
        DialogOutcome::Stay
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let len = self.samples.len();
        let inner = widgets::popup(frame, body, "Instantiate a kernel", (90, len + 2));
        widgets::field(frame, parts::row(inner, 0), "> ", &self.input);
        let rows = widgets::below(inner, 2);
        self.list.draw(frame, rows, len, |index| {
            let (sample, declaration) = &self.samples[index];
            let name = sample.split(['<', '(']).next().unwrap_or_default();
            let name = span(format!("{name}  "), theme::STRONG);
            (vec![name, span(declaration, theme::FAINT)], None)
        });
        let hints = [
            ("↑↓", "kernel"),
            ("type", "its arguments"),
            ("Enter", "compile"),
            ("Esc", "close"),
        ];
        widgets::hints(frame, footer, &hints);
    }
}
