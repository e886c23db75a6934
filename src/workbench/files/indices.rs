//! The function indices of the open files, built in the background and handed over as they fill.

use std::collections::HashMap;
use std::sync::Arc;

use crate::inspect::coverage::Hosts;
use crate::inspect::index::{Index, Name, Request};
use crate::inspect::repeats;
use crate::inspect::repeats::Twins;
use crate::inspect::{CodeFile, Depth, ParallelScan};
use crate::live::{Job, Jobs};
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

#[derive(Default)]
pub(super) struct Indices(HashMap<FileId, (Indexed, Option<Job<IndexEvent>>)>);

impl Indices {
    pub fn get(&self, id: FileId) -> Option<&Indexed> {
        self.0.get(&id).map(|(indexed, _)| indexed)
    }

    fn is_busy(&self) -> bool {
        self.0.values().any(|(_, job)| job.is_some())
    }

    /// Drops what is out of date, and starts on the file in view, or else on the next small one.
    pub fn follow<'a>(
        &mut self,
        catalogs: impl Iterator<Item = (FileId, &'a Arc<CodeFile>)> + Clone,
        in_view: Option<FileId>,
        jobs: &Jobs,
    ) {
        let current: HashMap<FileId, _> = catalogs.clone().collect();
        self.0.retain(|id, (indexed, _)| {
            current
                .get(id)
                .is_some_and(|now| Arc::ptr_eq(now, &indexed.file))
        });
        let is_idle = !self.is_busy();
        let unread = catalogs.filter(|(id, _)| !self.0.contains_key(id));
        let due =
            unread.filter(|(id, file)| in_view == Some(*id) || (is_idle && file.size < SMALL_FILE));
        if let Some((id, file)) = due.min_by_key(|(id, _)| in_view != Some(*id)) {
            let indexed = Indexed {
                file: Arc::clone(file),
                index: Arc::new(Index::pending()),
                twins: Arc::default(),
                hosts: Arc::default(),
            };
            self.0
                .insert(id, (indexed, Some(start(Arc::clone(file), jobs))));
        }
    }

    pub fn receive(&mut self) {
        for (indexed, job) in self.0.values_mut() {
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
        let request = Request {
            entries: (0..file.entries.len()).collect(),
            depth: Depth::Everything,
            prepare: |name: &Name| _ = (name.family(), name.searchable()),
            snapshots: Some(&send),
        };
        let scan = ParallelScan::quiet(&outbox.limits.cancel);
        if let Ok(index) = Index::build(&file, request, scan) {
            send(index);
            outbox.send(IndexEvent::Twins(repeats::identical_entries(&file)));
        }
    })
}
