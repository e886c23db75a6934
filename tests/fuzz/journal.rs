//! The journal's fuzz target. It is a module of `recording`, whose readers are private.

use std::io::Cursor;

use super::calls::Calls;
use super::compiles::Words;
use super::journal::Journal;
use crate::project::LinkSet;

pub(crate) fn read_jobs(bytes: &[u8]) {
    let (mut journal, mut calls) = (Journal::new(Cursor::new(bytes)), Calls::default());
    // Half of it is read while it is still being written.
    for (length, is_over) in [(bytes.len() / 2, false), (bytes.len(), true)] {
        while let Some(record) = journal.next(length as u64, is_over).unwrap() {
            calls.take(record);
        }
    }
    calls.finish_all();
    for job in &calls.finished {
        Words::of(job);
        super::links::apply(job.tool, &job.options, &mut LinkSet::default());
    }
}
