//! Keeps an unpacked member, so that it can be read at any offset.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use super::budget::UnpackBudget;
use crate::format::stream::stream_error;
use crate::format::{ByteRegion, FormatError, Result, limits};

/// Larger members go into anonymous temporary files, which cannot be left behind.
const MAX_IN_MEMORY: u64 = 256 << 10;
const MAX_MEMBER_SIZE: u64 = 16 << 30;

/// Reads all of `stream` into a region. `stated_size` is what the member's header says.
pub(super) fn spool(
    stream: &mut dyn Read,
    stated_size: Option<u64>,
    budget: &UnpackBudget,
) -> Result<ByteRegion> {
    if let Some(size) = stated_size {
        limits::check_limit(size, MAX_MEMBER_SIZE, "the member")?;
        budget.kept.check_room(size)?;
    }
    let region = read_to_region(stream, budget)?;
    match stated_size {
        Some(size) if region.len() < size => Err(FormatError::Unfinished("its data")),
        Some(size) if region.len() > size => Err(FormatError::Malformed(format!(
            "it unpacks to more than the stated {size} bytes"
        ))),
        _ => Ok(region),
    }
}

fn read_to_region(stream: &mut dyn Read, budget: &UnpackBudget) -> Result<ByteRegion> {
    let mut chunk = Vec::new();
    read_chunk(stream, &mut chunk, budget)?;
    if (chunk.len() as u64) < MAX_IN_MEMORY {
        chunk.shrink_to_fit();
        return Ok(ByteRegion::from_bytes(chunk));
    }
    let mut file = tempfile::tempfile().map_err(FormatError::NoRoom)?;
    let mut size = 0;
    while !chunk.is_empty() {
        size += chunk.len() as u64;
        limits::check_limit(size, MAX_MEMBER_SIZE, "its content")?;
        append(&mut file, &chunk).map_err(FormatError::NoRoom)?;
        read_chunk(stream, &mut chunk, budget)?;
    }
    file.set_len(size).map_err(FormatError::NoRoom)?;
    file.rewind()?;
    Ok(ByteRegion::from_file(file, None)?)
}

/// Zeros are left as a hole, so that they take no space.
fn append(file: &mut File, chunk: &[u8]) -> io::Result<()> {
    let is_zeros = chunk.starts_with(&[0]) && chunk[1..] == chunk[..chunk.len() - 1];
    match is_zeros {
        true => file.seek_relative(chunk.len() as i64),
        false => file.write_all(chunk),
    }
}

fn read_chunk(stream: &mut dyn Read, chunk: &mut Vec<u8>, budget: &UnpackBudget) -> Result<()> {
    chunk.clear();
    let count = stream.take(MAX_IN_MEMORY).read_to_end(chunk);
    budget.kept.spend(count.map_err(stream_error)?)
}
