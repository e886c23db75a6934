//! Text for people: diagnostics and progress on standard error, tables on standard output.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use unicode_width::UnicodeWidthStr;

use crate::listing::{Page, Role, Span};
use crate::model::text::{printable, printable_lines};
use crate::model::{Diagnostic, Location, Severity};

pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();

/// Buffered standard output.
pub(super) struct Out {
    writer: BufWriter<io::Stdout>,
    has_colour: bool,
}

impl Out {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::with_capacity(64 << 10, io::stdout()),
            has_colour: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
        }
    }

    /// One line, of text that may come from a file.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let style = if self.has_colour { style } else { Style::new() };
        writeln!(self.writer, "{style}{}{style:#}", printable(text))
    }

    pub fn page(page: Page) -> io::Result<()> {
        let mut out = Self::new();
        page.into_lines()
            .iter()
            .try_for_each(|spans| out.spans(spans))?;
        out.finish()
    }

    fn spans(&mut self, spans: &[Span]) -> io::Result<()> {
        for span in spans {
            let style = match span.role {
                _ if !self.has_colour => Style::new(),
                Role::Heading => STRONG,
                Role::Faint => FAINT,
                Role::Good => AnsiColor::Green.on_default(),
                Role::Removed | Role::Error => AnsiColor::Red.on_default(),
                Role::Warning => AnsiColor::Yellow.on_default(),
                Role::Picked => Style::new().invert(),
                _ => Style::new(),
            };
            write!(self.writer, "{style}{}{style:#}", printable(&span.text))?;
        }
        writeln!(self.writer)
    }

    /// Aligned columns. A title that starts with `>` sets its column right. A column with nothing
    /// in it is left out. `rows` is walked twice, so that no copy of a large table is kept.
    pub fn table<const N: usize>(
        &mut self,
        titles: [&str; N],
        rows: impl Iterator<Item = [String; N]> + Clone,
    ) -> io::Result<()> {
        let mut widths = [0; N];
        for row in rows.clone() {
            // The last column is never padded, and may be very long.
            let width_of = |(index, cell): (usize, &String)| {
                if index + 1 == N {
                    cell.len()
                } else {
                    cell.width()
                }
            };
            let cells = row.iter().enumerate().map(width_of);
            widths
                .iter_mut()
                .zip(cells)
                .for_each(|(width, cell)| *width = cell.max(*width));
        }
        let join = |cells: [&str; N]| {
            let mut line = String::new();
            for index in (0..N).filter(|&index| widths[index] > 0) {
                let title = titles[index].trim_start_matches('>');
                let is_right = title != titles[index];
                let padding = match index + 1 == N && !is_right {
                    true => String::new(),
                    false => " ".repeat(widths[index].max(title.len()) - cells[index].width()),
                };
                let parts = if is_right {
                    [&padding, cells[index]]
                } else {
                    [cells[index], &padding]
                };
                line.extend(parts.into_iter().chain(["  "]));
            }
            line.truncate(line.trim_end().len());
            line
        };
        self.line(
            FAINT,
            &join(titles.map(|title| title.trim_start_matches('>'))),
        )?;
        for row in rows {
            self.line(Style::new(), &join(row.each_ref().map(String::as_str)))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// A listing: exact in a pipe, and harmless on a terminal.
pub(super) fn code(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        stdout.write_all(printable_lines(&String::from_utf8_lossy(bytes)).as_bytes())?;
    } else {
        stdout.write_all(bytes)?;
    }
    stdout.flush()
}

/// A line on standard error, after a word in colour. If that is closed there is nobody to tell.
pub(super) fn status(style: Style, word: &str, rest: impl Display) {
    let rest = rest.to_string();
    let _ = writeln!(
        anstream::stderr(),
        "{style}{word}{style:#}{}",
        printable_lines(&rest)
    );
}

/// In rustc's manner, on standard error.
pub(super) fn report(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        let rendered = Renderer::styled().render(&[group(diagnostic)]);
        let _ = writeln!(anstream::stderr(), "{rendered}\n");
    }
}

fn group(diagnostic: &Diagnostic) -> Group<'_> {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level
        .primary_title(printable(&diagnostic.message))
        .id(diagnostic.code.slug());
    let mut group = Group::with_title(title);
    if let Some(location) = &diagnostic.location {
        group = with_location(group, location);
    }
    let notes = diagnostic
        .notes
        .iter()
        .map(|note| Level::NOTE.message(printable(note)));
    let help = diagnostic
        .help
        .iter()
        .map(|help| Level::HELP.message(printable(help)));
    group.elements(notes.chain(help))
}

fn with_location<'a>(group: Group<'a>, location: &Location) -> Group<'a> {
    let path = printable(&location.path.to_string_lossy()).into_owned();
    let Some(text) = location
        .text
        .as_deref()
        .map(|text| printable_lines(text).into_owned())
    else {
        return group.element(Origin::path(path).line(location.line));
    };
    let marked = match location
        .column
        .and_then(|column| text.char_indices().nth(column.checked_sub(1)?))
    {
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

/// Shown only on a terminal.
pub(super) fn spinner() -> ProgressBar {
    progress(ProgressBar::new_spinner(), "{spinner} {wide_msg} {elapsed}")
}

pub(super) fn progress_bar(total: u64) -> ProgressBar {
    progress(
        ProgressBar::new(total),
        "{msg} {wide_bar} {percent:>3}% {elapsed}",
    )
}

fn progress(bar: ProgressBar, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar
        .with_style(style)
        .with_finish(indicatif::ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar
}
