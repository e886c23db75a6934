//! Tables as lists of columns, and their alignment. Standard output, reports and the screen share them.

mod code_file;

use std::fmt::{Display, Write};
use std::iter::repeat_n;
use std::ops::Range;

pub(crate) use code_file::{coverage, functions, sizes, variables};

use super::TextRole;
use crate::model::{Metric, MetricVisibility, text};

/// The spaces between two columns of text output.
pub(super) const COLUMN_GAP: usize = 2;

/// A table under construction. A cell is formatted only when it is measured or shown.
pub(crate) struct TableBuilder<'a, R> {
    rows: &'a [R],
    /// The indices of the rows to show, in their order. `None` shows all.
    shown: Option<&'a [u32]>,
    columns: Vec<TableColumn<'a>>,
}

/// Appends the cell of a row, given the width that a name may take.
type WriteCell<'a> = Box<dyn Fn(usize, usize, &mut String) + Sync + 'a>;

pub(crate) struct TableColumn<'a> {
    pub title: String,
    pub is_number: bool,
    /// A name is shortened to the room that the other columns leave, so it is never measured.
    pub is_name: bool,
    /// The screen cannot measure every row, so its columns have fixed widths.
    pub screen_width: usize,
    /// A narrow pane drops the columns of higher rank first. Rank 0 always stays.
    pub rank: u8,
    is_in_text: bool,
    write: WriteCell<'a>,
    /// Only the columns that have a role are on the screen.
    role: Option<Box<dyn Fn(usize) -> TextRole + Sync + 'a>>,
}

impl<'a, R: Sync> TableBuilder<'a, R> {
    pub fn new(rows: &'a [R]) -> Self {
        Self {
            rows,
            shown: None,
            columns: Vec::new(),
        }
    }

    pub fn of_selection(rows: &'a [R], shown: &'a [u32]) -> Self {
        Self {
            shown: Some(shown),
            ..Self::new(rows)
        }
    }

    pub fn len(&self) -> usize {
        self.shown.map_or(self.rows.len(), <[u32]>::len)
    }

    fn row_getter(&self) -> impl Fn(usize) -> &'a R + Sync + use<'a, R> {
        let Self { rows, shown, .. } = *self;
        move |row| &rows[shown.map_or(row, |shown| shown[row] as usize)]
    }

    /// Adds the last column, whose cells are given the width that they may take.
    pub fn name<D: Display>(
        mut self,
        title: impl Into<String>,
        cell: impl Fn(&'a R, usize) -> D + Sync + 'a,
    ) -> Self {
        let row_at = self.row_getter();
        self.columns.push(TableColumn {
            title: title.into(),
            is_number: false,
            is_name: true,
            screen_width: 0,
            rank: 0,
            is_in_text: true,
            write: Box::new(move |row, width, out| _ = write!(out, "{}", cell(row_at(row), width))),
            role: None,
        });
        self
    }

    /// Adds a left-aligned column.
    pub fn text<D: Display>(
        self,
        title: impl Into<String>,
        cell: impl Fn(&'a R) -> D + Sync + 'a,
    ) -> Self {
        self.name(title, move |row, _| cell(row))
            .change_last(|column| column.is_name = false)
    }

    /// Adds a right-aligned column.
    pub fn number<D: Display>(
        self,
        title: impl Into<String>,
        cell: impl Fn(&'a R) -> D + Sync + 'a,
    ) -> Self {
        self.text(title, cell)
            .change_last(|column| column.is_number = true)
    }

    /// Adds a column for each metric within `reach`.
    pub fn metrics(
        mut self,
        reach: MetricVisibility,
        value: impl Fn(&'a R, Metric) -> Option<u32> + Copy + Sync + 'a,
    ) -> Self {
        for metric in Metric::within(reach) {
            // The extra column is for the arrow of a sorted table.
            let width = (metric.heading.len() + 1).max(if metric.is_additive { 7 } else { 0 });
            self = self
                .number(metric.heading, move |row| text::or_dash(value(row, metric)))
                .on_screen(width, metric.min_width as u8 + 1, move |row| {
                    TextRole::faint_unless(value(row, metric) > Some(0))
                });
        }
        self
    }

    /// Puts the last column on the screen as well.
    pub fn on_screen(
        self,
        width: usize,
        rank: u8,
        role: impl Fn(&'a R) -> TextRole + Sync + 'a,
    ) -> Self {
        let row_at = self.row_getter();
        self.change_last(|column| {
            column.screen_width = width;
            column.rank = rank;
            column.role = Some(Box::new(move |row| role(row_at(row))));
        })
    }

    /// Leaves the last column out of text output.
    fn not_in_text(self) -> Self {
        self.change_last(|column| column.is_in_text = false)
    }

    fn change_last(mut self, change: impl FnOnce(&mut TableColumn<'a>)) -> Self {
        if let Some(column) = self.columns.last_mut() {
            change(column);
        }
        self
    }

    /// Returns the columns for the screen, where the name comes first.
    pub fn into_screen_columns(mut self) -> Vec<TableColumn<'a>> {
        self.columns.retain(|column| column.role.is_some());
        self.columns.sort_by_key(|column| !column.is_name);
        self.columns
    }

    /// Returns the width of each column's widest cell in these rows, or 0 if it is not measured.
    pub fn measure(&self, rows: Range<usize>) -> Vec<usize> {
        let mut widths = vec![0; self.columns.len()];
        let mut cell = String::new();
        for row in rows {
            for (column, widest) in self.columns.iter().zip(&mut widths) {
                if column.is_in_text && !column.is_name {
                    cell.clear();
                    (column.write)(row, 0, &mut cell);
                    *widest = text::width(&text::printable(&cell)).max(*widest);
                }
            }
        }
        widths
    }

    /// Lays out text output, given the result of [`Self::measure`]. An empty column is left out.
    pub fn layout(&self, measured: Vec<usize>, name_width: usize) -> TextLayout<'_> {
        let mut columns = Vec::new();
        for (column, width) in self.columns.iter().zip(measured) {
            if column.is_name {
                columns.push((column, 0));
            } else if width > 0 {
                columns.push((column, width.max(text::width(&column.title))));
            }
        }
        TextLayout {
            columns,
            name_width,
        }
    }
}

impl TableColumn<'_> {
    pub fn cell(&self, row: usize, width: usize) -> String {
        let mut cell = String::new();
        (self.write)(row, width, &mut cell);
        cell
    }

    pub fn role(&self, row: usize) -> TextRole {
        self.role.as_ref().map_or(TextRole::Plain, |role| role(row))
    }

    /// Appends `cell`, cut or padded to `width`. A width of 0 leaves its length alone.
    pub fn align(&self, cell: &str, width: usize, out: &mut String) {
        let mut cell = text::printable(cell);
        if width == 0 {
            return out.push_str(&cell);
        }
        if text::width(&cell) > width {
            cell = text::truncate(&cell, width).into();
        }
        let padding = width.saturating_sub(text::width(&cell));
        let before = if self.is_number { padding } else { 0 };
        out.extend(repeat_n(' ', before));
        out.push_str(&cell);
        out.extend(repeat_n(' ', padding - before));
    }
}

/// The columns of text output, each with its width.
pub(crate) struct TextLayout<'a> {
    pub(super) columns: Vec<(&'a TableColumn<'a>, usize)>,
    name_width: usize,
}

impl TextLayout<'_> {
    pub fn heading(&self) -> String {
        let mut line = String::new();
        for &(column, width) in &self.columns {
            column.align(&column.title, width, &mut line);
            line.extend(repeat_n(' ', COLUMN_GAP));
        }
        line.trim_end().to_owned()
    }

    /// Returns the text of these rows, each ending in a line break.
    pub fn lines(&self, rows: Range<usize>) -> String {
        let mut lines = String::new();
        let mut cell = String::new();
        for row in rows {
            for &(column, width) in &self.columns {
                cell.clear();
                (column.write)(row, self.name_width, &mut cell);
                column.align(&cell, width, &mut lines);
                lines.extend(repeat_n(' ', COLUMN_GAP));
            }
            lines.truncate(lines.trim_end_matches(' ').len());
            lines.push('\n');
        }
        lines
    }
}
