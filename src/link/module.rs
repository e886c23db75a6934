//! Splits the inputs of a link set into modules, and lists the entries that each can contribute.

use std::ops::Range;
use std::sync::Arc;

use super::{EntryChoice, pick};
use crate::format::host::FatbinSectionKind;
use crate::inspect::{CandidateEntry, CodeFile, EntryPurpose, EntryRef, FileMember, choose};
use crate::model::{Arch, CodeKind, FileKind};
use crate::project::{CompileCommand, CompileMode, GencodeTarget, LinkSet, SetInput};

/// One translation unit: a source, a bare file, or one fatbin of an object or archive member.
///
/// Each is passed to the linker separately. Given whole files, the linker skips all but the first
/// fatbin of an object, and silently ignores damaged members.
pub(crate) struct InputModule {
    pub file: Arc<CodeFile>,
    pub input: Arc<SetInput>,
    /// The name for messages: the file's path, or `lib.a(member.o)`.
    pub label: String,
    /// The candidate entries for the link. A source has none.
    pub candidates: Vec<CandidateEntry>,
    /// The indices of its non-relocatable entries, which no linker uses.
    pub(super) non_relocatable: Vec<usize>,
    pub pick: EntryChoice,
    /// A source's compile command, with all layers of options applied.
    pub command: Option<CompileCommand>,
    /// The kind of code and the architecture that a source is compiled to.
    pub compile_target: Option<GencodeTarget>,
    /// What `pick` becomes once this source is compiled, if the build makes no code of it that its
    /// device link can use. It is then compiled only for its symbols.
    pub(super) pick_of_object: Option<EntryChoice>,
    /// This is set if nvlink skips the module, because it has no code for the target.
    pub misfit: Option<ArchMisfit>,
    /// This is set if the module holds only Tile code, which no linker takes.
    pub tile_kernels: Option<Vec<String>>,
}

/// What a link loses with a module that has no code for its architecture.
pub(crate) struct ArchMisfit {
    /// The symbols that other modules need from it.
    pub needed: Vec<String>,
    pub has_kernel: bool,
    /// Whether the link cannot do without it.
    pub is_fatal: bool,
}

impl InputModule {
    pub fn is_source(&self) -> bool {
        self.pick == EntryChoice::Source
    }

    pub(super) fn lacks_target(&self) -> bool {
        *self.pick_of_object.as_ref().unwrap_or(&self.pick) == EntryChoice::Incompatible
    }

    /// Returns the member of the file that contains the module, or `None` for a source.
    pub fn member(&self) -> Option<&FileMember> {
        Some(self.file.entry(self.candidates.first()?.entry).member)
    }

    /// Returns the indices of the entries that go into the link.
    pub fn picked(&self) -> &[usize] {
        match &self.pick {
            EntryChoice::Entries(entries) => entries,
            _ => &[],
        }
    }

    pub fn picked_entry(&self) -> Option<EntryRef<'_>> {
        Some(self.file.entry(*self.picked().first()?))
    }

    /// Reads the PTX that is in the same fatbin as the picked entry.
    pub fn sibling_ptx(&self) -> Option<String> {
        let arch = self.picked_entry().map(|entry| entry.arch);
        let candidates = self.candidates.iter().copied();
        let sibling = choose(candidates, EntryPurpose::Show(CodeKind::Ptx, arch))?;
        self.file.entry(sibling.entry).text().ok()
    }

    pub fn picked_kind(&self) -> Option<CodeKind> {
        let of_entry = || Some(self.picked_entry()?.kind);
        self.compile_target.map(|form| form.kind).or_else(of_entry)
    }

    pub fn has_lto_ir(&self) -> bool {
        if let Some(command) = &self.command {
            return !command.is_from_build() || command.mode == CompileMode::Lto;
        }
        let mut lto_ir = self.candidates.iter().filter(|c| c.kind == CodeKind::LtoIr);
        lto_ir.any(|candidate| !self.non_relocatable.contains(&candidate.entry))
    }

    /// `is_as_built` limits a source to the code that its build makes.
    pub(super) fn choose_code(&mut self, arch: Arch, lto: bool, is_as_built: bool) {
        match &self.command {
            None => self.pick = pick::pick(&self.candidates, &self.non_relocatable, arch, lto),
            Some(command)
                if command.mode == CompileMode::WholeProgram && command.recorded().is_none() =>
            {
                self.pick = EntryChoice::NotRelocatable
            }
            Some(command) => {
                let unusable = pick::unusable_object(command, arch, lto).filter(|_| is_as_built);
                let own_arch = command.targets.architectures().pop();
                self.compile_target = Some(match own_arch.filter(|_| unusable.is_some()) {
                    Some(own) => pick::compile_target_for(command, own, true),
                    None => pick::compile_target_for(command, arch, lto),
                });
                self.pick_of_object = unusable;
            }
        }
    }
}

pub(super) fn modules_of(
    input: &Arc<SetInput>,
    file: &Arc<CodeFile>,
    set: &LinkSet,
) -> Vec<InputModule> {
    // For a recorded ptxas run, the PTX is the source.
    let recorded = input
        .command
        .as_ref()
        .and_then(|command| command.recorded());
    let is_source = file.kind == FileKind::Source || recorded.is_some();
    let module = |label, entries: Range<usize>, pick| InputModule {
        file: Arc::clone(file),
        input: Arc::clone(input),
        label,
        candidates: file
            .entries_in(entries.clone())
            .map(CandidateEntry::from)
            .collect(),
        non_relocatable: entries
            .filter(|&entry| file.entry(entry).is_non_relocatable())
            .collect(),
        pick,
        command: is_source.then(|| set.command_for(input)),
        compile_target: None,
        pick_of_object: None,
        misfit: None,
        tile_kernels: None,
    };
    if is_source {
        return vec![module(
            file.path.display().to_string(),
            0..0,
            EntryChoice::Source,
        )];
    }
    // A library's non-relocatable code was linked from its relocatable code, if it has any.
    let mut roles = file.fatbins.iter().map(|bundle| bundle.section_kind());
    let only_relocatable =
        file.kind.is_end_product() && roles.any(|r| r == Some(FatbinSectionKind::Relocatable));
    let mut modules = Vec::new();
    for bundle in &file.fatbins {
        let is_derived =
            only_relocatable && bundle.section_kind() != Some(FatbinSectionKind::Relocatable);
        if !is_derived && !bundle.entries.is_empty() {
            let label = file.label_of(&file.members[bundle.member]);
            let mut module = module(label, bundle.entries.clone(), EntryChoice::Incompatible);
            if !file.kind.is_end_product() && !bundle.is_relocatable() {
                module.tile_kernels = file.tile_kernels(bundle);
            }
            modules.push(module);
        }
    }
    modules
}
