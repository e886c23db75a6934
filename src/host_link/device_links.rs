//! The symbols that tie relocatable device code to its device link.
//!
//! A `-dc` object defines `__fatbinwrap_ID` and needs `__cudaRegisterLinkedBinary_ID`. A device
//! link's object does the opposite for each of its inputs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::files::{HostBinary, LinkFile};
use super::resolve::{HostInput, ResolvedLink};
use crate::inspect;
use crate::model::name::{REGISTRATION_PREFIX, WRAPPER_PREFIX, source_in_id};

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
    let mut old_ids = ids_of_source(link, &source);
    old_ids.retain(|id| object_of(link, id).is_none());
    let mut device_links = old_ids.iter().filter_map(|id| device_link_of(link, id));
    device_links.find(|device_link| newer_object(link, device_link, &source).is_some())
}

/// Returns the objects that were compiled again after this device link took them.
pub(super) fn changed_objects(link: &ResolvedLink, device_link: &HostInput) -> Vec<HostInput> {
    let needs = device_link.binary.references();
    let ids = needs.filter_map(|symbol| module_id(symbol.name));
    let old_ids = ids.filter(|id| object_of(link, id).is_none());
    let objects = old_ids.filter_map(|id| newer_object(link, device_link, &source_in_id(id)?));
    objects.collect()
}

/// Returns an object of this source that the device link does not know. If nvcc runs the host
/// link, its own device link covers that object.
fn newer_object(link: &ResolvedLink, device_link: &HostInput, source: &str) -> Option<HostInput> {
    let mut ids = ids_of_source(link, source);
    ids.retain(|id| {
        let registration = format!("{REGISTRATION_PREFIX}{id}");
        device_link.binary.definition(&registration).is_none()
    });
    ids.iter().find_map(|id| object_of(link, id))
}

fn ids_of_source<'a>(link: &'a ResolvedLink, source: &str) -> Vec<&'a str> {
    let mut ids = Vec::new();
    for entry in &link.line {
        let names = match &entry.file {
            LinkFile::Archive(archive) => archive.index.keys(),
            LinkFile::Binary(binary) => binary.definitions().keys(),
            LinkFile::Text(_) => continue,
        };
        ids.extend(names.filter_map(|name| module_id(name)));
    }
    ids.retain(|id| source_in_id(id).as_deref() == Some(source));
    ids
}

fn object_of(link: &ResolvedLink, id: &str) -> Option<HostInput> {
    let name = format!("{WRAPPER_PREFIX}{id}");
    link.line.iter().find_map(|file| file.provider_of(&name))
}

fn device_link_of(link: &ResolvedLink, id: &str) -> Option<HostInput> {
    let name = format!("{REGISTRATION_PREFIX}{id}");
    link.line.iter().find_map(|file| file.provider_of(&name))
}

/// Returns the flags of nvcc that select the architectures of an object's code.
pub(super) fn arch_flags_of(object: &HostInput) -> Option<String> {
    let bytes = object.binary.region.read_all().ok()?;
    let file = inspect::open_bytes(&object.path, Arc::new(bytes.to_vec())).ok()?;
    let architectures = BTreeSet::from_iter(file.entries.iter().map(|entry| entry.arch));
    let mut flags = Vec::new();
    for arch in &architectures {
        let name = arch.to_string();
        flags.push(match architectures.len() {
            1 => format!("-arch={name}"),
            _ => format!(
                "-gencode arch={},code={name}",
                name.replace("sm_", "compute_")
            ),
        });
    }
    Some(flags.join(" "))
}
