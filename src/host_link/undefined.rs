//! Lists the names that a link needs and does not define.

use goblin::elf::sym::STV_DEFAULT;

use super::command::LinkerFlavor;
use super::liveness::LiveSections;
use super::resolve::{HostInput, ResolvedLink};
use super::search;

/// The linker or its default script defines these names.
#[rustfmt::skip]
const LINKER_NAMES: &[&str] = &[
    "_GLOBAL_OFFSET_TABLE_", "_DYNAMIC", "_TLS_MODULE_BASE_", "__tls_get_addr", "__dso_handle",
    "__ehdr_start", "__executable_start", "__GNU_EH_FRAME_HDR", "__TMC_END__", "__tdata_start",
    "etext", "_etext", "__etext", "edata", "_edata", "end", "_end", "__end__", "__bss_start",
    "__bss_start__", "__bss_end__", "_bss_end__", "__preinit_array_start", "__preinit_array_end",
    "__init_array_start", "__init_array_end", "__fini_array_start", "__fini_array_end",
    "__rela_iplt_start", "__rela_iplt_end",
];

pub(super) struct UndefinedReference {
    pub name: String,
    pub user: HostInput,
}

/// What the shared libraries of a link need in turn.
#[derive(Default)]
pub(super) struct IndirectLibraries {
    pub found: Vec<HostInput>,
    /// Each name that GNU ld would not find, with the library that lists it.
    pub missing: Vec<(String, HostInput)>,
}

impl IndirectLibraries {
    pub fn of(link: &ResolvedLink) -> Self {
        let mut indirect = Self::default();
        let mut libraries = link.shared_libraries.clone();
        let mut next = 0;
        while let Some(user) = libraries.get(next).cloned() {
            next += 1;
            for name in &user.binary.dynamic.needed {
                if libraries.iter().any(|library| is_called(library, name)) {
                    continue;
                }
                match find_dependency(link, &user, name) {
                    Some(found) if libraries.iter().any(|it| it.path == found.path) => {}
                    Some(found) => libraries.push(found),
                    None => indirect.missing.push((name.clone(), user.clone())),
                }
            }
        }
        indirect.found = libraries.split_off(link.shared_libraries.len());
        indirect
    }
}

fn is_called(library: &HostInput, name: &str) -> bool {
    let soname = library.binary.dynamic.soname.as_deref();
    !library.binary.is_object && soname.map_or(library.path.ends_with(name), |own| own == name)
}

fn find_dependency(link: &ResolvedLink, user: &HostInput, name: &str) -> Option<HostInput> {
    // A library that `--as-needed` dropped still serves other libraries.
    let on_line = link.line.iter().filter(|file| !file.is_archive());
    let mut on_line = on_line.flat_map(|file| file.parts());
    if let Some(library) = on_line.find(|library| is_called(library, name)) {
        return Some(library);
    }
    let dynamic = &user.binary.dynamic;
    let own_path = dynamic.runpath.as_deref().or(dynamic.rpath.as_deref());
    let folders = match name.contains('/') {
        true => vec![link.process().directory.clone()],
        false => search::dependency_folders(&link.command, link.process(), &user.path, own_path),
    };
    let mut folders = folders.iter();
    folders.find_map(|folder| link.open(&folder.join(name)).ok()?.parts().next())
}

/// Returns the references that the objects' kept code makes, and that nothing in the link meets.
/// `counts` gets a name and whether the reference is hidden.
pub(super) fn object_references(
    link: &ResolvedLink,
    counts: impl Fn(&str, bool) -> bool,
) -> Vec<UndefinedReference> {
    let mut live = None;
    let mut references = Vec::new();
    for (object, input) in link.objects.iter().enumerate() {
        let symbols = &input.binary.symbols;
        let mut is_unmet = vec![false; symbols.len()];
        for (index, is_unmet) in is_unmet.iter_mut().enumerate().skip(1) {
            let symbol = symbols.get(index);
            if symbol.is_defined() || symbol.is_weak() {
                continue;
            }
            let name = link.referenced_name(symbol.name);
            // A shared library cannot meet a hidden reference.
            let is_hidden = symbol.visibility != STV_DEFAULT;
            let is_met = link.is_defined(&name)
                && (!is_hidden || link.definitions.contains_key(name.as_ref()));
            *is_unmet = !is_met && !is_linker_name(link, &name) && counts(&name, is_hidden);
        }
        if !is_unmet.contains(&true) {
            continue;
        }
        let live = live.get_or_insert_with(|| LiveSections::of(link));
        for relocation in input.binary.relocations() {
            if live.contains(object, relocation.section)
                && is_unmet
                    .get_mut(relocation.symbol)
                    .is_some_and(std::mem::take)
            {
                let name = link.referenced_name(symbols.get(relocation.symbol).name);
                references.push(UndefinedReference {
                    name: name.into_owned(),
                    user: input.clone(),
                });
            }
        }
    }
    references
}

/// Returns the unmet references of the shared libraries, as far as this linker rejects them.
pub(super) fn library_references(
    link: &ResolvedLink,
    indirect: &IndirectLibraries,
) -> Vec<UndefinedReference> {
    let mut references = Vec::new();
    if !link.command.checks_libraries() {
        return references;
    }
    let is_bfd = link.command.flavor == LinkerFlavor::Bfd;
    let indirect_users = indirect.found.iter().filter(|_| is_bfd);
    for user in link.shared_libraries.iter().chain(indirect_users) {
        // The other linkers check a library only if all that it needs is on the line.
        let is_on_line = |name: &String| link.shared_libraries.iter().any(|it| is_called(it, name));
        if !is_bfd && !user.binary.dynamic.needed.iter().all(is_on_line) {
            continue;
        }
        for symbol in user.binary.references() {
            let name = symbol.name;
            let mut libraries = link.shared_libraries.iter().chain(&indirect.found);
            let is_exported = link.definitions.get(name).map(|&(object, index)| {
                link.objects[object].binary.symbols.get(index).is_exported()
            });
            let is_met = is_exported.unwrap_or_else(|| link.is_defined(name))
                || is_linker_name(link, name)
                || libraries.any(|library| library.binary.definition(name).is_some());
            if !is_met {
                references.push(UndefinedReference {
                    name: name.to_owned(),
                    user: user.clone(),
                });
            }
        }
    }
    references
}

fn is_linker_name(link: &ResolvedLink, name: &str) -> bool {
    let Some(section) = name
        .strip_prefix("__start_")
        .or(name.strip_prefix("__stop_"))
    else {
        return LINKER_NAMES.contains(&name);
    };
    let mut sections = link.objects.iter().flat_map(|input| &input.binary.sections);
    sections.any(|own| own.name == section)
}
