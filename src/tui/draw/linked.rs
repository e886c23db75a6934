//! The list of linked functions and their resource usage.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::parts::{self, span};
use crate::explain::KeptCall;
use crate::listing::{self, TextRole};
use crate::model::{FunctionSymbol, Metric, MetricVisibility, SuggestedFix, instances, name, text};
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{FunctionListRow, Placeholder};

/// The pane's title and its gaps take this many of the columns that the headings share with it.
const TITLE_WIDTH: usize = 9;
/// The list widens for an instance's arguments, if its whole name is no longer than this.
const MAX_INSTANCE_WIDTH: usize = 28;

/// Returns the width of the names, and of the metrics that are always shown.
fn table_width(app: &TuiApp) -> usize {
    let metrics = Metric::within(MetricVisibility::Brief).filter(|it| is_essential(app, it));
    names_width(app) + metrics.map(|metric| width_of(&metric)).sum::<usize>()
}

/// Returns the width of the widest row, which may be one that says why a call was kept.
pub(super) fn needed_width(app: &TuiApp) -> usize {
    let calls = app
        .workbench
        .link()
        .last_good()
        .into_iter()
        .flat_map(|it| &it.kept_calls);
    let calls = calls
        .take(parts::MEASURED_ROWS)
        .map(|call| describe_call(call, parts::AMPLE_WIDTH));
    calls
        .map(|line| parts::needed_width(&line))
        .fold(table_width(app), usize::max)
}

fn names_width(app: &TuiApp) -> usize {
    let functions = app.workbench.functions();
    let widths = functions
        .rows()
        .iter()
        .take(parts::MEASURED_ROWS)
        .map(|row| match row {
            &FunctionListRow::Function(index) => {
                let symbol = &functions.all()[index].name;
                let instance = name::without_casts(&name::without_parameters(symbol));
                match instance.contains('<') && instance.width() <= MAX_INSTANCE_WIDTH {
                    true => instance.width() + 1,
                    false => name::identifier(symbol).width(),
                }
            }
            FunctionListRow::Instance(_, _, arguments) => arguments.width() + 2,
            _ => 0,
        });
    widths.fold(TITLE_WIDTH, usize::max) + 2
}

/// Returns true for the registers, and for spills if any function has some. A source that is being
/// tuned always has the spills, so that its list keeps its shape when a save removes the last one.
fn is_essential(app: &TuiApp, metric: &Metric) -> bool {
    let is_compile = app.workbench.session().is_compile();
    metric.key == "registers"
        || metric.warns_if_nonzero() && (is_compile || is_ever_used(app, metric))
}

fn is_ever_used(app: &TuiApp, metric: &Metric) -> bool {
    let mut functions = app.workbench.functions().all().iter();
    functions.any(|function| (metric.of)(&function.resources) > Some(0))
}

/// Returns the metrics that fit beside the names. The viewer's border shows all of them anyway.
fn metric_columns(app: &TuiApp, width: usize) -> Vec<Metric> {
    let mut room = width.saturating_sub(table_width(app));
    let mut columns = Vec::new();
    for metric in Metric::within(MetricVisibility::Brief) {
        if is_essential(app, &metric) {
            columns.push(metric);
        } else if let Some(rest) = room.checked_sub(width_of(&metric))
            && is_ever_used(app, &metric)
        {
            room = rest;
            columns.push(metric);
        }
    }
    columns
}

pub(super) fn draw(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let focused = app.focus == Pane::Linked;
    let is_stale = app.workbench.link().is_stale();
    let columns = metric_columns(app, usize::from(area.width).saturating_sub(4));
    let titles: String = columns
        .iter()
        .map(|metric| format!("{:>1$}", metric.heading, width_of(metric)))
        .collect();
    let title = match (is_stale, app.workbench.session().is_compile()) {
        (true, _) => "Stale",
        (_, true) => "Kernels",
        _ => "Linked",
    };
    let mut block = parts::pane(title, focused);
    let len = app.workbench.functions().rows().len();
    if len > 0 {
        block = block.title(Line::from(span(format!(" {titles} "), theme::FAINT)).right_aligned());
    }
    let inner = block.inner(area);
    frame.render_widget(block, area);
    app.targets.push((area, ClickTarget::Pane(Pane::Linked)));
    if len == 0 {
        return parts::empty_state(frame, inner, &empty_message(app));
    }

    let visible = app.workbench.functions_mut().window(inner.height.into());
    parts::scrollbar(frame, area, &visible, len);
    app.targets
        .push((inner, ClickTarget::Rows(Pane::Linked, visible.clone())));
    let workbench = &app.workbench;
    let selection = parts::selection(focused, workbench.viewer().shows_link());
    let functions = workbench.functions();
    let width = usize::from(inner.width);
    for (index, place) in visible.zip(inner.rows()) {
        let row = &functions.rows()[index];
        let function = &functions.all()[row.function()];
        // A preview covers only the selected kernel, so the others are stale.
        let is_previewed = functions
            .selected()
            .is_some_and(|it| it.name == function.name);
        let is_stale = is_stale || (workbench.link().preview().is_some() && !is_previewed);
        let row = match row {
            FunctionListRow::Function(_) => describe(function, None, &columns, width, is_stale),
            FunctionListRow::Instance(_, number, arguments) => describe(
                function,
                Some((*number, arguments)),
                &columns,
                width,
                is_stale,
            ),
            FunctionListRow::TemplateHeading(_, shared) => {
                span(text::truncate(shared, width), name_style(is_stale, true)).into()
            }
            FunctionListRow::Change(_, spans) => describe_change(spans, width),
            &FunctionListRow::Call(_, call) => {
                let output = workbench.link().last_good();
                let call = output.and_then(|output| output.kept_calls.get(call));
                call.map_or_else(Line::default, |call| describe_call(call, width))
            }
        };
        let selection = selection.filter(|_| index == functions.cursor());
        parts::list_row(frame, place, row, selection);
    }
}

/// Returns the width of a metric's column, including the gap before it. Byte counts get five digits.
fn width_of(metric: &Metric) -> usize {
    match metric.label.1 {
        "" => metric.heading.len(),
        _ => metric.heading.len().max(5) + 1,
    }
}

fn empty_message(app: &TuiApp) -> Placeholder {
    let link = app.workbench.link();
    let is_compile = app.workbench.session().is_compile();
    let is_busy = link.is_busy() || app.workbench.is_starting();
    let (what, next) = match link.latest() {
        _ if is_busy && is_compile => ("Compiling…", ""),
        Some(_)
            if matches!(
                app.workbench.available_fix(),
                Some((_, SuggestedFix::Instantiate(_)))
            ) =>
        {
            ("No kernel instantiated", "Press I to instantiate one.")
        }
        Some(output) if is_compile && output.is_successful() => {
            ("No kernels", "This source has none.")
        }
        _ if is_compile => ("Not compiled", "Press r, or save a file, to compile."),
        _ if is_busy => ("Linking…", ""),
        Some(output) if output.is_successful() => ("No functions", "Add a kernel to the set."),
        Some(output) if output.has_failed_to_compile() => {
            ("The compile failed", "See the problems below.")
        }
        Some(_) => ("The link failed", "See the problems below."),
        None if link.start_error().is_some() => ("No linker", "See the problems below."),
        None => ("Not linked", "Press r to link."),
    };
    Placeholder::new(what, next)
}

/// Formats the changed metrics. One that does not fit is left out, since a truncated number would mislead.
fn describe_change(deltas: &[listing::TextSpan], width: usize) -> Line<'static> {
    let mut line = theme::line([&[TextRole::Faint.span("  Δ ")], deltas].concat());
    if line.to_string().trim_end().width() > width {
        line.spans[0].content = "Δ ".into();
    }
    let whole = line.spans.len();
    while line.spans.len() > 2 && line.to_string().trim_end().width() > width {
        line.spans.pop();
    }
    if line.spans.len() < whole {
        line.push_span(span("…", theme::FAINT));
    }
    line
}

fn describe_call(call: &KeptCall, width: usize) -> Line<'static> {
    let why = call.reason.describe();
    let callee = call.callee.as_deref();
    let callee = callee.map_or_else(|| "a pointer".to_owned(), name::without_parameters);
    let callee = name::shorten(&callee, width.saturating_sub(why.len() + 10).max(10));
    let spans = vec![
        span("  calls ", theme::FAINT),
        span(format!("{callee}: "), theme::PLAIN),
        span(why, theme::WARNING),
    ];
    parts::spread(spans, Vec::new(), width)
}

/// Formats a function's row. For a template instance, `instance` has its number in the family and
/// the arguments that distinguish it.
fn describe(
    function: &FunctionSymbol,
    instance: Option<(usize, &str)>,
    columns: &[Metric],
    width: usize,
    is_stale: bool,
) -> Line<'static> {
    let cell = |metric: &Metric| {
        let value = (metric.of)(&function.resources);
        let width = width_of(metric);
        let style = match value {
            Some(1..) if metric.warns_if_nonzero() => theme::ERROR,
            Some(1..) if !is_stale => theme::PLAIN,
            _ => theme::FAINT,
        };
        let shown = value.map(|value| match value {
            ..100_000 => value.to_string(),
            _ => format!("{}K", value / 1000),
        });
        span(format!("{:>width$}", text::or_dash(shown)), style)
    };
    let cells: Vec<Span> = columns.iter().map(cell).collect();

    let room = width.saturating_sub(parts::width_of(&cells) + 1);
    let whole = name::demangle(&function.name);
    let readable = if whole.len() <= room {
        whole
    } else {
        name::without_casts(&name::without_parameters(&function.name))
    };
    let label = match instance {
        Some((number, arguments)) => {
            "  ".to_owned() + &instances::fit_arguments(arguments, number, room.saturating_sub(2))
        }
        None => name::shorten(&readable, room),
    };
    let style = name_style(is_stale, function.kernel && instance.is_none());
    parts::spread(vec![span(label, style)], cells, width)
}

fn name_style(is_stale: bool, is_strong: bool) -> Style {
    match (is_stale, is_strong) {
        (true, _) => theme::FAINT,
        (false, true) => theme::STRONG,
        (false, false) => theme::PLAIN,
    }
}
