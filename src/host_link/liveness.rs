//! Finds the sections that `--gc-sections` keeps. What the others need is no error.

use goblin::elf::section_header::{SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_NOTE, SHT_PREINIT_ARRAY};

use super::resolve::ResolvedLink;
use crate::format::host_relocations::{HostRelocation, LinkerSection};

/// Says for each object which of its sections are in the output. `None` means all of them.
pub(super) struct LiveSections(Option<Vec<Vec<bool>>>);

impl LiveSections {
    pub fn of(link: &ResolvedLink) -> Self {
        if !link.command.collects_sections {
            return Self(None);
        }
        let mut live = Vec::new();
        let mut relocations = Vec::new();
        let mut pending = Vec::new();
        for (object, input) in link.objects.iter().enumerate() {
            let sections = &input.binary.sections;
            live.push(vec![false; sections.len()]);
            let mut by_section = Vec::from_iter(sections.iter().map(|_| Vec::new()));
            for relocation in input.binary.relocations() {
                by_section[relocation.section].push(relocation);
            }
            relocations.push(by_section);
            let kept = (0..sections.len()).filter(|&index| is_always_kept(&sections[index]));
            pending.extend(kept.map(|section| (object, section)));
        }
        let roots = root_names(link).into_iter();
        pending.extend(roots.filter_map(|name| defining_section(link, name)));

        while let Some((object, section)) = pending.pop() {
            if std::mem::replace(&mut live[object][section], true) {
                continue;
            }
            let is_unwind_table = link.objects[object].binary.sections[section].name == ".eh_frame";
            for relocation in &relocations[object][section] {
                // The unwind table mentions every function, and keeps none of them.
                let target = target_section(link, object, relocation).filter(|&(owner, index)| {
                    !(is_unwind_table && link.objects[owner].binary.sections[index].is_code())
                });
                pending.extend(target);
            }
        }
        Self(Some(live))
    }

    pub fn contains(&self, object: usize, section: usize) -> bool {
        self.0.as_ref().is_none_or(|live| live[object][section])
    }
}

fn is_always_kept(section: &LinkerSection) -> bool {
    const SHF_GNU_RETAIN: u64 = 1 << 21;
    let names = [".init", ".fini", ".ctors", ".dtors", ".eh_frame"];
    names.iter().any(|name| section.name.starts_with(name))
        || section.flags & SHF_GNU_RETAIN != 0
        || matches!(
            section.kind,
            SHT_INIT_ARRAY | SHT_FINI_ARRAY | SHT_PREINIT_ARRAY | SHT_NOTE
        )
}

fn root_names<'a>(link: &'a ResolvedLink) -> Vec<&'a str> {
    let command = &link.command;
    let mut names = vec![command.entry.as_deref().unwrap_or("_start")];
    names.extend(command.forced_names.iter().map(String::as_str));
    for library in &link.shared_libraries {
        names.extend(library.binary.references().map(|symbol| symbol.name));
    }
    if command.is_shared || command.exports_all {
        for (name, &(object, symbol)) in &link.definitions {
            if link.objects[object]
                .binary
                .symbols
                .get(symbol)
                .is_exported()
            {
                names.push(name);
            }
        }
    }
    names
}

fn defining_section(link: &ResolvedLink, name: &str) -> Option<(usize, usize)> {
    let &(object, symbol) = link.definitions.get(name)?;
    Some((object, link.objects[object].binary.section_of(symbol)?))
}

fn target_section(
    link: &ResolvedLink,
    object: usize,
    relocation: &HostRelocation,
) -> Option<(usize, usize)> {
    let binary = &link.objects[object].binary;
    let symbol = binary.symbols.get(relocation.symbol);
    if symbol.is_local() {
        Some((object, binary.section_of(relocation.symbol)?))
    } else if symbol.is_defined() {
        defining_section(link, symbol.name)
    } else {
        defining_section(link, &link.referenced_name(symbol.name))
    }
}
