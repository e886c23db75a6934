//! Detects a program that links nvJitLink statically, whose links cannot be recorded.

use std::path::Path;

use crate::format::{ByteRegion, search};

/// Every program that links nvJitLink statically contains this text.
const NVJITLINK_MARKER: &[u8] = b"NVJITLINK_ERROR_INTERNAL";

pub(crate) fn has_static_nvjitlink(program: &Path) -> bool {
    program.is_file()
        && ByteRegion::open(program).is_ok_and(|region| {
            let mut found = search::find_all(&region, 0..region.len(), NVJITLINK_MARKER);
            found.next().is_some()
        })
}
