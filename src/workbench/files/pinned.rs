//! The pinned file, and its comparison with the visible file.

use std::sync::Arc;

use crate::engine::compare::{CodeComparison, DiffFilter};
use crate::inspect::CodeFile;
use crate::model::{CodeKind, Diagnostic};
use crate::workbench::background::{BackgroundValue, JobRunner, ObjectId};
use crate::workbench::node::FileId;

/// A comparison, keyed by the old file, the new file and the filter.
type FileComparison = BackgroundValue<([ObjectId; 2], DiffFilter), CodeComparison>;

pub(crate) struct PinnedFile {
    file: FileId,
    filter: DiffFilter,
    comparison: FileComparison,
}

impl PinnedFile {
    pub(super) fn new(file: FileId, filter: DiffFilter) -> Self {
        Self {
            file,
            filter,
            comparison: BackgroundValue::default(),
        }
    }

    pub fn file(&self) -> FileId {
        self.file
    }

    /// Returns the comparison, if it is with this version of the new file.
    pub fn compared_with(&self, new: &Arc<CodeFile>) -> Option<&FileComparison> {
        let ([_, compared], _) = self.comparison.key()?;
        (*compared == ObjectId::of(new)).then_some(&self.comparison)
    }

    pub fn is_comparing(&self) -> bool {
        self.comparison.is_running()
    }

    /// Switches between comparing only SASS and comparing both PTX and SASS.
    pub fn toggle_sass(&mut self) {
        self.filter.kind = (self.filter.kind != Some(CodeKind::Sass)).then_some(CodeKind::Sass);
    }

    pub(super) fn notes(&self) -> &[Diagnostic] {
        let comparison = self.comparison.value();
        comparison.map_or(&[], |comparison| &comparison.scope.notes)
    }

    pub(super) fn receive(&mut self) {
        self.comparison.receive();
    }

    pub(super) fn update(&mut self, files: [Arc<CodeFile>; 2], runner: JobRunner) {
        let filter = self.filter;
        let key = (files.each_ref().map(ObjectId::of), filter);
        self.comparison.request(key, runner, move |context| {
            CodeComparison::new(files, filter, context)
        });
    }
}
