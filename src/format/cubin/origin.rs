//! Reads which toolkit built a cubin, and from which virtual architecture. Both are in its header
//! or its notes, near its start.

use memchr::memmem;

use super::start::has_old_abi;
use crate::format::fields::ByteFields;
use crate::model::{Arch, BuildOrigin, Version};

const OWNER: &[u8] = b"NVIDIA Corp\0";
const TOOL_NOTE: u32 = 2000;
const TARGET_NOTE: u32 = 1000;

/// The strings of a tool note follow a version and their five offsets.
pub(super) fn tool_string(note: &[u8], index: usize) -> String {
    let bytes = note.c_string_at(24 + note.u32_at(4 + 4 * index) as usize);
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Parses the CUDA release in a tool's version text, such as `release 12.4, V12.4.131`.
pub(crate) fn release_in(version_text: &str) -> Option<Version> {
    let (_, rest) = version_text.split_once("release ")?;
    rest.split(',').next()?.parse().ok()
}

pub(crate) fn origin(start: &[u8]) -> BuildOrigin {
    let plausible = |sm: u32| (10..=999).contains(&sm).then_some(Arch::plain(sm));
    if has_old_abi(start) {
        let number = u16::try_from(start.u32_at(20)).unwrap_or(0);
        return BuildOrigin {
            toolkit: (number >= 10).then(|| Version::new(number / 10, number % 10)),
            virtual_arch: plausible(start.u32_at(48) >> 16 & 0xFF),
            ..BuildOrigin::default()
        };
    }
    let mut origin = BuildOrigin::default();
    for at in memmem::find_iter(start, OWNER).filter(|&at| at >= 12) {
        let note = &start[at + OWNER.len()..];
        match start.u32_at(at - 4) {
            TOOL_NOTE if origin.is_linked.is_none() => {
                origin.toolkit = release_in(&tool_string(note, 2));
                origin.is_linked = Some(tool_string(note, 1).contains("link"));
            }
            TARGET_NOTE => {
                origin.virtual_arch = plausible(note.u16_at(2).into());
                break;
            }
            _ => {}
        }
    }
    origin
}
