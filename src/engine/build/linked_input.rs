//! Reports what a link used from each of its inputs.

use std::ops::Range;
use std::path::Path;

use super::BuildOutput;
use crate::link::{EntryChoice, InputModule, LinkPlan};
use crate::model::{Arch, CodeKind};

/// The role of one file in a link.
pub(crate) struct LinkedInput<'a> {
    plan: &'a LinkPlan,
    path: &'a Path,
    modules: Vec<&'a InputModule>,
}

/// The reason why an input is excluded from a link or from LTO.
pub(crate) enum InputProblem {
    NoCodeFor(Arch),
    NeedsLto,
    NotRelocatable,
    NoLtoIr,
}

/// Facts about the PTX of a link's inputs, for a link without LTO.
#[derive(Default)]
pub(crate) struct InputPtx<'a> {
    /// The label of the input that defines the function.
    pub input: Option<&'a str>,
    pub has_ptx: bool,
    /// The size of all the linker's inputs, in bytes.
    pub size: u64,
}

impl BuildOutput {
    /// Returns `None` for a compile.
    pub fn linked_input<'a>(&'a self, path: &'a Path) -> Option<LinkedInput<'a>> {
        let plan = self.plan()?;
        let modules = plan.modules.iter();
        Some(LinkedInput {
            plan,
            path,
            modules: modules.filter(|module| module.file.path == path).collect(),
        })
    }

    /// Looks for the PTX of one function, or of any. Returns `None` for a compile.
    pub fn input_ptx(&self, function: Option<&str>) -> Option<InputPtx<'_>> {
        let link = self.link()?;
        let mut found = InputPtx::default();
        for unit in &link.units {
            let module = link.module_of(unit);
            let mut defined = unit.symbols.iter().flat_map(|symbols| &symbols.functions);
            let mut kinds = module.candidates.iter().map(|offer| offer.kind);
            let has_ptx = !unit.ptx.is_empty() || kinds.any(|kind| kind == CodeKind::Ptx);
            found.size += unit.input.bytes.len() as u64;
            if function.is_none() {
                found.has_ptx |= has_ptx;
            } else if found.input.is_none() && defined.any(|one| Some(&*one.name) == function) {
                found.input = Some(&module.label);
                found.has_ptx = has_ptx;
            }
        }
        Some(found)
    }
}

impl LinkedInput<'_> {
    pub fn uses_entry(&self, entry: usize) -> bool {
        let mut modules = self.modules.iter();
        modules.any(|module| module.picked().contains(&entry))
    }

    /// Returns the kind of code that a source was compiled to.
    pub fn compiled_to(&self) -> Option<CodeKind> {
        self.modules.first()?.picked_kind()
    }

    /// Returns whether this is a library from which the link needed nothing.
    pub fn is_unused(&self) -> bool {
        let mut inputs = self.plan.set.enabled_inputs();
        self.modules.is_empty() && inputs.any(|input| input.only_needed && input.path == self.path)
    }

    /// Returns the worst problem of the file, or of the archive member with these entries.
    pub fn problem(&self, member: Option<&Range<usize>>) -> Option<InputProblem> {
        let mut modules = self.modules.clone();
        // Tile code beside ordinary code is never linked, whatever its flags.
        modules.retain(|it| it.tile_kernels.is_none() || it.pick == EntryChoice::Incompatible);
        if let Some(entries) = member {
            modules.retain(|module| {
                let mut offers = module.candidates.iter();
                offers.any(|offer| entries.contains(&offer.entry))
            });
        }
        let has = |pick: EntryChoice| modules.iter().any(|module| module.pick == pick);
        let mut kinds = modules.iter().filter_map(|module| module.picked_kind());
        if has(EntryChoice::Incompatible) {
            Some(InputProblem::NoCodeFor(self.plan.arch))
        } else if has(EntryChoice::NeedsLto) {
            Some(InputProblem::NeedsLto)
        } else if has(EntryChoice::NotRelocatable) {
            Some(InputProblem::NotRelocatable)
        } else if self.plan.wants_lto && kinds.any(|kind| kind != CodeKind::LtoIr) {
            Some(InputProblem::NoLtoIr)
        } else {
            None
        }
    }
}
