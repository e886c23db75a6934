//! Prints lines, pages and tables on standard output.

use std::io::{self, BufWriter, Write};
use std::iter::zip;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;

use super::messages::{FAINT, STRONG};
use crate::listing::{TableBuilder, TextPage, TextRole, TextSpan};
use crate::model::instances::InstanceNames;
use crate::model::text::printable;

const ROWS_PER_TASK: usize = 128;
const TASKS_AT_ONCE: usize = 64;

/// A buffered writer for standard output, which uses colour only where it is supported.
pub(super) struct BufferedStdout {
    writer: BufWriter<io::Stdout>,
    has_colour: bool,
}

impl BufferedStdout {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::with_capacity(64 << 10, io::stdout()),
            has_colour: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
        }
    }

    /// Prints one line. Control characters are made printable, as the text may come from a file.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let style = if self.has_colour { style } else { Style::new() };
        writeln!(self.writer, "{style}{}{style:#}", printable(text))
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        self.line(STRONG, text)
    }

    pub fn plain(&mut self, text: &str) -> io::Result<()> {
        self.line(Style::new(), text)
    }

    pub fn page(page: TextPage) -> io::Result<()> {
        let mut out = Self::new();
        for spans in page.into_lines() {
            out.spans(&spans)?;
        }
        out.finish()
    }

    fn spans(&mut self, spans: &[TextSpan]) -> io::Result<()> {
        for span in spans {
            let style = match span.role {
                _ if !self.has_colour => Style::new(),
                TextRole::Heading => STRONG,
                TextRole::Faint => FAINT,
                TextRole::Good => AnsiColor::Green.on_default(),
                TextRole::Removed | TextRole::Error => AnsiColor::Red.on_default(),
                TextRole::Warning => AnsiColor::Yellow.on_default(),
                TextRole::Highlighted => Style::new().invert(),
                _ => Style::new(),
            };
            write!(self.writer, "{style}{}{style:#}", printable(&span.text))?;
        }
        writeln!(self.writer)
    }

    /// Prints a table. Cells are formatted twice, in parallel, to avoid keeping a copy of them all.
    pub fn table<R: Sync>(&mut self, table: TableBuilder<R>, name_width: usize) -> io::Result<()> {
        let tasks: Vec<_> = (0..table.len())
            .step_by(ROWS_PER_TASK)
            .map(|start| start..table.len().min(start + ROWS_PER_TASK))
            .collect();
        let widths = tasks
            .par_iter()
            .map(|rows| table.measure(rows.clone()))
            .reduce_with(|one, other| zip(one, other).map(|(a, b)| a.max(b)).collect());
        let Some(widths) = widths else {
            return Ok(());
        };
        let layout = table.layout(widths, name_width);
        self.line(FAINT, &layout.heading())?;
        for batch in tasks.chunks(TASKS_AT_ONCE) {
            let texts = batch.par_iter().map(|rows| layout.lines(rows.clone()));
            for text in texts.collect::<Vec<_>>() {
                self.writer.write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Returns the maximum width of a name in a table whose other columns are `others` wide.
pub(super) fn name_width(others: usize) -> usize {
    const PIPE_WIDTH: usize = 160;
    let Some((columns, _)) = terminal_size::terminal_size_of(io::stdout()) else {
        return PIPE_WIDTH;
    };
    usize::from(columns.0).saturating_sub(others).max(40)
}

/// Fits a function's name into a table. In a pipe, a name that fits is left exact.
pub(super) fn fit_name(instances: &InstanceNames, readable: &str, width: usize) -> String {
    static IS_PIPE: LazyLock<bool> = LazyLock::new(|| !io::IsTerminal::is_terminal(&io::stdout()));
    match *IS_PIPE && readable.len() <= width {
        true => readable.to_owned(),
        false => instances.fit(readable, width),
    }
}

/// Returns [`name_width`], or no limit with `--wide`.
pub(super) fn name_width_unless(wide: bool, others: usize) -> usize {
    if wide { usize::MAX } else { name_width(others) }
}
