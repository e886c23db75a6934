//! The function indices of the open files, built in the background and handed over as they fill.

use std::collections::HashMap;
use std::sync::Arc;

use crate::inspect::coverage::Hosts;
use crate::inspect::index::{Index, Name, Request};
use crate::inspect::repeats::{self, Twins};
use crate::inspect::{CodeFile, Depth, ParallelScan};
use crate::live::{Job, Jobs};
use crate::model::{Cancel, Cancelled};
use crate::workbench::node::FileId;

/// A file this small is indexed unasked, so that its entries have labels.
const SMALL_FILE: u64 = 4 << 20;

enum IndexEvent {
    Rows(Index),
    Twins(Vec<Twins>),
}

/// A file with what is known so far of its functions.
#[derive(Clone)]
pub(crate) struct Indexed {
    pub file: Arc<CodeFile>,
    pub index: Arc<Index>,
    pub twins: Arc<Vec<Twins>>,
    pub hosts: Arc<Hosts>,
}

impl Indexed {
    fn new(file: &Arc<CodeFile>, index: Index, twins: Vec<Twins>) -> Self {
        Self {
            file: Arc::clone(file),
            index: Arc::new(index),
            twins: Arc::new(twins),
            hosts: Arc::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Indices {
    known: HashMap<FileId, (Indexed, Option<Job<IndexEvent>>)>,
    /// The files that are not in view are read together, and handed over together.
    others: Option<Job<Vec<(FileId, Indexed)>>>,
    /// Whether large files are read unasked too.
    pub wants_all: bool,
}

impl Indices {
    pub fn get(&self, id: FileId) -> Option<&Indexed> {
        self.known.get(&id).map(|(indexed, _)| indexed)
    }

    pub fn is_busy(&self) -> bool {
        self.others.is_some() || self.known.values().any(|(_, job)| job.is_some())
    }

    /// Drops what is out of date, and starts on the file in view, or else on the small ones.
    pub fn follow<'a>(
        &mut self,
        catalogs: impl Iterator<Item = (FileId, &'a Arc<CodeFile>)> + Clone,
        in_view: Option<FileId>,
        jobs: &Jobs,
    ) {
        let current: HashMap<FileId, _> = catalogs.clone().collect();
        self.known.retain(|id, (indexed, _)| {
            let file = current.get(id);
            file.is_some_and(|file| Arc::ptr_eq(file, &indexed.file))
        });
        let unread: Vec<_> = catalogs
            .filter(|(id, _)| !self.known.contains_key(id))
            .collect();
        if let Some(&(id, file)) = unread.iter().find(|(id, _)| in_view == Some(*id)) {
            let indexed = Indexed::new(file, Index::pending(), Vec::new());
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
        for (id, indexed) in Job::finished(&mut self.others).unwrap_or_default() {
            self.known.entry(id).or_insert((indexed, None));
        }
        for (indexed, job) in self.known.values_mut() {
            while let Some(event) = job.as_ref().and_then(Job::take) {
                match event {
                    // Workers hand in their snapshots in any order.
                    IndexEvent::Rows(index) if index.progress.0 < indexed.index.progress.0 => {}
                    IndexEvent::Rows(index) => indexed.index = Arc::new(index),
                    IndexEvent::Twins(twins) => (indexed.twins, *job) = (Arc::new(twins), None),
                }
            }
        }
    }
}

fn start(file: Arc<CodeFile>, jobs: &Jobs) -> Job<IndexEvent> {
    jobs.spawn(move |outbox| {
        let send = |index| outbox.send(IndexEvent::Rows(index));
        if let Ok(index) = read(&file, Some(&send), &outbox.limits.cancel) {
            send(index);
            outbox.send(IndexEvent::Twins(repeats::identical_entries(&file)));
        }
    })
}

fn read_all(files: Vec<(FileId, Arc<CodeFile>)>, cancel: &Cancel) -> Vec<(FileId, Indexed)> {
    let indexed = files.into_iter().map_while(|(id, file)| {
        let index = read(&file, None, cancel).ok()?;
        let twins = repeats::identical_entries(&file);
        Some((id, Indexed::new(&file, index, twins)))
    });
    indexed.collect()
}

fn read(
    file: &CodeFile,
    snapshots: Option<&(dyn Fn(Index) + Sync)>,
    cancel: &Cancel,
) -> Result<Index, Cancelled> {
    let request = Request {
        entries: (0..file.entries.len()).collect(),
        depth: Depth::Everything,
        prepare: |name: &Name| _ = (name.family(), name.searchable()),
        snapshots,
    };
    Index::build(file, request, ParallelScan::quiet(cancel))
}
