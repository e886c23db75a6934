//! The list of keys.

use crossterm::event::KeyEvent;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Dialog, Reaction, chrome};
use crate::tui::draw::parts::{self, words};
use crate::tui::keys::{self, Action};
use crate::tui::theme;
use crate::workbench::{Scroll, Workbench};

const KEYS_WIDTH: usize = 13;
const COLUMN_WIDTH: usize = 54;

#[derive(Default)]
struct Help {
    scroll: Scroll,
    rows: usize,
}

pub(in crate::tui) fn help() -> Box<dyn Dialog> {
    Box::<Help>::default()
}

impl Dialog for Help {
    fn press(&mut self, key: KeyEvent, _: &mut Workbench) -> Reaction {
        let Some(Action::Move(motion)) = keys::action_for(key) else {
            return Reaction::Close;
        };
        self.scroll.slide(motion, self.rows);
        Reaction::Stay
    }

    fn takes_text(&self) -> bool {
        false
    }

    fn draw(&mut self, frame: &mut Frame, body: Rect, footer: Rect, _: &Workbench) {
        let count = if usize::from(body.width) >= 2 * COLUMN_WIDTH + 4 {
            2
        } else {
            1
        };
        let columns = columns(count);
        self.rows = columns.iter().map(Vec::len).max().unwrap_or(0);
        let inner = chrome::popup(frame, body, "Keys", (count * COLUMN_WIDTH, self.rows));
        let visible = self.scroll.window(self.rows, inner.height.into());
        for (column, lines) in columns.into_iter().enumerate() {
            for (row, line) in lines
                .into_iter()
                .skip(visible.start)
                .take(visible.len())
                .enumerate()
            {
                frame.render_widget(
                    line,
                    parts::columns(parts::row(inner, row), column * COLUMN_WIDTH, COLUMN_WIDTH),
                );
            }
        }
        let scrolling = (visible.len() < self.rows).then_some(("j k", "more keys"));
        let hints: Vec<_> = scrolling.into_iter().chain([("Esc", "close")]).collect();
        chrome::hints(frame, footer, &hints);
    }
}

/// Each group goes to the column that is shortest so far.
fn columns(count: usize) -> Vec<Vec<Line<'static>>> {
    let mut columns = vec![Vec::new(); count];
    for (title, bindings) in &keys::GROUPS {
        let Some(column) = columns.iter_mut().min_by_key(|column| column.len()) else {
            break;
        };
        column.extend((!column.is_empty()).then(Line::default));
        column.push(words(title, theme::STRONG).into());
        for binding in *bindings {
            let keys = words(format!("{:<KEYS_WIDTH$}", binding.keys), theme::ACCENT);
            column.push(vec![keys, words(binding.help, theme::PLAIN)].into());
        }
    }
    columns
}
