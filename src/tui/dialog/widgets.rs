//! The widgets that dialogs share: a box, a text field, a list and a line of hints.

use std::ops::Range;

use crossterm::event::{Event, KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Clear, Paragraph};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;
use unicode_width::UnicodeWidthStr;

use crate::tui::draw::parts::{self, span};
use crate::tui::theme;
use crate::workbench::{CursorMotion, ScrollState};

/// Draws a box in the middle of `body` for content of this size, and returns its inside.
pub(super) fn popup(frame: &mut Frame, body: Rect, title: &str, size: (usize, usize)) -> Rect {
    let (width, height) = size;
    let length = |inside: usize, edges| Constraint::Length(inside.min(1000) as u16 + edges);
    let area = body.centered(length(width, 4), length(height, 2));
    let block = parts::pane(title, true);
    let inner = block.inner(area);
    frame.buffer_mut().set_style(body, theme::BEHIND_DIALOG);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    inner
}

pub(super) const FILTERED_LIST_HINTS: &[(&str, &str)] = &[
    ("↑↓", "move"),
    ("type", "to filter"),
    ("Enter", "choose"),
    ("Esc", "close"),
];

pub(super) fn hints(frame: &mut Frame, footer: Rect, hints: &[(&str, &str)]) {
    let spans = hints
        .iter()
        .flat_map(|(key, label)| parts::hint(key, label));
    frame.render_widget(spans.collect::<Line>(), footer);
}

/// Applies a key to a text field. Returns true if the text changed.
pub(super) fn edit(input: &mut Input, key: KeyEvent) -> bool {
    input
        .handle_event(&Event::Key(key))
        .is_some_and(|change| change.value)
}

/// Draws a text field and puts the terminal's cursor in it.
pub(super) fn field(frame: &mut Frame, area: Rect, prompt: &str, input: &Input) {
    frame.render_widget(span(prompt, theme::ACCENT), area);
    let area = parts::columns(area, prompt.width(), area.width.into());
    let scroll = input.visual_scroll(usize::from(area.width).saturating_sub(1));
    let text = Paragraph::new(span(input.value(), theme::PLAIN)).scroll((0, scroll as u16));
    frame.render_widget(text, area);
    let cursor = parts::columns(area, input.visual_cursor().saturating_sub(scroll), 1);
    frame.set_cursor_position(cursor.as_position());
}

/// A list that remembers where it was drawn, for the mouse.
#[derive(Default)]
pub(in crate::tui) struct DialogList {
    pub scroll: ScrollState,
    drawn: (Rect, Range<usize>),
}

impl DialogList {
    /// Moves the cursor if `key` is an arrow or page key, and returns true if it was.
    pub fn navigate(&mut self, key: KeyEvent, len: usize) -> bool {
        let motion = match key.code {
            KeyCode::Down => CursorMotion::Rows(1),
            KeyCode::Up => CursorMotion::Rows(-1),
            KeyCode::PageDown => CursorMotion::HalfPages(2),
            KeyCode::PageUp => CursorMotion::HalfPages(-2),
            _ => return false,
        };
        self.scroll.apply(motion, len);
        true
    }

    /// Selects the row at `position`. Returns the key that the click stands for.
    pub fn click(&mut self, position: Position) -> KeyEvent {
        let (area, rows) = &self.drawn;
        if area.contains(position)
            && let Some(row) = rows.clone().nth((position.y - area.y).into())
        {
            self.scroll.cursor = row;
            return KeyCode::Enter.into();
        }
        KeyCode::Esc.into()
    }

    /// Draws the visible rows. `row` returns a row's left-aligned spans and its right-aligned span.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        len: usize,
        row: impl Fn(usize) -> (Vec<Span<'static>>, Option<Span<'static>>),
    ) {
        let visible = self.scroll.window(len, area.height.into());
        for (line, index) in visible.clone().enumerate() {
            let selection = (index == self.scroll.cursor).then_some(theme::SELECTED);
            let (left, right) = row(index);
            let spans = parts::spread(left, right, area.width.into());
            parts::list_row(frame, parts::row(area, line), spans, selection);
        }
        let top = area.y.saturating_sub(1);
        let around = Rect::new(area.x, top, area.width + 2, area.height + 2);
        parts::scrollbar(frame, around.intersection(frame.area()), &visible, len);
        self.drawn = (area, visible);
    }
}

/// Returns `area` without its first `lines`.
pub(super) fn below(area: Rect, lines: u16) -> Rect {
    let height = area.height.saturating_sub(lines);
    Rect::new(area.x, area.y + lines, area.width, height).intersection(area)
}
