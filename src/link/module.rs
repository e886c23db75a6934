//! Splits the inputs of a link set into modules, and lists the entries that each can contribute.

use std::ops::Range;
use std::sync::Arc;

use super::{Pick, pick};
use crate::format::host::SectionKind;
use crate::inspect::{Candidate, CodeFile, EntryRef, Member, Purpose, choose};
use crate::model::{Arch, CodeKind, FileKind};
use crate::project::{CompileCommand, LinkSet, Mode, SetInput, Target};

/// One translation unit: a source, a bare file, or one fatbin of an object or archive member.
///
/// Each is passed to the linker separately. Given whole files, the linker skips all but the first
/// fatbin of an object, and silently ignores damaged members.
pub(crate) struct Module {
    pub file: Arc<CodeFile>,
    pub input: Arc<SetInput>,
    /// The name for messages: the file's path, or `lib.a(member.o)`.
    pub label: String,
    /// The candidate entries for the link. A source has none.
    pub offers: Vec<Candidate>,
    /// The indices of its non-relocatable entries, which no linker uses.
    pub(super) non_relocatable: Vec<usize>,
    pub pick: Pick,
    /// A source's compile command, with all layers of options applied.
    pub command: Option<CompileCommand>,
    /// The kind of code and the architecture that a source is compiled to.
    pub form: Option<Target>,
}

impl Module {
    pub fn is_source(&self) -> bool {
        self.pick == Pick::Source
    }

    /// Returns the member of the file that contains the module, or `None` for a source.
    pub fn member(&self) -> Option<&Member> {
        Some(self.file.entry(self.offers.first()?.entry).member)
    }

    /// Returns the indices of the entries that go into the link.
    pub fn picked(&self) -> &[usize] {
        match &self.pick {
            Pick::Entries(entries) => entries,
            _ => &[],
        }
    }

    pub fn picked_entry(&self) -> Option<EntryRef<'_>> {
        Some(self.file.entry(*self.picked().first()?))
    }

    /// Reads the PTX that is in the same fatbin as the picked entry.
    pub fn sibling_ptx(&self) -> Option<String> {
        let arch = self.picked_entry().map(|entry| entry.arch);
        let candidates = self.offers.iter().copied();
        let sibling = choose(candidates, Purpose::Show(CodeKind::Ptx, arch))?;
        self.file.entry(sibling.entry).text().ok()
    }

    pub fn picked_kind(&self) -> Option<CodeKind> {
        let of_entry = || Some(self.picked_entry()?.kind);
        self.form.map(|form| form.kind).or_else(of_entry)
    }

    pub fn has_lto_ir(&self) -> bool {
        if let Some(command) = &self.command {
            return !command.is_from_build() || command.mode == Mode::Lto;
        }
        let mut lto_ir = self.offers.iter().filter(|c| c.kind == CodeKind::LtoIr);
        lto_ir.any(|candidate| !self.non_relocatable.contains(&candidate.entry))
    }

    pub(super) fn choose_code(&mut self, arch: Arch, lto: bool) {
        match &self.command {
            None => self.pick = pick::pick(&self.offers, &self.non_relocatable, arch, lto),
            Some(command) if command.mode == Mode::WholeProgram && command.recorded().is_none() => {
                self.pick = Pick::NotRelocatable
            }
            Some(command) => self.form = Some(pick::compile_target_for(command, arch, lto)),
        }
    }
}

pub(super) fn modules_of(
    input: &Arc<SetInput>,
    file: &Arc<CodeFile>,
    set: &LinkSet,
) -> Vec<Module> {
    // For a recorded ptxas run, the PTX is the source.
    let recorded = input
        .command
        .as_ref()
        .and_then(|command| command.recorded());
    let is_source = file.kind == FileKind::Source || recorded.is_some();
    let module = |label, entries: Range<usize>, pick| Module {
        file: Arc::clone(file),
        input: Arc::clone(input),
        label,
        offers: file
            .entries_in(entries.clone())
            .map(Candidate::from)
            .collect(),
        non_relocatable: entries
            .filter(|&entry| file.entry(entry).is_final())
            .collect(),
        pick,
        command: is_source.then(|| set.command_for(input)),
        form: None,
    };
    if is_source {
        return vec![module(file.path.display().to_string(), 0..0, Pick::Source)];
    }
    // A library's non-relocatable code was linked from its relocatable code, if it has any.
    let mut roles = file.bundles.iter().map(|bundle| bundle.role());
    let only_relocatable =
        file.kind.is_finished() && roles.any(|r| r == Some(SectionKind::Relocatable));
    let mut modules = Vec::new();
    for bundle in &file.bundles {
        let is_derived = only_relocatable && bundle.role() != Some(SectionKind::Relocatable);
        if !is_derived && !bundle.entries.is_empty() {
            let label = file.label_of(&file.members[bundle.member]);
            modules.push(module(label, bundle.entries.clone(), Pick::NoFit));
        }
    }
    modules
}
