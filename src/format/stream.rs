//! Decodes the compressed streams that whole files and packages come in.

use std::io::{self, BufRead, BufReader, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::{LzmaReader, XzReader};

use super::fields::ByteFields;
use super::{FormatError, frame};

/// A decoder's window may take 2 GiB, which is the most that zstd writes.
const MAX_WINDOW_LOG: u32 = 31;
const MAX_WINDOW_KIB: u32 = 1 << (MAX_WINDOW_LOG - 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamCodec {
    Gzip,
    Zstd,
    Xz,
    /// This is the format that came before xz.
    Lzma,
    Bzip2,
}

impl StreamCodec {
    pub(super) fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, 8, ..] => Some(Self::Gzip),
            _ if head.starts_with(&frame::MAGIC) => Some(Self::Zstd),
            // pzstd starts with a skippable frame.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => Some(Self::Bzip2),
            // LZMA has no signature, so this matches the settings that its encoders use.
            [
                0x5D,
                0,
                0,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
                0 | 0xFF,
                0 | 0xFF,
                0,
                ..,
            ] if head.u32_at(1).is_power_of_two() => Some(Self::Lzma),
            _ => None,
        }
    }

    /// Describes a file that is one such stream, and holds something other than code.
    pub fn file_without_code(self) -> &'static str {
        match self {
            Self::Gzip => "a gzip file that contains no compiled code",
            Self::Zstd => "a zstd file that contains no compiled code",
            Self::Xz => "an xz file that contains no compiled code",
            Self::Lzma => "an LZMA file that contains no compiled code",
            Self::Bzip2 => "a bzip2 file that contains no compiled code",
        }
    }

    /// The decoder reads streams that follow each other as one.
    pub(super) fn decoder<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        let packed = BufReader::with_capacity(32 << 10, packed);
        Ok(match self {
            Self::Gzip => Box::new(PaddedGzipDecoder(Some(GzDecoder::new(packed)))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Xz => Box::new(XzReader::new_mem_limit(packed, true, MAX_WINDOW_KIB)),
            Self::Lzma => Box::new(LzmaReader::new_mem_limit(packed, MAX_WINDOW_KIB, None)?),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(packed)),
        })
    }
}

/// Accepts zeros after a stream, as gzip does. bsdtar pads its output with them in a pipe.
struct PaddedGzipDecoder<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for PaddedGzipDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(decoder.get_mut())?;
            let finished = self.0.take().filter(|_| has_more);
            self.0 = finished.map(|decoder| GzDecoder::new(decoder.into_inner()));
        }
        Ok(0)
    }
}

/// Returns false if nothing follows the zeros.
fn skip_zeros(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}

/// Converts a decoder's error, which may wrap one of ours from the stream below it.
pub(super) fn stream_error(error: io::Error) -> FormatError {
    match error.downcast::<FormatError>() {
        Ok(own) => own,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            FormatError::Unfinished("its compressed data")
        }
        Err(error) => FormatError::malformed(error.to_string()),
    }
}
