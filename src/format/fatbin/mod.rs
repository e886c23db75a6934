//! Fatbins and their entries. `docs/formats.md` has the layout.

mod container;
mod header;

use std::ops::Range;

use super::{Payload, Region, Result, Unpacker};
use crate::model::{Arch, CodeKind, Version};
pub(super) use container::read_intact_container;
pub(crate) use container::{Container, read_containers};

/// The magic number, version 1 and header size 16.
pub(crate) const SIGNATURE: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];

/// One piece of device code, as its header describes it.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub kind: CodeKind,
    pub arch: Arch,
    /// PTX: the ISA version. Others: the version of their own format.
    pub version: Option<Version>,
    /// Options recorded for the assembler (PTX) or the optimizer (LTO-IR).
    pub options: Box<str>,
    /// The source's name, in builds with debug or line information.
    pub identifier: Box<str>,
    pub debug: bool,
    /// `None` where the header does not tell.
    pub relocatable: Option<bool>,
    /// The bytes that it takes in its region, header included. A group's members share theirs.
    pub extent: Range<u64>,
    pub payload: Payload,
    /// For a member of a group: its part of the unpacked payload.
    pub part: Option<Range<u64>>,
}

impl Entry {
    /// Code that has no fatbin header around it.
    pub fn bare(kind: CodeKind, arch: Arch, payload: Payload) -> Self {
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

    /// The size after unpacking.
    pub fn size(&self) -> u64 {
        let part = self.part.as_ref();
        part.map_or(self.payload.size, |part| part.end - part.start)
    }

    /// The size in the file. A group is packed as one, so each member gets its share.
    pub fn packed_size(&self) -> u64 {
        super::share(self.payload.packed_size, self.size(), self.payload.size)
    }

    pub fn unpack(&self, region: &Region) -> Result<Vec<u8>> {
        let mut unpacker = Unpacker::default();
        let bytes = self.unpack_with(region, &mut unpacker)?;
        Ok(if self.part.is_some() {
            bytes.to_vec()
        } else {
            unpacker.into_bytes()
        })
    }

    pub fn unpack_with<'a>(&self, region: &Region, unpacker: &'a mut Unpacker) -> Result<&'a [u8]> {
        let bytes = unpacker.unpack(&self.payload, region)?;
        let part = self.part.clone().unwrap_or(0..self.payload.size);
        Ok(&bytes[part.start as usize..part.end as usize])
    }

    /// The start of the unpacked bytes, as far as `is_enough` needs it.
    pub fn unpack_until<'a>(
        &self,
        region: &Region,
        unpacker: &'a mut Unpacker,
        is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<&'a [u8]> {
        match self.part {
            Some(_) => self.unpack_with(region, unpacker),
            None => unpacker.unpack_until(&self.payload, region, is_enough),
        }
    }

    /// Whether a fatbin's header describes it, and not its own content.
    pub fn has_header(&self) -> bool {
        self.extent.start != self.payload.offset
    }

    /// A container with only this entry, unchanged: the one form in which obfuscated LTO-IR
    /// links. `None` if the entry has no header of its own.
    pub fn wrap(&self, region: &Region) -> Result<Option<Vec<u8>>> {
        if self.part.is_some() || !self.has_header() {
            return Ok(None);
        }
        let size = self.extent.end - self.extent.start;
        let entry = region.read(self.extent.start, size, "an entry")?;
        Ok(Some([&SIGNATURE[..], &size.to_le_bytes(), &entry].concat()))
    }
}
