//! Draws one row of code: its gutter, its text and its notes. Nothing is cut without a mark.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::parts::{self, span};
use crate::listing::{SearchQuery, TextRole, TextSpan};
use crate::tui::theme;

const NOTE_GAP: usize = 2;
/// Notes start at this column if there is room, so that those of short rows line up.
const NOTE_COLUMN: usize = 44;
/// A note that would be cut shorter than this is left out, until the row is scrolled.
const MIN_NOTE_WIDTH: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RowState {
    Plain,
    /// The row belongs to the one under the cursor of another column.
    Related,
    /// The row is under the cursor, in a pane that has the focus or not.
    Cursor {
        is_focused: bool,
    },
}

pub(super) struct CodeRow<'a> {
    /// The left margin, which does not scroll.
    pub gutter: Vec<TextSpan>,
    pub text: Vec<TextSpan>,
    /// The notes, the most important first. They take only the room that the text leaves.
    pub notes: Vec<TextSpan>,
    pub has_finding: bool,
    pub state: RowState,
    /// The number of columns that are scrolled off to the left.
    pub left: usize,
    pub query: Option<&'a SearchQuery>,
}

impl CodeRow<'_> {
    /// Draws the row. Its first column is for a mark.
    pub fn draw(self, frame: &mut Frame, row: Rect) {
        let (tint, bar) = match self.state {
            RowState::Plain => (Style::new(), " "),
            RowState::Related => (theme::RELATED, "▏"),
            RowState::Cursor { is_focused: true } => (theme::SELECTED, "▌"),
            RowState::Cursor { .. } => (theme::SELECTED_UNFOCUSED, "▌"),
        };
        frame.buffer_mut().set_style(row, tint);
        let mark = match (self.has_finding, self.state) {
            (true, RowState::Cursor { .. }) => span(bar, theme::WARNING),
            (true, _) => span("▲", theme::WARNING),
            (false, _) => span(bar, theme::style(TextRole::Type)),
        };
        frame.render_widget(mark, row);
        let gutter = theme::line(self.gutter);
        frame.render_widget(&gutter, parts::columns(row, 1, row.width.into()));
        let area = parts::columns(row, 1 + gutter.width(), row.width.into());
        let width = usize::from(area.width);

        let mut line = theme::line(self.text);
        let plain = line.to_string();
        add_notes(&mut line, &self.notes, self.left + width);
        let is_cut = line.to_string().trim_end().width() > self.left + width;
        let scrolled = (0, parts::cells(self.left).min(u16::MAX - area.width));
        frame.render_widget(Paragraph::new(line).scroll(scrolled), area);
        for found in self.query.iter().flat_map(|query| query.find_in(&plain)) {
            let [start, end] =
                [found.start, found.end].map(|at| plain[..at].width().saturating_sub(self.left));
            let place = parts::columns(area, start, end - start);
            frame.buffer_mut().set_style(place, theme::MATCH);
        }
        let indent = plain.width() - plain.trim_start().width();
        let is_cut_at_left = self.left > indent && indent < plain.width();
        for (is_cut, column) in [(is_cut_at_left, 0), (is_cut, width.saturating_sub(1))] {
            if is_cut {
                frame.render_widget(span("…", theme::FAINT), parts::columns(area, column, 1));
            }
        }
    }
}

/// Appends the notes that start well before column `end`.
fn add_notes(line: &mut ratatui::text::Line, notes: &[TextSpan], end: usize) {
    let needed: usize = notes.iter().map(|note| note.text.width() + NOTE_GAP).sum();
    let mut start = NOTE_COLUMN.min(end.saturating_sub(needed));
    for note in notes {
        start = start.max(line.width() + NOTE_GAP);
        if end.saturating_sub(start) < MIN_NOTE_WIDTH.min(note.text.width()) {
            return;
        }
        line.push_span(span(" ".repeat(start - line.width()), theme::PLAIN));
        line.push_span(span(&note.text, theme::style(note.role)));
    }
}
