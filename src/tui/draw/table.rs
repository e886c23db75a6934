//! Draws a table in the viewer: a summary, the headings, the rows, and the selected row's full name.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};

use super::parts::{self, span};
use crate::listing::TableColumn;
use crate::model::text;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{OpcodeMatches, Placeholder, TableState};

/// The width below which other columns are dropped to make room for the names.
const MIN_NAME_WIDTH: usize = 34;

pub(super) fn draw(
    frame: &mut Frame,
    (pane, area): (Rect, Rect),
    sheet: &mut TableState,
    focused: bool,
    targets: &mut Vec<(Rect, ClickTarget)>,
) {
    let preview_height = match area.height {
        40.. => 5,
        16.. => 3,
        _ => 0,
    };
    let [summary, titles, body, preview] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(preview_height)]).areas(area);
    frame.render_widget(summary_line(sheet, area.width.into()), summary);
    if sheet.len() == 0 {
        return parts::empty_state(frame, body, &empty_message(sheet));
    }

    let visible = sheet.scroll.window(sheet.len(), body.height.into());
    parts::scrollbar(frame, pane, &visible, sheet.len());
    targets.push((body, ClickTarget::Rows(Pane::Viewer, visible.clone())));

    let layout = ScreenTable::new(sheet.columns(), area.width.into(), 1);
    frame.render_widget(layout.heading(), titles);
    let mut at = 0;
    let mut bar = 0..0;
    for (index, column) in layout.shown() {
        let width = column.screen_width;
        targets.push((
            parts::columns(titles, at, width),
            ClickTarget::Heading(index),
        ));
        if column.title.is_empty() {
            bar = at..at + width;
        }
        at += width + 1;
    }
    for (row, place) in visible.zip(body.rows()) {
        let selection = parts::selection(focused, true).filter(|_| row == sheet.scroll.cursor);
        parts::list_row(frame, place, layout.row(row), selection);
        // The bar is not selected with its row, because without colours a full bar would then look empty.
        let bar = parts::columns(place, bar.start, bar.len());
        frame.buffer_mut().set_style(bar, theme::UNSELECTED);
    }
    if let Some(row) = sheet.cursor_row() {
        let width = usize::from(area.width);
        let rows = usize::from(preview.height.saturating_sub(1));
        let name = text::printable(&sheet.full_name(row)).into_owned();
        let rule = "─".repeat(width);
        let lines = [rule].into_iter().chain(text::fold(&name, width, rows));
        let lines: Text = lines.map(|line| span(line, theme::FAINT)).collect();
        frame.render_widget(lines, preview);
    }
}

fn summary_line(sheet: &TableState, width: usize) -> Line<'static> {
    let index = &sheet.source.indexed.index;
    let mut right = Vec::new();
    if !sheet.filter.is_empty() {
        let filter = text::truncate(&sheet.filter, 30);
        right.push(span(format!("/{filter}"), theme::WARNING));
    }
    if !index.is_complete() {
        let (done, total) = index.progress;
        let percent = text::percent(done, total);
        right.push(span(format!(" reading {percent} "), theme::FAINT));
        right.push(span(text::bar(done, total, 10), theme::ACCENT));
    }
    parts::spread(vec![span(sheet.summary(), theme::STRONG)], right, width)
}

fn empty_message(sheet: &TableState) -> Placeholder {
    if let OpcodeMatches::Missing(why) = &sheet.source.opcode_matches {
        return Placeholder::new("Looking for instructions", why);
    }
    let is_checking = matches!(sheet.source.gpu_check, Some(Err(_)));
    if !sheet.source.indexed.index.is_complete() || is_checking {
        Placeholder::new("Reading…", "")
    } else if sheet.filter.is_empty() {
        let next = "The Overview lists the contents. For LTO-IR, the PTX tab runs the linker.";
        Placeholder::new("Nothing to list", next)
    } else {
        let next = "Press / to change the filter, or Esc to clear it.";
        Placeholder::new("Nothing matches", next)
    }
}

/// The columns of a table on the screen, fitted to a width.
pub(in crate::tui) struct ScreenTable<'a> {
    columns: Vec<TableColumn<'a>>,
    gap: usize,
}

impl<'a> ScreenTable<'a> {
    /// Gives the name column the width that the others leave. A dropped column gets width 0.
    pub fn new(mut columns: Vec<TableColumn<'a>>, total: usize, gap: usize) -> Self {
        let rest = |columns: &[TableColumn]| {
            let shown = columns.iter().filter(|column| column.screen_width > 0);
            total.saturating_sub(shown.map(|column| column.screen_width + gap).sum())
        };
        for rank in (1..=4).rev() {
            if rest(&columns) < MIN_NAME_WIDTH {
                for column in columns.iter_mut().filter(|column| column.rank == rank) {
                    column.screen_width = 0;
                }
            }
        }
        if let Some(name) = columns.iter().position(|column| column.is_name) {
            columns[name].screen_width = rest(&columns);
        }
        Self { columns, gap }
    }

    fn shown(&self) -> impl Iterator<Item = (usize, &TableColumn<'a>)> {
        let columns = self.columns.iter().enumerate();
        columns.filter(|(_, column)| column.screen_width > 0)
    }

    pub fn heading(&self) -> Line<'static> {
        self.shown()
            .map(|(_, column)| self.span(column, &column.title, theme::FAINT))
            .collect()
    }

    pub fn row(&self, row: usize) -> Line<'static> {
        let cells = self.shown().map(|(_, column)| {
            let cell = column.cell(row, column.screen_width);
            self.span(column, &cell, theme::style(column.role(row)))
        });
        cells.collect()
    }

    fn span(&self, column: &TableColumn, cell: &str, style: Style) -> Span<'static> {
        let mut text = String::new();
        column.align(cell, column.screen_width, &mut text);
        span(text + &" ".repeat(self.gap), style)
    }
}
