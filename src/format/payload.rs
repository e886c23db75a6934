//! Unpacks an entry's stored bytes on demand.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::read::GzDecoder;
use zstd::zstd_safe::{self, DCtx, ResetDirective};

use super::limits::check_size;
use super::region::resize;
use super::{ByteRegion, FormatError, Result};
use crate::model::Compression;

/// No LZ4 block expands further than this.
const LZ4_MAX_RATIO: u64 = 255;

/// Real entries compress by up to about 200. A size claimed beyond that is not reserved up front.
const MAX_TRUSTED_RATIO: u64 = 256;
/// When only the start of a payload is needed, it is unpacked in steps of one zstd block.
const STEP: u64 = 128 << 10;

thread_local! {
    /// Setting up a context costs more than unpacking the start of an entry.
    static ZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// The location of a payload in a region, and its compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryPayload {
    pub offset: u64,
    /// The size excludes padding, which would break LZ4.
    pub packed_size: u64,
    pub size: u64,
    pub compression: Compression,
    /// Compressed LTO-IR is scrambled as well, and only nvJitLink can use it.
    pub obfuscated: bool,
}

impl EntryPayload {
    pub fn plain(offset: u64, size: u64) -> Self {
        Self {
            offset,
            packed_size: size,
            size,
            compression: Compression::None,
            obfuscated: false,
        }
    }

    /// Marks the stored bytes as compressed, with this unpacked size.
    pub(super) fn packed(mut self, compression: Compression, size: u64) -> Self {
        self.compression = compression;
        self.size = size;
        self
    }

    fn has_plausible_size(&self) -> bool {
        self.size <= self.packed_size * MAX_TRUSTED_RATIO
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
}

/// Reusable buffers for unpacking many payloads in turn. Fresh memory for each would cost as much
/// in page faults as the unpacking itself.
#[derive(Default)]
pub(crate) struct PayloadUnpacker {
    packed: Vec<u8>,
    unpacked: Vec<u8>,
    /// The payload that is now in `unpacked`. The members of a group reuse it.
    cached: Option<(ByteRegion, EntryPayload)>,
}

impl PayloadUnpacker {
    pub fn unpack(&mut self, payload: &EntryPayload, region: &ByteRegion) -> Result<&[u8]> {
        let cached = self.cached.as_ref();
        if !cached.is_some_and(|(source, last)| last == payload && source.is_same(region)) {
            self.cached = None;
            self.fill(payload, region)?;
            self.cached = Some((region.clone(), *payload));
        }
        Ok(&self.unpacked)
    }

    /// Unpacks only the start of a payload, until `is_enough` returns true.
    pub fn unpack_until(
        &mut self,
        payload: &EntryPayload,
        region: &ByteRegion,
        is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<&[u8]> {
        payload.check_readable()?;
        let stored = region.slice(payload.offset, payload.packed_size, "an entry")?;
        let stored = stored.reader();
        match payload.compression {
            Compression::None => self.fill_until(payload, stored, is_enough),
            Compression::Zstd => ZSTD.with_borrow_mut(|context| {
                let reset = context.reset(ResetDirective::SessionOnly);
                reset.map_err(zstd_error)?;
                let stored = BufReader::with_capacity(16 << 10, stored);
                let stream = zstd::Decoder::with_context(stored, context);
                self.fill_until(payload, stream, is_enough)
            }),
            Compression::Gzip => self.fill_until(payload, GzDecoder::new(stored), is_enough),
            Compression::Lz4 | Compression::Zlib => self.unpack(payload, region).map(drop),
        }?;
        Ok(&self.unpacked)
    }

    fn fill_until(
        &mut self,
        payload: &EntryPayload,
        mut stream: impl Read,
        mut is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        self.cached = None;
        let bytes = &mut self.unpacked;
        bytes.clear();
        loop {
            // Steps grow with what has been read, so all calls of `is_enough` take linear time.
            let goal = match bytes.len() as u64 {
                0 => 64,
                read => (read * 9 / 8 + 1).next_multiple_of(STEP),
            };
            let wanted = goal.min(payload.size) - bytes.len() as u64;
            if goal > STEP && payload.has_plausible_size() {
                // Reserving it all now avoids a copy at each step. Untouched pages cost nothing.
                let _ = bytes.try_reserve_exact(payload.size as usize - bytes.len());
            }
            let reserved = bytes.try_reserve(wanted as usize);
            reserved.map_err(io::Error::from)?;
            let count = stream.by_ref().take(wanted).read_to_end(bytes);
            let count = count.map_err(corrupt("compressed"))?;
            if count == 0 || is_enough(bytes) {
                return Ok(());
            }
        }
    }

    /// Returns the bytes that were unpacked last.
    pub fn into_bytes(self) -> Vec<u8> {
        self.unpacked
    }

    fn fill(&mut self, payload: &EntryPayload, region: &ByteRegion) -> Result<()> {
        payload.check_readable()?;
        check_size(payload.size, "the entry")?;
        let (offset, packed_size) = (payload.offset, payload.packed_size);
        if payload.compression == Compression::None {
            return region.read_to(offset, packed_size, &mut self.unpacked, "an entry");
        }
        region.read_to(offset, packed_size, &mut self.packed, "an entry")?;
        let actual = if payload.compression == Compression::Lz4 {
            let size = payload.size.min(packed_size * LZ4_MAX_RATIO);
            resize(&mut self.unpacked, size)?;
            lz4_flex::block::decompress_into(&self.packed, &mut self.unpacked)
                .map_err(corrupt("LZ4"))?
        } else if payload.compression == Compression::Gzip || !payload.has_plausible_size() {
            self.unpacked.clear();
            let mut stream = decoder(payload.compression, &*self.packed)?.take(payload.size + 1);
            let count = stream.read_to_end(&mut self.unpacked);
            count.map_err(|error| match error.kind() {
                ErrorKind::OutOfMemory => error.into(),
                _ => corrupt(payload.compression.slug())(error),
            })?
        } else {
            if (self.unpacked.capacity() as u64) < payload.size {
                // Reserved pages are free until written, and a failed allocation must not abort.
                self.unpacked = Vec::new();
                let reserved = self.unpacked.try_reserve_exact(payload.size as usize);
                reserved.map_err(io::Error::from)?;
            }
            self.unpacked.clear();
            ZSTD.with_borrow_mut(|context| context.decompress(&mut self.unpacked, &self.packed))
                .map_err(zstd_error)?
        };
        if actual as u64 != payload.size {
            let stated = payload.size;
            let message = format!("it unpacks to {actual} bytes, not the stated {stated}");
            return Err(FormatError::Malformed(message));
        }
        Ok(())
    }
}

fn corrupt<E: std::fmt::Display>(codec: &str) -> impl Fn(E) -> FormatError {
    move |error| FormatError::malformed(format!("its {codec} data is corrupt: {error}"))
}

fn zstd_error(code: zstd_safe::ErrorCode) -> FormatError {
    corrupt("zstd")(zstd_safe::get_error_name(code))
}

/// The decoder consumes no byte of `packed` past the end of the stream.
pub(super) fn decoder<'a>(
    codec: Compression,
    packed: impl BufRead + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match codec {
        Compression::Gzip => Box::new(flate2::bufread::GzDecoder::new(packed)),
        _ => Box::new(zstd::Decoder::with_buffer(packed)?.single_frame()),
    })
}
