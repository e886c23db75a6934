//! Files to a catalog of their device code. Needs no toolkit, and reads payloads only on demand.

mod catalog;
pub(crate) mod coverage;
pub(crate) mod extract;
mod fault;
pub(crate) mod find;
mod folder;
pub(crate) mod index;
mod open;
pub(crate) mod order;
pub(crate) mod size;
mod sweep;

pub(crate) use catalog::{Bundle, CodeFile, Depth, EntryRef, Member};
pub(crate) use fault::{Cause, Fault};
pub(crate) use folder::{files_in, open_all};
pub(crate) use open::{load, open, open_bytes};

pub(crate) use sweep::Sweep;
