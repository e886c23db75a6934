//! Unpacks gzip and zstd streams into regions.

use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::detect::{SNIFF_LENGTH, is_worth_opening};
use super::{ByteRegion, FormatError, Result, limits};
use crate::model::Compression;

/// Larger streams are unpacked into anonymous temporary files, which cannot be left behind.
const MAX_IN_MEMORY: u64 = 256 << 10;
pub(super) const MAX_UNPACKED_SIZE: u64 = 16 << 30;

/// Returns `None` unless the stream holds compiled code.
pub(crate) fn unpack(codec: Compression, region: &ByteRegion) -> Result<Option<ByteRegion>> {
    let packed = BufReader::new(region.reader());
    match codec {
        Compression::Gzip => spool_code(MultiGzDecoder::new(packed), Path::new("")),
        _ => spool_code(zstd::Decoder::with_buffer(packed)?, Path::new("")),
    }
}

/// Reads all of `stream` into a region, if its start looks like compiled code.
pub(super) fn spool_code(mut stream: impl Read, name: &Path) -> Result<Option<ByteRegion>> {
    let mut start = Vec::new();
    let mut first_bytes = stream.by_ref().take(SNIFF_LENGTH);
    first_bytes.read_to_end(&mut start).map_err(stream_error)?;
    if !is_worth_opening(&start, name) {
        return Ok(None);
    }
    let mut next_bytes = stream.by_ref().take(MAX_IN_MEMORY);
    next_bytes.read_to_end(&mut start).map_err(stream_error)?;
    if (start.len() as u64) < SNIFF_LENGTH + MAX_IN_MEMORY {
        return Ok(Some(ByteRegion::from_bytes(start)));
    }
    let mut unpacked = tempfile::tempfile().map_err(FormatError::NoRoom)?;
    let whole = start.as_slice().chain(stream).take(MAX_UNPACKED_SIZE + 1);
    let copied = io::copy(&mut BufReader::with_capacity(1 << 20, whole), &mut unpacked);
    let size = copied.map_err(|error| match error.raw_os_error() {
        Some(_) => FormatError::NoRoom(error),
        None => stream_error(error),
    })?;
    limits::check_limit(size, MAX_UNPACKED_SIZE, "its content")?;
    io::Seek::rewind(&mut unpacked)?;
    Ok(Some(ByteRegion::from_file(unpacked, None)?))
}

fn stream_error(error: io::Error) -> FormatError {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => FormatError::Unfinished("its compressed data"),
        _ => FormatError::malformed(error.to_string()),
    }
}
