//! The header, which shows the link's settings and state, and the footer, which shows key hints.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::parts::{self, span};
use crate::engine::{MismatchCause, ObjectComparison, ObjectVerdict};
use crate::model::options::{COMPILER_OPTIONS, FATSCOPE_OPTIONS, LINKER_OPTIONS};
use crate::model::{Backend, Severity, text};
use crate::project::ProjectChoice;
use crate::tui::app::TuiApp;
use crate::tui::keys::{self, HintScope, UserAction};
use crate::tui::target::{ClickTarget, Pane};
use crate::tui::theme;
use crate::workbench::{CommandState, TypedCommand, ViewerSubject, ViewerTab, Workbench};

const SEPARATOR: &str = " · ";

/// One item of the header. A narrow window drops the items of higher rank first.
struct HeaderItem {
    text: String,
    style: Style,
    rank: u8,
    action: Option<UserAction>,
}

fn item(rank: u8, style: Style, text: impl Into<String>) -> HeaderItem {
    HeaderItem {
        text: text.into(),
        style,
        rank,
        action: None,
    }
}

impl HeaderItem {
    fn on_click(mut self, action: UserAction) -> Self {
        self.action = Some(action);
        self
    }
}

pub(super) fn header(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    let mut groups = [Vec::new(), settings(&app.workbench), state(app)];
    if area.width >= parts::TWO_COLUMN_WIDTH {
        groups[0].push(item(4, theme::ACCENT, "fatscope"));
    }
    let width_of = |group: &[HeaderItem]| -> usize {
        let widths = group.iter().map(|item| item.text.width());
        widths.map(|width| width + SEPARATOR.width()).sum()
    };
    for rank in (1..=6).rev() {
        if groups.iter().map(|group| width_of(group)).sum::<usize>() > usize::from(area.width) + 1 {
            for group in &mut groups {
                group.retain(|item| item.rank < rank);
            }
        }
    }
    let right = (usize::from(area.width) + 2).saturating_sub(width_of(&groups[2]));
    let starts = [1, 1 + width_of(&groups[0]), right];
    let room = (right + 1).saturating_sub(starts[1] + width_of(&groups[1]));
    for (group, mut at) in groups.into_iter().zip(starts) {
        for (index, item) in group.into_iter().enumerate() {
            if index > 0 {
                frame.render_widget(span(SEPARATOR, theme::FAINT), parts::columns(area, at, 3));
                at += SEPARATOR.width();
            }
            let place = parts::columns(area, at, item.text.width());
            if let Some(action) = item.action {
                app.targets.push((place, ClickTarget::Action(action)));
            }
            frame.render_widget(span(&item.text, item.style), place);
            at += item.text.width();
        }
    }
    // Other background work is shown in the gap before the link's state, so that no item moves.
    let workbench = &app.workbench;
    let has_spinner = workbench.link().is_busy()
        || workbench.is_starting()
        || workbench.command().is_some_and(TypedCommand::is_busy);
    if let Some(activity) = workbench.activity().filter(|_| !has_spinner) {
        let mut label = format!("{} {activity}{SEPARATOR}", parts::spinner(app.started));
        if label.width() > room {
            label = format!("{} ", parts::spinner(app.started));
        }
        let place = parts::columns(area, right.saturating_sub(label.width()), label.width());
        frame.render_widget(span(label, theme::ACCENT), place);
    }
}

fn settings(workbench: &Workbench) -> Vec<HeaderItem> {
    let mut items = Vec::new();
    let session = workbench.session();
    let latest = workbench.link().latest();
    if let Some(name) = session.set_file().and_then(|path| path.file_name()) {
        let mut name = name.display().to_string();
        if workbench.has_unsaved_edits() {
            name.push('*');
        }
        items.push(item(4, theme::STRONG, name).on_click(UserAction::Save));
    }
    if let Some(command) = workbench.command() {
        let line = text::truncate(&text::printable(&command.line()), 32);
        let rank = if workbench.files().has_link() { 4 } else { 1 };
        items.push(item(rank, theme::STRONG, line).on_click(UserAction::Relink));
    } else if let Some(open) = workbench.project() {
        let place = if open.project().is_pasted() {
            "pasted command".to_owned()
        } else if let Some(program) = &open.project().captured_program {
            format!("captured {}", text::printable(program))
        } else {
            open.project().path.display().to_string()
        };
        items.push(item(2, theme::STRONG, text::truncate_start(&place, 32)));
    }
    if let Some(open) = workbench.project() {
        if let Some(name) = &open.project().configuration {
            items.push(item(3, theme::PLAIN, name));
        }
        let target = open.chosen().map_or("", ProjectChoice::target);
        if !target.is_empty() {
            items.push(item(5, theme::PLAIN, text::truncate(target, 24)));
        }
    }
    if let Some(output) = latest {
        let arch = match session.set().arch {
            _ if output.build_targets().is_some() => output.arch.to_string(),
            Some(arch) => arch.to_string(),
            None => format!("{} (auto)", output.arch),
        };
        items.push(item(0, theme::STRONG, arch).on_click(UserAction::Architecture));
        let lto = if output.request.set.recorded.is_some() && output.is_compile() {
            item(1, theme::PLAIN, "a recorded compile")
        } else if let Some(mode) = output.mode().filter(|_| !output.is_lto()) {
            item(1, theme::PLAIN, mode.label())
        } else if output.is_lto() {
            item(1, theme::GOOD, "LTO")
        } else {
            item(1, theme::WARNING, "LTO off")
        };
        // Without inputs, LTO is neither on nor off.
        if !output.modules().is_empty() {
            items.push(lto.on_click(UserAction::ToggleLto));
        }
        let flags = [&COMPILER_OPTIONS[..], &LINKER_OPTIONS, &FATSCOPE_OPTIONS]
            .map(|table| output.request.set.options.flags(table))
            .concat();
        if !flags.is_empty() {
            let flags = text::truncate(&flags.join(" "), 40);
            items.push(item(5, theme::PLAIN, flags).on_click(UserAction::Options));
        }
    }
    let is_of_build = workbench.project().is_some() || workbench.command().is_some();
    if session.never_links() || (is_of_build && !workbench.files().has_link()) {
        items.extend(latest.map(|output| item(4, theme::PLAIN, output.tool.to_string())));
    } else if session.toolchain().is_some() {
        let (style, tool) = match (latest, session.linker()) {
            (Some(output), _) if output.is_compile() => (theme::PLAIN, output.tool.to_string()),
            (_, Some(linker)) => (theme::PLAIN, linker.to_string()),
            _ if session.set().backend == Backend::Driver => (theme::WARNING, "no GPU".to_owned()),
            _ => (theme::WARNING, "no toolkit".to_owned()),
        };
        items.push(item(2, style, tool).on_click(UserAction::Toolkit));
    }
    items
}

fn state(app: &TuiApp) -> Vec<HeaderItem> {
    let workbench = &app.workbench;
    let link = workbench.link();
    let spinner = parts::spinner(app.started);
    let has_link = workbench.files().has_link();
    let is_compile = workbench.session().is_compile();
    let mut items = Vec::new();
    if let Some(command) = workbench.command() {
        items = command_state(command, spinner, has_link);
        if command.is_busy() {
            return items;
        }
    }
    let mut add = |rank, style, text: &str| items.push(item(rank, style, text));
    match (link.running(), link.latest()) {
        (Some(run), _) => {
            let time = text::duration(run.started.elapsed());
            add(0, theme::ACCENT, &format!("{spinner} {time}"));
            add(1, theme::PLAIN, &text::truncate(&run.stage, 40));
            if let Some(preview) = link.preview() {
                let time = text::duration(preview.elapsed);
                add(1, theme::WARNING, &format!("preview in {time}"));
            } else if let Some(reason) = run.no_preview {
                add(1, theme::FAINT, &format!("no preview: {reason}"));
            }
        }
        _ if link.is_busy() || workbench.is_starting() => {
            add(0, theme::ACCENT, &format!("{spinner} reading"));
        }
        _ if !has_link && workbench.command().is_some() => {}
        _ if !has_link && workbench.project().is_some() => add(0, theme::FAINT, "nothing compiled"),
        _ if workbench.files().list().is_empty() => add(0, theme::FAINT, "nothing open"),
        _ if !has_link => add(0, theme::FAINT, "browsing"),
        _ if !link.is_current() && is_compile => add(0, theme::WARNING, "compile stopped"),
        _ if !link.is_current() => add(0, theme::WARNING, "stopped"),
        (_, Some(output)) if output.is_successful() => {
            let time = text::duration(output.elapsed);
            // Of the two, a narrow window keeps the comparison if that says more.
            let built = output.object_comparison.as_ref();
            let rank = built.map_or(0, |it| if is_compared(it) { 4 } else { 0 });
            add(
                rank,
                theme::GOOD,
                &format!("✓ {} in {time}", output.verdict()),
            );
            items.extend(built.map(comparison));
        }
        (_, Some(output)) => add(0, theme::ERROR, &format!("✗ {}", output.verdict())),
        (_, None) if is_compile => add(0, theme::ERROR, "✗ cannot compile"),
        (_, None) => add(0, theme::ERROR, "✗ cannot link"),
    }
    if link.is_busy() {
        return items;
    }
    for severity in [Severity::Error, Severity::Warning] {
        let problems = workbench.problems().list().iter();
        if let count @ 1.. = problems.filter(|it| it.severity == severity).count() {
            let style = theme::style(theme::severity_role(severity));
            items.push(item(3, style, text::count(count, severity.slug())));
        }
    }
    if let count @ 1.. = link.watched_files().count() {
        let files = text::count(count, "file");
        items.push(item(6, theme::FAINT, format!("watching {files}")));
    }
    items
}

fn command_state(command: &TypedCommand, spinner: char, has_link: bool) -> Vec<HeaderItem> {
    const PROGRESS_WIDTH: usize = 36;
    let name = text::truncate(&text::printable(&command.name()), 16);
    let time = text::duration(command.elapsed());
    let state = match command.state() {
        CommandState::Running => {
            let last_line = command.output().lines().next_back().unwrap_or_default();
            let progress = text::truncate(&text::printable(last_line.trim()), PROGRESS_WIDTH);
            let mut items =
                Vec::from_iter((!progress.is_empty()).then(|| item(3, theme::FAINT, progress)));
            items.push(item(0, theme::ACCENT, format!("{spinner} running {time}")));
            return items;
        }
        CommandState::Explaining => item(0, theme::ACCENT, format!("{spinner} explaining")),
        CommandState::Stopping => item(0, theme::ACCENT, format!("{spinner} stopping")),
        CommandState::Stopped => item(0, theme::WARNING, format!("{name} stopped")),
        CommandState::NotStarted => item(0, theme::ERROR, format!("✗ cannot run {name}")),
        CommandState::Ended(exit) if !exit.is_success() => {
            item(0, theme::ERROR, format!("✗ {name} failed"))
        }
        CommandState::Ended(_) if has_link => item(3, theme::GOOD, format!("✓ {name}")),
        CommandState::Ended(_) => item(0, theme::GOOD, format!("✓ {name} succeeded in {time}")),
    };
    vec![state.on_click(UserAction::OpenTab(ViewerTab::Log))]
}

fn is_compared(built: &ObjectComparison) -> bool {
    !matches!(
        built.verdict,
        ObjectVerdict::NotBuilt | ObjectVerdict::Unknown(_)
    )
}

/// Summarizes how the code compares with the build's output. The Overview tab has the details.
fn comparison(built: &ObjectComparison) -> HeaderItem {
    let style = match built.verdict {
        ObjectVerdict::Equal => theme::GOOD,
        ObjectVerdict::Differs(_, MismatchCause::Unexplained) => theme::WARNING,
        _ => theme::FAINT,
    };
    let rank = if is_compared(built) { 0 } else { 4 };
    item(rank, style, built.summary()).on_click(UserAction::OpenTab(ViewerTab::Overview))
}

pub(super) fn footer(frame: &mut Frame, area: Rect, app: &mut TuiApp) {
    if app.dialog.is_some() {
        return;
    }
    let width = usize::from(area.width);
    let status = app.workbench.status().map(|status| {
        let style = if status.is_error {
            theme::ERROR
        } else {
            theme::GOOD
        };
        span(text::truncate(&format!(" {}  ", status.text), width), style)
    });
    let status = status.or_else(|| opcode_meaning(app, width));
    let mut at = status.as_ref().map_or(0, Span::width);
    frame.render_widget(status.unwrap_or_default(), area);

    let viewer = app.workbench.viewer();
    let applies = |scope| match scope {
        HintScope::Anywhere => true,
        HintScope::Project => app.focus == Pane::Project,
        HintScope::Inputs => app.focus == Pane::Inputs,
        HintScope::Problems => app.focus == Pane::Problems,
        HintScope::Link => app.workbench.files().has_link(),
        HintScope::Matches => viewer.search().is_some() && viewer.listing().is_some(),
        HintScope::Table(tab) => {
            app.focus == Pane::Viewer
                && viewer.table().is_some()
                && tab.is_none_or(|tab| tab == viewer.tab())
        }
        HintScope::File => viewer.subject().node().is_some(),
        HintScope::Fixable => app.workbench.available_fix().is_some(),
        HintScope::AfterJump => app.workbench.can_go_back(),
        HintScope::Sass | HintScope::Inlined if !app.is_viewer_drawn() => false,
        HintScope::Sass => viewer.navigator().code().is_some(),
        HintScope::Inlined => {
            let stack = viewer.columns().and_then(|columns| columns.inline_stack());
            stack
                .or_else(|| viewer.inline_stack())
                .is_some_and(|it| it.current > 0)
        }
        HintScope::Sweep => viewer.tab() == ViewerTab::Sweep,
        HintScope::Running => app.workbench.command().is_some_and(TypedCommand::is_busy),
        HintScope::Ran => app.workbench.command().is_some_and(|it| !it.is_busy()),
        HintScope::Holder => {
            let row = viewer.document().map_or(0, |it| it.scroll.cursor);
            app.focus == Pane::Viewer
                && matches!(viewer.subject(), ViewerSubject::Problem(_))
                && viewer
                    .listing()
                    .is_some_and(|it| it.choice_at(row).is_some())
        }
        HintScope::Diff => viewer.tab() == ViewerTab::Diff,
        HintScope::Change => {
            matches!(viewer.subject(), ViewerSubject::Change(..)) || viewer.parent_table().is_some()
        }
    };
    let panes = app.panes();
    let is_unavailable = |action| match action {
        UserAction::Pane(_) => panes.len() < 2,
        UserAction::Search => {
            app.focus != Pane::Project && viewer.listing().is_none() && viewer.table().is_none()
        }
        UserAction::Enter => {
            viewer.table().is_some_and(|sheet| sheet.len() == 0) && app.focus == Pane::Viewer
        }
        other => keys::is_unavailable(other, &app.workbench),
    };
    let mut hints = Vec::new();
    for binding in keys::bindings().filter(|binding| !is_unavailable(binding.action)) {
        if let Some(hint) = binding.hints.iter().flatten().find(|it| applies(it.scope)) {
            let leaves_job = binding.action == UserAction::Quit && app.is_in_recording;
            let label = if leaves_job { "jobs" } else { hint.label };
            let key = binding.keys.split(' ').next().unwrap_or_default();
            hints.push((hint.rank, binding.action, parts::hint(key, label)));
        }
    }
    let mut end = at
        + hints
            .iter()
            .map(|(.., spans)| parts::width_of(spans))
            .sum::<usize>();
    while end > width
        && let Some(least_needed) = (0..hints.len()).max_by_key(|&index| hints[index].0)
    {
        end -= parts::width_of(&hints.remove(least_needed).2);
    }
    for (_, action, spans) in hints {
        let place = parts::columns(area, at, parts::width_of(&spans));
        at += parts::width_of(&spans);
        app.targets.push((place, ClickTarget::Action(action)));
        frame.render_widget(Line::from(spans.to_vec()), place);
    }
}

/// Describes the opcode or the source line's cost under the cursor. The text has a fixed width, so that
/// the hints do not move.
fn opcode_meaning(app: &TuiApp, width: usize) -> Option<Span<'static>> {
    let viewer = app.workbench.viewer();
    let meaning = match viewer.focused_sass_row() {
        _ if app.focus != Pane::Viewer => return None,
        Some(row) => viewer.navigator().code()?.meaning(row).unwrap_or_default(),
        None => viewer.focused_line_cost()?,
    };
    let room = (width * 2 / 3).min(56);
    // A narrow window cannot spare the space for an empty description.
    if meaning.is_empty() && width < usize::from(parts::TWO_COLUMN_WIDTH) {
        return None;
    }
    let meaning = text::truncate(&meaning, room);
    Some(span(format!(" {meaning:<room$}"), theme::PLAIN))
}
