//! Limits the time and the space that unpacking one file may take.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::format::limits::MAX_ENTRIES;
use crate::format::{FormatError, Result};

/// Deflate expands by at most 1,032, so no plain wheel or gzip file reaches this.
const MAX_RATIO: u64 = 1100;

pub(super) struct UnpackBudget {
    /// The bytes that decoders produce, in all layers.
    pub unpacked: UnpackLimit,
    /// The bytes of the members and names that are kept.
    pub kept: UnpackLimit,
    pub members: UnpackLimit,
}

pub(super) struct UnpackLimit {
    what: &'static str,
    limit: u64,
    spent: AtomicU64,
}

impl UnpackBudget {
    pub fn for_size(size: u64) -> Self {
        let expanded = size.saturating_mul(MAX_RATIO);
        let members = size.saturating_add(128 << 10).min(MAX_ENTRIES as u64);
        Self {
            unpacked: UnpackLimit::new("bytes to unpack", expanded.saturating_add(4 << 30)),
            kept: UnpackLimit::new("bytes to keep", expanded.saturating_add(512 << 20)),
            members: UnpackLimit::new("members", members),
        }
    }

    /// Fails if any limit has been passed.
    pub fn check(&self) -> Result<()> {
        self.unpacked.check_room(0)?;
        self.kept.check_room(0)?;
        self.members.check_room(0)
    }

    pub fn meter<R: Read>(&self, decoder: R) -> MeteredReader<'_, R> {
        MeteredReader {
            decoder,
            limit: &self.unpacked,
            count: 0,
        }
    }
}

impl UnpackLimit {
    fn new(what: &'static str, limit: u64) -> Self {
        let spent = AtomicU64::new(0);
        Self { what, limit, spent }
    }

    pub fn spend(&self, amount: usize) -> Result<()> {
        self.spent.fetch_add(amount as u64, Ordering::Relaxed);
        self.check_room(0)
    }

    /// Refuses a size that a header states, before any time is spent on it.
    pub fn check_room(&self, amount: u64) -> Result<()> {
        if self.spent.load(Ordering::Relaxed).saturating_add(amount) > self.limit {
            return Err(FormatError::TooMany {
                what: self.what,
                limit: self.limit as usize,
            });
        }
        Ok(())
    }
}

/// Counts a decoder's output, and fails once that passes the limit.
pub(super) struct MeteredReader<'a, R> {
    decoder: R,
    limit: &'a UnpackLimit,
    pub count: u64,
}

impl<R: Read> Read for MeteredReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.count += count as u64;
        self.limit.spend(count).map_err(io::Error::other)?;
        Ok(count)
    }
}
