//! Fatbins and their entries. `docs/formats.md` has the layout.

mod container;
mod header;

use std::ops::Range;

use super::{ByteRegion, EntryPayload, PayloadUnpacker, Result};
use crate::model::{Arch, CodeKind, Version};
pub(super) use container::read_intact_container;
pub(crate) use container::{FatbinContainer, read_containers};

/// A fatbin starts with the magic number, version 1 and header size 16.
pub(crate) const SIGNATURE: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];

/// One piece of device code, as its header describes it.
#[derive(Clone, Debug)]
pub(crate) struct FatbinEntry {
    pub kind: CodeKind,
    pub arch: Arch,
    /// This is the ISA version for PTX, and the format's own version for other kinds.
    pub version: Option<Version>,
    /// The options that were recorded for ptxas (PTX) or for the optimizer (LTO-IR).
    pub options: Box<str>,
    /// The source's name, in builds with debug or line information.
    pub identifier: Box<str>,
    pub debug: bool,
    /// This is `None` if the header does not say whether the code is relocatable.
    pub relocatable: Option<bool>,
    /// The entry's byte range in its region, header included. A group's members share one range.
    pub extent: Range<u64>,
    pub payload: EntryPayload,
    /// For a member of a group, this is its range in the unpacked payload.
    pub part: Option<Range<u64>>,
}

impl FatbinEntry {
    /// Makes an entry for code that has no fatbin header.
    pub fn bare(kind: CodeKind, arch: Arch, payload: EntryPayload) -> Self {
        Self {
            kind,
            arch,
            version: None,
            options: Box::default(),
            identifier: Box::default(),
            debug: false,
            relocatable: None,
            extent: payload.offset..payload.offset + payload.packed_size,
            payload,
            part: None,
        }
    }

    /// Returns the unpacked size.
    pub fn size(&self) -> u64 {
        let part = self.part.as_ref();
        part.map_or(self.payload.size, |part| part.end - part.start)
    }

    /// Returns the stored size. A group is compressed as a whole, so each member gets its share.
    pub fn packed_size(&self) -> u64 {
        super::share(self.payload.packed_size, self.size(), self.payload.size)
    }

    pub fn unpack(&self, region: &ByteRegion) -> Result<Vec<u8>> {
        let mut unpacker = PayloadUnpacker::default();
        let bytes = self.unpack_with(region, &mut unpacker)?;
        match self.part {
            Some(_) => Ok(bytes.to_vec()),
            None => Ok(unpacker.into_bytes()),
        }
    }

    pub fn unpack_with<'a>(
        &self,
        region: &ByteRegion,
        unpacker: &'a mut PayloadUnpacker,
    ) -> Result<&'a [u8]> {
        let bytes = unpacker.unpack(&self.payload, region)?;
        let part = self.part.clone().unwrap_or(0..self.payload.size);
        Ok(&bytes[part.start as usize..part.end as usize])
    }

    /// Unpacks only the start of the entry, until `is_enough` returns true.
    pub fn unpack_until<'a>(
        &self,
        region: &ByteRegion,
        unpacker: &'a mut PayloadUnpacker,
        is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<&'a [u8]> {
        match self.part {
            Some(_) => self.unpack_with(region, unpacker),
            None => unpacker.unpack_until(&self.payload, region, is_enough),
        }
    }

    /// Returns true if the entry comes from a fatbin, and false for bare code.
    pub fn has_header(&self) -> bool {
        self.extent.start != self.payload.offset
    }

    /// Copies the entry unchanged into a container of its own, the only form in which obfuscated
    /// LTO-IR links. Returns `None` if the entry has no header of its own.
    pub fn wrap(&self, region: &ByteRegion) -> Result<Option<Vec<u8>>> {
        if self.part.is_some() || !self.has_header() {
            return Ok(None);
        }
        let size = self.extent.end - self.extent.start;
        let entry = region.read(self.extent.start, size, "an entry")?;
        Ok(Some([&SIGNATURE[..], &size.to_le_bytes(), &entry].concat()))
    }
}
