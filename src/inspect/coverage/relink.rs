//! A program built with `-rdc` stores a relocatable copy of each object beside the linked code. If
//! the linked fatbin has no compatible entry, the driver links those copies at load time.

use std::collections::{HashMap, HashSet};

use super::fatbin::Loader;
use super::kernel::{Kernel, Reason, Runs};
use crate::format::host::SectionKind;
use crate::inspect::{EntryRef, Fatbin, Purpose, choose};
use crate::model::Arch;
use crate::model::{Linkage, Symbols, name};

/// Returns the kernels of all fatbins of one member, in order.
pub(super) fn kernels_of(loader: &Loader, bundles: &[Fatbin]) -> Vec<Kernel> {
    let is_copy = |bundle: &&Fatbin| {
        loader
            .file
            .entries_in(bundle.entries.clone())
            .any(|entry| entry.is_spare_copy())
    };
    let (copies, own): (Vec<&Fatbin>, Vec<&Fatbin>) = bundles.iter().partition(is_copy);
    let links = links_of(loader, &own, &copies);
    let mut kernels = Vec::new();
    for (place, bundle) in own.iter().enumerate() {
        kernels.extend(match links.get(&Some(place)) {
            Some(members) => DeviceLink {
                loader,
                linked: Some(bundle),
                members,
                all: &copies,
            }
            .kernels(),
            None => loader.kernels_of(bundle),
        });
    }
    kernels.extend(links.get(&None).into_iter().flat_map(|members| {
        DeviceLink {
            loader,
            linked: None,
            members,
            all: &copies,
        }
        .kernels()
    }));
    kernels
}

/// Groups the copies by the index of the fatbin that was linked from them. That is the fatbin that
/// has one of their functions, or else the most likely one.
fn links_of<'a>(
    loader: &Loader,
    own: &[&Fatbin],
    copies: &[&'a Fatbin],
) -> HashMap<Option<usize>, Vec<&'a Fatbin>> {
    let mut links: HashMap<_, Vec<_>> = HashMap::new();
    if copies.is_empty() {
        return links;
    }
    let is_linked = |place: usize| {
        own[place]
            .entries
            .clone()
            .find_map(|entry| loader.index.entries.get(&entry)?.origin.is_linked)
    };
    let linked_fatbins: Vec<_> = (0..own.len())
        .filter(|&place| {
            own[place].role() == Some(SectionKind::Final) && is_linked(place) != Some(false)
        })
        .collect();
    let mut linked_into = HashMap::new();
    for &place in &linked_fatbins {
        linked_into.extend(
            loader
                .rows(own[place])
                .iter()
                .filter(|row| !loader.index.name(row.name).mangled.starts_with("__cuda"))
                .map(|row| (row.name, place)),
        );
    }
    let linked_fatbin_of = |copy: &Fatbin| {
        loader
            .rows(copy)
            .iter()
            .filter(|row| linked_into.contains_key(&row.name))
            .min_by_key(|row| row.linkage == Linkage::Weak)
            .map(|row| linked_into[&row.name])
    };
    let found: Vec<_> = copies.iter().map(|copy| linked_fatbin_of(copy)).collect();
    let bare = linked_fatbins
        .iter()
        .copied()
        .filter(|&place| is_linked(place) == Some(true) || loader.rows(own[place]).is_empty());
    let fallback =
        found.iter().copied().flatten().next().or_else(|| {
            bare.max_by_key(|&place| (is_linked(place), own[place].entries.is_empty()))
        });
    for (copy, home) in copies.iter().zip(found) {
        links.entry(home.or(fallback)).or_default().push(*copy);
    }
    links
}

struct DeviceLink<'a> {
    loader: &'a Loader<'a>,
    linked: Option<&'a Fatbin>,
    members: &'a [&'a Fatbin],
    /// The copies of all links. A copy whose functions were all inlined cannot be assigned to one.
    all: &'a [&'a Fatbin],
}

impl<'a> DeviceLink<'a> {
    fn kernels(&self) -> Vec<Kernel> {
        let loader = self.loader;
        let mut kernels = self
            .linked
            .map(|linked| loader.kernels_of(linked))
            .unwrap_or_default();
        let linked_names: HashSet<u32> = kernels.iter().map(|kernel| kernel.name).collect();
        let linked_entries = self.linked.map_or(0..0, |linked| linked.entries.clone());
        let targets: Vec<_> = loader.file.entries_in(linked_entries).collect();
        let was_taken = |copy: &Fatbin, target: &EntryRef| {
            choose(
                loader.file.entries_in(copy.entries.clone()),
                Purpose::Link {
                    target: target.arch,
                    lto: true,
                },
            )
            .is_some()
        };
        if let Some(loaded) = self.linked.and_then(|linked| loader.loaded(linked)) {
            // A linked cubin does not record whether the link was for sm_90 or sm_90a.
            let targets = [Arch::plain(loaded.arch.sm), loaded.arch.gpu()];
            let origins = self.virtual_architectures(|copy| {
                let entries = || loader.file.entries_in(copy.entries.clone());
                let taken =
                    targets.map(|target| choose(entries(), Purpose::Link { target, lto: true }));
                taken.into_iter().flatten().collect()
            });
            for kernel in kernels
                .iter_mut()
                .filter(|kernel| kernel.runs == Runs::Sass)
            {
                kernel.virtual_arch = origins.get(&kernel.name).copied().flatten();
            }
            // A linker also drops the kernels that the host never launches, which is not an error.
            for copy in self.members.iter().filter(|copy| !was_taken(copy, &loaded)) {
                let lost = loader
                    .kernels_of(copy)
                    .into_iter()
                    .filter(|kernel| !linked_names.contains(&kernel.name));
                kernels
                    .extend(lost.map(|kernel| kernel.failing(Some(Reason::LeftOut(loaded.arch)))));
            }
            return kernels;
        }
        let mut relinked: HashMap<u32, Kernel> = HashMap::new();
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
                if kernel.runs > best.runs {
                    *best = kernel;
                }
            }
        }
        let link_error = self.link_error();
        let chosen = self.members.iter().filter_map(|copy| loader.loaded(copy));
        let needs_cuda = chosen.filter_map(|entry| loader.needs_cuda(entry)).max();
        let origins = self.virtual_architectures(|copy| Vec::from_iter(loader.loaded(copy)));
        let mut at_load = |name| {
            relinked
                .remove(&name)
                .map(|kernel| match (kernel.runs, &link_error) {
                    (Runs::No | Runs::Unknown, _) => kernel,
                    (_, Some(link_error)) => kernel.failing(Some(link_error.clone())),
                    (_, None) => Kernel {
                        is_relinked: true,
                        needs_cuda,
                        virtual_arch: origins.get(&name).copied().flatten(),
                        ..kernel
                    },
                })
        };
        kernels = kernels
            .into_iter()
            .map(|kernel| at_load(kernel.name).unwrap_or(kernel))
            .collect();
        kernels.extend(added.into_iter().filter_map(at_load));
        kernels
    }

    /// Maps each kernel to the virtual architecture of the entries that the link may take, or to
    /// `None` if they differ.
    fn virtual_architectures(
        &self,
        taken: impl Fn(&Fatbin) -> Vec<EntryRef<'a>>,
    ) -> HashMap<u32, Option<Arch>> {
        let mut origins = HashMap::new();
        for (copy, entry) in self
            .members
            .iter()
            .flat_map(|copy| taken(copy).into_iter().map(move |entry| (copy, entry)))
        {
            let own = self.loader.virtual_arch(entry);
            for row in self.loader.rows(copy).iter().filter(|row| row.kernel) {
                origins
                    .entry(row.name)
                    .and_modify(|known| *known = own.filter(|_| *known == own))
                    .or_insert(own);
            }
        }
        origins
    }

    /// Finds what fails the whole link: rejected PTX, or a symbol with no compatible code.
    fn link_error(&self) -> Option<Reason> {
        let loader = self.loader;
        let chosen = |copies: &'_ [&Fatbin]| {
            Vec::from_iter(copies.iter().filter_map(|copy| loader.loaded(copy)))
        };
        if let Some(refusal) = chosen(self.members)
            .into_iter()
            .find_map(|entry| loader.refusal(entry))
        {
            return Some(refusal);
        }
        let symbols = |copies| -> Vec<&Symbols> {
            chosen(copies)
                .iter()
                .filter_map(|entry| loader.index.entries.get(&entry.index)?.symbols.as_ref())
                .collect()
        };
        let own = symbols(self.members);
        let all = symbols(self.all);
        let defined: HashSet<&str> = all.iter().flat_map(|symbols| symbols.exported()).collect();
        let reached = Symbols::reached_from(all.iter().copied(), |function| function.kernel);
        let needs = own
            .iter()
            .flat_map(|symbols| &symbols.undefined)
            .filter(|need| {
                need.is_required()
                    && (need.variable.is_some() || reached.contains(need.name.as_str()))
            });
        let mut lacking = needs.filter(|need| {
            !defined.contains(need.name.as_str()) && !name::is_runtime_name(&need.name)
        });
        lacking
            .next()
            .map(|need| Reason::LinkFails(need.name.clone()))
    }
}
