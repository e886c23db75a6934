//! Bounds-checked access to bytes, in a file or in memory.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Weak};

use super::limits::check_size;
use super::{FormatError, Result};
use crate::platform::PositionedFile;

/// A file up to this size is read whole, which is cheaper and keeps no descriptor open.
const SMALL_FILE: u64 = 64 << 10;

/// A range of bytes in a file or in memory. Positioned reads keep memory use low and, unlike a
/// mapping, survive a compiler that truncates the file meanwhile.
#[derive(Clone)]
pub(crate) struct ByteRegion {
    store: Backing,
    start: u64,
    len: u64,
}

type SharedFile = Arc<PositionedFile>;

#[derive(Clone)]
enum Backing {
    File(SharedFile),
    Memory(Arc<Vec<u8>>),
}

impl ByteRegion {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::from_file(File::open(path)?, Some(path))
    }

    pub(super) fn from_file(file: File, path: Option<&Path>) -> io::Result<Self> {
        let len = file.metadata()?.len();
        if len <= SMALL_FILE {
            let mut bytes = Vec::new();
            file.take(SMALL_FILE).read_to_end(&mut bytes)?;
            return Ok(Self::from_bytes(bytes));
        }
        Ok(Self {
            store: Backing::File(Arc::new(PositionedFile::new(file, path)?)),
            start: 0,
            len,
        })
    }

    pub fn from_bytes(bytes: impl Into<Arc<Vec<u8>>>) -> Self {
        let bytes = bytes.into();
        Self {
            start: 0,
            len: bytes.len() as u64,
            store: Backing::Memory(bytes),
        }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_same(&self, other: &Self) -> bool {
        let same_store = match (&self.store, &other.store) {
            (Backing::File(one), Backing::File(other)) => Arc::ptr_eq(one, other),
            (Backing::Memory(one), Backing::Memory(other)) => Arc::ptr_eq(one, other),
            _ => false,
        };
        same_store && self.start == other.start
    }

    /// Returns the offset of this region in its file.
    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn slice(&self, offset: u64, len: u64, what: &'static str) -> Result<Self> {
        check_bounds(offset, len, self.len, what)?;
        Ok(Self {
            store: self.store.clone(),
            start: self.start + offset,
            len,
        })
    }

    pub fn read(&self, offset: u64, len: u64, what: &'static str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_to(offset, len, &mut bytes, what)?;
        Ok(bytes)
    }

    /// Works like [`Self::read`], but reuses a buffer.
    pub fn read_to(
        &self,
        offset: u64,
        len: u64,
        buffer: &mut Vec<u8>,
        what: &'static str,
    ) -> Result<()> {
        check_bounds(offset, len, self.len, what)?;
        check_size(len, what)?;
        resize(buffer, len)?;
        self.read_into(offset, buffer, what)
    }

    pub fn reader(&self) -> RegionReader {
        RegionReader {
            region: self.clone(),
            at: 0,
        }
    }

    pub fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0, self.len, "the file")
    }

    /// Reads `limit` bytes, or fewer at the end of the region.
    pub fn read_up_to(&self, offset: u64, limit: u64) -> Result<Vec<u8>> {
        let offset = offset.min(self.len);
        self.read(offset, limit.min(self.len - offset), "a header")
    }

    pub fn read_into(&self, offset: u64, buffer: &mut [u8], what: &'static str) -> Result<()> {
        check_bounds(offset, buffer.len() as u64, self.len, what)?;
        let at = self.start + offset;
        match &self.store {
            Backing::Memory(bytes) => buffer.copy_from_slice(&bytes[at as usize..][..buffer.len()]),
            Backing::File(file) => match read_buffered(file, buffer, at, self.start + self.len) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(FormatError::Unfinished(what));
                }
                other => other?,
            },
        }
        Ok(())
    }
}

/// Adapts a region to `Read` and `Seek`, for libraries that need a stream.
#[derive(Clone)]
pub(crate) struct RegionReader {
    region: ByteRegion,
    at: u64,
}

impl Read for RegionReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let at = self.at.min(self.region.len);
        let count = buffer.len().min((self.region.len - at) as usize);
        let result = self.region.read_into(at, &mut buffer[..count], "the file");
        result.map_err(io::Error::other)?;
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for RegionReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.region.len.checked_add_signed(by),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}

/// Resizes a buffer, and returns an error instead of aborting if memory runs out.
pub(super) fn resize(buffer: &mut Vec<u8>, len: u64) -> io::Result<()> {
    buffer.try_reserve_exact((len as usize).saturating_sub(buffer.len()))?;
    buffer.resize(len as usize, 0);
    Ok(())
}

fn check_bounds(offset: u64, len: u64, available: u64, what: &'static str) -> Result<()> {
    let needed = offset.saturating_add(len);
    if needed > available {
        return Err(FormatError::Truncated {
            what,
            needed,
            available,
        });
    }
    Ok(())
}

/// Returns the range of `len` bytes at `offset`, after checking that it lies inside `bytes`.
pub(super) fn extent(
    bytes: &[u8],
    offset: u64,
    len: u64,
    what: &'static str,
) -> Result<Range<usize>> {
    check_bounds(offset, len, bytes.len() as u64, what)?;
    Ok(offset as usize..(offset + len) as usize)
}

/// Serves small reads from a read-ahead buffer, because headers lie close together.
fn read_buffered(file: &SharedFile, buffer: &mut [u8], at: u64, end: u64) -> io::Result<()> {
    const READ_AHEAD: usize = 512;
    thread_local! {
        static LAST: RefCell<(Weak<PositionedFile>, u64, Vec<u8>)> = RefCell::default();
    }
    if buffer.len() > READ_AHEAD / 2 {
        return file.read_exact_at(buffer, at);
    }
    LAST.with_borrow_mut(|(owner, start, bytes)| {
        let is_buffered = owner.as_ptr() == Arc::as_ptr(file)
            && *start <= at
            && at + buffer.len() as u64 <= *start + bytes.len() as u64;
        if !is_buffered {
            bytes.resize(READ_AHEAD.min((end - at) as usize), 0);
            *owner = Weak::new();
            file.read_exact_at(bytes, at)?;
            (*owner, *start) = (Arc::downgrade(file), at);
        }
        buffer.copy_from_slice(&bytes[(at - *start) as usize..][..buffer.len()]);
        Ok(())
    })
}
