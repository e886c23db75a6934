//! The right-hand pane: its subject, its tab, and what it shows.

mod columns;
mod documents;
mod navigation;
mod position;
mod sass_navigator;
pub(super) mod tabs;
mod view;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use columns::{InlineStack, SideBySideState};
pub(super) use position::PendingJump;
pub(crate) use sass_navigator::{SassLandmark, SassNavigator};
pub(crate) use view::Placeholder;

use super::node::{FileId, FilePart};
use super::subject::{ViewerSubject, ViewerTab};
use super::tables::{OpcodeQuery, TableSource, TableState};
use crate::engine::sweep::SweepAxis;
use crate::listing::Listing;
use crate::live::JobSpawner;
use crate::model::Arch;
use crate::toolkit::Toolchain;
use documents::{DocumentCache, DocumentPlace, ViewerDocument};
use position::TextSearch;
use view::{TabView, ViewContent};

const CACHED_TABLES: usize = 8;

pub(crate) struct ViewerState {
    subject: ViewerSubject,
    title: String,
    tabs: Vec<ViewerTab>,
    tab: ViewerTab,
    banner: Option<String>,
    content: Content,
    search: Option<TextSearch>,
    /// The width in columns that reports are wrapped to.
    width: usize,
    /// The tabs that the user last chose for each kind of subject.
    link_tab: ViewerTab,
    input_tab: Option<ViewerTab>,
    function_tab: ViewerTab,
    /// The subject and tab that each jump came from, oldest first.
    history: Vec<(ViewerSubject, ViewerTab)>,
    /// The recently shown tables, the most recent first.
    tables: VecDeque<TableState>,
    pending_jump: Option<PendingJump>,
    /// The side-by-side view, with the title of its function.
    columns: Option<(SideBySideState, String)>,
    documents: DocumentCache,
    shows_raw_ptx: bool,
    diffs_sass: bool,
    /// How often the user has asked for the next stage of Triton's compiler.
    triton_stage: usize,
    /// The symbol that the Symbols tab scrolls to.
    chosen_symbol: Option<String>,
    /// The architectures that the user named, for the Archs tab.
    architectures: Vec<Arch>,
    navigator: SassNavigator,
    sweep: SweepChoice,
}

#[derive(PartialEq)]
enum Content {
    Empty(Placeholder),
    /// The first of `tables` is visible.
    Table,
    /// The current one of `documents` is visible.
    Document,
}

/// The axes of the Sweep tab, and the rows that it compares.
#[derive(Default)]
pub(crate) struct SweepChoice {
    pub text: String,
    pub axes: Vec<SweepAxis>,
    pub pinned: usize,
    pub compared: Option<usize>,
}

impl ViewerState {
    pub(super) fn new(architectures: Vec<Arch>) -> Self {
        Self {
            subject: ViewerSubject::Link,
            title: String::new(),
            tabs: Vec::new(),
            tab: ViewerTab::Ptx,
            banner: None,
            content: Content::Document,
            search: None,
            width: 80,
            link_tab: ViewerTab::Ptx,
            input_tab: None,
            function_tab: ViewerTab::Sass,
            history: Vec::new(),
            tables: VecDeque::new(),
            pending_jump: None,
            columns: None,
            documents: DocumentCache::default(),
            shows_raw_ptx: false,
            diffs_sass: false,
            triton_stage: 0,
            chosen_symbol: None,
            navigator: SassNavigator::default(),
            sweep: SweepChoice::default(),
            architectures,
        }
    }

    pub fn subject(&self) -> &ViewerSubject {
        &self.subject
    }

    pub fn shows_link(&self) -> bool {
        self.subject == ViewerSubject::Link
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn tabs(&self) -> &[ViewerTab] {
        &self.tabs
    }

    pub fn tab(&self) -> ViewerTab {
        self.tab
    }

    pub fn banner(&self) -> Option<&str> {
        self.banner.as_deref()
    }

    pub fn navigator(&self) -> &SassNavigator {
        &self.navigator
    }

    pub fn sweep(&self) -> &SweepChoice {
        &self.sweep
    }

    pub(super) fn sweep_mut(&mut self) -> &mut SweepChoice {
        &mut self.sweep
    }

    /// Sets the width, and returns whether it has changed.
    pub fn set_width(&mut self, width: usize) -> bool {
        std::mem::replace(&mut self.width, width) != width
    }

    pub fn toggle_raw_ptx(&mut self) {
        self.shows_raw_ptx ^= true;
    }

    pub(super) fn toggle_sass_diff(&mut self) {
        self.diffs_sass ^= true;
    }

    pub(super) fn show_next_triton_stage(&mut self) {
        self.triton_stage += 1;
    }

    pub fn placeholder(&self) -> Option<&Placeholder> {
        match &self.content {
            Content::Empty(empty) => Some(empty),
            _ => None,
        }
    }

    pub fn document(&self) -> Option<&ViewerDocument> {
        let current = self.documents.current();
        current.filter(|_| self.content == Content::Document)
    }

    fn document_mut(&mut self) -> Option<&mut ViewerDocument> {
        let current = self.documents.current_mut();
        current.filter(|_| self.content == Content::Document)
    }

    pub fn listing(&self) -> Option<&Arc<Listing>> {
        self.document()?.listing()
    }

    pub fn table(&self) -> Option<&TableState> {
        let current = self.tables.front();
        current.filter(|_| self.content == Content::Table)
    }

    pub fn table_mut(&mut self) -> Option<&mut TableState> {
        let current = self.tables.front_mut();
        current.filter(|_| self.content == Content::Table)
    }

    pub fn columns(&self) -> Option<&SideBySideState> {
        self.listing()?.columns.as_ref()?;
        Some(&self.columns.as_ref()?.0)
    }

    pub fn columns_mut(&mut self) -> Option<&mut SideBySideState> {
        self.columns()?;
        Some(&mut self.columns.as_mut()?.0)
    }

    /// Returns the state that the visible code is drawn from. It is mutable because drawing updates
    /// the scroll windows.
    pub fn for_drawing(
        &mut self,
    ) -> (
        Option<&mut ViewerDocument>,
        Option<&mut SideBySideState>,
        &SassNavigator,
    ) {
        let has_document = self.document().is_some();
        let has_columns = self.columns().is_some();
        let columns = self.columns.as_mut().filter(|_| has_columns);
        let document = self.documents.current_mut().filter(|_| has_document);
        (
            document,
            columns.map(|(columns, _)| columns),
            &self.navigator,
        )
    }

    /// Changes the subject, and clears the jump history.
    pub(super) fn set_subject(&mut self, subject: ViewerSubject) {
        self.subject = subject;
        self.history.clear();
    }

    /// Changes the subject, so that [`Self::pop_history`] returns to the current one.
    pub(super) fn go_to(&mut self, subject: ViewerSubject, tab: ViewerTab) {
        self.history
            .push((std::mem::replace(&mut self.subject, subject), self.tab));
        self.choose_tab(tab);
    }

    pub(super) fn pop_history(&mut self) -> bool {
        let Some((subject, tab)) = self.history.pop() else {
            return false;
        };
        self.subject = subject;
        self.choose_tab(tab);
        true
    }

    pub(super) fn go_to_symbol(&mut self, symbol: String) {
        self.chosen_symbol = Some(symbol);
        self.set_subject(ViewerSubject::Link);
        self.choose_tab(ViewerTab::Symbols);
    }

    /// Returns the file that must be compared with the pinned file.
    pub(super) fn compared_file(&self) -> Option<FileId> {
        let shows_diff = self.input_tab == Some(ViewerTab::Diff);
        match &self.subject {
            ViewerSubject::Change(node, _) => Some(node.file),
            ViewerSubject::Input(node) if shows_diff && node.part == FilePart::Whole => {
                Some(node.file)
            }
            _ => None,
        }
    }

    pub(super) fn shows_gpu_tab(&self) -> bool {
        matches!(self.subject, ViewerSubject::Input(_)) && self.input_tab == Some(ViewerTab::Gpu)
    }

    /// Returns the opcode search that the visible table's filter requests.
    pub(super) fn opcode_query(&self) -> Option<OpcodeQuery> {
        let table = self.tables.front()?;
        let (node, tab) = &table.key;
        if Some(node) != self.subject.node() || self.input_tab.is_some_and(|chosen| chosen != *tab)
        {
            return None;
        }
        table.opcode_query()
    }

    /// Returns the table from which the visible function was opened.
    pub fn parent_table(&self) -> Option<&TableState> {
        let ViewerSubject::Function(_, shown) = &self.subject else {
            return None;
        };
        let table = self.tables.front()?;
        (table.location()?.function.as_ref() == Some(shown)).then_some(table)
    }

    pub(super) fn receive(&mut self) {
        self.documents.receive();
    }

    pub fn is_loading(&self) -> bool {
        self.documents.is_loading()
    }

    pub(super) fn link_tab(&self) -> ViewerTab {
        self.link_tab
    }

    pub(super) fn function_tab(&self) -> ViewerTab {
        self.function_tab
    }

    pub(super) fn set_link_tab(&mut self, tab: ViewerTab) {
        self.link_tab = tab;
    }

    /// Sets the tab for inputs. With `None`, each input opens on its default tab.
    pub(super) fn set_input_tab(&mut self, tab: Option<ViewerTab>) {
        self.input_tab = tab;
    }

    pub fn choose_tab(&mut self, tab: ViewerTab) {
        self.carry_cursor_to(tab);
        self.tab = tab;
        match self.subject {
            ViewerSubject::Link => self.link_tab = tab,
            ViewerSubject::Input(_) => self.input_tab = Some(tab),
            ViewerSubject::Function(..) => self.function_tab = tab,
            _ => {}
        }
    }

    pub fn cycle_tab(&mut self, by: isize) {
        if let Some(index) = self.tabs.iter().position(|&tab| tab == self.tab) {
            let next = (index.cast_signed() + by).rem_euclid(self.tabs.len().cast_signed());
            self.choose_tab(self.tabs[next.cast_unsigned()]);
        }
    }

    pub(super) fn present(
        &mut self,
        view: TabView,
        toolchain: Option<&Arc<Toolchain>>,
        jobs: &JobSpawner,
    ) {
        self.title = view.title;
        self.tabs = view.tabs;
        self.tab = view.tab;
        self.banner = view.banner;
        match view.content {
            ViewContent::Table(source) => self.show_table(source),
            ViewContent::Empty(empty) => {
                self.content = Content::Empty(empty);
                self.documents.stop_loading();
            }
            ViewContent::Document(mut request) => {
                let place = DocumentPlace {
                    node: self.subject.node().cloned(),
                    tab: self.tab,
                    is_raw_ptx: self.shows_raw_ptx && self.tab == ViewerTab::Ptx,
                };
                let function = request.scroll_target.take();
                self.content = Content::Document;
                self.documents.show(place, request, toolchain, jobs);
                self.scroll_to(function);
            }
        }
        self.refresh_columns();
        self.refresh_search();
    }

    fn show_table(&mut self, source: TableSource) {
        let Some(key) = self.subject.node().map(|node| (node.clone(), self.tab)) else {
            return;
        };
        let cached = self.tables.iter().position(|table| table.key == key);
        let mut table = cached
            .and_then(|index| self.tables.remove(index))
            .unwrap_or_else(|| TableState::new(key, source.clone()));
        table.update(source);
        self.tables.push_front(table);
        self.tables.truncate(CACHED_TABLES);
        self.documents.stop_loading();
        self.content = Content::Table;
    }

    fn refresh_columns(&mut self) {
        let Some(texts) = self.listing().and_then(|listing| listing.columns.clone()) else {
            return;
        };
        let earlier = match &self.columns {
            Some((columns, _)) if Arc::ptr_eq(&columns.texts, &texts) => return,
            Some((columns, title)) if *title == self.title => Some(columns),
            _ => None,
        };
        self.columns = Some((SideBySideState::new(texts, earlier), self.title.clone()));
    }
}
