//! The file that the others are compared with, and its comparison with the one in view.

use std::sync::{Arc, Weak};

use crate::engine::compare::{Comparison, Wish};
use crate::inspect::CodeFile;
use crate::live::Jobs;
use crate::model::{CodeKind, Diagnostic};
use crate::toolkit::Toolchain;
use crate::workbench::derived::{Basis, Derived, State};
use crate::workbench::node::FileId;

pub(crate) struct Pinned {
    file: FileId,
    wish: Wish,
    other: Weak<CodeFile>,
    comparison: Derived<Comparison>,
}

impl Pinned {
    pub(super) fn new(file: FileId, wish: Wish) -> Self {
        Self {
            file,
            wish,
            other: Weak::new(),
            comparison: Derived::default(),
        }
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    /// `None` unless it is of this very reading of the new file.
    pub fn compared_with(&self, new: &Arc<CodeFile>) -> Option<&State<Comparison>> {
        self.comparison
            .state()
            .filter(|_| self.other.as_ptr() == Arc::as_ptr(new))
    }

    pub fn is_comparing(&self) -> bool {
        self.comparison.is_underway()
    }

    /// Goes from both PTX and SASS to SASS alone, or back.
    pub fn toggle_sass(&mut self) {
        self.wish.kind = (self.wish.kind != Some(CodeKind::Sass)).then_some(CodeKind::Sass);
        self.comparison = Derived::default();
    }

    pub(super) fn notes(&self) -> &[Diagnostic] {
        self.comparison
            .done()
            .map_or(&[], |comparison| &comparison.scope.notes)
    }

    pub(super) fn receive(&mut self) {
        self.comparison.receive();
    }

    pub(super) fn follow(
        &mut self,
        files: [Arc<CodeFile>; 2],
        toolchain: &Arc<Toolchain>,
        jobs: &Jobs,
    ) {
        let (basis, wish) = (files.iter().fold(Basis::default(), Basis::of), self.wish);
        self.other = Arc::downgrade(&files[1]);
        self.comparison
            .follow(basis, (toolchain, jobs), move |context| {
                Comparison::new(files, wish, context)
            });
    }
}
