//! Commands that open, close and reorder files, and that move in the input tree.

use std::path::PathBuf;

use crate::project::set_file;
use crate::workbench::Workbench;
use crate::workbench::node::{FileId, InputNode};
use crate::workbench::scroll::CursorMotion;
use crate::workbench::subject::ViewerSubject;

impl Workbench {
    /// Opens a file, and adds it to the link if it is linkable.
    pub fn open(&mut self, path: PathBuf) {
        if set_file::is_set_file(&path) {
            if self.has_unsaved_edits() {
                self.show_error("Save this link set first, with Ctrl-s");
            } else if let Err(message) = self.switch_to_set(path) {
                self.show_error(message);
            }
            return;
        }
        if self.choose_file(&path) {
            return;
        }
        if self.files.find(&path).is_some() {
            self.show_message(format!("{} is already open", path.display()));
        }
        self.tree.select(InputNode::whole(self.files.open(path)));
        self.viewer.set_subject(ViewerSubject::Link);
        self.has_first_view = false;
        self.is_dirty = true;
    }

    pub fn toggle_input(&mut self) {
        let Some(file) = self.selected_file().and_then(|id| self.files.get(id)) else {
            return;
        };
        self.files.set_enabled(file.id, !file.is_enabled());
        self.show_edit_result();
    }

    pub fn close_input(&mut self) {
        if let Some(id) = self.selected_file() {
            self.tree.select(InputNode::whole(id));
            self.files.remove(id);
            self.tree.rebuild(&self.files, self.session.link());
            self.tree.remember_cursor();
            self.show_edit_result();
        }
    }

    pub fn shift_input(&mut self, by: isize) {
        if let Some(id) = self.selected_file() {
            self.tree.remember_cursor();
            self.files.shift(id, by);
            self.is_dirty = true;
        }
    }

    fn selected_file(&self) -> Option<FileId> {
        self.tree.current().map(|row| row.node.file)
    }

    pub fn show_selected_input(&mut self) {
        if let Some(row) = self.tree.current() {
            self.viewer
                .set_subject(ViewerSubject::Input(row.node.clone()));
        }
    }

    pub fn move_in_tree(&mut self, motion: CursorMotion) {
        self.tree.scroll.apply(motion, self.tree.rows.len());
        self.tree.remember_cursor();
        self.show_selected_input();
    }

    /// Folds or unfolds the selected row. Returns false if it has no children or is already in that
    /// state.
    pub fn set_unfolded(&mut self, unfolded: bool) -> bool {
        let node = match self.tree.current() {
            Some(row) if row.unfolded == Some(!unfolded) => row.node.clone(),
            _ => return false,
        };
        self.tree.toggle_fold(&node);
        self.tree.remember_cursor();
        self.tree.rebuild(&self.files, self.session.link());
        true
    }

    pub fn fold_or_ascend(&mut self) {
        if !self.set_unfolded(false)
            && let Some(parent) = self.tree.parent()
        {
            self.move_in_tree(CursorMotion::To(parent));
        }
    }
}
