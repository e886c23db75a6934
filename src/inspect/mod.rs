//! Files to a catalog of their device code. Needs no toolkit, and reads payloads only on demand.

mod catalog;
mod fault;
mod open;
mod save;
mod stamp;

pub(crate) use catalog::{Bundle, CodeFile, EntryRef, Member};
pub(crate) use fault::{Cause, Fault};
pub(crate) use open::open;
pub(crate) use save::{SaveError, check_not_input, save};
pub(crate) use stamp::Stamp;
