//! A program built with `-rdc` stores a relocatable copy of each object beside the linked code. If
//! the linked fatbin has no compatible entry, the driver links those copies at load time.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::fatbin::FatbinLoader;
use super::kernel::{KernelCoverage, NoCodeReason, RunMode};
use super::limits::{self, MAX_STACK};
use crate::format::host::{FatbinSectionKind, HostElf};
use crate::inspect::{EntryPurpose, EntryRef, Fatbin, choose};
use crate::model::{Arch, CodeKind, CodeSymbols, Linkage, MemorySpace, name};

const FATBIN_HEADER_SIZE: u64 = 16;

/// Returns the kernels of all fatbins of one member, in order.
pub(super) fn kernels_of(loader: &FatbinLoader, all: &[Fatbin]) -> Vec<KernelCoverage> {
    let (copies, fatbins): (Vec<_>, Vec<_>) = all.iter().partition(|fatbin| {
        let mut entries = loader.file.entries_in(fatbin.entries.clone());
        entries.any(|entry| entry.is_relocatable_copy())
    });
    let links = links_of(loader, &fatbins, &copies);
    let link = |linked, members| RelinkGroup {
        loader,
        linked,
        members,
        all: &copies,
    };
    let mut kernels = Vec::new();
    for (index, &fatbin) in fatbins.iter().enumerate() {
        kernels.extend(match links.get(&Some(index)) {
            Some(members) => link(Some(fatbin), members).kernels(),
            None => loader.kernels_of(fatbin),
        });
    }
    if let Some(members) = links.get(&None) {
        kernels.extend(link(None, members).kernels());
    }
    kernels
}

/// Groups the copies by the index of the fatbin that was linked from them. That is the fatbin that
/// has one of their functions, or else the most likely one.
fn links_of<'a>(
    loader: &FatbinLoader,
    fatbins: &[&Fatbin],
    copies: &[&'a Fatbin],
) -> HashMap<Option<usize>, Vec<&'a Fatbin>> {
    let mut links: HashMap<_, Vec<_>> = HashMap::new();
    if copies.is_empty() {
        return links;
    }
    let link_marks = link_marks(loader, fatbins, copies);
    let is_linked = |index: usize| link_marks[index];
    let linked_fatbins: Vec<_> = (0..fatbins.len())
        .filter(|&index| fatbins[index].section_kind() == Some(FatbinSectionKind::NonRelocatable))
        .filter(|&index| is_linked(index) != Some(false))
        .collect();
    let mut linked_into = HashMap::new();
    for &index in &linked_fatbins {
        for row in loader.rows(fatbins[index]) {
            if !loader.index.name(row.name).mangled.starts_with("__cuda") {
                linked_into.insert(row.name, index);
            }
        }
    }
    let found = copies.iter().map(|copy| {
        let rows = loader.rows(copy).iter();
        rows.filter(|row| linked_into.contains_key(&row.name))
            .min_by_key(|row| row.linkage == Linkage::Weak)
            .map(|row| linked_into[&row.name])
    });
    let found: Vec<_> = found.collect();
    let fallback = found.iter().find_map(|&index| index).or_else(|| {
        linked_fatbins
            .into_iter()
            .filter(|&index| {
                is_linked(index) == Some(true) || loader.rows(fatbins[index]).is_empty()
            })
            .max_by_key(|&index| (is_linked(index), fatbins[index].entries.is_empty()))
    });
    for (copy, linked) in copies.iter().zip(found) {
        links.entry(linked.or(fallback)).or_default().push(*copy);
    }
    links
}

/// Says for each fatbin whether a device link made it, where that is known. A cubin from a link with
/// LTO looks like one that was never linked, so the host's records come first.
fn link_marks(loader: &FatbinLoader, fatbins: &[&Fatbin], copies: &[&Fatbin]) -> Vec<Option<bool>> {
    let file = loader.file;
    let host = HostElf::parse(&file.members[copies[0].member].region);
    let offsets = host.and_then(|host| host.linked_fatbin_offsets());
    let offsets: HashSet<u64> = offsets.into_iter().flatten().collect();
    let mut copied = copies.iter().flat_map(|copy| copy.entries.clone());
    let may_have_lto = copied.any(|entry| file.entries[entry].kind == CodeKind::LtoIr);
    let mark = |fatbin: &&Fatbin| {
        let mut entries = fatbin.entries.clone();
        let first = &file.entries[entries.clone().next()?];
        if !offsets.is_empty() {
            return Some(offsets.contains(&first.extent.start.checked_sub(FATBIN_HEADER_SIZE)?));
        }
        let noted = entries.find_map(|entry| loader.index.entries.get(&entry)?.origin.is_linked);
        noted.filter(|&is_linked| is_linked || !may_have_lto)
    };
    fatbins.iter().map(mark).collect()
}

struct RelinkGroup<'a> {
    loader: &'a FatbinLoader<'a>,
    linked: Option<&'a Fatbin>,
    members: &'a [&'a Fatbin],
    /// The copies of all links. A copy whose functions were all inlined cannot be assigned to one.
    all: &'a [&'a Fatbin],
}

impl<'a> RelinkGroup<'a> {
    fn kernels(&self) -> Vec<KernelCoverage> {
        let loader = self.loader;
        let mut kernels = self
            .linked
            .map_or_else(Vec::new, |linked| loader.kernels_of(linked));
        let linked_names: HashSet<u32> = kernels.iter().map(|kernel| kernel.name).collect();
        let linked_entries = self.linked.map_or(0..0, |linked| linked.entries.clone());
        let targets: Vec<_> = loader.file.entries_in(linked_entries).collect();
        let link_input = |copy: &Fatbin, target| {
            let entries = loader.file.entries_in(copy.entries.clone());
            choose(entries, EntryPurpose::Link { target, lto: true })
        };
        let was_taken = |copy: &Fatbin, target: &EntryRef| link_input(copy, target.arch).is_some();
        if let Some(loaded) = self.linked.and_then(|linked| loader.loaded(linked)) {
            // A linked cubin does not record whether the link was for sm_90 or sm_90a.
            let targets = [Arch::plain(loaded.arch.sm), loaded.arch.gpu()];
            let virtual_archs =
                self.virtual_architectures(|copy| targets.map(|target| link_input(copy, target)));
            for kernel in &mut kernels {
                if kernel.runs == RunMode::Sass {
                    kernel.virtual_arch = virtual_archs.get(&kernel.name).copied().flatten();
                }
            }
            // A linker also drops the kernels that the host never launches, which is not an error.
            for copy in self.members.iter().filter(|copy| !was_taken(copy, &loaded)) {
                for kernel in loader.kernels_of(copy) {
                    if !linked_names.contains(&kernel.name) {
                        kernels.push(kernel.failed(NoCodeReason::LeftOut(loaded.arch)));
                    }
                }
            }
            return kernels;
        }
        let mut relinked: HashMap<u32, KernelCoverage> = HashMap::new();
        let mut added = Vec::new();
        for copy in self.members {
            let was_never_linked = !targets.iter().any(|target| was_taken(copy, target));
            for kernel in loader.kernels_of(copy) {
                let is_new =
                    !relinked.contains_key(&kernel.name) && !linked_names.contains(&kernel.name);
                if is_new && was_never_linked {
                    added.push(kernel.name);
                }
                let best = relinked
                    .entry(kernel.name)
                    .or_insert_with(|| kernel.clone());
                // The linker may keep any copy of a weak kernel, so it is a stub only if all are.
                let is_ambiguous =
                    kernel.stub != best.stub && kernel.runs.min(best.runs) > RunMode::No;
                if kernel.runs > best.runs {
                    *best = kernel;
                }
                if is_ambiguous {
                    best.stub = None;
                }
            }
        }
        let link_error = self.link_error();
        let chosen = self.loaded(self.members);
        let min_cuda = chosen.filter_map(|entry| loader.min_cuda(entry)).max();
        let virtual_archs = self.virtual_architectures(|copy| [loader.loaded(copy)]);
        let doubt = self
            .loaded(self.members)
            .find_map(|entry| loader.doubt(entry));
        let large_stacks = self.large_stacks();
        let mut at_load = |name| {
            let kernel = relinked.remove(&name)?;
            if kernel.runs == RunMode::No {
                return Some(kernel);
            }
            if let Some(link_error) = &link_error {
                return Some(kernel.failed(link_error.clone()));
            }
            let kernel = KernelCoverage {
                is_relinked: true,
                min_cuda,
                virtual_arch: virtual_archs.get(&name).copied().flatten(),
                ..kernel
            };
            Some(match &doubt {
                Some(doubt) => kernel.unknown(doubt.clone()),
                None if large_stacks.contains(&name) => {
                    kernel.unknown(NoCodeReason::LargeLinkedStack)
                }
                None => kernel,
            })
        };
        kernels = kernels
            .into_iter()
            .map(|kernel| at_load(kernel.name).unwrap_or(kernel))
            .collect();
        kernels.extend(added.into_iter().filter_map(at_load));
        kernels
    }

    /// Returns the kernels whose stack is past the limit in the linked code. Only there does it
    /// include the callees from other objects.
    fn large_stacks(&self) -> HashSet<u32> {
        let rows = self.linked.map_or(&[][..], |it| self.loader.rows(it));
        let large = rows
            .iter()
            .filter(|row| limits::stack_size(&row.resources) > MAX_STACK);
        large.map(|row| row.name).collect()
    }

    /// Returns the entry that the driver picks from each of these copies.
    fn loaded(&self, copies: &'a [&Fatbin]) -> impl Iterator<Item = EntryRef<'a>> {
        copies.iter().filter_map(|copy| self.loader.loaded(copy))
    }

    /// Maps each kernel to the virtual architecture of the entries that the link may take, or to
    /// `None` if they differ.
    fn virtual_architectures<const N: usize>(
        &self,
        taken: impl Fn(&Fatbin) -> [Option<EntryRef<'a>>; N],
    ) -> HashMap<u32, Option<Arch>> {
        // A copy with only LTO-IR lists no kernel, and may have any of the weak ones.
        let unlisted = self
            .members
            .iter()
            .filter(|it| self.loader.rows(it).is_empty());
        let unlisted = unlisted.flat_map(|copy| taken(copy).into_iter().flatten());
        let opaque = unlisted.filter(|entry| entry.kind == CodeKind::LtoIr);
        let opaque: HashSet<Arch> = opaque.map(|entry| entry.arch).collect();
        let mut virtual_archs = HashMap::new();
        for copy in self.members {
            for entry in taken(copy).into_iter().flatten() {
                let own = self.loader.virtual_arch(entry);
                let is_certain = opaque.iter().all(|&other| Some(other) == own);
                for row in self.loader.rows(copy).iter().filter(|row| row.kernel) {
                    let arch = own.filter(|_| is_certain || row.linkage != Linkage::Weak);
                    let known = virtual_archs.entry(row.name).or_insert(arch);
                    *known = arch.filter(|_| *known == arch);
                }
            }
        }
        virtual_archs
    }

    /// Finds what fails the whole link: rejected PTX, a kernel past a limit, or a symbol with no
    /// compatible code.
    fn link_error(&self) -> Option<NoCodeReason> {
        let loader = self.loader;
        let mut chosen = self.loaded(self.members);
        if let Some(rejection) = chosen.find_map(|entry| loader.rejection(entry)) {
            return Some(rejection);
        }
        let mut chosen = self.loaded(self.members);
        if let Some(excess) = chosen.find_map(|entry| excess_of_shared_memory(loader, entry)) {
            return Some(excess);
        }
        // A damaged copy may define any symbol.
        let is_read = |entry: EntryRef| loader.index.entries.contains_key(&entry.index);
        if !self.loaded(self.members).all(is_read) {
            return None;
        }
        let symbols = |copies| -> Vec<&CodeSymbols> {
            self.loaded(copies)
                .filter_map(|entry| loader.index.entries.get(&entry.index)?.symbols.as_ref())
                .collect()
        };
        let all = symbols(self.all);
        let defined: HashSet<&str> = all.iter().flat_map(|symbols| symbols.exported()).collect();
        let reached = CodeSymbols::reached_from(all.iter().copied(), |function| function.kernel);
        symbols(self.members)
            .iter()
            .flat_map(|symbols| &symbols.undefined)
            .filter(|symbol| symbol.is_required() && !name::is_runtime_name(&symbol.name))
            .filter(|symbol| symbol.variable.is_some() || reached.contains(symbol.name.as_str()))
            .find(|symbol| !defined.contains(symbol.name.as_str()))
            .map(|symbol| NoCodeReason::LinkFails(symbol.name.clone()))
    }
}

/// Finds a kernel or an array of a copy that has more shared memory than the driver's linker allows.
fn excess_of_shared_memory(loader: &FatbinLoader, entry: EntryRef) -> Option<NoCodeReason> {
    let symbols = loader.index.entries.get(&entry.index)?.symbols.as_ref()?;
    let mut sizes = Vec::new();
    // The arrays of a template are outside its kernel, and only their mangled names lead to it.
    let mut by_function: BTreeMap<String, u64> = BTreeMap::new();
    for array in &symbols.variables {
        if array.space == MemorySpace::Shared {
            sizes.push((array.name.as_str(), array.size));
            if let Some(function) = function_of_static(&array.name) {
                let total = by_function.entry(function).or_default();
                *total = total.saturating_add(array.size);
            }
        }
    }
    sizes.extend(by_function.iter().map(|(name, &size)| (&**name, size)));
    for row in loader.index.rows_in(entry.index..entry.index + 1) {
        let size = loader.resources(row).shared.unwrap_or(0);
        sizes.push((&loader.index.name(row.name).mangled, size.into()));
    }
    sizes.into_iter().rev().find_map(|(name, size)| {
        Some(NoCodeReason::LinkPastLimit {
            limit: limits::exceeded_in_link(size)?,
            symbol: name.to_owned(),
        })
    })
}

/// Turns `_ZZ1kPiE1a`, a variable inside a function, into that function's `_Z1kPi`.
fn function_of_static(variable: &str) -> Option<String> {
    let nested = variable.strip_prefix("_ZZ")?;
    let ends_function = |&(at, _): &(usize, &str)| {
        let rest = &nested[at + 1..];
        let identifier = rest.trim_start_matches(|letter: char| letter.is_ascii_digit());
        rest[..rest.len() - identifier.len()].parse() == Ok(identifier.len())
    };
    let (end, _) = nested.rmatch_indices('E').find(ends_function)?;
    Some(format!("_Z{}", &nested[..end]))
}
