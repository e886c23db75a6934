//! Parses the header of a fatbin entry, or of a group of entries that are compressed together.

use std::ops::Range;

use super::FatbinEntry;
use crate::format::fields::ByteFields;
use crate::format::{ByteRegion, EntryPayload, FormatError, Result, limits};
use crate::model::{Arch, CodeKind, Compression, Suffix, Version};

const MIN_ENTRY_HEADER: usize = 64;
const MAX_ENTRY_HEADER: u64 = 8 << 20;
/// This size covers nearly every header with its strings, so that one read is enough.
const TYPICAL_ENTRY_HEADER: u64 = 256;
const IDENTIFIER_FIELD: usize = 0x20;

const KIND_PTX: u16 = 0x01;
const KIND_CUBIN: u16 = 0x02;
const KIND_LTO_IR: u16 = 0x08;
const KIND_RELOCATABLE_PTX: u16 = 0x40;
const KIND_TILE_IR: u16 = 0x80;
const KIND_GROUP: u16 = 0x100;

const FLAG_DEBUG: u64 = 0x2;
const FLAG_ZLIB: u64 = 0x1000;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_OBFUSCATED: u64 = 0x1_0000;
const FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

/// Returns the first bytes of the header at `offset`, its payload, and the end of the entry.
pub(super) fn read_start(
    region: &ByteRegion,
    offset: u64,
    limit: u64,
) -> Result<(Vec<u8>, EntryPayload, u64)> {
    let mut header = region.read_up_to(offset, TYPICAL_ENTRY_HEADER)?;
    let header_size = u64::from(header.u32_at(0x04));
    let stored_size = header.u64_at(0x08);
    let end = (offset + header_size).saturating_add(stored_size);
    if header.u16_at(0x02) != 0x0101 || !(48..=MAX_ENTRY_HEADER).contains(&header_size) {
        return Err(FormatError::malformed("the entry's header is corrupt"));
    }
    if end > limit.min(region.len()) {
        return Err(FormatError::malformed("the entry extends past its fatbin"));
    }
    header.truncate(header_size as usize);
    let payload = read_payload(&header, offset + header_size, stored_size)?;
    Ok((header, payload, end))
}

/// Appends the entry at `offset`, or the members of the group there. Returns where it ends.
pub(super) fn read_entry(
    region: &ByteRegion,
    offset: u64,
    limit: u64,
    entries: &mut Vec<FatbinEntry>,
) -> Result<u64> {
    let (mut header, payload, end) = read_start(region, offset, limit)?;
    if payload.offset - offset > header.len() as u64 {
        header = region.read(offset, payload.offset - offset, "an entry header")?;
    }
    if header.u16_at(0) == KIND_GROUP {
        entries.extend(read_group(&header, offset..end, payload)?);
    } else {
        entries.push(describe(&header, offset..end, payload));
    }
    Ok(end)
}

fn read_payload(header: &[u8], offset: u64, stored_size: u64) -> Result<EntryPayload> {
    let flags = header.u64_at(0x28);
    let codecs = [
        (FLAG_ZSTD, Compression::Zstd),
        (FLAG_LZ4, Compression::Lz4),
        (FLAG_ZLIB, Compression::Zlib),
    ];
    let mut payload = EntryPayload::plain(offset, stored_size);
    payload.obfuscated = flags & FLAG_OBFUSCATED != 0;
    if let Some((_, compression)) = codecs.into_iter().find(|(flag, _)| flags & flag != 0) {
        payload = payload.packed(compression, header.u64_at(0x38));
        payload.packed_size = header.u32_at(0x10).into();
    }
    if payload.packed_size > stored_size {
        let message = "the entry's compressed size is too large";
        return Err(FormatError::malformed(message));
    }
    limits::check_size(payload.size, "the entry")?;
    Ok(payload)
}

fn read_group(
    header: &[u8],
    extent: Range<u64>,
    payload: EntryPayload,
) -> Result<Vec<FatbinEntry>> {
    let corrupt = || FormatError::malformed("the group's member table is corrupt");
    let table = header.u32_at(0x14) as usize;
    let mut at = table + 8;
    let mut members = Vec::new();
    for _ in 0..header.u32_at(table) {
        let rest = header.get(at..).filter(|r| r.len() >= MIN_ENTRY_HEADER);
        let member = rest.ok_or_else(corrupt)?;
        let start = u64::from(member.u32_at(0x04));
        let end = start.saturating_add(member.u64_at(0x08));
        if end > payload.size {
            return Err(corrupt());
        }
        let mut entry = describe(member, extent.clone(), payload);
        entry.part = Some(start..end);
        members.push(entry);

        // A member's header has no length field: it ends after its last string.
        let identifier = string_range(member, IDENTIFIER_FIELD);
        let strings_end = identifier.end.max(options_range(member).end);
        at += (strings_end + 1).next_multiple_of(8).max(MIN_ENTRY_HEADER);
    }
    Ok(members)
}

fn describe(header: &[u8], extent: Range<u64>, payload: EntryPayload) -> FatbinEntry {
    let number = header.u16_at(0);
    let kind = match number {
        KIND_PTX | KIND_RELOCATABLE_PTX => CodeKind::Ptx,
        KIND_CUBIN => CodeKind::Sass,
        KIND_LTO_IR => CodeKind::LtoIr,
        KIND_TILE_IR => CodeKind::TileIr,
        other => CodeKind::Unknown(other),
    };
    let flags = header.u64_at(0x28);
    let suffix = match flags & (FLAG_ARCH_SPECIFIC | FLAG_FAMILY_SPECIFIC) {
        0 => Suffix::None,
        FLAG_FAMILY_SPECIFIC => Suffix::Family,
        _ => Suffix::Specific,
    };
    let text = |range: Range<usize>| -> Box<str> {
        let bytes = header.get(range).unwrap_or_default().c_string_at(0);
        String::from_utf8_lossy(bytes).trim().into()
    };
    // For cubins from sm_100 on, the options slot holds binary data.
    let options = match kind {
        CodeKind::Ptx | CodeKind::LtoIr => text(options_range(header)),
        _ => Box::default(),
    };
    let major = header.u16_at(0x1A);
    let version = match kind {
        CodeKind::Unknown(_) => None,
        // Tile IR has both of its numbers in this field.
        CodeKind::TileIr => Some(Version::new(major >> 8, major & 0xFF)),
        _ => Some(Version::new(major, header.u16_at(0x18))),
    };
    let compile_only = |word| matches!(word, "--compile-only" | "-c");
    let relocatable = match (number, kind) {
        (KIND_RELOCATABLE_PTX | KIND_LTO_IR, _) => Some(true),
        (_, CodeKind::Ptx) => Some(options.split(' ').any(compile_only)),
        _ => None,
    };
    FatbinEntry {
        kind,
        arch: Arch::of(header.u32_at(0x1C), suffix),
        version,
        options,
        identifier: text(string_range(header, IDENTIFIER_FIELD)),
        debug: flags & FLAG_DEBUG != 0,
        relocatable,
        extent,
        payload,
        part: None,
    }
}

fn options_range(header: &[u8]) -> Range<usize> {
    match header.u32_at(0x14) {
        0 => 0..0,
        descriptor => string_range(header, descriptor as usize),
    }
}

fn string_range(header: &[u8], descriptor: usize) -> Range<usize> {
    let start = header.u32_at(descriptor) as usize;
    start..start + header.u32_at(descriptor + 4) as usize
}
