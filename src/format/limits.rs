//! Limits on the sizes of a file's parts. `docs/limits.md` compares them with real files.

use std::cell::Cell;

use super::fields::ByteFields;
use super::{FormatError, Result};

/// The maximum size of one entry, packed or unpacked.
pub(crate) const MAX_ENTRY_SIZE: u64 = 4 << 30;
/// The limit applies separately to the entries, the fatbins and the archive members of one file.
pub(crate) const MAX_ENTRIES: usize = 1 << 20;
/// After this many errors, the rest of a file is not read.
pub(crate) const MAX_READ_ERRORS: usize = 1000;
const MAX_NAME_LENGTH: usize = 2 << 20;
/// The path of an inner package is repeated in the name of each of its members.
const MAX_PACKAGE_PATH_LENGTH: u64 = 1 << 10;
/// Archives inside archives are rare, and one that contains itself would never end.
const MAX_NESTING: usize = 4;

pub(super) fn check_limit(size: u64, limit: u64, what: &'static str) -> Result<()> {
    if size > limit {
        return Err(FormatError::TooLarge { what, size, limit });
    }
    Ok(())
}

pub(super) fn check_size(size: u64, what: &'static str) -> Result<()> {
    check_limit(size, MAX_ENTRY_SIZE, what)
}

pub(crate) fn check_count(count: usize, what: &'static str) -> Result<()> {
    let limit = MAX_ENTRIES;
    if count > limit {
        return Err(FormatError::TooMany { what, limit });
    }
    Ok(())
}

/// Checks that one more archive or stream may be opened inside `depth` others.
pub(crate) fn check_nesting(depth: usize) -> Result<()> {
    if depth >= MAX_NESTING {
        return Err(FormatError::Unsupported(
            "its archives are nested too deeply",
        ));
    }
    Ok(())
}

pub(super) fn check_package_path(length: usize) -> Result<()> {
    check_limit(length as u64, MAX_PACKAGE_PATH_LENGTH, "its path")
}

pub(super) fn check_name(length: usize) -> Result<()> {
    check_limit(length as u64, MAX_NAME_LENGTH as u64, "a name")
}

/// Limits the total bytes that a file's records may refer to. Any number of records can point at
/// the same bytes, so a small file could otherwise take long to read and fill the memory.
pub(super) struct ReadBudget {
    limit: u64,
    spent: Cell<u64>,
}

impl ReadBudget {
    /// The records of real files refer to less than twice the file's size.
    pub fn for_size(size: u64) -> Self {
        Self {
            limit: size.saturating_mul(16).saturating_add(8 << 20),
            spent: Cell::new(0),
        }
    }

    pub fn spend(&self, bytes: usize) -> Result<()> {
        let spent = self.spent.get().saturating_add(bytes as u64);
        self.spent.set(spent);
        check_limit(spent, self.limit, "the total of its names and sections")
    }

    /// Reads the name at this offset of a string table, and charges for its length.
    pub fn name<'a>(&self, table: &'a [u8], at: usize) -> Result<&'a [u8]> {
        let name = table.c_string_at(at);
        check_name(name.len())?;
        self.spend(name.len())?;
        Ok(name)
    }
}
