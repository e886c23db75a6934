//! Bytes to structure. No parser here trusts a size or an offset that it reads, and none knows
//! a file's name: errors carry offsets, and `inspect` adds the rest.

pub(crate) mod archive;
pub(crate) mod cubin;
pub(crate) mod detect;
mod error;
pub(crate) mod fatbin;
pub(crate) mod host;
pub(crate) mod ltoir;
mod payload;
pub(crate) mod ptx;
mod region;
pub(crate) mod scan;

pub(crate) use error::{FormatError, Result};
pub(crate) use payload::Payload;
pub(crate) use region::Region;

/// The most bytes that one entry may take, packed or unpacked.
pub(crate) const MAX_ENTRY_SIZE: u64 = 4 << 30;
