//! The dialog that asks for the arguments of a template kernel.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::chrome::{self, List};
use super::{Dialog, Reaction};
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::Workbench;

struct Instantiate {
    /// A suggested instantiation of each kernel, with the first line of its template.
    samples: Vec<(String, String)>,
    input: Input,
    list: List,
}

pub(in crate::tui) fn instantiate(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    let samples = workbench.sample_instances();
    let Some((first, _)) = samples.first() else {
        workbench.complain("No open source has a template kernel");
        return None;
    };
    // An instantiation that failed to compile is offered again, so that it can be corrected.
    let instances = workbench.session().set().options.values("instantiate");
    let failed = instances.last().filter(|_| workbench.link().is_stale());
    Some(Box::new(Instantiate {
        input: Input::new(failed.unwrap_or(first).clone()),
        list: List::default(),
        samples,
    }))
}

impl Dialog for Instantiate {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        match key.code {
            KeyCode::Esc => return Reaction::Close,
            KeyCode::Enter => {
                workbench.instantiate(self.input.value());
                return Reaction::Close;
            }
            _ if self.list.navigate(key, self.samples.len()) => {
                self.input = Input::new(self.samples[self.list.scroll.cursor].0.clone());
            }
            _ => drop(chrome::edit(&mut self.input, key)),
        }
        Reaction::Stay
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let len = self.samples.len();
        let inner = chrome::popup(frame, body, "Instantiate a kernel", (90, len + 2));
        chrome::field(frame, parts::row(inner, 0), "> ", &self.input);
        let rows = chrome::below(inner, 2);
        self.list.draw(frame, rows, len, |index| {
            let (sample, declaration) = &self.samples[index];
            let name = sample.split('<').next().unwrap_or_default();
            let name = words(format!("{name}  "), theme::STRONG);
            (vec![name, words(declaration, theme::FAINT)], None)
        });
        let hints = [
            ("↑↓", "kernel"),
            ("type", "its arguments"),
            ("Enter", "compile"),
            ("Esc", "close"),
        ];
        chrome::hints(frame, footer, &hints);
    }
}
