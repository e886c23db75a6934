//! The function indices of the open files, which are built in the background and published as they
//! grow.

use std::collections::HashMap;
use std::sync::Arc;

use super::lto_ir::{LtoIrDemand, LtoIrLister};
use crate::inspect::coverage::HostSymbolTables;
use crate::inspect::duplicates::{self, DuplicateEntries};
use crate::inspect::index::{FunctionIndex, IndexRequest, SymbolName, instance_names};
use crate::inspect::{CodeFile, ParallelScan, SymbolDepth};
use crate::live::{JobHandle, JobSpawner};
use crate::model::{CancelToken, Cancelled};
use crate::workbench::background::JobRunner;
use crate::workbench::node::FileId;

/// Files below this size are indexed without a request, so that their entries have labels.
const SMALL_FILE: u64 = 4 << 20;

enum IndexEvent {
    Rows(FunctionIndex),
    Twins(Vec<DuplicateEntries>),
}

/// A file with its function index, which may still be incomplete.
#[derive(Clone)]
pub(crate) struct IndexedFile {
    pub file: Arc<CodeFile>,
    pub index: Arc<FunctionIndex>,
    pub twins: Arc<Vec<DuplicateEntries>>,
    pub hosts: Arc<HostSymbolTables>,
}

impl IndexedFile {
    /// Indexes a file on this thread.
    pub fn read(file: &Arc<CodeFile>, cancel: &CancelToken) -> Result<Self, Cancelled> {
        let index = read(file, None, cancel)?;
        Ok(Self::new(file, index, duplicates::identical_entries(file)))
    }

    fn new(file: &Arc<CodeFile>, index: FunctionIndex, twins: Vec<DuplicateEntries>) -> Self {
        Self {
            file: Arc::clone(file),
            index: Arc::new(index),
            twins: Arc::new(twins),
            hosts: Arc::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct FileIndexer {
    known: HashMap<FileId, (IndexedFile, Option<JobHandle<IndexEvent>>)>,
    /// The one job that indexes the files that are not visible, and returns them together.
    others: Option<JobHandle<Vec<(FileId, IndexedFile)>>>,
    /// Whether large files are also indexed without a request.
    pub wants_all: bool,
    lto_ir: HashMap<FileId, LtoIrLister>,
    /// Whether the finder is open.
    pub is_searched: bool,
}

impl FileIndexer {
    pub fn get(&self, id: FileId) -> Option<&IndexedFile> {
        self.known.get(&id).map(|(indexed, _)| indexed)
    }

    pub fn is_busy(&self) -> bool {
        self.others.is_some() || self.known.values().any(|(_, job)| job.is_some())
    }

    pub fn with_lto_ir(&self, id: FileId) -> Option<IndexedFile> {
        let mut indexed = self.get(id)?.clone();
        if let Some(lister) = self.lto_ir.get(&id) {
            indexed.index = Arc::clone(&lister.index);
        }
        Some(indexed)
    }

    pub fn lto_ir_status(&self, id: FileId) -> Option<String> {
        self.lto_ir.get(&id)?.status()
    }

    pub fn is_listing_lto_ir(&self) -> bool {
        self.lto_ir.values().any(LtoIrLister::is_busy)
    }

    /// Lists the LTO-IR of one file at a time, since each listing uses every core.
    pub fn list_lto_ir(&mut self, in_table: Option<FileId>, runner: JobRunner) {
        self.lto_ir.retain(|_, lister| lister.uses(runner));
        let mut is_busy = false;
        for (&id, (indexed, job)) in &self.known {
            let demand = match (self.is_searched, in_table == Some(id)) {
                _ if is_busy || job.is_some() => LtoIrDemand::Nothing,
                (true, _) => LtoIrDemand::Search,
                (false, true) => LtoIrDemand::Table,
                (false, false) => LtoIrDemand::Nothing,
            };
            if demand != LtoIrDemand::Nothing {
                let new = || LtoIrLister::new(&indexed.file, &indexed.index, runner);
                self.lto_ir.entry(id).or_insert_with(new);
            }
            if let Some(lister) = self.lto_ir.get_mut(&id) {
                lister.update(&indexed.file, demand, runner);
                is_busy |= lister.is_busy();
            }
        }
    }

    /// Drops outdated indices, and starts to index the visible file, or else the small files.
    pub fn update<'a>(
        &mut self,
        catalogs: impl Iterator<Item = (FileId, &'a Arc<CodeFile>)> + Clone,
        visible: Option<FileId>,
        jobs: &JobSpawner,
    ) {
        let current: HashMap<FileId, _> = catalogs.clone().collect();
        self.known.retain(|id, (indexed, _)| {
            let file = current.get(id);
            file.is_some_and(|file| Arc::ptr_eq(file, &indexed.file))
        });
        self.lto_ir.retain(|id, _| self.known.contains_key(id));
        let unread: Vec<_> = catalogs
            .filter(|(id, _)| !self.known.contains_key(id))
            .collect();
        if let Some(&(id, file)) = unread.iter().find(|(id, _)| visible == Some(*id)) {
            let indexed = IndexedFile::new(file, FunctionIndex::pending(), Vec::new());
            let job = start(Arc::clone(file), jobs);
            self.known.insert(id, (indexed, Some(job)));
        } else if !self.is_busy() {
            let due: Vec<_> = unread
                .into_iter()
                .filter(|(_, file)| self.wants_all || file.size < SMALL_FILE)
                .map(|(id, file)| (id, Arc::clone(file)))
                .collect();
            if !due.is_empty() {
                self.others = Some(jobs.run(|limits| read_all(due, &limits.cancel)));
            }
        }
    }

    pub fn receive(&mut self) {
        self.lto_ir.values_mut().for_each(LtoIrLister::receive);
        for (id, indexed) in JobHandle::finished(&mut self.others).unwrap_or_default() {
            self.known.entry(id).or_insert((indexed, None));
        }
        for (indexed, job) in self.known.values_mut() {
            while let Some(event) = job.as_ref().and_then(JobHandle::take) {
                match event {
                    // Snapshots arrive from the workers in any order, so an older one is ignored.
                    IndexEvent::Rows(index) if index.progress.0 < indexed.index.progress.0 => {}
                    IndexEvent::Rows(index) => indexed.index = Arc::new(index),
                    IndexEvent::Twins(twins) => (indexed.twins, *job) = (Arc::new(twins), None),
                }
            }
        }
    }
}

fn start(file: Arc<CodeFile>, jobs: &JobSpawner) -> JobHandle<IndexEvent> {
    jobs.spawn(move |outbox| {
        let send = |index| outbox.send(IndexEvent::Rows(index));
        if let Ok(index) = read(&file, Some(&send), &outbox.limits.cancel) {
            send(index);
            outbox.send(IndexEvent::Twins(duplicates::identical_entries(&file)));
        }
    })
}

fn read_all(
    files: Vec<(FileId, Arc<CodeFile>)>,
    cancel: &CancelToken,
) -> Vec<(FileId, IndexedFile)> {
    let indexed = |(id, file)| Some((id, IndexedFile::read(&file, cancel).ok()?));
    files.into_iter().map_while(indexed).collect()
}

fn read(
    file: &CodeFile,
    snapshots: Option<&(dyn Fn(FunctionIndex) + Sync)>,
    cancel: &CancelToken,
) -> Result<FunctionIndex, Cancelled> {
    let request = IndexRequest {
        entries: (0..file.entries.len()).collect(),
        depth: SymbolDepth::Everything,
        prepare: |name: &SymbolName| _ = (name.family(), name.searchable()),
        snapshots,
    };
    let mut index = FunctionIndex::build(file, request, ParallelScan::quiet(cancel))?;
    let names: Vec<&SymbolName> = index.names.iter().map(Arc::as_ref).collect();
    index.instances = Arc::new(instance_names(&names));
    index.instances.prepare_large_families();
    Ok(index)
}
