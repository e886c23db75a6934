//! Searching, scrolling and jumping in the viewer.

use std::path::Path;
use std::sync::Arc;

use super::columns::InlineStack;
use super::position::{PendingJump, TextSearch};
use super::{SassLandmark, ViewerState};
use crate::engine::analysis::CodeAnalysis;
use crate::listing::SearchQuery;
use crate::listing::analysis::describe_worst_access;
use crate::listing::side_by_side::{SASS, SOURCE};
use crate::workbench::background::ObjectId;
use crate::workbench::node::{FilePart, InputNode};
use crate::workbench::scroll::CursorMotion;
use crate::workbench::subject::{ViewerSubject, ViewerTab};

/// Returns the nearest of `rows` after or before the cursor, wrapping around at the ends.
fn next_row(rows: &[usize], cursor: usize, forward: bool) -> Option<usize> {
    let rows = rows.iter().copied();
    if forward {
        rows.min_by_key(|&row| (row <= cursor, row))
    } else {
        rows.max_by_key(|&row| (row < cursor, row))
    }
}

impl ViewerState {
    pub(in crate::workbench) fn jump_when_ready(&mut self, jump: Option<PendingJump>) {
        self.pending_jump = jump;
    }

    /// Keeps the cursor on its instruction when the user goes between the Source and SASS tabs.
    pub(super) fn carry_cursor_to(&mut self, tab: ViewerTab) {
        let is_carried = match (self.tab, tab) {
            (ViewerTab::Source, ViewerTab::Sass) => {
                self.columns().is_some_and(|it| !it.is_untouched)
            }
            (ViewerTab::Sass, ViewerTab::Source) => true,
            _ => false,
        };
        if is_carried
            && self.pending_jump.is_none()
            && let Some((code, row)) = self.navigator.code().zip(self.sass_cursor())
            && let Some((function, offset)) = code.address(row)
        {
            self.pending_jump = Some(PendingJump::Address(function.to_owned(), offset));
        }
    }

    /// Scrolls to `function` if it has changed, and performs the pending jump.
    pub(super) fn scroll_to(&mut self, function: Option<String>) {
        let Some(document) = self.documents.current_mut() else {
            return;
        };
        let Some(listing) = document.listing().cloned() else {
            return;
        };
        if document.scrolled_to != function
            && let Some(name) = &function
            && let Some(line) = listing.first_line_of(name)
        {
            document.scroll.jump(line, 0);
            let code = listing.sass_rows.as_ref();
            if let Some(row) = code.and_then(|code| code.main_loop_row(name)) {
                document.scroll.show(row);
            }
            document.scrolled_to = function;
        }
        match self.pending_jump.take() {
            Some(PendingJump::Line(line)) => document.scroll.show(line),
            Some(PendingJump::Scroll(scroll)) => document.scroll = scroll,
            Some(PendingJump::Call(call)) => {
                self.show_line(listing.line_of_call(&call.caller, &call.callee.unwrap_or_default()))
            }
            for_sass => self.pending_jump = for_sass,
        }
    }

    /// Updates the SASS navigation state. `analysis` must be of the visible code.
    pub(in crate::workbench) fn update_sass(&mut self, analysis: Option<Arc<CodeAnalysis>>) {
        let beside_source = self.columns().map(|columns| &columns.texts.sass);
        let sass = beside_source.or(self.listing()).cloned();
        let is_ready = !self.is_loading();
        self.navigator.update(sass, analysis.filter(|_| is_ready));
        if is_ready && let Some(PendingJump::Address(function, offset)) = &self.pending_jump {
            let code = self.navigator.code();
            self.show_in_sass(code.and_then(|code| code.row_of(function, *offset)));
            self.pending_jump = None;
        }
        let finding = self
            .navigator
            .rows_of(SassLandmark::Finding)
            .first()
            .copied();
        if let Some(columns) = self.columns_mut().filter(|it| it.is_untouched)
            && let Some(row) = finding
        {
            columns.open_at(row);
            columns.is_untouched = false;
        }
    }

    /// Returns the inline stack of the instruction under the cursor, if the viewer shows SASS alone and
    /// that has source lines.
    pub fn inline_stack(&self) -> Option<InlineStack> {
        let code = self.navigator.code().filter(|_| self.columns().is_none())?;
        let lines = code.source_lines_near(self.document()?.scroll.cursor);
        InlineStack::new(lines.iter().map(|it| (Path::new(&*it.file), it.line)), 0)
    }

    /// Returns whether there was a line to step to, or `None` if no source is beside the code.
    pub(in crate::workbench) fn step_through_inlining(&mut self, outwards: bool) -> Option<bool> {
        Some(self.columns_mut()?.step(outwards))
    }

    pub(in crate::workbench) fn swap_code_beside_source(&mut self) -> bool {
        self.columns_mut().map(|it| it.swap_code()).is_some()
    }

    pub fn search(&self) -> Option<&TextSearch> {
        self.search.as_ref()
    }

    /// Ends the search, and returns whether there was one.
    pub(in crate::workbench) fn end_search(&mut self) -> bool {
        self.search.take().is_some()
    }

    /// Searches for `text`, and goes to its first match from `line` on.
    pub fn search_from(&mut self, text: &str, line: usize) {
        self.navigator.clear_highlight();
        self.search = SearchQuery::new(text).map(|query| TextSearch {
            query,
            lines: Vec::new(),
            listing: None,
            column: None,
            layout: Vec::new(),
        });
        self.refresh_search();
        let matches = self.search.iter().flat_map(|search| &search.lines).copied();
        if self.columns().is_some() {
            let from = self.search_cursor();
            let first = matches.min_by_key(|&found| (found < from, found));
            return self.show_match(first);
        }
        let first = matches.min_by_key(|&found| (found < line, found));
        self.show_line(first.or(Some(line)));
    }

    /// Returns the cursor of the text that is searched.
    pub fn search_cursor(&self) -> usize {
        match self
            .columns()
            .zip(self.search.as_ref().and_then(|it| it.column))
        {
            Some((columns, column)) => columns.scrolls[column].cursor,
            None => self.document().map_or(0, |it| it.scroll.cursor),
        }
    }

    fn show_match(&mut self, row: Option<usize>) {
        let column = self.search.as_ref().and_then(|search| search.column);
        match (self.columns_mut(), column.zip(row)) {
            (Some(columns), Some((column, row))) => columns.lead_at(column, row),
            _ => self.show_line(row),
        }
    }

    pub(super) fn refresh_search(&mut self) {
        let Some(mut search) = self.search.take() else {
            return;
        };
        let listing = self.listing().map(ObjectId::of);
        let layout = self.columns().map_or(Vec::new(), |it| it.layout());
        if search.listing != listing || search.layout != layout {
            (search.column, search.lines) = match (self.columns(), self.listing()) {
                (Some(columns), _) => {
                    let (column, rows) = columns.matching_rows(&search.query);
                    (Some(column), rows)
                }
                (_, Some(listing)) => (None, listing.matching_lines(&search.query)),
                _ => (None, Vec::new()),
            };
            (search.listing, search.layout) = (listing, layout);
        }
        self.search = Some(search);
    }

    /// Goes to the next use of the highlighted register, the next search match, or else the table's
    /// next function.
    pub fn next_match(&mut self, forward: bool) {
        if let Some((rows, cursor)) = self.navigator.highlighted_rows().zip(self.sass_cursor()) {
            self.show_in_sass(next_row(&rows, cursor, forward));
        } else if let (Some(search), Some(_)) = (&self.search, self.document()) {
            self.show_match(next_row(&search.lines, self.search_cursor(), forward));
        } else {
            self.next_function(CursorMotion::Rows(if forward { 1 } else { -1 }));
        }
    }

    /// Moves the cursor in the table from which the subject was opened, and shows that row's
    /// function.
    fn next_function(&mut self, motion: CursorMotion) {
        let mut tables = self.tables.iter_mut();
        if let ViewerSubject::Change(node, shown) = &mut self.subject
            && let Some(table) = tables.find(|table| table.key == (node.clone(), ViewerTab::Diff))
        {
            table.move_cursor(motion);
            *shown = table.change().unwrap_or_else(|| shown.clone());
        } else if self.parent_table().is_some()
            && let Some(table) = self.tables.front_mut()
        {
            table.move_cursor(motion);
            if let Some(location) = table.location()
                && let Some(name) = location.function
            {
                let node = InputNode::new(table.key.0.file, FilePart::Entry(location.entry));
                self.subject = ViewerSubject::Function(node, name);
            }
        }
    }

    fn show_line(&mut self, line: Option<usize>) {
        if let (Some(document), Some(line)) = (self.document_mut(), line) {
            document.scroll.show(line);
        }
    }

    fn show_in_sass(&mut self, row: Option<usize>) {
        match (self.columns_mut(), row) {
            (Some(columns), Some(row)) => columns.lead_with_sass(row),
            _ => self.show_line(row),
        }
    }

    /// Returns the SASS row under the cursor, if SASS is visible.
    pub fn sass_cursor(&self) -> Option<usize> {
        self.navigator.code()?;
        match self.columns() {
            Some(columns) => Some(columns.scrolls[SASS].cursor),
            None => Some(self.document()?.scroll.cursor),
        }
    }

    /// Returns [`Self::sass_cursor`], but only if the SASS has the keyboard focus.
    pub fn focused_sass_row(&self) -> Option<usize> {
        let is_focused = self.columns().is_none_or(|columns| columns.leader == SASS);
        self.sass_cursor().filter(|_| is_focused)
    }

    /// Explains the cost in the gutter of the source line under the cursor, if it has one.
    pub fn focused_line_cost(&self) -> Option<String> {
        let columns = self.columns().filter(|columns| columns.leader == SOURCE)?;
        let worst = self.navigator.worst_accesses(columns);
        let access = worst.get(&columns.scrolls[SOURCE].cursor)?;
        Some(describe_worst_access(access))
    }

    /// Goes to the next or previous landmark, and returns its row.
    pub(in crate::workbench) fn go_to_landmark(
        &mut self,
        landmark: SassLandmark,
        forward: bool,
    ) -> Option<usize> {
        let rows = self.navigator.rows_of(landmark);
        let row = next_row(&rows, self.sass_cursor()?, forward);
        self.show_in_sass(row);
        row
    }

    /// Highlights the next register of this row, and returns a message about its uses.
    pub(in crate::workbench) fn highlight_register(&mut self, row: usize) -> Option<String> {
        self.search = None;
        self.show_in_sass(Some(row));
        self.navigator.highlight_next(row)
    }

    /// Jumps to the target of the branch under the cursor. Returns false if there is no branch.
    pub(in crate::workbench) fn follow_branch(&mut self) -> bool {
        let row = self.focused_sass_row();
        let Some(target) = row.and_then(|row| self.navigator.follow_branch(row)) else {
            return false;
        };
        // Otherwise the first Esc would end the search that led here.
        self.search = None;
        self.show_in_sass(Some(target));
        true
    }

    /// Ends a search, a filter, a level of a table, a highlight, a followed branch or a sweep's diff.
    /// Returns false if there is none.
    pub(in crate::workbench) fn undo_step(&mut self) -> bool {
        if (self.listing().is_some() && self.end_search())
            || self.table_mut().is_some_and(|table| table.back())
            || self.navigator.clear_highlight()
        {
            return true;
        }
        let branch = self.navigator.return_from_branch();
        self.show_in_sass(branch);
        branch.is_some() || (self.tab == ViewerTab::Sweep && self.sweep.compared.take().is_some())
    }

    pub fn has_history(&self) -> bool {
        !self.history.is_empty()
            || self.navigator.can_go_back()
            || (self.tab == ViewerTab::Sweep && self.sweep.compared.is_some())
    }

    pub fn scroll(&mut self, motion: CursorMotion) {
        if let Some(table) = self.table_mut() {
            return table.move_cursor(motion);
        }
        if let Some(columns) = self.columns_mut() {
            return columns.move_cursor(motion);
        }
        let Some(listing) = self.listing().cloned() else {
            return;
        };
        match self.document_mut() {
            Some(document) if listing.has_cursor() => document.scroll.apply(motion, listing.len()),
            Some(document) => document.scroll.slide(motion, listing.len()),
            None => {}
        }
    }

    /// Changes the leading column, or else scrolls. Returns false if nothing moved.
    pub fn move_sideways(&mut self, by: isize) -> bool {
        match self.columns_mut() {
            Some(columns) => columns.change_leader(by.signum()),
            None => self.listing().is_some_and(|it| it.is_code()) && self.scroll_sideways(by),
        }
    }

    /// Scrolls the text under the cursor. Returns false if nothing moved.
    pub fn scroll_sideways(&mut self, by: isize) -> bool {
        let scroll = if self.columns().is_some() {
            self.columns_mut()
                .map(|columns| &mut columns.scrolls[columns.leader])
        } else {
            self.document_mut().map(|document| &mut document.scroll)
        };
        scroll.is_some_and(|scroll| {
            let left = scroll.left.saturating_add_signed(by);
            std::mem::replace(&mut scroll.left, left) != left
        })
    }
}
