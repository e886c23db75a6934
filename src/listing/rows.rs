//! Text of any size, indexed by line. Only the rows on screen are ever styled.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::highlight::{SyntaxGrammar, highlight};
use super::machine::SassRows;
use super::{TextRole, TextSpan};
use crate::code::LineCost;
use crate::model::text;

const TAB_WIDTH: usize = 4;

/// PTX has a tab between an opcode and its operands, which lines them up at this column.
const PTX_OPERANDS: usize = 24;

/// Longer lines are data tables, and not worth the time to highlight.
const MAX_HIGHLIGHTED_LENGTH: usize = 600;

pub(crate) struct Listing {
    text: Arc<str>,
    /// The byte offset of each line.
    starts: Vec<usize>,
    style: ListingStyle,
    /// Each function's name and first line, in line order.
    pub(super) anchors: Vec<(String, usize)>,
    /// The line of the raw text that each row starts at, if the text was rewritten.
    pub(super) origins: Vec<usize>,
    /// The callee of each row that has a call. The name is empty for an indirect call.
    pub(super) calls: BTreeMap<usize, String>,
    /// The remarks in the right margin, by row.
    pub(super) remarks: BTreeMap<usize, TextSpan>,
    /// The instructions of the rows, if this is SASS.
    pub sass_rows: Option<SassRows>,
    /// The instructions and spills that each row compiles to, if this is a source beside its code.
    pub(super) shares: BTreeMap<usize, LineCost>,
    /// The selectable rows of a report, each with the number of the item that it stands for.
    pub(super) choices: BTreeMap<usize, usize>,
    /// The side-by-side view, which is shown in place of the text.
    pub columns: Option<Arc<SideBySide>>,
}

pub(super) enum ListingStyle {
    /// Code, with the byte ranges of its comments that span lines.
    Code(SyntaxGrammar, Vec<Range<usize>>),
    Marked(Vec<Vec<TextSpan>>),
}

/// A literal search, which ignores case unless it contains a capital letter.
#[derive(Clone, Debug)]
pub(crate) struct SearchQuery {
    pattern: Regex,
}

impl SearchQuery {
    pub fn new(text: &str) -> Option<Self> {
        // One space in the query matches any run of spaces and tabs.
        let words: Vec<String> = text.split_whitespace().map(regex::escape).collect();
        let pattern = RegexBuilder::new(&words.join("[ \t]+"))
            .case_insensitive(!text.contains(char::is_uppercase))
            .build();
        let pattern = pattern.ok().filter(|_| !words.is_empty())?;
        Some(Self { pattern })
    }

    pub fn find_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.pattern.find_iter(text).map(|found| found.range())
    }
}

impl Listing {
    pub(super) fn new(text: Arc<str>, style: ListingStyle) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let starts = std::iter::once(0)
            .chain(breaks)
            .filter(|&at| at < text.len());
        Self {
            starts: starts.collect(),
            text,
            style,
            anchors: Vec::new(),
            origins: Vec::new(),
            calls: BTreeMap::new(),
            remarks: BTreeMap::new(),
            sass_rows: None,
            shares: BTreeMap::new(),
            choices: BTreeMap::new(),
            columns: None,
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Returns true for code, which has line numbers and a cursor. A report only scrolls.
    pub fn is_code(&self) -> bool {
        matches!(self.style, ListingStyle::Code(..))
    }

    pub fn has_cursor(&self) -> bool {
        self.is_code() || !self.choices.is_empty()
    }

    pub fn choice_at(&self, row: usize) -> Option<usize> {
        self.choices.get(&row).copied()
    }

    /// Returns the left margin of a row, which does not scroll sideways.
    pub fn gutter(&self, row: usize) -> Vec<TextSpan> {
        let code = self.sass_rows.as_ref();
        code.map(|code| code.gutter(row)).unwrap_or_default()
    }

    /// Returns what a row of a source compiles to, if it is beside its code.
    pub fn share_of(&self, row: usize) -> LineCost {
        self.shares.get(&row).copied().unwrap_or_default()
    }

    pub fn line(&self, index: usize) -> &str {
        let start_of = |line: usize| self.starts.get(line).copied().unwrap_or(self.text.len());
        self.text[start_of(index)..start_of(index + 1)].trim_end_matches(['\n', '\r'])
    }

    /// Returns the rows that come from the same raw line as `row`, as those of inline PTX do.
    pub(super) fn rows_of_same_line(&self, row: usize) -> Range<usize> {
        let Some(line) = self.origins.get(row) else {
            return row..row + 1;
        };
        let (before, after) = self.origins.split_at(row);
        let earlier = before.iter().rev().take_while(|&other| other == line);
        let later = after.iter().take_while(|&other| other == line);
        row - earlier.count()..row + later.count()
    }

    /// Maps each raw line at which a row starts to the first such row.
    pub(super) fn rows_by_origin(&self) -> BTreeMap<usize, usize> {
        let mut rows = BTreeMap::new();
        for (row, &line) in self.origins.iter().enumerate() {
            rows.entry(line).or_insert(row);
        }
        rows
    }

    pub(super) fn line_at(&self, offset: usize) -> usize {
        let after = self.starts.partition_point(|&start| start <= offset);
        after.saturating_sub(1)
    }

    /// Returns a highlighted line, complete up to at least `columns`.
    pub fn spans(&self, index: usize, columns: usize) -> Vec<TextSpan> {
        let (grammar, block_comments) = match &self.style {
            ListingStyle::Marked(lines) => return lines.get(index).cloned().unwrap_or_default(),
            ListingStyle::Code(grammar, block_comments) => (*grammar, block_comments),
        };
        let max_length = columns.max(MAX_HIGHLIGHTED_LENGTH + 1);
        let line = displayed(self.line(index), grammar, max_length);
        if line.len() > MAX_HIGHLIGHTED_LENGTH {
            return vec![TextRole::Plain.span(line)];
        }
        let start = self.starts.get(index).copied().unwrap_or_default();
        let comment = block_comments.partition_point(|comment| comment.end <= start);
        let comment = block_comments.get(comment);
        if comment.is_none_or(|comment| comment.start >= start) {
            return highlight(grammar, &line);
        }
        let mut spans = highlight(grammar, &format!("/*{line}"));
        if let Some(first) = spans.first_mut() {
            first.text = first.text.replacen("/*", "", 1);
        }
        spans
    }

    /// Returns the lines that have a match, in order.
    pub fn matching_lines(&self, query: &SearchQuery) -> Vec<usize> {
        let mut lines = Vec::new();
        let mut from = 0;
        while let Some(found) = query.pattern.find_at(&self.text, from) {
            let line = self.line_at(found.start());
            lines.push(line);
            match self.starts.get(line + 1) {
                Some(&next) => from = next,
                None => break,
            }
        }
        lines
    }

    pub fn of_columns(columns: SideBySide) -> Self {
        Self {
            columns: Some(Arc::new(columns)),
            ..Self::new("".into(), ListingStyle::Marked(Vec::new()))
        }
    }

    pub fn callee_at(&self, row: usize) -> Option<&str> {
        self.calls.get(&row).map(String::as_str)
    }

    pub fn remark_at(&self, row: usize) -> Option<&TextSpan> {
        self.remarks.get(&row)
    }

    /// Returns the row of `caller`'s first call to `callee`.
    pub fn line_of_call(&self, caller: &str, callee: &str) -> Option<usize> {
        let mut calls = self.calls.range(self.first_line_of(caller)?..);
        calls.find(|(_, name)| *name == callee).map(|(&row, _)| row)
    }

    pub fn first_line_of(&self, function: &str) -> Option<usize> {
        let anchor = self.anchors.iter().find(|(name, _)| name == function);
        anchor.map(|&(_, line)| line)
    }

    /// Returns the function that `line` is in or follows, and its first line.
    pub fn function_at(&self, line: usize) -> Option<(&str, usize)> {
        let after = self.anchors.partition_point(|&(_, first)| first <= line);
        let (name, first) = self.anchors.get(after.checked_sub(1)?)?;
        Some((name, *first))
    }
}

/// Returns the first `max_chars` characters, with tabs expanded and control characters replaced.
fn displayed(line: &str, grammar: SyntaxGrammar, max_chars: usize) -> String {
    let mut shown = String::new();
    let mut column = 0;
    for letter in line.chars().take(max_chars) {
        let width = match letter {
            '\t' if grammar == SyntaxGrammar::Ptx && !shown.trim_start().is_empty() => {
                PTX_OPERANDS.saturating_sub(column).max(1)
            }
            '\t' => TAB_WIDTH - column % TAB_WIDTH,
            _ => 1,
        };
        let letter = if letter == '\t' { ' ' } else { letter };
        shown.extend(std::iter::repeat_n(letter, width));
        column += width;
    }
    text::printable(&shown).into_owned()
}

/// One function's source, PTX and SASS.
pub(crate) struct SideBySide {
    pub sources: Vec<(PathBuf, Listing)>,
    pub ptx: Listing,
    pub sass: Arc<Listing>,
    pub has_spills: bool,
    pub(super) opening_row: usize,
    pub(super) instructions: Vec<InstructionRows>,
}

/// The rows of the three columns that belong to one instruction.
pub(super) struct InstructionRows {
    pub offset: u32,
    pub sass_row: usize,
    pub ptx_row: Option<usize>,
    /// The source file and row of the instruction, from the innermost inlined function outwards.
    pub places: Vec<(usize, usize)>,
    /// The position among those of the innermost line that is the user's own.
    pub own_level: usize,
}
