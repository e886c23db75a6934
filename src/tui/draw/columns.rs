//! Source, PTX and SASS side by side, with corresponding lines highlighted.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::parts::{self, span};
use crate::listing::TextRole;
use crate::listing::analysis::access_factor;
use crate::listing::side_by_side::{PTX, SASS, SOURCE};
use crate::tui::target::ClickTarget;
use crate::tui::theme;
use crate::workbench::{Placeholder, SassNavigator, SideBySideState};

/// The minimum width for three columns. In a narrower pane the source goes above the other two.
const THREE_COLUMN_WIDTH: u16 = 132;

pub(super) fn draw(
    frame: &mut Frame,
    area: Rect,
    columns: &mut SideBySideState,
    reading: &SassNavigator,
    targets: &mut Vec<(Rect, ClickTarget)>,
) {
    let areas = if area.width >= THREE_COLUMN_WIDTH {
        let layout = Layout::horizontal([Fill(5), Fill(4), Fill(7)]);
        layout.spacing(1).areas(area)
    } else {
        let [source, code] = Layout::vertical([Fill(2), Fill(3)]).areas(area);
        let layout = Layout::horizontal([Fill(1), Fill(2)]);
        let [ptx, sass] = layout.spacing(1).areas(code);
        [source, ptx, sass]
    };
    let source = columns.texts.sources.get(columns.highlight.source);
    let file = source.and_then(|(path, _)| path.file_name());
    let file = file.map_or("Source".into(), |name| name.to_string_lossy());
    let titles = [&*file, "PTX", "SASS"];
    let worst_accesses = reading.worst_accesses(columns);
    for column in [SOURCE, PTX, SASS] {
        let [heading, body] = Layout::vertical([Length(1), Fill(1)]).areas(areas[column]);
        let style = if column == columns.leader {
            theme::ACCENT
        } else {
            theme::FAINT
        };
        let rule = span("─".repeat(heading.width.into()), theme::FAINT);
        let gutter = ["instr spill cost ", "", "live "][column];
        let title = span(format!("{} ", titles[column]), style);
        let line = Line::from(vec![span(gutter, theme::FAINT), title, rule]);
        frame.render_widget(line, heading);
        let Some(listing) = columns.texts.column(column, columns.highlight.source) else {
            let next = "Compile this function's input with -lineinfo, \
                        and keep its source where it was.";
            parts::empty_state(frame, body, &Placeholder::new("No source lines", next));
            continue;
        };
        let visible = columns.scrolls[column].window(listing.len(), body.height.into());
        targets.push((body, ClickTarget::Column(column, visible.clone())));
        for (row, place) in visible.zip(body.rows()) {
            let mut spans = listing.spans(row, body.width.into());
            if column == SASS {
                reading.apply_highlight(row, &mut spans);
            }
            if column == SOURCE {
                spans.insert(0, TextRole::Faint.span(format!("{:>5} ", row + 1)));
                let worst = worst_accesses.get(&row).copied();
                let cost = worst.map_or(TextRole::Faint.span(""), access_factor);
                spans.insert(0, cost.role.span(format!("{:>6}", cost.text)));
            } else {
                for span in &mut spans {
                    span.text = collapse_spaces(&span.text);
                }
            }
            let text = theme::line([listing.gutter(row), spans].concat());
            frame.render_widget(&text, place);
            if column == SASS {
                parts::notes(frame, place, text.width(), &reading.notes_at(row));
            }
            let is_cursor = column == columns.leader && row == columns.scrolls[column].cursor;
            let is_related = columns.highlight.rows[column].binary_search(&row).is_ok();
            if let Some(style) = parts::selection(is_cursor, is_related) {
                frame.buffer_mut().set_style(place, style);
            }
        }
    }
}

/// Collapses runs of spaces, since the columns are too narrow for indentation and aligned operands.
fn collapse_spaces(text: &str) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    letters.dedup_by(|next, last| *next == ' ' && *last == ' ');
    letters.into_iter().collect()
}
