//! The header, which shows the link's settings and state, and the footer, which shows key hints.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::parts::{self, words};
use crate::engine::{Built, Cause, Verdict};
use crate::model::options::{COMPILER_OPTIONS, LINKER_OPTIONS, OWN_OPTIONS};
use crate::model::{Backend, Severity, text};
use crate::project::ProjectChoice;
use crate::tui::app::App;
use crate::tui::keys::{self, Action, Scope};
use crate::tui::target::{Pane, Target};
use crate::tui::theme;
use crate::workbench::{Subject, Tab, Workbench};

const SEPARATOR: &str = " · ";

/// One item of the header. A narrow window drops the items of higher rank first.
struct Phrase {
    text: String,
    style: Style,
    rank: u8,
    action: Option<Action>,
}

fn phrase(rank: u8, style: Style, text: impl Into<String>) -> Phrase {
    Phrase {
        text: text.into(),
        style,
        rank,
        action: None,
    }
}

impl Phrase {
    fn on_click(mut self, action: Action) -> Self {
        self.action = Some(action);
        self
    }
}

pub(super) fn header(frame: &mut Frame, area: Rect, app: &mut App) {
    let mut groups = [Vec::new(), settings(&app.workbench), state(app)];
    if area.width >= parts::TWO_COLUMNS {
        groups[0].push(phrase(4, theme::ACCENT, "fatscope"));
    }
    let width_of = |group: &[Phrase]| -> usize {
        let widths = group.iter().map(|phrase| phrase.text.width());
        widths.map(|width| width + SEPARATOR.width()).sum()
    };
    for rank in (1..=6).rev() {
        if groups.iter().map(|group| width_of(group)).sum::<usize>() > usize::from(area.width) + 1 {
            for group in &mut groups {
                group.retain(|phrase| phrase.rank < rank);
            }
        }
    }
    let right = (usize::from(area.width) + 2).saturating_sub(width_of(&groups[2]));
    let starts = [1, 1 + width_of(&groups[0]), right];
    let room = (right + 1).saturating_sub(starts[1] + width_of(&groups[1]));
    for (group, mut at) in groups.into_iter().zip(starts) {
        for (index, phrase) in group.into_iter().enumerate() {
            if index > 0 {
                frame.render_widget(words(SEPARATOR, theme::FAINT), parts::columns(area, at, 3));
                at += SEPARATOR.width();
            }
            let place = parts::columns(area, at, phrase.text.width());
            if let Some(action) = phrase.action {
                app.targets.push((place, Target::Action(action)));
            }
            frame.render_widget(words(&phrase.text, phrase.style), place);
            at += phrase.text.width();
        }
    }
    // Other background work is shown in the gap before the link's state, so that no item moves.
    let workbench = &app.workbench;
    let has_spinner = workbench.link().is_busy() || workbench.is_starting();
    if let Some(activity) = workbench.activity().filter(|_| !has_spinner) {
        let mut label = format!("{} {activity}{SEPARATOR}", parts::spinner(app.started));
        if label.width() > room {
            label = format!("{} ", parts::spinner(app.started));
        }
        let place = parts::columns(area, right.saturating_sub(label.width()), label.width());
        frame.render_widget(words(label, theme::ACCENT), place);
    }
}

fn settings(workbench: &Workbench) -> Vec<Phrase> {
    let mut phrases = Vec::new();
    let session = workbench.session();
    let latest = workbench.link().latest();
    if let Some(name) = session.set_file().and_then(|path| path.file_name()) {
        let mut name = name.display().to_string();
        if workbench.has_unsaved_edits() {
            name.push('*');
        }
        phrases.push(phrase(4, theme::STRONG, name).on_click(Action::Save));
    }
    if let Some(open) = workbench.project() {
        let place = if open.project().is_pasted() {
            "pasted command".to_owned()
        } else {
            open.project().path.display().to_string()
        };
        phrases.push(phrase(2, theme::STRONG, text::truncate_start(&place, 32)));
        if let Some(name) = &open.project().configuration {
            phrases.push(phrase(3, theme::PLAIN, name));
        }
        let target = open.chosen().map_or("", ProjectChoice::target);
        if !target.is_empty() {
            phrases.push(phrase(5, theme::PLAIN, text::truncate(target, 24)));
        }
    }
    if let Some(report) = latest {
        let arch = match session.set().arch {
            _ if report.build_targets().is_some() => report.arch.to_string(),
            Some(arch) => arch.to_string(),
            None => format!("{} (auto)", report.arch),
        };
        phrases.push(phrase(0, theme::STRONG, arch).on_click(Action::Architecture));
        let lto = if report.request.set.recorded.is_some() && report.is_compile() {
            phrase(1, theme::PLAIN, "a recorded compile")
        } else if let Some(mode) = report.mode().filter(|_| !report.is_lto()) {
            phrase(1, theme::PLAIN, mode.words())
        } else if report.is_lto() {
            phrase(1, theme::GOOD, "LTO")
        } else {
            phrase(1, theme::WARNING, "LTO off")
        };
        // Without inputs, LTO is neither on nor off.
        if !report.modules().is_empty() {
            phrases.push(lto.on_click(Action::ToggleLto));
        }
        let flags = [&COMPILER_OPTIONS[..], &LINKER_OPTIONS, &OWN_OPTIONS]
            .map(|table| report.request.set.options.flags(table))
            .concat();
        if !flags.is_empty() {
            let flags = text::truncate(&flags.join(" "), 40);
            phrases.push(phrase(5, theme::PLAIN, flags).on_click(Action::Options));
        }
    }
    if session.never_links() || (workbench.project().is_some() && !workbench.files().has_link()) {
        phrases.extend(latest.map(|report| phrase(4, theme::PLAIN, report.tool.to_string())));
    } else if session.toolchain().is_some() {
        let (style, tool) = match (latest, session.linker()) {
            (Some(report), _) if report.is_compile() => (theme::PLAIN, report.tool.to_string()),
            (_, Some(linker)) => (theme::PLAIN, linker.to_string()),
            _ if session.set().backend == Backend::Driver => (theme::WARNING, "no GPU".to_owned()),
            _ => (theme::WARNING, "no toolkit".to_owned()),
        };
        phrases.push(phrase(2, style, tool).on_click(Action::Toolkit));
    }
    phrases
}

fn state(app: &App) -> Vec<Phrase> {
    let workbench = &app.workbench;
    let link = workbench.link();
    let spinner = parts::spinner(app.started);
    let has_link = workbench.files().has_link();
    let is_compile = workbench.session().is_compile();
    let mut phrases = Vec::new();
    let mut add = |rank, style, text: &str| phrases.push(phrase(rank, style, text));
    match (link.running(), link.latest()) {
        (Some(run), _) => {
            let time = text::duration(run.started.elapsed());
            add(0, theme::ACCENT, &format!("{spinner} {time}"));
            add(3, theme::PLAIN, &text::truncate(&run.stage, 40));
            if let Some(preview) = link.preview() {
                let time = text::duration(preview.elapsed);
                add(1, theme::WARNING, &format!("preview in {time}"));
            }
        }
        _ if link.is_busy() || workbench.is_starting() => {
            add(0, theme::ACCENT, &format!("{spinner} reading"));
        }
        _ if !has_link && workbench.project().is_some() => add(0, theme::FAINT, "nothing compiled"),
        _ if !has_link => add(0, theme::FAINT, "nothing linked"),
        _ if !link.is_current() && is_compile => add(0, theme::WARNING, "compile stopped"),
        _ if !link.is_current() => add(0, theme::WARNING, "link stopped"),
        (_, Some(report)) if report.is_successful() => {
            let time = text::duration(report.elapsed);
            let rank = if report.built.is_some() { 4 } else { 0 };
            add(
                rank,
                theme::GOOD,
                &format!("✓ {} in {time}", report.verdict()),
            );
            phrases.extend(report.built.as_ref().map(comparison));
        }
        (_, Some(report)) => add(0, theme::ERROR, &format!("✗ {}", report.verdict())),
        (_, None) if is_compile => add(0, theme::ERROR, "✗ cannot compile"),
        (_, None) => add(0, theme::ERROR, "✗ cannot link"),
    }
    if link.is_busy() {
        return phrases;
    }
    for severity in [Severity::Error, Severity::Warning] {
        let problems = workbench.problems().list().iter();
        if let count @ 1.. = problems.filter(|it| it.severity == severity).count() {
            let style = theme::style(theme::severity_role(severity));
            phrases.push(phrase(3, style, text::count(count, severity.slug())));
        }
    }
    if let count @ 1.. = link.watched_files().count() {
        let files = text::count(count, "file");
        phrases.push(phrase(6, theme::FAINT, format!("watching {files}")));
    }
    phrases
}

/// Summarizes how the code compares with the build's output. The Overview tab has the details.
fn comparison(built: &Built) -> Phrase {
    let style = match built.verdict {
        Verdict::Equal => theme::GOOD,
        Verdict::Differs(_, Cause::Unexplained) => theme::WARNING,
        _ => theme::FAINT,
    };
    phrase(0, style, built.summary()).on_click(Action::CallUp(Tab::Overview))
}

pub(super) fn footer(frame: &mut Frame, area: Rect, app: &mut App) {
    if app.dialog.is_some() {
        return;
    }
    let width = usize::from(area.width);
    let status = app.workbench.status().map(|status| {
        let style = if status.is_complaint {
            theme::ERROR
        } else {
            theme::GOOD
        };
        words(text::truncate(&format!(" {}  ", status.text), width), style)
    });
    let status = status.or_else(|| opcode_meaning(app, width));
    let mut at = status.as_ref().map_or(0, Span::width);
    frame.render_widget(status.unwrap_or_default(), area);

    let viewer = app.workbench.viewer();
    let applies = |scope| match scope {
        Scope::Anywhere => true,
        Scope::Project => app.focus == Pane::Project,
        Scope::Inputs => app.focus == Pane::Inputs,
        Scope::Problems => app.focus == Pane::Problems,
        Scope::Link => app.workbench.files().has_link(),
        Scope::Matches => viewer.search().is_some() && viewer.listing().is_some(),
        Scope::Table(tab) => {
            app.focus == Pane::Viewer
                && viewer.sheet().is_some()
                && tab.is_none_or(|tab| tab == viewer.tab())
        }
        Scope::File => viewer.subject().node().is_some(),
        Scope::Fixable => app.workbench.offered_fix().is_some(),
        Scope::Trail => app.workbench.can_go_back(),
        Scope::Sass => viewer.reading().code().is_some(),
        Scope::Sweep => viewer.tab() == Tab::Sweep,
        Scope::Diff => viewer.tab() == Tab::Diff,
        Scope::Change => {
            matches!(viewer.subject(), Subject::Change(..)) || viewer.table_behind().is_some()
        }
    };
    let panes = app.panes();
    let is_idle = |action| match action {
        Action::Pane(_) => panes.len() < 2,
        Action::Search => {
            app.focus != Pane::Project && viewer.listing().is_none() && viewer.sheet().is_none()
        }
        Action::Enter => {
            viewer.sheet().is_some_and(|sheet| sheet.len() == 0) && app.focus == Pane::Viewer
        }
        other => keys::is_idle(other, &app.workbench),
    };
    let mut hints = Vec::new();
    for binding in keys::bindings().filter(|binding| !is_idle(binding.action)) {
        if let Some(hint) = binding.hints.iter().flatten().find(|it| applies(it.scope)) {
            let leaves_job = binding.action == Action::Quit && app.is_in_recording;
            let word = if leaves_job { "jobs" } else { hint.word };
            let key = binding.keys.split(' ').next().unwrap_or_default();
            hints.push((hint.rank, binding.action, parts::hint(key, word)));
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
        app.targets.push((place, Target::Action(action)));
        frame.render_widget(Line::from(spans.to_vec()), place);
    }
}

/// Describes the opcode under the cursor. The text has a fixed width, so that the hints do not move.
fn opcode_meaning(app: &App, width: usize) -> Option<Span<'static>> {
    let viewer = app.workbench.viewer();
    let row = viewer
        .focused_sass_row()
        .filter(|_| app.focus == Pane::Viewer)?;
    let meaning = viewer.reading().code()?.meaning(row).unwrap_or_default();
    let room = (width * 2 / 3).min(56);
    // A narrow window cannot spare the space for an empty description.
    if meaning.is_empty() && width < usize::from(parts::TWO_COLUMNS) {
        return None;
    }
    let meaning = text::truncate(&meaning, room);
    Some(words(format!(" {meaning:<room$}"), theme::PLAIN))
}
