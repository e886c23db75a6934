//! Reads little-endian numbers and C strings at an offset.

/// Reads header fields. A field past the end reads as zero or empty, which callers treat as absent.
pub(super) trait ByteFields {
    fn array_at<const N: usize>(&self, at: usize) -> [u8; N];

    /// Returns the bytes from `at` up to the next NUL.
    fn c_string_at(&self, at: usize) -> &[u8];

    fn u16_at(&self, at: usize) -> u16 {
        u16::from_le_bytes(self.array_at(at))
    }

    fn u32_at(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.array_at(at))
    }

    fn u64_at(&self, at: usize) -> u64 {
        u64::from_le_bytes(self.array_at(at))
    }
}

impl ByteFields for [u8] {
    fn array_at<const N: usize>(&self, at: usize) -> [u8; N] {
        let field = self.get(at..).and_then(<[u8]>::first_chunk);
        field.copied().unwrap_or([0; N])
    }

    fn c_string_at(&self, at: usize) -> &[u8] {
        let rest = self.get(at..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
    }
}
