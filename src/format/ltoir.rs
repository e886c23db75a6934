//! Reads the plain header of an LTO-IR file. The body is opaque and is never read.

use super::fatbin::FatbinEntry;
use super::fields::ByteFields;
use super::{ByteRegion, EntryPayload, FormatError, Result};
use crate::model::{Arch, CodeKind, Suffix, Version};

pub(super) const MAGIC: [u8; 4] = [0xED, 0x43, 0x4E, 0x7F];

const TAG_END: u16 = 0x00;
const TAG_SM_TIMES_TEN: u16 = 0x01;
const TAG_ARCH_SPECIFIC: u16 = 0x20;

pub(crate) fn describe(region: &ByteRegion) -> Result<FatbinEntry> {
    let header = region.read_up_to(0, 1024)?;
    let tags = header.get(header.u16_at(0x0C).into()..).unwrap_or_default();
    let tags = tags.chunks_exact(4).map(|t| (t.u16_at(0), t.u16_at(2)));
    if header.len() < 0x18 || tags.clone().all(|(tag, _)| tag != TAG_END) {
        return Err(FormatError::Unfinished("the LTO-IR header"));
    }

    let mut arch = Arch::plain(0);
    for (tag, value) in tags.take_while(|&(tag, _)| tag != TAG_END) {
        match tag {
            TAG_SM_TIMES_TEN => arch.sm = u32::from(value) / 10,
            TAG_ARCH_SPECIFIC if value == 1 => arch.suffix = Suffix::Specific,
            _ => {}
        }
    }
    let [major, minor] = header.array_at(4);
    let mut entry = FatbinEntry::bare(CodeKind::LtoIr, arch, EntryPayload::plain(0, region.len()));
    entry.version = Some(Version::new(major.into(), minor.into()));
    entry.relocatable = Some(true);
    Ok(entry)
}
