//! A table in the viewer: a summary, headings, rows, and the selected row's whole name.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::text::Text;
use unicode_width::UnicodeWidthStr;

use super::parts::{self, words};
use crate::model::text;
use crate::tui::target::{Pane, Target};
use crate::tui::theme;
use crate::workbench::Answer;
use crate::workbench::{Empty, Heading, Sheet};

/// Other columns give way before the names get narrower than this.
const NARROWEST_NAME: usize = 34;

pub(super) fn draw(
    frame: &mut Frame,
    (pane, area): (Rect, Rect),
    sheet: &mut Sheet,
    focused: bool,
    targets: &mut Vec<(Rect, Target)>,
) {
    let preview_height = match area.height {
        40.. => 5,
        16.. => 3,
        _ => 0,
    };
    let [summary, titles, body, preview] =
        Layout::vertical([Length(1), Length(1), Fill(1), Length(preview_height)]).areas(area);
    frame.render_widget(summary_line(sheet, area.width.into()), summary);
    if sheet.table.len() == 0 {
        return parts::empty_state(frame, body, &nothing(sheet));
    }

    let headings = sheet.table.headings();
    let widths = widths(&headings, area.width.into());
    let (mut at, mut bar) = (0, 0..0);
    for (column, heading) in headings
        .iter()
        .enumerate()
        .filter(|&(column, _)| widths[column] > 0)
    {
        let place = parts::columns(titles, at, widths[column]);
        frame.render_widget(
            words(fit(&heading.title, widths[column], heading), theme::FAINT),
            place,
        );
        targets.push((place, Target::Heading(column)));
        if heading.title.is_empty() {
            bar = at..at + widths[column];
        }
        at += widths[column] + 1;
    }

    let visible = sheet.scroll.window(sheet.table.len(), body.height.into());
    parts::scrollbar(frame, pane, &visible, sheet.table.len());
    targets.push((body, Target::Rows(Pane::Viewer, visible.clone())));
    for (line, row) in visible.enumerate() {
        let cells = sheet
            .table
            .cells(&sheet.source, row, widths[0])
            .into_iter()
            .zip(&headings)
            .zip(&widths);
        let spans = (cells.filter(|(_, width)| **width > 0)).map(|((cell, heading), &width)| {
            words(
                fit(&cell.text, width, heading) + " ",
                theme::style(cell.role),
            )
        });
        let selection = parts::selection(focused, true).filter(|_| row == sheet.scroll.cursor);
        let place = parts::row(body, line);
        parts::list_row(frame, place, spans.collect(), selection);
        // Reversed with its row, a full bar would look empty.
        let bar = parts::columns(place, bar.start, bar.len());
        frame.buffer_mut().set_style(bar, theme::UNSELECTED);
    }
    if let Some(row) = sheet.cursor_row() {
        let (width, rows) = (
            usize::from(area.width),
            usize::from(preview.height.saturating_sub(1)),
        );
        let name = text::printable(&sheet.table.whole_name(&sheet.source, row)).into_owned();
        let rule = "─".repeat(width);
        let lines = [rule].into_iter().chain(text::fold(&name, width, rows));
        frame.render_widget(
            Text::from_iter(lines.map(|line| words(line, theme::FAINT))),
            preview,
        );
    }
}

fn summary_line(sheet: &Sheet, width: usize) -> Line<'static> {
    let index = &sheet.source.indexed.index;
    let mut right = Vec::new();
    if !sheet.filter.is_empty() {
        right.push(words(
            format!("/{}", text::truncate(&sheet.filter, 30)),
            theme::WARNING,
        ));
    }
    if !index.is_complete() {
        let (done, total) = index.progress;
        right.push(words(
            format!(" reading {} ", text::percent(done, total)),
            theme::FAINT,
        ));
        right.push(words(text::bar(done, total, 10), theme::ACCENT));
    }
    parts::spread(
        vec![words(sheet.table.summary(&sheet.source), theme::STRONG)],
        right,
        width,
    )
}

fn nothing(sheet: &Sheet) -> Empty {
    if let Answer::Missing(why) = &sheet.source.answer {
        return Empty::new("Looking for instructions", why);
    }
    let (what, next) = match (
        sheet.source.indexed.index.is_complete(),
        sheet.filter.is_empty(),
    ) {
        (false, _) => ("Reading…", ""),
        (true, false) => (
            "Nothing matches",
            "Press / to change the words, or Esc to clear them.",
        ),
        (true, true) => (
            "Nothing to list",
            "The Overview shows what is here. For LTO-IR, the PTX tab asks the linker.",
        ),
    };
    Empty::new(what, next)
}

/// 0 for a column that is left out. The first takes the rest.
fn widths(headings: &[Heading], total: usize) -> Vec<usize> {
    let mut widths: Vec<usize> = headings.iter().map(|heading| heading.width).collect();
    let rest = |widths: &[usize]| {
        total.saturating_sub(widths.iter().filter(|&&w| w > 0).map(|w| w + 1).sum())
    };
    for rank in (1..=4).rev() {
        if rest(&widths) < NARROWEST_NAME {
            let dropped = widths
                .iter_mut()
                .zip(headings)
                .filter(|(_, heading)| heading.rank == rank);
            dropped.for_each(|(width, _)| *width = 0);
        }
    }
    widths[0] = rest(&widths);
    widths
}

fn fit(cell: &str, width: usize, heading: &Heading) -> String {
    let cell = text::truncate(&text::printable(cell), width);
    let padding = " ".repeat(width.saturating_sub(cell.width()));
    if heading.is_figure {
        padding + &cell
    } else {
        cell + &padding
    }
}
