//! Commands that jump from a table row, a call or a problem to its code, and back.

use crate::model::{CodeKind, DiagnosticLocation, FileKind, name};
use crate::platform::RealPath;
use crate::workbench::Workbench;
use crate::workbench::node::{FilePart, InputNode};
use crate::workbench::scroll::CursorMotion;
use crate::workbench::subject::{ViewerSubject, ViewerTab};
use crate::workbench::tables::EntryOrFunction;
use crate::workbench::viewer::PendingJump;

impl Workbench {
    pub fn show_output(&mut self) {
        self.viewer.set_subject(ViewerSubject::Link);
    }

    /// Shows a tab of the build's output, including one that the tab bar normally hides.
    pub fn show_output_tab(&mut self, tab: ViewerTab) {
        self.show_output();
        self.viewer.choose_tab(tab);
    }

    pub fn move_in_functions(&mut self, motion: CursorMotion) {
        let call = self.functions.move_cursor(motion);
        self.viewer.jump_when_ready(call.map(PendingJump::Call));
        self.show_output();
    }

    /// Opens the selected table row, which shows the next level of the table or the row's code.
    pub fn open_row(&mut self) {
        if let Some(table) = self.viewer.table()
            && let Some(change) = table.change()
        {
            self.viewer.go_to(
                ViewerSubject::Change(table.key.0.clone(), change),
                ViewerTab::Diff,
            );
        } else if let Some(variant) = self.chosen_variant() {
            match variant == self.viewer.sweep().pinned {
                true => self.show_error("This row is the baseline: b pins another"),
                false => self.viewer.sweep_mut().compared = Some(variant),
            }
        } else if !self.visit_holder()
            && !self.viewer.follow_branch()
            && !self.follow_call()
            && !self.viewer.table_mut().is_some_and(|table| table.descend())
        {
            self.visit_row(false);
        }
    }

    /// Shows the selected row's function or entry. `details` chooses a function's overview over its
    /// code.
    pub fn visit_row(&mut self, details: bool) {
        let Some((table, EntryOrFunction { entry, function })) =
            self.viewer.table().and_then(|s| Some((s, s.location()?)))
        else {
            return;
        };
        let node = InputNode::new(table.key.0.file, FilePart::Entry(entry));
        let Some(name) = function else {
            return self
                .viewer
                .go_to(ViewerSubject::Input(node), ViewerTab::Overview);
        };
        let tab = match table.source.indexed.file.entries[entry].kind {
            _ if details => ViewerTab::Overview,
            CodeKind::Sass => ViewerTab::Sass,
            CodeKind::TileIr => ViewerTab::TileIr,
            _ => ViewerTab::Ptx,
        };
        self.viewer.go_to(ViewerSubject::Function(node, name), tab);
    }

    /// Undoes the last search, filter, table level or jump. Returns false if there is none.
    pub fn go_back(&mut self) -> bool {
        self.viewer.undo_step() || self.return_from_call() || self.viewer.pop_history()
    }

    pub fn can_go_back(&self) -> bool {
        self.viewer.has_history() || self.functions.is_in_call()
    }

    /// Goes to the function that the line under the cursor calls. Returns false if it calls none.
    fn follow_call(&mut self) -> bool {
        let Some((listing, document)) = self.viewer.listing().zip(self.viewer.document()) else {
            return false;
        };
        let Some(callee) = listing.callee_at(document.scroll.cursor).map(str::to_owned) else {
            return false;
        };
        let from = document.scroll;
        let in_text = listing.first_line_of(&callee);
        let is_linked =
            self.viewer.shows_link() && self.functions.all().iter().any(|f| f.name == callee);
        // Otherwise the first Esc would end the search that led here.
        self.viewer.end_search();
        if is_linked || in_text.is_some() {
            self.functions
                .follow_call(is_linked.then_some(callee), from);
            self.viewer.jump_when_ready(in_text.map(PendingJump::Line));
        } else if callee.is_empty() {
            self.show_error("This call goes through a pointer");
        } else {
            let callee = name::shorten(&name::demangle(&callee), 60);
            self.show_error(format!("{callee} is not defined here"));
        }
        true
    }

    fn return_from_call(&mut self) -> bool {
        let scroll = self.functions.return_from_call();
        self.viewer.jump_when_ready(scroll.map(PendingJump::Scroll));
        scroll.is_some()
    }

    /// Shows the line, symbol or input of the selected problem. Returns false if there is nothing
    /// to show.
    pub fn visit_problem(&mut self) -> bool {
        let Some(problem) = self.problems.selected().cloned() else {
            return false;
        };
        if self.visit_command_problem(&problem) || self.visit_finding(&problem) {
            return true;
        }
        if let Some(location) = &problem.location
            && let Some(node) = self.node_of(location)
        {
            let catalog = self.files.catalog(node.file);
            let is_ptx = catalog.is_some_and(|catalog| catalog.kind == FileKind::Ptx);
            self.viewer.set_input_tab(Some(if is_ptx {
                ViewerTab::Ptx
            } else {
                ViewerTab::Source
            }));
            let line = location.line.saturating_sub(1);
            self.viewer.jump_when_ready(Some(PendingJump::Line(line)));
            self.visit(node);
        } else if let Some(symbol) = problem.symbols.first() {
            self.viewer.go_to_symbol(symbol.clone());
        } else if let Some(file) = problem.input.and_then(|path| self.files.find(&path)) {
            self.visit(InputNode::whole(file.id));
        } else {
            self.show_output_tab(ViewerTab::Log);
            return self.session.link().latest().is_some();
        }
        true
    }

    pub(super) fn visit(&mut self, node: InputNode) {
        self.tree.select(node.clone());
        self.viewer.set_subject(ViewerSubject::Input(node));
    }

    /// Returns the node of the open file at `location`, or else a header node under the source that
    /// includes it.
    fn node_of(&self, location: &DiagnosticLocation) -> Option<InputNode> {
        if let Some(file) = self.files.find(&location.path) {
            return Some(InputNode::whole(file.id));
        }
        let real = location.path.real_path().ok()?;
        for file in self.files.list() {
            for header in self.link().headers_of(&file.path) {
                if header.real_path().is_ok_and(|other| other == real) {
                    return Some(InputNode::new(file.id, FilePart::Header(header.clone())));
                }
            }
        }
        Some(InputNode::new(
            self.files.list().first()?.id,
            FilePart::Header(real),
        ))
    }
}
