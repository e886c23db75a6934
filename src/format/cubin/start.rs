//! Reads facts from the first bytes of a cubin. Its section table comes last, and unpacking that
//! far costs ten to twenty times as much.

use goblin::elf::header::ET_REL;
use memchr::memmem;

use crate::format::fields::ByteFields;
use crate::model::{Arch, Suffix};

/// NVIDIA's tools put the section names right after the ELF header, and the symbol names right
/// after those. Both tables start like this.
pub(super) const TABLE_START: &[u8] = b"\0.shstrtab\0";
const TOOL_OPTION: &[u8] = b"-arch sm_";

pub(super) fn arch_in_header(start: &[u8]) -> Arch {
    let flags = start.u32_at(48);
    let (sm, specific) = if has_old_abi(start) {
        (flags & 0xFF, flags & 0x800 != 0)
    } else {
        ((flags >> 8) & 0xFF, flags & 8 != 0)
    };
    match specific {
        true => Arch::of(sm, Suffix::Specific),
        false => Arch::plain(sm),
    }
}

pub(super) fn has_old_abi(start: &[u8]) -> bool {
    start.get(8).is_some_and(|&abi| abi <= 7)
}

/// CUDA 13 omits the suffix from the header, but its tool note quotes the command line.
pub(super) fn arch_in_tool_note(start: &[u8]) -> Option<Arch> {
    let rest = &start[memmem::find(start, TOOL_OPTION)? + TOOL_OPTION.len()..];
    let word = &rest[..rest.iter().position(|byte| !byte.is_ascii_alphanumeric())?];
    str::from_utf8(word).ok()?.parse().ok()
}

/// Returns true if more bytes would not change the result of [`arch_from_start`].
pub(crate) fn determines_arch(start: &[u8]) -> bool {
    // No architecture before sm_90 has a suffix.
    !is_cubin(start)
        || has_old_abi(start)
        || arch_in_header(start).sm < 90
        || arch_in_tool_note(start).is_some()
}

pub(crate) fn arch_from_start(start: &[u8]) -> Option<Arch> {
    let in_header = is_cubin(start).then(|| arch_in_header(start))?;
    let noted = arch_in_tool_note(start).filter(|noted| noted.sm == in_header.sm);
    Some(noted.unwrap_or(in_header))
}

/// Returns the function names once `start` reaches past the section names. Returns `None` before
/// that, and for a cubin with a different layout.
pub(crate) fn function_names(start: &[u8]) -> Option<Vec<String>> {
    let tables = start.get(HEADER_SIZE as usize..);
    let tables = tables.filter(|rest| rest.starts_with(TABLE_START))?;
    let names = &tables[..=memmem::find(&tables[1..], TABLE_START)?];
    let starts = memmem::find_iter(names, b"\0.text.").map(|at| at + 7);
    let functions = starts.map(|at| String::from_utf8_lossy(names.c_string_at(at)).into_owned());
    Some(functions.collect())
}

pub(super) const HEADER_SIZE: u64 = 64;

pub(super) const EM_CUDA: u16 = 190;

pub(in crate::format) fn is_cubin(head: &[u8]) -> bool {
    head.starts_with(b"\x7FELF") && head.u16_at(18) == EM_CUDA
}

/// Returns `None` if `head` is not the start of a cubin.
pub(crate) fn is_relocatable(head: &[u8]) -> Option<bool> {
    is_cubin(head).then(|| head.u16_at(16) == ET_REL)
}
