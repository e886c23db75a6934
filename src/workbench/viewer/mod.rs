//! The right-hand pane: what it is about, its tab, and moving in its text.

mod columns;
mod documents;
mod reading;
mod recipe;
mod search;
pub(super) mod tabs;
mod view;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use columns::Columns;
pub(super) use reading::next_row;
pub(crate) use reading::{Landmark, Reading};
pub(crate) use view::Empty;

use super::node::Node;
use super::node::{FileId, Part};
use super::scroll::{Motion, Scroll};
use super::subject::{Subject, Tab};
use super::tables::Question;
use super::tables::Spot;
use super::tables::{Sheet, Source};
use crate::engine::analysis::Insight;
use crate::engine::sweep::SweepAxis;
use crate::explain::KeptCall;
use crate::listing::Listing;
use crate::listing::side_by_side::SASS;
use crate::live::Jobs;
use crate::model::Arch;
use crate::toolkit::Toolchain;
use documents::{Document, Documents, Slot};
use search::Search;
use view::{View, Wanted};

const KEPT_TABLES: usize = 8;

pub(crate) struct Viewer {
    pub subject: Subject,
    pub title: String,
    pub tabs: Vec<Tab>,
    pub tab: Tab,
    pub banner: Option<String>,
    pub empty: Option<Empty>,
    pub search: Option<Search>,
    /// The columns that a report may fill.
    pub width: usize,
    /// The tabs that the user last chose, for the link and for inputs.
    pub(super) link_tab: Tab,
    pub(super) input_tab: Option<Tab>,
    pub(super) function_tab: Tab,
    /// Where each jump came from, the last one last.
    trail: Vec<(Subject, Tab)>,
    /// The tables last shown, the one on show first if `shows_table`.
    sheets: VecDeque<Sheet>,
    shows_table: bool,
    /// A line to go to once the document is there.
    pub(super) pending_line: Option<usize>,
    pub(super) pending_call: Option<KeptCall>,
    pub(super) pending_scroll: Option<Scroll>,
    columns: Option<Columns>,
    /// The title of the function that `columns` are for.
    columns_of: String,
    documents: Documents,
    pub shows_raw_ptx: bool,
    pub(super) diffs_sass: bool,
    /// The name that the Symbols tab was sent to.
    pub(super) chosen_symbol: Option<String>,
    /// Those that the user named, for the tab that compares them.
    architectures: Vec<Arch>,
    pub reading: Reading,
    /// A function and an offset in it to go to, once its SASS is there.
    pub(super) pending_address: Option<(String, u32)>,
    pub sweep: SweepChoice,
}

/// What the Sweep tab varies, and the rows that it compares.
#[derive(Default)]
pub(crate) struct SweepChoice {
    pub text: String,
    pub axes: Vec<SweepAxis>,
    pub pinned: usize,
    pub compared: Option<usize>,
}

impl Viewer {
    pub(super) fn new(architectures: Vec<Arch>) -> Self {
        Self {
            subject: Subject::Link,
            title: String::new(),
            tabs: Vec::new(),
            tab: Tab::Ptx,
            banner: None,
            empty: None,
            search: None,
            width: 80,
            link_tab: Tab::Ptx,
            input_tab: None,
            function_tab: Tab::Sass,
            trail: Vec::new(),
            sheets: VecDeque::new(),
            shows_table: false,
            pending_line: None,
            pending_call: None,
            pending_scroll: None,
            columns: None,
            columns_of: String::new(),
            documents: Documents::default(),
            shows_raw_ptx: false,
            diffs_sass: false,
            chosen_symbol: None,
            reading: Reading::default(),
            pending_address: None,
            sweep: SweepChoice::default(),
            architectures,
        }
    }

    pub fn document(&self) -> Option<&Document> {
        self.documents
            .current()
            .filter(|_| self.empty.is_none() && !self.shows_table)
    }

    pub fn document_mut(&mut self) -> Option<&mut Document> {
        self.documents
            .current_mut()
            .filter(|_| self.empty.is_none() && !self.shows_table)
    }

    pub fn columns(&self) -> Option<&Columns> {
        self.columns.as_ref().filter(|_| {
            self.listing()
                .is_some_and(|listing| listing.columns.is_some())
        })
    }

    /// What the code on show is drawn from. Drawing settles its windows.
    pub fn for_drawing(&mut self) -> (Option<&mut Document>, Option<&mut Columns>, &Reading) {
        let (has_document, has_columns) = (self.document().is_some(), self.columns().is_some());
        (
            self.documents.current_mut().filter(|_| has_document),
            self.columns.as_mut().filter(|_| has_columns),
            &self.reading,
        )
    }

    pub fn columns_mut(&mut self) -> Option<&mut Columns> {
        self.columns().is_some().then_some(self.columns.as_mut()?)
    }

    fn refresh_columns(&mut self, is_same_function: bool) {
        let texts = self.listing().and_then(|listing| listing.columns.clone());
        let is_new = |texts: &Arc<_>| {
            self.columns
                .as_ref()
                .is_none_or(|old| !Arc::ptr_eq(&old.texts, texts))
        };
        if let Some(texts) = texts.filter(is_new) {
            self.columns = Some(Columns::new(
                texts,
                self.columns.as_ref().filter(|_| is_same_function),
            ));
            self.columns_of = self.title.clone();
        }
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        self.sheets.front().filter(|_| self.shows_table)
    }

    pub fn sheet_mut(&mut self) -> Option<&mut Sheet> {
        self.sheets.front_mut().filter(|_| self.shows_table)
    }

    /// Changes the subject, and forgets the way back.
    pub(super) fn look_at(&mut self, subject: Subject) {
        self.subject = subject;
        self.trail.clear();
    }

    /// Changes the subject so that [`Self::retrace`] comes back.
    pub(super) fn go_to(&mut self, subject: Subject, tab: Tab) {
        self.trail
            .push((std::mem::replace(&mut self.subject, subject), self.tab));
        self.choose_tab(tab);
    }

    /// The file whose comparison with the pinned one is wanted.
    pub(super) fn compared_file(&self) -> Option<FileId> {
        match &self.subject {
            Subject::Change(node, _) => Some(node.file),
            Subject::Input(node)
                if self.input_tab == Some(Tab::Diff) && node.part == Part::Whole =>
            {
                Some(node.file)
            }
            _ => None,
        }
    }

    pub fn can_retrace(&self) -> bool {
        !self.trail.is_empty()
            || self.reading.can_go_back()
            || (self.tab == Tab::Sweep && self.sweep.compared.is_some())
    }

    /// What the filter of the table on show asks of the instructions.
    pub(super) fn question(&self) -> Option<Question> {
        let is_wanted = |sheet: &&Sheet| {
            Some(&sheet.key.0) == self.subject.node()
                && self.input_tab.is_none_or(|tab| tab == sheet.key.1)
        };
        self.sheets.front().filter(is_wanted)?.question()
    }

    /// The row of the SASS that the cursor is on, if SASS is on show.
    pub fn sass_cursor(&self) -> Option<usize> {
        self.reading.code()?;
        match self.columns() {
            Some(columns) => Some(columns.scrolls[SASS].cursor),
            None => Some(self.document()?.scroll.cursor),
        }
    }

    /// Whether the keys move in the SASS.
    pub fn is_in_sass(&self) -> bool {
        self.reading.code().is_some() && self.columns().is_none_or(|columns| columns.leader == SASS)
    }

    pub(super) fn show_in_sass(&mut self, row: usize) {
        match self.columns_mut() {
            Some(columns) => columns.lead_with_sass(row),
            None => self.show_line(Some(row)),
        }
    }

    /// `insight` must be of the code on show.
    pub(super) fn follow_sass(&mut self, insight: Option<Arc<Insight>>) {
        let sass = self
            .columns()
            .map(|columns| &columns.texts.sass)
            .or(self.listing())
            .cloned();
        let is_ready = !self.is_loading();
        self.reading.follow(sass, insight.filter(|_| is_ready));
        if let Some((function, offset)) = self.pending_address.take_if(|_| is_ready)
            && let Some(row) = self
                .reading
                .code()
                .and_then(|code| code.row_of(&function, offset))
        {
            self.show_in_sass(row);
        }
    }

    pub(super) fn retrace(&mut self) -> bool {
        let Some((subject, tab)) = self.trail.pop() else {
            return false;
        };
        self.subject = subject;
        self.choose_tab(tab);
        true
    }

    pub fn listing(&self) -> Option<&Arc<Listing>> {
        self.document()?.listing()
    }

    /// With another toolchain, every document is made afresh.
    pub(super) fn receive(&mut self, has_new_toolchain: bool) {
        self.documents.receive();
        if has_new_toolchain {
            self.documents.invalidate();
        }
    }

    pub fn is_loading(&self) -> bool {
        self.documents.is_making()
    }

    pub fn choose_tab(&mut self, tab: Tab) {
        self.tab = tab;
        match self.subject {
            Subject::Link => self.link_tab = tab,
            Subject::Input(_) => self.input_tab = Some(tab),
            Subject::Function(..) => self.function_tab = tab,
            Subject::Change(..) => {}
        }
    }

    pub fn cycle_tab(&mut self, by: isize) {
        if let Some(index) = self.tabs.iter().position(|&tab| tab == self.tab) {
            let next = (index.cast_signed() + by).rem_euclid(self.tabs.len().cast_signed());
            self.choose_tab(self.tabs[next.cast_unsigned()]);
        }
    }

    pub(super) fn present(&mut self, view: View, toolchain: Option<&Arc<Toolchain>>, jobs: &Jobs) {
        (self.title, self.tabs, self.tab, self.banner) =
            (view.title, view.tabs, view.tab, view.banner);
        self.shows_table = false;
        match view.wanted {
            Wanted::Table(source) => self.show_table(source),
            Wanted::Empty(empty) => {
                self.empty = Some(empty);
                self.documents.stop_making();
            }
            Wanted::Document {
                detail,
                recipe,
                aim,
            } => {
                let node = self.subject.node().cloned();
                let key = Slot {
                    node,
                    tab: self.tab,
                    detail,
                };
                self.empty = None;
                self.documents.show(key, recipe, toolchain, jobs);
                self.aim(aim);
            }
        }
        self.refresh_search();
        self.refresh_columns(self.columns_of == self.title);
    }

    fn show_table(&mut self, source: Source) {
        let Some(key) = self.subject.node().map(|node| (node.clone(), self.tab)) else {
            return;
        };
        let known = self.sheets.iter().position(|sheet| sheet.key == key);
        let mut sheet = known
            .and_then(|place| self.sheets.remove(place))
            .unwrap_or_else(|| Sheet::new(key, source.clone()));
        sheet.follow(source);
        self.sheets.push_front(sheet);
        self.sheets.truncate(KEPT_TABLES);
        self.documents.stop_making();
        (self.empty, self.shows_table) = (None, true);
    }

    fn aim(&mut self, function: Option<String>) {
        let Some(document) = self.documents.current_mut() else {
            return;
        };
        let Some(listing) = document.listing().cloned() else {
            return;
        };
        let first_line = function
            .as_ref()
            .and_then(|name| listing.first_line_of(name));
        if let Some(line) = first_line.filter(|_| document.aimed_at != function) {
            document.scroll.jump(line, 0);
            document.aimed_at = function;
        }
        let call = self
            .pending_call
            .take()
            .and_then(|call| listing.line_of_call(&call.caller, &call.callee.unwrap_or_default()));
        if let Some(line) = self.pending_line.take().or(call) {
            document.scroll.show(line);
        }
        document.scroll = self.pending_scroll.take().unwrap_or(document.scroll);
    }

    /// Searches for `text`, and goes to its first match from `line` on.
    pub fn search_from(&mut self, text: &str, line: usize) {
        self.reading.put_out();
        self.search = Search::new(text);
        self.refresh_search();
        let found = self
            .search
            .as_ref()
            .and_then(|search| search.onward_from(line));
        self.show_line(found.or(Some(line)));
    }

    /// With no search, this goes to the next use of a lit register, or function of a table.
    pub fn next_match(&mut self, forward: bool) {
        if let Some((rows, cursor)) = self.reading.lit_rows().zip(self.sass_cursor()) {
            return reading::next_row(rows, cursor, forward)
                .into_iter()
                .for_each(|row| self.show_in_sass(row));
        }
        let (Some(search), Some(document)) = (&self.search, self.document()) else {
            return self.next_change(forward);
        };
        let cursor = document.scroll.cursor;
        self.show_line(match forward {
            true => search.onward_from(cursor + 1),
            false => search.before(cursor),
        });
    }

    fn next_change(&mut self, forward: bool) {
        if let Subject::Change(node, shown) = &mut self.subject
            && let Some(sheet) = self
                .sheets
                .iter_mut()
                .find(|sheet| sheet.key == (node.clone(), Tab::Diff))
        {
            sheet.move_cursor(Motion::Rows(if forward { 1 } else { -1 }));
            *shown = sheet.change().unwrap_or_else(|| shown.clone());
        }
        if self.table_behind().is_some()
            && let Some(sheet) = self.sheets.front_mut()
        {
            sheet.move_cursor(Motion::Rows(if forward { 1 } else { -1 }));
            if let Some(Spot {
                entry,
                function: Some(name),
            }) = sheet.spot()
            {
                self.subject = Subject::Function(
                    Node {
                        file: sheet.key.0.file,
                        part: Part::Entry(entry),
                    },
                    name,
                );
            }
        }
    }

    /// The table that the function on show was opened from.
    pub fn table_behind(&self) -> Option<&Sheet> {
        let Subject::Function(_, shown) = &self.subject else {
            return None;
        };
        let sheet = self.sheets.front()?;
        (sheet.spot()?.function.as_ref() == Some(shown)).then_some(sheet)
    }

    fn show_line(&mut self, line: Option<usize>) {
        if let (Some(document), Some(line)) = (self.document_mut(), line) {
            document.scroll.show(line);
        }
    }

    fn refresh_search(&mut self) {
        let listing = self.listing().cloned();
        if let Some(search) = &mut self.search {
            search.follow(listing);
        }
    }

    pub fn scroll(&mut self, motion: Motion) {
        if let Some(sheet) = self.sheet_mut() {
            return sheet.move_cursor(motion);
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

    /// Returns false if the text is as far left as it goes.
    pub fn scroll_sideways(&mut self, by: isize) -> bool {
        if let Some(columns) = self.columns_mut() {
            return columns.change_leader(by.signum());
        }
        let is_code = self.listing().is_some_and(|listing| listing.is_code());
        let Some(document) = self.document_mut().filter(|_| is_code) else {
            return false;
        };
        let before = document.scroll.left;
        document.scroll.left = before.saturating_add_signed(by);
        document.scroll.left != before
    }
}
