//! An entry's stored bytes, unpacked on demand.

use std::io::Read;

use super::region::check_size;
use super::{FormatError, Region, Result};
use crate::model::Compression;

/// No LZ4 block expands further than this.
const LZ4_MAX_RATIO: u64 = 255;

/// A zstd block is at most 128 KiB, so this much of a frame always yields its first bytes.
const ZSTD_FIRST_BLOCK: u64 = (128 << 10) + 32;

/// Where a payload lies in a region, and how it is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Payload {
    pub offset: u64,
    /// Without padding, which would break LZ4.
    pub packed_size: u64,
    pub size: u64,
    pub compression: Compression,
    /// Compressed LTO-IR is scrambled as well, and only nvJitLink can use it.
    pub obfuscated: bool,
}

impl Payload {
    pub fn plain(offset: u64, size: u64) -> Self {
        Self {
            offset,
            packed_size: size,
            size,
            compression: Compression::None,
            obfuscated: false,
        }
    }

    pub fn unpack(&self, region: &Region) -> Result<Vec<u8>> {
        self.check_readable()?;
        check_size(self.size, "the entry")?;
        let packed = region.read(self.offset, self.packed_size, "an entry")?;
        let bytes = match self.compression {
            Compression::Lz4 => self.unpack_lz4(&packed)?,
            Compression::Zstd => self.unpack_zstd(&packed)?,
            Compression::None | Compression::Zlib => packed,
        };
        if bytes.len() as u64 != self.size {
            let (actual, stated) = (bytes.len(), self.size);
            let why = format!("it unpacks to {actual} bytes, not the stated {stated}");
            return Err(FormatError::malformed(why));
        }
        Ok(bytes)
    }

    /// At least the first `len` unpacked bytes, at less cost than all of them.
    pub fn unpack_start(&self, region: &Region, len: u64) -> Result<Vec<u8>> {
        self.check_readable()?;
        match self.compression {
            Compression::None => region.read_up_to(self.offset, len.min(self.size)),
            Compression::Zstd if len <= 1024 => {
                let start = self.packed_size.min(ZSTD_FIRST_BLOCK);
                let packed = region.read(self.offset, start, "an entry")?;
                let mut bytes = Vec::new();
                let decoder = zstd::Decoder::with_buffer(packed.as_slice())?;
                match decoder.take(len).read_to_end(&mut bytes) {
                    Ok(_) => Ok(bytes),
                    Err(_) => self.unpack(region),
                }
            }
            _ => self.unpack(region),
        }
    }

    fn check_readable(&self) -> Result<()> {
        if self.obfuscated {
            return Err(FormatError::Unsupported("its payload is obfuscated"));
        }
        if self.compression == Compression::Zlib {
            return Err(FormatError::Unsupported("zlib entries cannot be read"));
        }
        Ok(())
    }

    fn unpack_lz4(&self, packed: &[u8]) -> Result<Vec<u8>> {
        let capacity = self.size.min(self.packed_size * LZ4_MAX_RATIO);
        lz4_flex::block::decompress(packed, capacity as usize)
            .map_err(|error| FormatError::malformed(format!("its LZ4 data is corrupt: {error}")))
    }

    fn unpack_zstd(&self, packed: &[u8]) -> Result<Vec<u8>> {
        // Reserved pages cost nothing until they are written, and a refusal must not abort.
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(self.size as usize)
            .map_err(std::io::Error::from)?;
        zstd::bulk::Decompressor::new()?
            .decompress_to_buffer(packed, &mut bytes)
            .map_err(|error| {
                FormatError::malformed(format!("its zstd data is corrupt: {error}"))
            })?;
        Ok(bytes)
    }
}
