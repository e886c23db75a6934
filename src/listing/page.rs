//! Reports made of headings, fields and paragraphs, wrapped to a width.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::rows::ListingStyle;
use super::table::COLUMN_GAP;
use super::{Listing, TableBuilder, TextRole, TextSpan};
use crate::model::text;

const LABEL_WIDTH: usize = 15;

#[derive(Default)]
pub(crate) struct TextPage {
    width: usize,
    lines: Vec<Vec<TextSpan>>,
    anchors: Vec<(String, usize)>,
    choices: BTreeMap<usize, usize>,
}

impl TextPage {
    pub fn new(width: usize) -> Self {
        Self {
            width: width.max(LABEL_WIDTH + 10),
            ..Self::default()
        }
    }

    /// Marks the next line as the location of this symbol.
    pub fn anchor(&mut self, name: &str) {
        self.anchors.push((name.to_owned(), self.lines.len()));
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Makes the last rows selectable, one for each of `numbers`.
    pub fn make_selectable(&mut self, numbers: &[usize]) {
        let rows = self.lines.len() - numbers.len()..;
        self.choices.extend(rows.zip(numbers.iter().copied()));
    }

    /// Adds a blank line, except at the top of the page.
    pub fn blank_line(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Vec::new());
        }
    }

    /// Adds spans on as many lines as they need, without splitting any.
    pub fn flow(&mut self, spans: Vec<TextSpan>) {
        let mut room = 0;
        for span in spans {
            if span.text.trim_end().width() > room {
                self.lines.push(Vec::new());
                room = self.width;
            }
            room = room.saturating_sub(span.text.width());
            if let Some(line) = self.lines.last_mut() {
                line.push(span);
            }
        }
    }

    pub fn heading(&mut self, title: &str) {
        self.blank_line();
        self.paragraph(TextRole::Heading, title);
    }

    /// Adds a labelled value, unless the value is empty.
    pub fn field(&mut self, label: &str, value: impl ToString) {
        self.field_as(TextRole::Plain, label, &value.to_string());
    }

    pub fn field_as(&mut self, role: TextRole, label: &str, value: &str) {
        if !value.is_empty() {
            let label = TextRole::Faint.span(format!("{label:<LABEL_WIDTH$}"));
            self.hanging(label, role, value);
        }
    }

    /// Adds one line without wrapping it.
    pub fn row(&mut self, spans: Vec<TextSpan>) {
        let printable = |span: TextSpan| span.role.span(text::printable(&span.text));
        self.lines.push(spans.into_iter().map(printable).collect());
    }

    pub fn paragraph(&mut self, role: TextRole, text: &str) {
        self.hanging(TextRole::Plain.span(""), role, text);
    }

    /// Adds `text`, wrapped in the column to the right of `lead`.
    pub fn hanging(&mut self, mut lead: TextSpan, role: TextRole, text: &str) {
        let indent = lead.text.width();
        let text = text::printable(text);
        for piece in textwrap::wrap(&text, wrapping(self.width.saturating_sub(indent).max(10))) {
            self.lines.push(vec![lead, role.span(piece)]);
            lead = TextRole::Plain.span(" ".repeat(indent));
        }
    }

    /// Adds `lead` and `text` as one paragraph, whose later lines are slightly indented.
    pub fn run_in(&mut self, lead: TextSpan, text: &str) {
        let blank_lead = " ".repeat(lead.text.width() + 1);
        let options = wrapping(self.width)
            .initial_indent(&blank_lead)
            .subsequent_indent("  ");
        let mut lead = Some(lead);
        for piece in textwrap::wrap(&text::printable(text), options) {
            self.lines.push(match lead.take() {
                Some(lead) => vec![
                    lead,
                    TextRole::Plain.span(format!(" {}", piece.trim_start())),
                ],
                None => vec![TextRole::Plain.span(piece)],
            });
        }
    }

    /// Adds a table. Its first column holds the names, and is truncated if the table is too wide.
    pub fn table<R: Sync>(&mut self, table: TableBuilder<R>) {
        let rows = 0..table.len();
        let mut layout = table.layout(table.measure(rows.clone()), self.width);
        if let [(_, first), others @ ..] = &mut layout.columns[..] {
            let taken = others.iter().map(|(_, width)| width + COLUMN_GAP).sum();
            *first = self.width.saturating_sub(taken).max(12).min(*first);
        }
        self.lines
            .push(vec![TextRole::Faint.span(layout.heading())]);
        for line in layout.lines(rows).lines() {
            self.lines.push(vec![TextRole::Plain.span(line)]);
        }
    }

    pub fn into_lines(self) -> Vec<Vec<TextSpan>> {
        self.lines
    }

    pub fn finish(self) -> Listing {
        let mut text = String::new();
        for line in &self.lines {
            text.extend(line.iter().map(|span| span.text.as_str()));
            text.push('\n');
        }
        let mut listing = Listing::new(text.into(), ListingStyle::Marked(self.lines));
        listing.anchors = self.anchors;
        listing.choices = self.choices;
        listing
    }
}

/// Returns options that wrap only at spaces, so that paths and flags stay whole.
fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}
