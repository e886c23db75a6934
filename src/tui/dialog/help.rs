//! The dialog that lists all keys.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Dialog, DialogOutcome, widgets};
use crate::tui::draw::parts::{self, span};
use crate::tui::keys::{self, UserAction};
use crate::tui::theme;
use crate::workbench::{ScrollState, Workbench};

const KEYS_WIDTH: usize = 13;
const COLUMN_WIDTH: usize = 54;

#[derive(Default)]
struct Help {
    scroll: ScrollState,
    rows: usize,
}

pub(in crate::tui) fn help() -> Box<dyn Dialog> {
    Box::<Help>::default()
}

impl Dialog for Help {
    fn press(&mut self, key: KeyEvent, _: &mut Workbench) -> DialogOutcome {
        let Some(UserAction::Move(motion)) = keys::action_for(key) else {
            return DialogOutcome::Close;
        };
        self.scroll.slide(motion, self.rows);
        DialogOutcome::Stay
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let is_wide = usize::from(body.width) >= 2 * COLUMN_WIDTH + 4;
        let count = if is_wide { 2 } else { 1 };
        let columns = columns(count);
        self.rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        let inner = widgets::popup(frame, body, "Keys", (count * COLUMN_WIDTH, self.rows));
        let visible = self.scroll.window(self.rows, inner.height.into());
        for (column, lines) in columns.iter().enumerate() {
            for (line, row) in lines.iter().skip(visible.start).zip(inner.rows()) {
                let place = parts::columns(row, column * COLUMN_WIDTH, COLUMN_WIDTH);
                frame.render_widget(line, place);
            }
        }
        let mut hints = vec![("Esc", "close")];
        if visible.len() < self.rows {
            hints.insert(0, ("j k", "more keys"));
        }
        widgets::hints(frame, footer, &hints);
    }
}

/// Lays out the groups of keys in `count` columns. Each group goes to the column that is shortest so far.
fn columns(count: usize) -> Vec<Vec<Line<'static>>> {
    let mut columns = vec![Vec::new(); count];
    for (title, bindings) in &keys::GROUPS {
        let Some(column) = columns.iter_mut().min_by_key(|column| column.len()) else {
            break;
        };
        if !column.is_empty() {
            column.push(Line::default());
        }
        column.push(span(title, theme::STRONG).into());
        for binding in *bindings {
            let keys = span(format!("{:<KEYS_WIDTH$}", binding.keys), theme::ACCENT);
            column.push(vec![keys, span(binding.help, theme::PLAIN)].into());
        }
    }
    columns
}
