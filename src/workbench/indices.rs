//! The function indices of the open files, built in the background and handed over as they fill.

use std::collections::HashMap;
use std::sync::Arc;

use super::files::{FileId, Files};
use super::jobs::Job;
use super::{Event, Jobs};
use crate::inspect::index::{Index, Name, Request};
use crate::inspect::size::{self, Twins};
use crate::inspect::{CodeFile, Depth, ParallelScan};

/// A file this small is indexed unasked, so that its entries have labels.
const SMALL_FILE: u64 = 4 << 20;

pub(crate) enum IndexEvent {
    Rows(FileId, Index),
    Twins(FileId, Vec<Twins>),
}

/// A file with what is known so far of its functions.
#[derive(Clone)]
pub(crate) struct Indexed {
    pub file: Arc<CodeFile>,
    pub index: Arc<Index>,
    pub twins: Arc<Vec<Twins>>,
}

#[derive(Default)]
pub(crate) struct Indices(HashMap<FileId, (Indexed, Option<Job>)>);

impl Indices {
    pub fn get(&self, id: FileId) -> Option<&Indexed> {
        self.0.get(&id).map(|(indexed, _)| indexed)
    }

    pub fn is_busy(&self) -> bool {
        self.0.values().any(|(_, job)| job.is_some())
    }

    /// Drops what is out of date, and starts on the file in view, or else on the next small one.
    pub(super) fn follow(&mut self, files: &Files, in_view: Option<FileId>, jobs: &mut Jobs) {
        let catalogs = files
            .list()
            .iter()
            .filter_map(|file| Some((file.id, file.catalog()?)));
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
            };
            self.0
                .insert(id, (indexed, Some(start(id, Arc::clone(file), jobs))));
        }
    }

    pub(super) fn handle(&mut self, event: IndexEvent) {
        let (IndexEvent::Rows(id, _) | IndexEvent::Twins(id, _)) = event;
        match (self.0.get_mut(&id), event) {
            // Workers hand in their snapshots in any order.
            (Some((indexed, _)), IndexEvent::Rows(_, index))
                if index.progress.0 >= indexed.index.progress.0 =>
            {
                indexed.index = Arc::new(index);
            }
            (Some((indexed, job)), IndexEvent::Twins(_, twins)) => {
                (indexed.twins, *job) = (Arc::new(twins), None)
            }
            _ => {}
        }
    }
}

fn start(id: FileId, file: Arc<CodeFile>, jobs: &mut Jobs) -> Job {
    jobs.spawn(move |outbox| {
        let send = |index| outbox.send(Event::Index(IndexEvent::Rows(id, index)));
        let request = Request {
            entries: (0..file.entries.len()).collect(),
            depth: Depth::Everything,
            prepare: |name: &Name| _ = (name.family(), name.searchable()),
            snapshots: Some(&send),
        };
        let scan = ParallelScan::quiet(&outbox.limits.cancel);
        if let Ok(index) = Index::build(&file, request, scan) {
            send(index);
            outbox.send(Event::Index(IndexEvent::Twins(
                id,
                size::identical_entries(&file),
            )));
        }
    })
}
