//! The list of diagnostics. Warnings and notes take a row each, until the pane has the focus.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::parts::{self, span};
use crate::listing::{TextPage, TextRole, TextSpan};
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};
use crate::tui::app::TuiApp;
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;

/// Without the focus or an error, the pane has a row for every this many of the window, up to three.
const ROWS_PER_BRIEF_ROW: u16 = 12;

/// The visible lines of the pane, each with the index of its diagnostic.
#[derive(Default)]
pub(super) struct ProblemsPane {
    lines: Vec<(usize, Vec<TextSpan>)>,
    is_truncated: bool,
}

impl ProblemsPane {
    pub fn lay_out(app: &mut TuiApp, body: Rect) -> Self {
        let focused = app.focus == Pane::Problems;
        let fixable = app.workbench.available_fix().map(|(place, _)| place);
        let problems = app.workbench.problems().list();
        // The diagnostics get more room when the viewer has nothing to show.
        let has_room = focused || app.workbench.viewer().placeholder().is_some();
        let tenths = if has_room { 6 } else { 3 };
        let share = body.height * tenths / 10;
        let has_error = problems.iter().any(|it| it.severity == Severity::Error);
        // Without a link, a command's problems are all that there is to read.
        let is_brief = !has_room
            && !has_error
            && (app.workbench.files().has_link() || app.workbench.command().is_none());
        let max_lines = usize::from(match is_brief {
            true => (body.height / ROWS_PER_BRIEF_ROW).clamp(1, 3),
            false => share.max(3) - 2,
        });
        let width = usize::from(body.width.saturating_sub(4));
        let cursor = app.workbench.problems().cursor();
        let lines_of = |index: usize| {
            let is_expanded = has_room && (index == cursor || !focused);
            let is_next_fix = fixable == Some(index);
            let lines = match is_brief {
                true => {
                    let mut rows = vec![one_row(&problems[index], is_next_fix, width)];
                    let has_spare_row = index == 0 && problems.len() < max_lines;
                    rows.extend(problems[index].help.as_ref().filter(|_| has_spare_row).map(
                        |help| {
                            let help =
                                text::truncate(&text::printable(help), width.saturating_sub(8));
                            vec![TextRole::Good.span("  help: "), TextRole::Plain.span(help)]
                        },
                    ));
                    rows
                }
                false => describe(&problems[index], is_expanded, is_next_fix, width),
            };
            lines.into_iter().map(move |line| (index, line))
        };

        // The list starts at the earliest diagnostic that still leaves the selected one fully visible.
        let mut used = 0;
        let above = (0..problems.len().min(cursor + 1))
            .rev()
            .take_while(|&index| {
                used += lines_of(index).count();
                used <= max_lines
            });
        let first = above.last().unwrap_or(cursor);
        let mut all = (first..problems.len()).flat_map(lines_of);
        let lines: Vec<_> = all.by_ref().take(max_lines).collect();
        let is_truncated = is_brief || all.next().is_some();
        Self {
            lines,
            is_truncated,
        }
    }

    pub fn height(&self) -> u16 {
        match self.lines.len() {
            0 => 0,
            lines => lines as u16 + 2,
        }
    }

    pub fn draw(self, frame: &mut Frame, area: Rect, app: &mut TuiApp) {
        let (Some(&(first, _)), Some(&(last, _))) = (self.lines.first(), self.lines.last()) else {
            return;
        };
        let focused = app.focus == Pane::Problems;
        let count = app.workbench.problems().list().len();
        let cursor = app.workbench.problems().cursor();
        let mut block = parts::pane("Problems", focused);
        if last - first + 1 < count {
            let range = format!(" {}-{} of {count} ", first + 1, last + 1);
            block = block.title_bottom(Line::from(span(range, theme::FAINT)).right_aligned());
        }
        if self.is_truncated && !focused {
            block = block.title_bottom(span(" Shift-Tab for more ", theme::FAINT));
        }
        let inner = block.inner(area);
        frame.render_widget(block, area);
        app.targets.push((area, ClickTarget::Pane(Pane::Problems)));
        let mut previous = None;
        for (line, (index, spans)) in self.lines.into_iter().enumerate() {
            let is_head = previous.replace(index) != Some(index);
            let selection = (focused && is_head && index == cursor).then_some(theme::SELECTED);
            let place = parts::row(inner, line);
            parts::list_row(frame, place, theme::line(spans), selection);
            app.targets
                .push((place, ClickTarget::Item(Pane::Problems, index)));
        }
    }
}

fn one_row(problem: &Diagnostic, is_next_fix: bool, width: usize) -> Vec<TextSpan> {
    let head = format!("{}[{}] ", problem.severity.slug(), problem.code.slug());
    let fix = if is_next_fix { "  press f to fix" } else { "" };
    let room = width.saturating_sub(head.len() + fix.len());
    let place = problem.location.as_ref().map(|location| {
        let file = location.path.file_name().unwrap_or_default().display();
        format!("{file}:{}: ", location.line)
    });
    let message = place.unwrap_or_default() + &problem.message;
    vec![
        theme::severity_role(problem.severity).span(head),
        TextRole::Plain.span(text::truncate(&text::printable(&message), room)),
        TextRole::Heading.span(fix),
    ]
}

fn describe(
    problem: &Diagnostic,
    is_expanded: bool,
    is_next_fix: bool,
    width: usize,
) -> Vec<Vec<TextSpan>> {
    let head = format!("{}[{}]", problem.severity.slug(), problem.code.slug());

    let mut page = TextPage::new(width);
    let role = theme::severity_role(problem.severity);
    page.run_in(role.span(head), &problem.message_with_location());
    if let Some(text) = problem.location.as_ref().and_then(|at| at.text.as_ref()) {
        let text = text::truncate(text.trim(), if is_expanded { 4 * width } else { width });
        page.hanging(TextRole::Faint.span("      │ "), TextRole::Plain, &text);
    }
    for note in problem.notes.iter().filter(|_| is_expanded) {
        page.hanging(TextRole::Faint.span("  note: "), TextRole::Faint, note);
    }
    if let Some(help) = &problem.help
        && (is_expanded || problem.code != DiagnosticCode::SourceCompileError)
    {
        page.hanging(TextRole::Good.span("  help: "), TextRole::Plain, help);
    }
    if let Some(fix) = problem.fix.as_ref().filter(|_| is_next_fix) {
        let lead = TextRole::Heading.span("  press f");
        page.hanging(lead, TextRole::Plain, &format!(" to {fix}"));
    }
    page.into_lines()
}
