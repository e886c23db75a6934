//! Reads Python wheels and other zip files.

use std::io::Read;
use std::path::Path;

use rayon::prelude::*;
use zip::{CompressionMethod, ZipArchive};

use super::region::RegionReader;
use super::{ByteRegion, FormatError, Result, limits, stream};

type Wheel = ZipArchive<RegionReader>;

pub(crate) struct WheelMember {
    pub name: String,
    pub packed_size: u64,
    pub bytes: Result<ByteRegion>,
}

/// Unpacks the members that may hold compiled device code, in file order.
pub(crate) fn members(region: &ByteRegion) -> Result<Vec<WheelMember>> {
    let archive = ZipArchive::new(region.reader()).map_err(damaged)?;
    limits::check_count(archive.len(), "members")?;
    let indices = (0..archive.len()).into_par_iter().with_max_len(8);
    let members = indices.map_with(archive, |archive, index| {
        let name = archive.name_for_index(index)?.ok()?.into_owned();
        let raw = archive.by_index_raw(index);
        let packed_size = raw.map_or(0, |file| file.compressed_size());
        let bytes = unpack(archive, index, name.as_ref()).transpose()?;
        Some(WheelMember {
            name,
            packed_size,
            bytes,
        })
    });
    Ok(members.flatten().collect())
}

fn unpack(archive: &mut Wheel, index: usize, name: &Path) -> Result<Option<ByteRegion>> {
    let stored = archive.by_index_raw(index).map_err(damaged)?;
    let unsupported = match stored.compression() {
        _ if stored.encrypted() => Some("it is encrypted"),
        CompressionMethod::STORE | CompressionMethod::DEFLATE => None,
        CompressionMethod::BZIP2 => {
            Some("it uses bzip2, and fatscope supports only deflate: unzip it first")
        }
        CompressionMethod::LZMA | CompressionMethod::XZ => {
            Some("it uses LZMA, and fatscope supports only deflate: unzip it first")
        }
        CompressionMethod::ZSTD => {
            Some("it uses zstd, and fatscope supports only deflate: unzip it first")
        }
        _ => Some("it uses a compression method other than deflate: unzip it first"),
    };
    if let Some(why) = unsupported {
        return Err(FormatError::Unsupported(why));
    }
    let size = stored.size();
    drop(stored);
    limits::check_limit(size, stream::MAX_UNPACKED_SIZE, "the member")?;
    // Reading one byte more makes the reader reach the end and verify the checksum.
    let member = archive.by_index(index).map_err(damaged)?;
    stream::spool_code(member.take(size + 1), name)
}

fn damaged(error: impl std::fmt::Display) -> FormatError {
    FormatError::malformed(error.to_string())
}
