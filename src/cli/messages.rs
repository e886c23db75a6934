//! Prints diagnostics and progress on standard error, and code on standard output.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::api::Toolkit;
use crate::model::text::{printable, printable_lines};
use crate::model::{
    Cancelled, CheckOutcome, CheckVerdict, Diagnostic, DiagnosticLocation, Severity,
};
use crate::toolkit::{ToolContext, ToolProgress};

pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
const CAUTION: Style = AnsiColor::Yellow.on_default().bold();

/// Writes code to standard output, with control characters made printable only on a terminal.
pub(super) fn print_code(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
    } else {
        stdout.write_all(bytes)?;
    }
    stdout.flush()
}

/// Prints a styled word and the rest of a line on standard error. Write errors are ignored.
pub(super) fn status(style: Style, word: &str, rest: impl Display) {
    let rest = rest.to_string();
    let rest = printable_lines(&rest);
    let _ = writeln!(anstream::stderr(), "{style}{word}{style:#}{rest}");
}

/// Prints a one-line note on standard error.
pub(super) fn note(message: impl Display) {
    status(STRONG, "note", format!(": {message}"));
}

/// Prints diagnostics on standard error, in the style of rustc.
pub(super) fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let rendered = Renderer::styled().render(&[group(diagnostic)]);
        let _ = writeln!(anstream::stderr(), "{rendered}\n");
    }
}

/// Prints the last line of a check on standard error: its outcome, and what it covered.
pub(super) fn verdict(verdict: &CheckVerdict) {
    let style = match verdict.outcome() {
        CheckOutcome::Pass => GOOD,
        CheckOutcome::Incomplete => CAUTION,
        CheckOutcome::Fail => BAD,
    };
    let coverage = format!(": {}", verdict.coverage());
    status(style, verdict.outcome().slug(), coverage);
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(printable(&diagnostic.message));
    let mut group = Group::with_title(title.id(diagnostic.code.slug()));
    if let Some(location) = &diagnostic.location {
        group = with_location(group, location);
    }
    for note in &diagnostic.notes {
        group = group.element(Level::NOTE.message(printable(note)));
    }
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(printable(help)));
    }
    group
}

fn with_location<'a>(group: Group<'a>, location: &DiagnosticLocation) -> Group<'a> {
    let path = printable(&location.path.to_string_lossy()).into_owned();
    let Some(text) = &location.text else {
        return group.element(Origin::path(path).line(location.line));
    };
    let text = printable_lines(text).into_owned();
    let column = location.column.and_then(|column| column.checked_sub(1));
    let marked = match column.and_then(|column| text.char_indices().nth(column)) {
        Some((start, first)) => {
            let word =
                text[start..].find(|letter: char| !letter.is_alphanumeric() && letter != '_');
            start..start + word.unwrap_or(text.len() - start).max(first.len_utf8())
        }
        None => text.len() - text.trim_start().len()..text.len(),
    };
    let snippet = Snippet::source(text).path(path).line_start(location.line);
    group.element(snippet.annotation(AnnotationKind::Primary.span(marked)))
}

/// Starts a spinner, which is visible only on a terminal.
pub(super) fn spinner() -> ProgressBar {
    progress(ProgressBar::new_spinner(), "{spinner} {wide_msg} {elapsed}")
}

/// Runs `work` under a spinner that names its stages.
pub(super) fn with_stages<T>(
    toolkit: &Toolkit,
    work: impl FnOnce(ToolContext) -> T,
) -> Result<T, Cancelled> {
    let spinner = spinner();
    let observer = |progress| {
        if let ToolProgress::Stage(stage) = progress {
            spinner.set_message(printable(&stage).into_owned());
        }
    };
    let result = work(ToolContext {
        observer: &observer,
        ..toolkit.context()
    });
    toolkit.limits.cancel.check().map(|()| result)
}

pub(super) fn progress_bar(total: u64) -> ProgressBar {
    let template = "{msg} {wide_bar} {percent:>3}% {elapsed}";
    progress(ProgressBar::new(total), template)
}

fn progress(bar: ProgressBar, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}

/// Asks a yes-or-no question. The end of the input counts as no.
pub(super) fn confirm(question: &str) -> bool {
    let _ = write!(io::stderr(), "{question}");
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).unwrap_or(0) == 0 {
        status(Style::new(), "", "");
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
