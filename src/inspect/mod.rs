//! Builds catalogs of the device code in files. It needs no toolkit, and reads payloads on demand.

mod cache;
mod catalog;
mod choose;
pub(crate) mod coverage;
mod error;
pub(crate) mod extract;
pub(crate) mod find;
mod folder;
pub(crate) mod index;
mod open;
pub(crate) mod order;
mod parallel_scan;
pub(crate) mod repeats;
pub(crate) mod size;
mod symbols;

pub(crate) use catalog::{CodeFile, EntryRef, Fatbin, Member};
pub(crate) use choose::{Candidate, Purpose, choose};
pub(crate) use error::{Cause, Fault};
pub(crate) use folder::{files_in, open_all};
pub(crate) use open::{Search, load, open, open_bytes, open_bytes_with, open_with};
pub(crate) use parallel_scan::ParallelScan;
pub(crate) use symbols::Depth;
