//! Parsers for binary formats. None trusts a size or an offset that it reads, and none knows a
//! file's name: errors carry offsets, and `inspect` adds the rest.

pub(crate) mod archive;
pub(crate) mod coff;
pub(crate) mod cubin;
pub(crate) mod data;
pub(crate) mod detect;
pub(crate) mod dynamic_relocations;
mod error;
pub(crate) mod fatbin;
mod fatbin_wrappers;
mod fields;
mod fingerprint;
mod frame;
pub(crate) mod gcc_lto;
pub(crate) mod host;
pub(crate) mod host_relocations;
pub(crate) mod host_symbols;
pub(crate) mod limits;
pub(crate) mod loader_cache;
pub(crate) mod loose;
pub(crate) mod ltoir;
pub(crate) mod package;
mod payload;
pub(crate) mod ptx;
mod region;
pub(crate) mod scan;
pub(crate) mod search;
pub(crate) mod stream;
pub(crate) mod tile_ir;

pub(crate) use error::{FormatError, Result};
pub(crate) use fingerprint::CodeFingerprint;
pub(crate) use limits::MAX_ENTRY_SIZE;
pub(crate) use payload::{EntryPayload, PayloadUnpacker};
pub(crate) use region::ByteRegion;

/// Computes `total * part / whole`, rounded down.
pub(crate) fn share(total: u64, part: u64, whole: u64) -> u64 {
    (u128::from(total) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as u64
}
