//! Builds catalogs of the device code in files. It needs no toolkit, and reads payloads on demand.

mod cache;
mod catalog;
mod choose;
pub(crate) mod compression;
pub(crate) mod coverage;
mod cubin_notes;
pub(crate) mod duplicates;
mod error;
pub(crate) mod extract;
pub(crate) mod find;
mod folder;
pub(crate) mod index;
mod library_name;
mod open;
mod parallel_scan;
pub(crate) mod size;
pub(crate) mod sort;
mod symbol_uses;
mod symbols;
mod tile_code;
mod walk;

pub(crate) use catalog::{CodeFile, EntryRef, Fatbin, FileMember};
pub(crate) use choose::{CandidateEntry, EntryPurpose, choose};
pub(crate) use cubin_notes::{CubinNotes, KnownLaunch, TritonMetadata};
pub(crate) use error::{ReadError, ReadErrorCause};
pub(crate) use folder::{files_in, open_all};
pub(crate) use open::{
    LooseCodeSearch, is_python_source, load, open, open_bytes, open_bytes_with, open_with,
};
pub(crate) use parallel_scan::ParallelScan;
pub(crate) use symbol_uses::{SymbolRole, SymbolUse, visit_symbol_uses};
pub(crate) use symbols::SymbolDepth;
pub(crate) use walk::walk;
