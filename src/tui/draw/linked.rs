//! The linked functions with what they use.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::parts::{self, words};
use crate::explain::KeptCall;
use crate::listing::{self, Role};
use crate::model::{Function, name, text};
use crate::tui::app::{App, Pane};
use crate::tui::mouse::Target;
use crate::tui::theme;
use crate::workbench::{Empty, LinkedRow, Subject};

const COLUMNS: [(&str, usize); 5] = [
    ("regs", 4),
    ("stack", 6),
    ("spill", 6),
    ("smem", 6),
    ("code", 7),
];

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let focused = app.focus == Pane::Linked;
    let is_stale = app.workbench.link.is_stale();
    let titles: String = COLUMNS
        .iter()
        .map(|(title, width)| format!("{title:>width$}"))
        .collect();
    let mut block = parts::pane(if is_stale { "Stale" } else { "Linked" }, focused);
    let len = app.workbench.linked_rows.len();
    if len > 0 {
        block = block.title(Line::from(words(format!(" {titles} "), theme::FAINT)).right_aligned());
    }
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, Target::Pane(Pane::Linked)));
    if len == 0 {
        return parts::empty_state(frame, inner, &nothing_linked(app));
    }

    let visible = app.workbench.linked.window(len, inner.height.into());
    parts::scrollbar(frame, area, &visible, len);
    app.targets
        .push((inner, Target::Rows(Pane::Linked, visible.clone())));
    let workbench = &app.workbench;
    let selection = parts::selection(focused, workbench.viewer.subject == Subject::Link);
    for (line, index) in visible.enumerate() {
        let row = match &workbench.linked_rows[index] {
            &LinkedRow::Function(function) => describe(
                &workbench.linked_functions()[function],
                inner.width.into(),
                is_stale,
            ),
            LinkedRow::Change(_, spans) => describe_change(spans, inner.width.into()),
            &LinkedRow::Call(_, call) => {
                let call = workbench
                    .link
                    .last_good()
                    .and_then(|report| report.kept_calls.get(call));
                call.map(|call| describe_call(call, inner.width.into()))
                    .unwrap_or_default()
            }
        };
        let selection = selection.filter(|_| index == workbench.linked.cursor);
        parts::list_row(frame, parts::row(inner, line), row, selection);
    }
}

fn nothing_linked(app: &App) -> Empty {
    let link = &app.workbench.link;
    let (what, next) = match link.latest() {
        _ if app.is_animated() => ("Linking…", ""),
        Some(report) if report.linked() => ("No functions", "Add a kernel to the set."),
        Some(_) => ("The link failed", "See the problems below."),
        None if link.obstacle().is_some() => ("No linker", "See the problems below."),
        None => ("Not linked", "Press r to link."),
    };
    Empty::new(what, next)
}

/// Leaves out whole figures, since one that is cut would read as another number.
fn describe_change(figures: &[listing::Span], width: usize) -> Line<'static> {
    let mut line = theme::line([&[Role::Faint.span("  Δ ")], figures].concat());
    while line.spans.len() > 2 && line.to_string().trim_end().chars().count() > width {
        line.spans.pop();
    }
    line
}

fn describe_call(call: &KeptCall, width: usize) -> Line<'static> {
    let why = call.reason.in_words();
    let callee = call
        .callee
        .as_deref()
        .map_or_else(|| "a pointer".to_owned(), name::without_parameters);
    let callee = name::shorten(&callee, width.saturating_sub(why.len() + 10).max(10));
    let spans = vec![
        words("  calls ", theme::FAINT),
        words(format!("{callee}: "), theme::PLAIN),
        words(why, theme::WARNING),
    ];
    parts::spread(spans, Vec::new(), width)
}

fn describe(function: &Function, width: usize, is_stale: bool) -> Line<'static> {
    let resources = &function.resources;
    let spilled = resources.spills.map(|spills| spills.stores);
    let figures = [
        resources.registers,
        resources.stack,
        spilled,
        resources.shared,
        resources.code_size,
    ];
    let cell = |(figure, (title, width)): (Option<u32>, (&str, usize))| {
        let style = match figure {
            Some(1..) if title == "spill" => theme::ERROR,
            Some(1..) if !is_stale => theme::PLAIN,
            _ => theme::FAINT,
        };
        let shown = figure.map(|value| match value {
            ..100_000 => value.to_string(),
            _ => format!("{}K", value / 1000),
        });
        words(format!("{:>width$}", text::figure(shown)), style)
    };
    let cells: Vec<Span> = figures.into_iter().zip(COLUMNS).map(cell).collect();

    let room = width.saturating_sub(parts::width_of(&cells) + 1);
    let whole = name::demangle(&function.name);
    let readable = if whole.len() <= room {
        whole
    } else {
        name::without_parameters(&function.name)
    };
    let style = match (is_stale, function.kernel) {
        (true, _) => theme::FAINT,
        (false, true) => theme::STRONG,
        (false, false) => theme::PLAIN,
    };
    parts::spread(
        vec![words(name::shorten(&readable, room), style)],
        cells,
        width,
    )
}
