//! Source, PTX and SASS side by side, with the lines that belong together lit.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::parts::{self, words};
use crate::listing::Role;
use crate::listing::side_by_side::{PTX, SASS, SOURCE};
use crate::tui::target::Target;
use crate::tui::theme;
use crate::workbench::Reading;
use crate::workbench::{Columns, Empty};

/// In a narrower pane the source goes above the other two.
const THREE_ABREAST: u16 = 132;

pub(super) fn draw(
    frame: &mut Frame,
    area: Rect,
    columns: &mut Columns,
    reading: &Reading,
    targets: &mut Vec<(Rect, Target)>,
) {
    let areas = if area.width >= THREE_ABREAST {
        Layout::horizontal([Fill(6), Fill(4), Fill(6)])
            .spacing(1)
            .areas(area)
    } else {
        let [source, code] = Layout::vertical([Fill(2), Fill(3)]).areas(area);
        let [ptx, sass] = Layout::horizontal([Fill(2), Fill(3)])
            .spacing(1)
            .areas(code);
        [source, ptx, sass]
    };
    let file = columns
        .texts
        .sources
        .get(columns.lit.source)
        .and_then(|(path, _)| path.file_name());
    let titles = [
        file.map_or("Source".into(), |name| name.to_string_lossy()),
        "PTX".into(),
        "SASS".into(),
    ];
    for column in [SOURCE, PTX, SASS] {
        let [heading, body] = Layout::vertical([Length(1), Fill(1)]).areas(areas[column]);
        let style = if column == columns.leader {
            theme::ACCENT
        } else {
            theme::FAINT
        };
        let rule = words("─".repeat(heading.width.into()), theme::FAINT);
        let gutter = ["instr spill ", "", "live "][column];
        let title = words(format!("{} ", titles[column]), style);
        frame.render_widget(
            Line::from(vec![words(gutter, theme::FAINT), title, rule]),
            heading,
        );
        let Some(listing) = columns.texts.column(column, columns.lit.source) else {
            let next = "Compile this function's input with -lineinfo, \
                        and keep its source where it was.";
            parts::empty_state(frame, body, &Empty::new("No source lines", next));
            continue;
        };
        let visible = columns.scrolls[column].window(listing.len(), body.height.into());
        targets.push((body, Target::Column(column, visible.clone())));
        for (line, row) in visible.enumerate() {
            let place = parts::row(body, line);

            let mut spans = listing.spans(row, body.width.into());
            if column == SASS {
                reading.light(row, &mut spans);
            }
            if column != SOURCE {
                spans
                    .iter_mut()
                    .for_each(|span| span.text = squeezed(&span.text));
            }
            let number = (column == SOURCE).then(|| Role::Faint.span(format!("{:>5} ", row + 1)));
            let text = theme::line(
                listing
                    .gutter(row)
                    .into_iter()
                    .chain(number)
                    .chain(spans)
                    .collect(),
            );
            frame.render_widget(&text, place);
            if column == SASS {
                let finding = reading.finding_at(row);
                let remark = finding.as_ref().or(listing.remark_at(row));
                parts::remarks(frame, place, text.width(), remark.into_iter());
            }
            if column == columns.leader && row == columns.scrolls[column].cursor {
                frame.buffer_mut().set_style(place, theme::SELECTED);
            } else if columns.lit.rows[column].binary_search(&row).is_ok() {
                frame
                    .buffer_mut()
                    .set_style(place, theme::SELECTED_ELSEWHERE);
            }
        }
    }
}

/// The room is too precious for indentation and aligned operands.
fn squeezed(text: &str) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    letters.dedup_by(|next, last| *next == ' ' && *last == ' ');
    letters.into_iter().collect()
}
