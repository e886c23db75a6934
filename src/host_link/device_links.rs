//! The symbols that tie relocatable device code to its device link.
//!
//! A `-dc` object defines `__fatbinwrap_ID` and needs `__cudaRegisterLinkedBinary_ID`. A device
//! link's object does the opposite for each of its inputs.

use super::files::{HostBinary, LinkFile};
use super::resolve::{HostInput, ResolvedLink};
use crate::model::name::{REGISTRATION_PREFIX, source_in_id};

pub(super) const WRAPPER_PREFIX: &str = "__fatbinwrap_";

pub(super) fn module_id(symbol: &str) -> Option<&str> {
    let id = symbol.strip_prefix(REGISTRATION_PREFIX);
    id.or(symbol.strip_prefix(WRAPPER_PREFIX))
}

pub(super) fn is_device_link(object: &HostBinary) -> bool {
    let mut symbols = object.symbols.iter();
    symbols.any(|symbol| symbol.is_defined() && symbol.name.starts_with(REGISTRATION_PREFIX))
}

pub(super) fn is_device_runtime(id: &str) -> bool {
    id.contains("cuda_device_runtime")
}

/// Returns the device link that was made from another compile of the source behind this id.
pub(super) fn stale_device_link(link: &ResolvedLink, id: &str) -> Option<HostInput> {
    let source = source_in_id(id)?;
    let on_line = |name: &str| link.line.iter().find_map(|file| file.provider_of(name));
    // An id is old if only a device link has it, and new if only an object has it.
    let mut old_device_link = None;
    let mut has_new_id = false;
    for entry in &link.line {
        let names = match &entry.file {
            LinkFile::Archive(archive) => archive.index.keys(),
            LinkFile::Binary(binary) => binary.definitions().keys(),
            LinkFile::Text(_) => continue,
        };
        for other in names.filter_map(|name| module_id(name)) {
            if source_in_id(other).as_ref() != Some(&source) {
                continue;
            }
            let device_link = on_line(&format!("{REGISTRATION_PREFIX}{other}"));
            match (device_link, on_line(&format!("{WRAPPER_PREFIX}{other}"))) {
                (Some(device_link), None) => old_device_link = Some(device_link),
                (None, Some(_)) => has_new_id = true,
                _ => {}
            }
        }
    }
    old_device_link.filter(|_| has_new_id)
}
