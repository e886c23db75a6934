//! Saying what a sweep varies.

use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;
use tui_input::Input;

use super::{Dialog, Reaction, chrome};
use crate::tui::draw::parts::{self, words};
use crate::tui::theme;
use crate::workbench::Workbench;

const FIRST_OFFER: &str = "maxrregcount=32,64,128";
const EXAMPLES: &str = "TILE=16,32   fma=0,1   lto=on,off   arch=sm_80,sm_90   toolkit=12.9,13.4";

struct Sweep {
    input: Input,
    mistake: Option<String>,
}

pub(in crate::tui) fn sweep(workbench: &mut Workbench) -> Option<Box<dyn Dialog>> {
    if !workbench.files().has_link() {
        workbench.complain("A sweep builds sources or a link, and there is neither");
        return None;
    }
    let last = &workbench.viewer().sweep().text;
    let input = Input::from(if last.is_empty() { FIRST_OFFER } else { last });
    Some(Box::new(Sweep {
        input,
        mistake: None,
    }))
}

impl Dialog for Sweep {
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> Reaction {
        match key.code {
            KeyCode::Esc => return Reaction::Close,
            KeyCode::Enter => match workbench.sweep(self.input.value()) {
                Ok(()) => return Reaction::Close,
                Err(why) => self.mistake = Some(why),
            },
            _ if chrome::edit(&mut self.input, key) => self.mistake = None,
            _ => {}
        }
        Reaction::Stay
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let inner = chrome::popup(
            frame,
            body,
            "Build this kernel once for each value",
            (76, 3),
        );
        chrome::field(frame, parts::row(inner, 0), "> ", &self.input);
        let below = match &self.mistake {
            Some(why) => words(why, theme::ERROR),
            None => words(EXAMPLES, theme::FAINT),
        };
        frame.render_widget(below, parts::row(inner, 2));
        let hints = [
            ("space", "another axis"),
            ("Ctrl-u", "clear"),
            ("Enter", "build"),
            ("Esc", "close"),
        ];
        chrome::hints(frame, footer, &hints);
    }
}
