//! Reads the section tables of Windows executables, DLLs and objects.

use super::fields::ByteFields;
use super::host::HostFileSection;
use super::{ByteRegion, FormatError, Result};
use crate::model::FileKind;

/// These are the machine types of x86-64, Arm64 and x86.
const MACHINES: [u16; 3] = [0x8664, 0xAA64, 0x014C];
const IS_DLL: u16 = 0x2000;
const IS_CODE: u32 = 0x20;
const SECTION_HEADER: u64 = 40;

/// Checks for a PE image or a COFF object. `head` is the start of the file, up to 64 bytes.
pub(super) fn is_coff(region: &ByteRegion, head: &[u8]) -> bool {
    let pe_signature = || region.read_up_to(head.u32_at(0x3C).into(), 4);
    let is_plain_object = MACHINES.contains(&head.u16_at(0)) && head.u16_at(16) == 0;
    let is_image = head.starts_with(b"MZ") && pe_signature().is_ok_and(|bytes| bytes == b"PE\0\0");
    is_image || is_plain_object || is_big_object(head)
}

/// Recognizes the output of `/bigobj`. Import stubs have the same signature, but version 0.
fn is_big_object(head: &[u8]) -> bool {
    head.starts_with(&[0, 0, 0xFF, 0xFF, 2, 0])
}

/// Returns the file's kind, and the sections that have bytes in the file, in file order.
pub(crate) fn read(region: &ByteRegion) -> Result<(FileKind, Vec<HostFileSection>)> {
    let head = region.read_up_to(0, 64)?;
    let is_image = head.starts_with(b"MZ");
    let after_signature = u64::from(head.u32_at(0x3C)) + 4;
    let start = if is_image { after_signature } else { 0 };
    let header = region.read(start, 20, "the COFF header")?;
    let wide = u64::from;
    let (table, count, strings) = if is_big_object(&head) {
        let strings = wide(head.u32_at(48)) + 20 * wide(head.u32_at(52));
        (56, wide(head.u32_at(44)), strings)
    } else {
        let table = start + 20 + u64::from(header.u16_at(16));
        let strings = wide(header.u32_at(8)) + 18 * wide(header.u32_at(12));
        (table, header.u16_at(2).into(), strings)
    };

    // An object ends with its string table, which starts with its own size.
    if !is_image && strings > 0 {
        let size = region.read(strings, 4, "the string table")?.u32_at(0);
        region.slice(strings, size.into(), "the string table")?;
    }
    let mut sections = Vec::new();
    let rows = region.read(table, count * SECTION_HEADER, "the section table")?;
    for row in rows.chunks_exact(SECTION_HEADER as usize) {
        let (stored, offset) = (wide(row.u32_at(16)), wide(row.u32_at(20)));
        // An image pads each section on disk, and records the true size beside it.
        let unpadded = stored.min(wide(row.u32_at(8)));
        let size = if is_image { unpadded } else { stored };
        if offset > 0 && size > 0 {
            region.slice(offset, stored, "a section")?;
            sections.push(HostFileSection {
                name: section_name(region, &row[..8], strings)?,
                extent: offset..offset + size,
                is_data: row.u32_at(36) & IS_CODE == 0,
            });
        }
    }
    sections.sort_by_key(|section| section.extent.start);
    let kind = match (is_image, header.u16_at(18) & IS_DLL != 0) {
        (false, _) => FileKind::Object,
        (true, true) => FileKind::SharedLibrary,
        (true, false) => FileKind::Executable,
    };
    Ok((kind, sections))
}

/// An object writes a name longer than 8 characters as `/` and its offset in the string table.
fn section_name(region: &ByteRegion, field: &[u8], strings: u64) -> Result<String> {
    let short = String::from_utf8_lossy(field.c_string_at(0));
    let Some(Ok(offset)) = short.strip_prefix('/').map(str::parse::<u64>) else {
        return Ok(short.into_owned());
    };
    match region.read_up_to(strings + offset, 256)? {
        bytes if bytes.is_empty() => Err(FormatError::Unfinished("the string table")),
        bytes => Ok(String::from_utf8_lossy(bytes.c_string_at(0)).into_owned()),
    }
}
