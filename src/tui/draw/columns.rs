//! The source with its PTX or SASS, and with both where both fit. Corresponding rows are tinted.

use std::collections::BTreeMap;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};

use super::code_row::{CodeRow, RowState};
use super::inline_stack;
use super::parts::{self, span};
use crate::engine::analysis::AnalyzedAccess;
use crate::listing::analysis::access_factor;
use crate::listing::side_by_side::{PTX, SASS, SOURCE};
use crate::listing::{Listing, SearchQuery, TextRole, TextSpan};
use crate::tui::target::ClickTarget;
use crate::tui::theme;
use crate::workbench::{Placeholder, SassNavigator, SideBySideState};

/// In a narrower pane the source goes above the code.
const TWO_COLUMN_WIDTH: u16 = 128;
const THREE_COLUMN_WIDTH: u16 = 190;
/// The rows that the source takes when it only says why it is missing.
const EMPTY_HEIGHT: u16 = 6;

/// The figures in the margin of a source. A kind that no line has gets no column.
struct SourceGutter<'a> {
    has_spills: bool,
    worst_accesses: BTreeMap<usize, &'a AnalyzedAccess>,
}

pub(super) fn draw(
    frame: &mut Frame,
    area: Rect,
    columns: &mut SideBySideState,
    reading: &SassNavigator,
    query: Option<&SearchQuery>,
    is_focused: bool,
    targets: &mut Vec<(Rect, ClickTarget)>,
) {
    columns.shows_both = area.width >= THREE_COLUMN_WIDTH;
    let layout = if columns.shows_both {
        Layout::horizontal([Fill(6), Fill(4), Fill(5)]).spacing(1)
    } else if area.width >= TWO_COLUMN_WIDTH {
        Layout::horizontal([Fill(1), Fill(1)]).spacing(1)
    } else {
        let source = columns.texts.column(SOURCE, columns.highlight.source);
        let needed = source.map_or(EMPTY_HEIGHT, |source| parts::cells(source.len() + 1));
        Layout::vertical([Length(needed.min(area.height / 2)), Fill(1)])
    };
    let texts = std::sync::Arc::clone(&columns.texts);
    let findings = reading.findings_in_source(columns);
    let gutter = SourceGutter {
        has_spills: texts.has_spills,
        worst_accesses: reading.worst_accesses(columns),
    };
    for (column, &area) in columns.visible().into_iter().zip(layout.split(area).iter()) {
        let [top, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        let listing = texts.column(column, columns.highlight.source);
        let labels = match column {
            SOURCE if listing.is_some() => gutter.labels(),
            SASS => "live ".to_owned(),
            _ => String::new(),
        };
        frame.render_widget(heading(columns, column, &labels, area.width.into()), top);
        let Some(listing) = listing else {
            let next = "Compile this function's input with -lineinfo, \
                        and keep its source where it was.";
            parts::empty_state(frame, body, &Placeholder::new("No source lines", next));
            continue;
        };
        let visible = columns.scrolls[column].full_window(listing.len(), body.height.into());
        targets.push((body, ClickTarget::Column(column, visible.clone())));
        let scroll = columns.scrolls[column];
        for (row, place) in visible.zip(body.rows()) {
            let is_related = columns.highlight.rows[column].binary_search(&row).is_ok();
            let mut code = CodeRow {
                gutter: listing.gutter(row),
                text: listing.spans(row, scroll.left + usize::from(body.width) + 1),
                notes: Vec::new(),
                has_finding: false,
                state: match column == columns.leader && row == scroll.cursor {
                    true => RowState::Cursor { is_focused },
                    false if is_related => RowState::Related,
                    false => RowState::Plain,
                },
                left: scroll.left,
                query,
            };
            if column == SOURCE {
                code.gutter = gutter.of_row(listing, row);
                code.notes.extend(findings.get(&row).cloned());
                code.has_finding = !code.notes.is_empty();
            } else if column == SASS {
                reading.apply_highlight(row, &mut code.text);
                code.notes = reading.notes_at(row);
                code.has_finding = reading.finding_code_at(row).is_some();
            }
            code.draw(frame, place);
        }
    }
}

fn heading(columns: &SideBySideState, column: usize, labels: &str, width: usize) -> Line<'static> {
    let is_leader = column == columns.leader;
    let style = if is_leader {
        theme::ACCENT
    } else {
        theme::STRONG
    };
    let mut spans = vec![span(labels, theme::FAINT)];
    match column {
        SOURCE => match columns.inline_stack() {
            Some(stack) => {
                let frames = inline_stack::spans(&stack, width.saturating_sub(labels.len() + 1));
                let lit = |it: Span<'static>| {
                    if it.style == theme::STRONG {
                        it.style(style)
                    } else {
                        it
                    }
                };
                spans.extend(frames.into_iter().map(lit));
            }
            None => spans.push(span("Source", style)),
        },
        PTX => spans.push(span(" PTX", style)),
        _ => spans.push(span("SASS", style)),
    }
    let swap = match column {
        _ if columns.shows_both => "",
        PTX => " v SASS ",
        SASS => " v PTX ",
        _ => "",
    };
    let rule = width.saturating_sub(parts::width_of(&spans) + 1 + swap.len());
    spans.push(span(format!(" {}", "─".repeat(rule)), theme::BORDER));
    spans.push(span(swap, theme::FAINT));
    Line::from(spans)
}

impl SourceGutter<'_> {
    fn labels(&self) -> String {
        let spills = if self.has_spills { " spill" } else { "" };
        let costs = if self.worst_accesses.is_empty() {
            ""
        } else {
            " cost"
        };
        format!("instr{spills}{costs}  ")
    }

    fn of_row(&self, listing: &Listing, row: usize) -> Vec<TextSpan> {
        let share = listing.share_of(row);
        let cell = |count: usize, width: usize| match count {
            0 => " ".repeat(width),
            _ => format!("{count:>width$}"),
        };
        let mut spans = vec![TextRole::Register.span(cell(share.instructions, 4))];
        if self.has_spills {
            spans.push(TextRole::Warning.span(cell(share.spill_bytes as usize, 6)));
        }
        if !self.worst_accesses.is_empty() {
            let worst = self.worst_accesses.get(&row).copied();
            let cost = worst.map_or(TextRole::Faint.span(""), access_factor);
            spans.push(cost.role.span(format!("{:>5}", cost.text)));
        }
        let digits = listing.len().to_string().len().max(2);
        spans.push(TextRole::Faint.span(format!("  {:>digits$} ", row + 1)));
        spans
    }
}
