//! Fatbin containers and their entry headers. `docs/formats.md` has the layout.

use std::ops::Range;

use super::limits::{self, MOST_ENTRIES, MOST_FAULTS};
use super::region::Fields;
use super::{FormatError, Payload, Region, Result, Unpacker};
use crate::model::{Arch, CodeKind, Compression, Suffix, Version};

/// The magic number, version 1 and header size 16.
pub(crate) const SIGNATURE: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
const CONTAINER_HEADER: u64 = 16;
const MIN_ENTRY_HEADER: usize = 64;
const MAX_ENTRY_HEADER: u64 = 8 << 20;
/// Enough for nearly every header with its strings, so that one read serves.
const USUAL_ENTRY_HEADER: u64 = 256;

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
    pub fn unpack_until(
        &self,
        region: &Region,
        is_enough: impl FnMut(&[u8]) -> bool,
    ) -> Result<Vec<u8>> {
        match self.part {
            Some(_) => self.unpack(region),
            None => self.payload.unpack_until(region, is_enough),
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

/// A container's readable entries, and the damage between them.
pub(crate) struct Container {
    pub extent: Range<u64>,
    pub entries: Vec<Entry>,
    /// Each with the offset of the entry that it spoils.
    pub faults: Vec<(u64, FormatError)>,
}

/// Reads the containers that fill `within`, end to end or with zeros between them. It stops
/// just past the limits, for the caller to refuse.
pub(crate) fn read_containers(region: &Region, within: Range<u64>) -> Vec<Container> {
    let mut containers = Vec::new();
    let (mut at, mut entries, mut faults) = (within.start, 0, 0);
    while at < within.end && entries.max(containers.len()) <= MOST_ENTRIES && faults <= MOST_FAULTS
    {
        let container = match next_nonzero(region, at..within.end) {
            Ok(None) => break,
            Ok(Some(start)) => read_container(region, start, within.end)
                .unwrap_or_else(|fault| skip_damage(region, start..within.end, fault)),
            Err(fault) => Container::spoiled(at..within.end, fault),
        };
        at = container.extent.end;
        entries += container.entries.len();
        faults += container.faults.len();
        containers.push(container);
    }
    containers
}

/// The container at `offset`, if its entries fill it exactly. That rules out chance matches.
/// Otherwise the entries that were read in vain are added to `wasted`.
pub(super) fn read_intact_container(
    region: &Region,
    offset: u64,
    wasted: &mut usize,
) -> Option<Container> {
    let end = container_end(region, offset).ok()?;
    let (mut at, mut entries) = (offset + CONTAINER_HEADER, Vec::new());
    while at < end && entries.len() <= MOST_ENTRIES {
        at = read_entry(region, at, end, &mut entries)
            .inspect_err(|_| *wasted += entries.len())
            .ok()?;
    }
    let container = Container {
        extent: offset..end,
        entries,
        faults: Vec::new(),
    };
    (!container.entries.is_empty()).then_some(container)
}

impl Container {
    fn spoiled(extent: Range<u64>, fault: FormatError) -> Self {
        Self {
            faults: vec![(extent.start, fault)],
            entries: Vec::new(),
            extent,
        }
    }
}

fn skip_damage(region: &Region, rest: Range<u64>, fault: FormatError) -> Container {
    let next = super::scan::find_all(region, rest.start + 1..rest.end, &SIGNATURE).next();
    Container::spoiled(rest.start..next.unwrap_or(rest.end), fault)
}

fn next_nonzero(region: &Region, mut within: Range<u64>) -> Result<Option<u64>> {
    let mut step = 16;
    while !within.is_empty() {
        let len = step.min(within.end - within.start);
        let bytes = region.read(within.start, len, "a fatbin")?;
        if let Some(index) = bytes.iter().position(|&byte| byte != 0) {
            return Ok(Some(within.start + index as u64));
        }
        within.start += len;
        step = 64 << 10;
    }
    Ok(None)
}

fn container_end(region: &Region, offset: u64) -> Result<u64> {
    let header = region.read(offset, CONTAINER_HEADER, "a fatbin header")?;
    if !header.starts_with(&SIGNATURE) {
        return Err(FormatError::malformed("no fatbin header starts there"));
    }
    Ok((offset + CONTAINER_HEADER).saturating_add(header.u64_at(8)))
}

fn read_container(region: &Region, offset: u64, limit: u64) -> Result<Container> {
    let claimed_end = container_end(region, offset)?;
    let end = claimed_end.min(limit).max(offset + CONTAINER_HEADER);
    let mut container = Container {
        extent: offset..end,
        entries: Vec::new(),
        faults: Vec::new(),
    };
    let mut at = offset + CONTAINER_HEADER;
    while at < end
        && container.entries.len() <= MOST_ENTRIES
        && container.faults.len() <= MOST_FAULTS
    {
        match read_entry(region, at, end, &mut container.entries) {
            Ok(next) => at = next,
            Err(fault) => {
                // Running into the next container means that this one's size is wrong.
                if container_end(region, at).is_ok() {
                    let fault = FormatError::malformed("the fatbin claims more than it holds");
                    container.faults.push((offset, fault));
                    container.extent.end = at;
                    return Ok(container);
                }
                let Some(next) = next_entry(region, at + 8..end) else {
                    if claimed_end <= limit {
                        container.faults.push((at, fault));
                    }
                    break;
                };
                container.faults.push((at, fault));
                at = next;
            }
        }
    }
    if claimed_end > limit {
        let fault = FormatError::Truncated {
            what: "the fatbin",
            needed: claimed_end,
            available: limit,
        };
        container.faults.push((at, fault));
    }
    Ok(container)
}

/// Finds the next sound entry after a damaged one, by the constant 0x0101 in its header.
fn next_entry(region: &Region, within: Range<u64>) -> Option<u64> {
    let is_entry = |mark: u64| {
        let at = mark - 2;
        let aligned = (at - within.start).is_multiple_of(8);
        aligned && read_start(region, at, within.end).is_ok()
    };
    let marks = within.start + 2..within.end;
    let mark = super::scan::find_all(region, marks, &[1, 1]).find(|&mark| is_entry(mark))?;
    Some(mark - 2)
}

/// The first bytes of the header at `offset`, its payload, and where the entry ends.
fn read_start(region: &Region, offset: u64, limit: u64) -> Result<(Vec<u8>, Payload, u64)> {
    let mut header = region.read_up_to(offset, USUAL_ENTRY_HEADER)?;
    let header_size = u64::from(header.u32_at(0x04));
    let stored_size = header.u64_at(0x08);
    let end = (offset + header_size).saturating_add(stored_size);
    if header.u16_at(0x02) != 0x0101 || !(48..=MAX_ENTRY_HEADER).contains(&header_size) {
        return Err(FormatError::malformed("the entry's header is corrupt"));
    }
    if end > limit.min(region.len()) {
        return Err(FormatError::malformed("the entry runs past its fatbin"));
    }
    header.truncate(header_size as usize);
    let payload = read_payload(&header, offset + header_size, stored_size)?;
    Ok((header, payload, end))
}

/// Appends the entry at `offset`, or the members of the group there. Returns where it ends.
fn read_entry(region: &Region, offset: u64, limit: u64, entries: &mut Vec<Entry>) -> Result<u64> {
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

fn read_payload(header: &[u8], offset: u64, stored_size: u64) -> Result<Payload> {
    let flags = header.u64_at(0x28);
    let codecs = [
        (FLAG_ZSTD, Compression::Zstd),
        (FLAG_LZ4, Compression::Lz4),
        (FLAG_ZLIB, Compression::Zlib),
    ];
    let mut payload = Payload::plain(offset, stored_size);
    payload.obfuscated = flags & FLAG_OBFUSCATED != 0;
    if let Some((_, compression)) = codecs.into_iter().find(|(flag, _)| flags & flag != 0) {
        payload.compression = compression;
        payload.packed_size = header.u32_at(0x10).into();
        payload.size = header.u64_at(0x38);
    }
    if payload.packed_size > stored_size {
        return Err(FormatError::malformed("the entry's sizes disagree"));
    }
    limits::check_size(payload.size, "the entry")?;
    Ok(payload)
}

fn read_group(header: &[u8], extent: Range<u64>, payload: Payload) -> Result<Vec<Entry>> {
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
        let strings_end = identifier_range(member).end.max(options_range(member).end);
        at += (strings_end + 1).next_multiple_of(8).max(MIN_ENTRY_HEADER);
    }
    Ok(members)
}

fn describe(header: &[u8], extent: Range<u64>, payload: Payload) -> Entry {
    let number = header.u16_at(0);
    let kind = match number {
        KIND_PTX | KIND_RELOCATABLE_PTX => CodeKind::Ptx,
        KIND_CUBIN => CodeKind::Sass,
        KIND_LTO_IR => CodeKind::LtoIr,
        KIND_TILE_IR => CodeKind::TileIr,
        other => CodeKind::Unknown(other),
    };
    let flags = header.u64_at(0x28);
    let suffix = if flags & FLAG_ARCH_SPECIFIC != 0 {
        Suffix::Specific
    } else if flags & FLAG_FAMILY_SPECIFIC != 0 {
        Suffix::Family
    } else {
        Suffix::None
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
    let has_version = matches!(kind, CodeKind::Sass | CodeKind::Ptx | CodeKind::LtoIr);
    let compile_only = |word| matches!(word, "--compile-only" | "-c");
    let relocatable = match (number, kind) {
        (KIND_RELOCATABLE_PTX | KIND_LTO_IR, _) => Some(true),
        (_, CodeKind::Ptx) => Some(options.split(' ').any(compile_only)),
        _ => None,
    };
    Entry {
        kind,
        arch: Arch::new(header.u32_at(0x1C), suffix),
        version: has_version.then(|| Version::new(header.u16_at(0x1A), header.u16_at(0x18))),
        options,
        identifier: text(identifier_range(header)),
        debug: flags & FLAG_DEBUG != 0,
        relocatable,
        extent,
        payload,
        part: None,
    }
}

fn identifier_range(header: &[u8]) -> Range<usize> {
    string_range(header, 0x20)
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
