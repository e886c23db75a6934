//! Python wheels, and zip files in general.

use std::io::{self, BufReader, Read};

use rayon::prelude::*;
use zip::ZipArchive;

use super::detect::{Content, detect};
use super::region::Reader;
use super::{FormatError, Region, Result, limits};

/// Enough of a member to tell whether the rest is worth unpacking.
const SAMPLE: u64 = 8 << 10;

/// Larger members are unpacked into temporary files, which have no name and so cannot be left behind.
const LARGEST_IN_MEMORY: u64 = 256 << 10;
const LARGEST_MEMBER: u64 = 16 << 30;

pub(crate) struct Member {
    pub name: String,
    pub packed_size: u64,
    pub bytes: Result<Region>,
}

/// The members that may hold compiled device code, unpacked, in file order.
pub(crate) fn members(region: &Region) -> Result<Vec<Member>> {
    let archive = ZipArchive::new(region.reader()).map_err(damaged)?;
    limits::check_count(archive.len(), "members")?;
    let indices = (0..archive.len()).into_par_iter().with_max_len(8);
    let members = indices.map_with(archive, |archive, index| {
        let name = archive.name_for_index(index)?.ok()?.into_owned();
        let packed_size = archive
            .by_index_raw(index)
            .map_or(0, |file| file.compressed_size());
        let bytes = unpack(archive, index).transpose()?;
        Some(Member {
            name,
            packed_size,
            bytes,
        })
    });
    Ok(members.flatten().collect())
}

fn unpack(archive: &mut ZipArchive<Reader>, index: usize) -> Result<Option<Region>> {
    let mut file = archive.by_index(index).map_err(damaged)?;
    let size = file.size();
    let mut start = Vec::new();
    file.by_ref()
        .take(SAMPLE)
        .read_to_end(&mut start)
        .map_err(damaged)?;
    if !detect(&Region::from_bytes(start.clone())).is_ok_and(Content::is_compiled_code) {
        return Ok(None);
    }
    if size > LARGEST_MEMBER {
        let (what, limit) = ("the member", LARGEST_MEMBER);
        return Err(FormatError::TooLarge { what, size, limit });
    }
    // One byte more, so that the reader reaches the end and checks the checksum.
    let mut whole = start.as_slice().chain(file).take(size + 1);
    if size <= LARGEST_IN_MEMORY {
        let mut bytes = Vec::new();
        whole.read_to_end(&mut bytes).map_err(damaged)?;
        return Ok(Some(Region::from_bytes(bytes)));
    }
    let mut unpacked = tempfile::tempfile()?;
    io::copy(&mut BufReader::with_capacity(1 << 20, whole), &mut unpacked)?;
    io::Seek::rewind(&mut unpacked)?;
    Ok(Some(Region::from_file(unpacked)?))
}

fn damaged(error: impl std::fmt::Display) -> FormatError {
    FormatError::malformed(error.to_string())
}
