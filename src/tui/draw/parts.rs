//! Drawing helpers that panes and dialogs share.

use std::ops::Range;
use std::time::Instant;

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};
use unicode_width::UnicodeWidthStr;

use crate::listing::{TextPage, TextRole};
use crate::model::text;
use crate::tui::theme;
use crate::workbench::Placeholder;

/// Returns a styled span with control characters replaced, since the text may come from a file.
pub(in crate::tui) fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(text::printable(text.as_ref()).into_owned(), style)
}

pub(in crate::tui) fn pane(title: &str, focused: bool) -> Block<'static> {
    // A thick border shows the focus even without colour.
    let (border, border_style, title_style) = match focused {
        true => (BorderType::Thick, theme::FOCUSED_BORDER, theme::ACCENT),
        false => (BorderType::Rounded, theme::BORDER, theme::STRONG),
    };
    Block::bordered()
        .border_type(border)
        .border_style(border_style)
        .padding(Padding::horizontal(1))
        .title(span(
            if title.is_empty() {
                String::new()
            } else {
                format!(" {title} ")
            },
            title_style,
        ))
}

/// Converts a count of cells, saturating at the largest coordinate.
pub(super) fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// Returns line `index` of `area`, or an empty area if there is no such line.
pub(in crate::tui) fn row(area: Rect, index: usize) -> Rect {
    let y = area.y.saturating_add(cells(index));
    Rect::new(area.x, y, area.width, 1).intersection(area)
}

/// Returns `width` columns of a one-line area, starting at column `from`.
pub(in crate::tui) fn columns(area: Rect, from: usize, width: usize) -> Rect {
    let x = area.x.saturating_add(cells(from));
    Rect::new(x, area.y, cells(width), 1).intersection(area)
}

pub(in crate::tui) fn width_of(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}

/// Returns a line with `left` at the left edge and `right` at the right edge. The last span of
/// `left` is truncated if necessary.
pub(in crate::tui) fn spread(
    mut left: Vec<Span<'static>>,
    right: impl IntoIterator<Item = Span<'static>>,
    width: usize,
) -> Line<'static> {
    let right: Vec<_> = right.into_iter().collect();
    let gap = usize::from(width_of(&right) > 0);
    let excess = (width_of(&left) + gap + width_of(&right)).saturating_sub(width);
    if let Some(last) = left.last_mut().filter(|_| excess > 0) {
        last.content =
            text::truncate(&last.content, last.content.width().saturating_sub(excess)).into();
    }
    let padding = width.saturating_sub(width_of(&left) + width_of(&right));
    left.push(Span::raw(" ".repeat(padding)));
    left.extend(right);
    Line::from(left)
}

/// Draws a row of a list, across the pane's padding if it is selected.
pub(in crate::tui) fn list_row(frame: &mut Frame, area: Rect, line: Line, mark: Option<Style>) {
    if let Some(style) = mark.filter(|_| !area.is_empty()) {
        let bar = Rect::new(area.x.saturating_sub(1), area.y, area.width + 2, 1);
        frame.buffer_mut().set_style(bar, style);
    }
    frame.render_widget(line, area);
}

/// Returns the style of a list's cursor: a stronger tint if focused, and a quiet one while the viewer shows its row.
pub(in crate::tui) fn selection(focused: bool, is_displayed: bool) -> Option<Style> {
    match (focused, is_displayed) {
        (true, _) => Some(theme::SELECTED),
        (false, true) => Some(theme::SELECTED_UNFOCUSED),
        (false, false) => None,
    }
}

/// Draws a scrollbar on the right border of `pane`, unless all `len` rows are visible.
pub(in crate::tui) fn scrollbar(frame: &mut Frame, pane: Rect, visible: &Range<usize>, len: usize) {
    let track = pane.inner(Margin::new(0, 1));
    let height = usize::from(track.height);
    if visible.len() >= len || track.is_empty() {
        return;
    }
    let thumb = (height * visible.len() / len).max(1);
    let start = ((height - thumb) * visible.start).div_ceil(len - visible.len());
    for index in start.min(height - thumb)..(start + thumb).min(height) {
        let cell = columns(row(track, index), usize::from(track.width) - 1, 1);
        frame.render_widget(Span::raw("▐"), cell);
    }
}

/// Draws the message of an empty pane: why it is empty, and what to do next.
pub(in crate::tui) fn empty_state(frame: &mut Frame, area: Rect, empty: &Placeholder) {
    let mut page = TextPage::new(usize::from(area.width).min(72));
    page.paragraph(TextRole::Strong, &empty.title);
    for paragraph in empty.hint.lines().filter(|line| !line.is_empty()) {
        page.paragraph(TextRole::Plain, "");
        page.paragraph(TextRole::Faint, paragraph);
    }
    let lines = page.into_lines();
    let above = usize::from(area.height).saturating_sub(lines.len()) / 3;
    for (index, line) in lines.into_iter().enumerate() {
        frame.render_widget(theme::line(line).centered(), row(area, above + index));
    }
}

pub(in crate::tui) fn spinner(since: Instant) -> char {
    const FRAMES: [char; 4] = ['◐', '◓', '◑', '◒'];
    FRAMES[(since.elapsed().as_millis() / 100) as usize % FRAMES.len()]
}

/// Returns a key and its label in the style of the hint bar.
pub(in crate::tui) fn hint(key: &str, label: &str) -> [Span<'static>; 2] {
    [
        span(format!(" {key} "), theme::ACCENT),
        span(format!("{label} "), theme::FAINT),
    ]
}

/// The minimum width for two columns. A narrower window shows either the lists or the viewer,
/// whichever has the focus.
pub(super) const TWO_COLUMN_WIDTH: u16 = 100;

/// A list's width follows this many of its first rows, so that it stays the same while it scrolls.
pub(super) const MEASURED_ROWS: usize = 64;
/// Every row fits in this many columns.
pub(super) const AMPLE_WIDTH: usize = 160;

/// Returns the width that a line from [`spread`] needs, with a gap of two columns.
pub(super) fn needed_width(line: &Line) -> usize {
    let blanks = line
        .spans
        .iter()
        .filter(|span| span.content.trim().is_empty());
    line.width() + 2 - blanks.map(Span::width).max().unwrap_or(0)
}
