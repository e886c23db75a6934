//! The journal's fuzz target. It is a module of `recording`, whose readers are private.

use std::io::Cursor;

use super::calls::CallTracker;
use super::compiles::RecordedOptions;
use super::journal::JournalReader;
use crate::project::LinkSet;

pub(crate) fn read_jobs(bytes: &[u8]) {
    let (mut journal, mut calls) = (
        JournalReader::new(Cursor::new(bytes)),
        CallTracker::default(),
    );
    // Half of it is read while it is still being written.
    for (length, is_finished) in [(bytes.len() / 2, false), (bytes.len(), true)] {
        while let Some(record) = journal.next(length as u64, is_finished).unwrap() {
            calls.add_record(record);
        }
    }
    calls.finish_all();
    for job in &calls.finished {
        RecordedOptions::of(job);
        super::links::apply(job.tool, &job.options, &mut LinkSet::default());
    }
}
