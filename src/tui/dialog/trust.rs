//! The dialog that asks for trust before a project's commands or a Python source first run.

use std::path::Path;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::{Dialog, DialogOutcome, widgets};
use crate::listing::{TextPage, TextRole};
use crate::project::TrustReview;
use crate::tui::draw::parts;
use crate::tui::theme;
use crate::workbench::{CursorMotion, ScrollState, Workbench};

const WIDTH: usize = 76;

#[derive(Default)]
struct Trust {
    scroll: ScrollState,
    rows: usize,
}

pub(in crate::tui) fn trust() -> Box<dyn Dialog> {
    Box::<Trust>::default()
}

impl Dialog for Trust {
    /// Ignores Enter, which may be a second press of the key that chose a source.
    fn press(&mut self, key: KeyEvent, workbench: &mut Workbench) -> DialogOutcome {
        match key.code {
            KeyCode::Char('y' | 'Y') => workbench.answer_trust(true),
            KeyCode::Char('n' | 'N') | KeyCode::Esc => workbench.answer_trust(false),
            KeyCode::Char('q') => return DialogOutcome::Quit,
            code => {
                let by = isize::from(code == KeyCode::Down) - isize::from(code == KeyCode::Up);
                self.scroll.apply(CursorMotion::Window(by), self.rows);
                return DialogOutcome::Stay;
            }
        }
        DialogOutcome::Close
    }

    fn click(&mut self, _: Position, _: &mut Workbench) -> DialogOutcome {
        DialogOutcome::Stay
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, workbench: &Workbench) {
        let width = WIDTH.min(usize::from(body.width).saturating_sub(4));
        let mut page = TextPage::new(width);
        let (title, yes) = if let Some(source) = workbench.untrusted_python() {
            let warning = format!(
                "Importing {} runs it, and the modules that it imports. They can do anything. \
                 To show its kernels, fatscope would import it now and on every save.",
                source.display()
            );
            page.paragraph(TextRole::Plain, &warning);
            ("Trust this file?", "import it, and remember")
        } else if let Some(open) = workbench.project()
            && let Some(review) = open.pending_review()
        {
            describe_commands(&mut page, &open.project().folder(), review);
            ("Trust this project?", "run them, and remember")
        } else {
            return;
        };
        let lines = page.into_lines();
        self.rows = lines.len();

        let inner = widgets::popup(frame, body, title, (width, self.rows + 2));
        let room = usize::from(inner.height).saturating_sub(2);
        let visible = self.scroll.window(self.rows, room);
        let hidden = self.rows - visible.end;
        for (row, line) in lines[visible].iter().enumerate() {
            frame.render_widget(theme::line(line.clone()), parts::row(inner, row));
        }
        if hidden > 0 {
            let more = parts::span(format!("↓ {hidden} more lines"), theme::WARNING);
            frame.render_widget(more, parts::row(inner, room));
        }
        let choices = [("y", yes), ("n", "run nothing")];
        widgets::hints(frame, parts::row(inner, room + 1), &choices);
        widgets::hints(frame, footer, &choices);
    }
}

fn describe_commands(page: &mut TextPage, folder: &Path, review: &TrustReview) {
    let warning = format!(
        "The commands of {} can run anything. To show its code, fatscope would run them.",
        folder.display()
    );
    page.paragraph(TextRole::Plain, &warning);
    page.heading("Programs");
    for program in review.programs() {
        page.hanging(TextRole::Plain.span("  "), TextRole::Strong, program);
    }
    page.heading(match review.flags().len() {
        0 => "No unusual flags",
        _ => "Unusual flags",
    });
    for flag in review.flags() {
        page.hanging(TextRole::Plain.span("  "), TextRole::Warning, flag);
    }
}
