//! The cursors of the side-by-side view. One column leads, and the others follow it.

use std::path::Path;
use std::sync::Arc;

use crate::listing::side_by_side::{PTX, RelatedRows, SASS, SOURCE};
use crate::listing::{SearchQuery, SideBySide};
use crate::model::DiagnosticLocation;
use crate::workbench::scroll::{CursorMotion, ScrollState};

pub(crate) struct SideBySideState {
    pub texts: Arc<SideBySide>,
    pub leader: usize,
    pub scrolls: [ScrollState; 3],
    pub highlight: RelatedRows,
    /// Whether the last frame had room for both PTX and SASS.
    pub shows_both: bool,
    /// The column that stands beside the source if only one fits.
    code_column: usize,
    /// The SASS row of the instruction whose inline stack is shown.
    instruction: Option<usize>,
    /// How many calls below the kernel the user has stepped to. Until then, the view follows their own
    /// innermost line.
    depth: Option<usize>,
    /// Whether the cursor is still where the view opened.
    pub(super) is_untouched: bool,
}

/// The chain of inlined calls that leads to an instruction.
pub(crate) struct InlineStack {
    /// The file name and line of each frame, from the kernel inwards.
    pub frames: Vec<String>,
    pub current: usize,
}

impl InlineStack {
    /// Takes the places from the innermost outwards, and the current one's position among those.
    pub(super) fn new<'a>(
        places: impl Iterator<Item = (&'a Path, usize)>,
        level: usize,
    ) -> Option<Self> {
        let name = |(path, line): (&Path, usize)| {
            format!("{}:{line}", path.file_name().unwrap_or_default().display())
        };
        let mut frames: Vec<_> = places.map(name).collect();
        frames.reverse();
        let current = frames.len().checked_sub(level + 1)?;
        Some(Self { frames, current })
    }
}

impl SideBySideState {
    /// Opens the view on the kernel's main work. After a rebuild, it stays where `earlier` was.
    pub(super) fn new(texts: Arc<SideBySide>, earlier: Option<&Self>) -> Self {
        let mut columns = Self {
            leader: SASS,
            scrolls: Default::default(),
            highlight: RelatedRows::default(),
            shows_both: earlier.is_some_and(|it| it.shows_both),
            code_column: earlier.map_or(SASS, |it| it.code_column),
            instruction: None,
            depth: None,
            is_untouched: true,
            texts,
        };
        columns.open_at(columns.texts.opening_row());
        if let Some(earlier) = earlier
            && let Some(location) = earlier.location()
            && let Some(source) =
                (columns.texts.sources.iter()).position(|(path, _)| *path == location.path)
        {
            columns.highlight.source = source;
            columns.scrolls[SOURCE] = earlier.scrolls[SOURCE];
            columns.move_cursor(CursorMotion::To(columns.scrolls[SOURCE].cursor));
        }
        columns
    }

    /// Shows an instruction, and puts the cursor on its source line if it has one.
    pub(super) fn open_at(&mut self, sass_row: usize) {
        let code_column = self.code_column;
        self.lead_with_sass(sass_row);
        self.code_column = code_column;
        self.leader = if self.texts.sources.is_empty() {
            code_column
        } else {
            SOURCE
        };
        self.is_untouched = true;
    }

    /// Returns the columns that are on screen, from the left.
    pub fn visible(&self) -> Vec<usize> {
        match self.shows_both {
            true => vec![SOURCE, PTX, SASS],
            false => vec![SOURCE, self.code_column],
        }
    }

    pub fn move_cursor(&mut self, motion: CursorMotion) {
        self.is_untouched = false;
        let listing = self.texts.column(self.leader, self.highlight.source);
        let scroll = &mut self.scrolls[self.leader];
        scroll.apply(motion, listing.map_or(0, |listing| listing.len()));
        let row = scroll.cursor;
        self.instruction = self.texts.instruction_near(self.leader, row);
        let place = match self.instruction {
            Some(instruction) => self.texts.place_of(instruction, self.depth),
            None => Some((self.highlight.source, row)),
        };
        self.highlight = self
            .texts
            .related_rows(place, self.highlight.source, self.instruction);
        for column in (0..self.scrolls.len()).filter(|&column| column != self.leader) {
            // The column scrolls to the longest run, since a line's first instruction is often
            // hoisted far from the rest.
            let runs = self.highlight.rows[column].chunk_by(|above, below| above + 2 >= *below);
            if let Some(longest) = runs.rev().max_by_key(|run| run.len()) {
                self.scrolls[column].show(longest[0]);
            }
        }
        if self.leader == SOURCE && !self.highlight.rows[SASS].is_empty() {
            self.instruction = Some(self.scrolls[SASS].cursor);
        }
    }

    pub(super) fn lead_with_sass(&mut self, row: usize) {
        self.lead_at(SASS, row);
    }

    pub(super) fn lead_at(&mut self, column: usize, row: usize) {
        self.lead_with(column);
        self.scrolls[column].show(row);
        self.move_cursor(CursorMotion::To(row));
    }

    /// Returns all that decides [`Self::matching_rows`], apart from the texts.
    pub(super) fn layout(&self) -> Vec<usize> {
        [vec![self.highlight.source, self.leader], self.visible()].concat()
    }

    /// Returns the leading column and its rows that match, or else the first visible one that has any.
    pub(super) fn matching_rows(&self, query: &SearchQuery) -> (usize, Vec<usize>) {
        for column in [self.leader].into_iter().chain(self.visible()) {
            if let Some(listing) = self.texts.column(column, self.highlight.source) {
                let rows = listing.matching_lines(query);
                if !rows.is_empty() {
                    return (column, rows);
                }
            }
        }
        (self.leader, Vec::new())
    }

    pub fn lead_with(&mut self, column: usize) {
        self.leader = column;
        if column != SOURCE {
            self.code_column = column;
        }
    }

    /// Makes the neighbouring column the leader. Returns false at either edge.
    pub fn change_leader(&mut self, by: isize) -> bool {
        let visible = self.visible();
        let position = visible.iter().position(|&column| column == self.leader);
        let next = position.and_then(|it| visible.get(it.checked_add_signed(by)?));
        let next = next.filter(|&&it| self.texts.column(it, self.highlight.source).is_some());
        self.is_untouched = false;
        next.map(|&next| self.lead_with(next)).is_some()
    }

    /// Shows the PTX in place of the SASS, or the other way round.
    pub(super) fn swap_code(&mut self) {
        self.code_column = if self.code_column == SASS { PTX } else { SASS };
        if self.leader != SOURCE {
            self.leader = self.code_column;
        }
    }

    /// Returns the places of the current instruction, and the position of the one on screen.
    fn places(&self) -> Option<(&[(usize, usize)], usize)> {
        let places = self.texts.places_of(self.instruction?);
        let shown = (self.highlight.source, *self.highlight.rows[SOURCE].first()?);
        Some((places, places.iter().position(|&place| place == shown)?))
    }

    pub fn inline_stack(&self) -> Option<InlineStack> {
        let here = [(self.highlight.source, self.scrolls[SOURCE].cursor)];
        let (places, level) = self.places().unwrap_or((&here, 0));
        let sources = &self.texts.sources;
        let places = places
            .iter()
            .filter_map(|&(source, row)| Some((&*sources.get(source)?.0, row + 1)));
        InlineStack::new(places, level)
    }

    /// Goes out to the caller of the line on screen, or back into its callee. Returns false at either end.
    pub(super) fn step(&mut self, outwards: bool) -> bool {
        let Some((places, level)) = self.places() else {
            return false;
        };
        let level = level.checked_add_signed(if outwards { 1 } else { -1 });
        let Some((level, &place)) = level.and_then(|level| Some((level, places.get(level)?)))
        else {
            return false;
        };
        self.depth = Some(places.len() - 1 - level);
        self.highlight = self
            .texts
            .related_rows(Some(place), place.0, self.instruction);
        self.scrolls[SOURCE].show(place.1);
        self.is_untouched = false;
        true
    }

    pub fn location(&self) -> Option<DiagnosticLocation> {
        let (path, _) = self.texts.sources.get(self.highlight.source)?;
        Some(DiagnosticLocation::line(
            path,
            self.scrolls[SOURCE].cursor + 1,
        ))
    }
}
