//! Lines and tables on standard output.

use std::array;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use rayon::prelude::*;

use super::messages::{FAINT, STRONG};
use crate::listing::{Page, Role, Span};
use crate::model::text;
use crate::model::text::printable;

const ROWS_AT_ONCE: usize = 8192;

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

    /// Aligned columns, with the `cells` of each row. A title that starts with `>` sets its column
    /// right. A column with nothing in it is left out. The cells are made twice, in parallel, so
    /// that no copy of a large table is kept.
    pub fn table<T: Sync, S: AsRef<str>, const N: usize>(
        &mut self,
        titles: [&str; N],
        rows: &[T],
        cells: impl Fn(&T) -> [S; N] + Sync,
    ) -> io::Result<()> {
        let widths = rows.par_iter().map(|row| widths_of(&cells(row)));
        let widest =
            |one: [usize; N], other: [usize; N]| array::from_fn(|at| one[at].max(other[at]));
        let columns = Columns {
            titles,
            widths: widths.reduce(|| [0; N], widest),
        };
        let mut heading = String::new();
        columns.append(
            &titles.map(|title| title.trim_start_matches('>')),
            &mut heading,
        );
        self.line(FAINT, heading.trim_end())?;
        for batch in rows.chunks(ROWS_AT_ONCE) {
            let lines = batch.par_iter().fold(String::new, |mut text, row| {
                columns.append(&cells(row), &mut text);
                text
            });
            for text in lines.collect::<Vec<_>>() {
                self.writer.write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }

    /// A small table with any number of columns, whose first row has the titles.
    pub fn grid(&mut self, rows: &[Vec<String>]) -> io::Result<()> {
        let width = |column: usize| {
            rows.iter()
                .map(|row| text::width(&printable(&row[column])))
                .max()
                .unwrap_or(0)
        };
        let widths = Vec::from_iter((0..rows.first().map_or(0, Vec::len)).map(width));
        for (index, row) in rows.iter().enumerate() {
            let pad = |(cell, width): (&String, &usize)| {
                format!(
                    "{cell}{}",
                    " ".repeat(width + 2 - text::width(&printable(cell)))
                )
            };
            let line = String::from_iter(row.iter().zip(&widths).map(pad));
            self.line(
                if index == 0 { FAINT } else { Style::new() },
                line.trim_end(),
            )?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

struct Columns<'a, const N: usize> {
    titles: [&'a str; N],
    widths: [usize; N],
}

impl<const N: usize> Columns<'_, N> {
    fn append(&self, cells: &[impl AsRef<str>; N], text: &mut String) {
        for index in (0..N).filter(|&index| self.widths[index] > 0) {
            let cell = printable(cells[index].as_ref());
            let title = self.titles[index].trim_start_matches('>');
            let is_right = title != self.titles[index];
            let padding = match index + 1 == N && !is_right {
                true => 0,
                false => self.widths[index]
                    .max(title.len())
                    .saturating_sub(text::width(&cell)),
            };
            let spaces = |count| std::iter::repeat_n(' ', count);
            text.extend(spaces(if is_right { padding } else { 0 }));
            text.push_str(&cell);
            text.extend(spaces(2 + if is_right { 0 } else { padding }));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
}

fn widths_of<const N: usize>(cells: &[impl AsRef<str>; N]) -> [usize; N] {
    array::from_fn(|index| match cells[index].as_ref() {
        // The last column is never padded, and may be very long.
        last if index + 1 == N => last.len(),
        cell => text::width(cell),
    })
}

/// How wide a name may be in a table whose other columns take `others`.
pub(super) fn name_width(others: usize) -> usize {
    const IN_A_PIPE: usize = 160;
    let columns =
        terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
    columns.map_or(IN_A_PIPE, |columns| columns.saturating_sub(others).max(40))
}
