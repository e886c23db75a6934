//! Finds what keeps a linker from applying relocations: code that is not PIC, and too much data.

use goblin::elf::reloc::{
    R_AARCH64_ADR_PREL_PG_HI21, R_X86_64_32, R_X86_64_32S, R_X86_64_PC32, R_X86_64_TPOFF32,
};
use goblin::elf::sym::STV_DEFAULT;
use memchr::memmem;

use super::facts::{HostLinkFault, LargeItem};
use super::files::HostBinary;
use super::liveness::LiveSections;
use super::origin::BuildOutputs;
use super::resolve::ResolvedLink;
use crate::model::name;

/// The medium code model puts large variables into such sections, past all the others.
const SHF_X86_64_LARGE: u64 = 0x1000_0000;
const MAX_LARGE_ITEMS: usize = 4;

pub(super) fn objects_without_pic(
    link: &ResolvedLink,
    outputs: &BuildOutputs,
) -> Option<HostLinkFault> {
    let command = &link.command;
    if !command.is_shared && !command.is_pie {
        return None;
    }
    let live = LiveSections::of(link);
    let mut objects = Vec::new();
    for (object, input) in link.objects.iter().enumerate() {
        let binary = &input.binary;
        let is_rejected = binary.relocations().iter().any(|relocation| {
            let symbol = binary.symbols.get(relocation.symbol);
            let is_absolute = symbol.is_defined() && binary.section_of(relocation.symbol).is_none();
            let is_rejected = match (binary.is_x86, relocation.kind) {
                (true, R_X86_64_32 | R_X86_64_32S) => !is_absolute,
                (true, R_X86_64_TPOFF32) => command.is_shared,
                (true, R_X86_64_PC32) | (false, R_AARCH64_ADR_PREL_PG_HI21) => {
                    command.is_shared
                        && !symbol.is_local()
                        && symbol.visibility == STV_DEFAULT
                        && can_be_interposed(link, symbol.name)
                }
                _ => false,
            };
            is_rejected && live.contains(object, relocation.section)
        });
        if is_rejected {
            objects.push(outputs.describe(link, input));
        }
    }
    (!objects.is_empty()).then_some(HostLinkFault::NotPic(objects))
}

/// Returns true if the loader may bind this name of a shared library to another file.
fn can_be_interposed(link: &ResolvedLink, name: &str) -> bool {
    link.definitions.get(name).is_none_or(|&(object, symbol)| {
        let definition = link.objects[object].binary.symbols.get(symbol);
        definition.visibility == STV_DEFAULT && !link.command.is_symbolic
    })
}

pub(super) fn overflow(link: &ResolvedLink, outputs: &BuildOutputs) -> Option<HostLinkFault> {
    let live = LiveSections::of(link);
    let mut sections = Vec::new();
    let mut total_size: u64 = 0;
    for (object, input) in link.objects.iter().enumerate() {
        for (index, section) in input.binary.sections.iter().enumerate() {
            let is_near = section.is_allocated() && section.flags & SHF_X86_64_LARGE == 0;
            if is_near && !section.is_comdat() && live.contains(object, index) {
                total_size = total_size.saturating_add(section.size);
                sections.push((section.size, input, index));
            }
        }
    }
    let reach: u64 = if link.objects.first()?.binary.is_x86 {
        1 << 31
    } else {
        1 << 32
    };
    if total_size < reach {
        return None;
    }
    sections.sort_by_key(|&(size, ..)| std::cmp::Reverse(size));
    let top_size = sections.first()?.0;
    let mut largest = Vec::new();
    for (size, input, section) in sections.into_iter().take(MAX_LARGE_ITEMS) {
        if size < top_size / 10 {
            break;
        }
        let binary = &input.binary;
        let inside = (1..binary.symbols.len()).filter(|&it| binary.section_of(it) == Some(section));
        let mut variables = Vec::from_iter(inside.map(|it| binary.symbols.get(it)));
        variables.retain(|variable| variable.size >= top_size / 10);
        let whole = LargeItem {
            object: outputs.describe(link, input),
            section: binary.sections[section].name.clone(),
            symbol: None,
            size,
            is_device_variable: false,
        };
        largest.extend(variables.iter().map(|variable| LargeItem {
            symbol: Some(variable.name.to_owned()),
            size: variable.size,
            is_device_variable: is_registered(binary, variable.name),
            ..whole.clone()
        }));
        largest.extend(variables.is_empty().then_some(whole));
    }
    largest.sort_by_key(|item| std::cmp::Reverse(item.size));
    largest.truncate(MAX_LARGE_ITEMS);
    Some(HostLinkFault::Overflow {
        total_size,
        largest,
    })
}

/// nvcc registers each device variable with the runtime by its name, which is then a string.
fn is_registered(object: &HostBinary, variable: &str) -> bool {
    let identifier = name::identifier(variable);
    let mut strings = object
        .sections
        .iter()
        .filter(|it| it.name.starts_with(".rodata"));
    object.references().any(|it| it.name == "__cudaRegisterVar")
        && strings.any(|section| {
            let bytes = section.bytes(&object.region).unwrap_or_default();
            memmem::find(&bytes, identifier.as_bytes()).is_some()
        })
}
