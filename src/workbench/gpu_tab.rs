//! The background check behind the GPU tab, which takes the same steps as `compat`.

use std::sync::Arc;

use super::background::{BackgroundValue, JobRunner, ObjectId};
use super::files::IndexedFile;
use super::node::FilePart;
use crate::engine::compat::{self, GpuCheck};
use crate::inspect::coverage::{CoverageScope, GpuCoverage};
use crate::inspect::{self, CodeFile, LooseCodeSearch};
use crate::model::{Arch, CheckVerdict, Diagnostic};
use crate::toolkit::ToolContext;

pub(crate) struct GpuTabResult {
    /// The file that was judged. It can have more entries than the open file, which was not
    /// searched for loose code.
    pub indexed: IndexedFile,
    pub coverage: GpuCoverage,
    pub verdict: CheckVerdict,
}

#[derive(Default)]
pub(super) struct GpuTabCheck {
    /// The open file with its loose code, keyed by its index.
    searched: BackgroundValue<ObjectId, IndexedFile>,
    result: BackgroundValue<(ObjectId, FilePart, Arch), GpuTabResult>,
}

impl GpuTabCheck {
    pub fn receive(&mut self) {
        self.searched.receive();
        self.result.receive();
    }

    pub fn is_running(&self) -> bool {
        self.searched.is_running() || self.result.is_running()
    }

    /// Starts the next step for this part of a file, or cancels the work if the tab is not shown.
    pub fn update(
        &mut self,
        target: Option<(&IndexedFile, &FilePart)>,
        gpu: Arch,
        runner: JobRunner,
    ) {
        // An incomplete index would report the unread entries as damaged.
        let Some((open, part)) = target.filter(|(open, _)| open.index.is_complete()) else {
            self.searched.stop();
            return self.result.stop();
        };
        let id = ObjectId::of(&open.index);
        let file = open.clone();
        self.searched.request(id.clone(), runner, move |context| {
            with_loose_code(file, context)
        });
        let Some(searched) = self.searched.value() else {
            return self.result.stop();
        };
        let (indexed, own_part) = match same_part(part, &open.file, &searched.file) {
            Some(part) => (IndexedFile::clone(searched), part),
            None => (open.clone(), part.clone()),
        };
        let key = (id, part.clone(), gpu);
        self.result.request(key, runner, move |context| {
            check(indexed, &own_part, gpu, context)
        });
    }

    /// Returns the result, or else a line about the step that is running or has failed.
    pub fn result(
        &self,
        open: &IndexedFile,
        part: &FilePart,
        gpu: Arch,
    ) -> Result<Arc<GpuTabResult>, String> {
        let id = ObjectId::of(&open.index);
        if self.searched.key() == Some(&id)
            && let Some(Err(problem)) = self.searched.outcome()
        {
            return Err(problem.message.clone());
        }
        let is_current = self.result.key() == Some(&(id, part.clone(), gpu));
        let result = self.result.value().filter(|_| is_current);
        result.cloned().ok_or_else(|| "checking…".to_owned())
    }
}

/// Returns the entry of `to` that is stored in the same place as this entry of `from`.
pub(super) fn same_entry(entry: usize, from: &CodeFile, to: &CodeFile) -> Option<usize> {
    if std::ptr::eq(from, to) {
        return Some(entry);
    }
    let entry = from.entry(entry);
    let found = to.all_entries().find(|other| {
        other.extent == entry.extent
            && other.part == entry.part
            && other.offset() == entry.offset()
            && other.member.name == entry.member.name
    });
    found.map(|other| other.index)
}

fn same_part(part: &FilePart, from: &CodeFile, to: &CodeFile) -> Option<FilePart> {
    if *part == FilePart::Whole {
        return Some(FilePart::Whole);
    }
    let entry = same_entry(part.entries(from).next()?, from, to)?;
    Some(match part {
        FilePart::Member(_) => FilePart::Member(to.entry(entry).fatbin.member),
        _ => FilePart::Entry(entry),
    })
}

/// Opens the file again to search its host data, which is too slow for every file that is opened.
fn with_loose_code(open: IndexedFile, context: ToolContext) -> Result<IndexedFile, Diagnostic> {
    let file = &open.file;
    let has_host_data = file.members.iter().any(|it| !it.sections.is_empty());
    if file.is_in_memory() || !has_host_data {
        return Ok(open);
    }
    let searched = inspect::open_with(&file.path, LooseCodeSearch::Everywhere)?;
    if searched.entries.len() == file.entries.len() {
        return Ok(open);
    }
    let cancel = &context.limits.cancel;
    Ok(IndexedFile::read(&Arc::new(searched), cancel)?)
}

fn check(
    indexed: IndexedFile,
    part: &FilePart,
    gpu: Arch,
    context: ToolContext,
) -> Result<GpuTabResult, Diagnostic> {
    let scope = CoverageScope {
        file: &indexed.file,
        index: &indexed.index,
        hosts: &indexed.hosts,
        entries: part.entries(&indexed.file),
    };
    let checks = [GpuCheck::of(&scope, gpu, context)?];
    let mut diagnostics = compat::diagnose(&checks, 1, None);
    diagnostics.extend(compat::unread_members(&scope));
    if *part == FilePart::Whole {
        let of_entries = scope.index.read_errors.iter().map(Arc::as_ref);
        let read_errors = scope.file.read_errors.iter().chain(of_entries);
        diagnostics.extend(read_errors.map(|error| error.to_diagnostic()));
    }
    let [GpuCheck { coverage, .. }] = checks;
    Ok(GpuTabResult {
        verdict: compat::verdict(coverage.counts(), &diagnostics),
        coverage,
        indexed,
    })
}
