//! Selects the entries of two files to compare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::format::data::Digest;
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, text};
use crate::toolkit::{ToolContext, tile_tools};

/// Converting larger LTO-IR to PTX can take minutes and gigabytes.
const MAX_LTO_IR_SIZE: u64 = 4 << 20;
pub(super) const KINDS: [CodeKind; 4] = [
    CodeKind::Ptx,
    CodeKind::Sass,
    CodeKind::LtoIr,
    CodeKind::TileIr,
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DiffFilter {
    pub arch: Option<Arch>,
    /// `Ptx` also selects LTO-IR, which nvJitLink converts to PTX, and Tile IR.
    pub kind: Option<CodeKind>,
    /// Whether to read the forms that only one file has too, as a rule about a metric needs.
    pub reads_unshared: bool,
}

impl DiffFilter {
    fn selects(self, arch: Arch) -> bool {
        self.arch.is_none_or(|named| named.selects(arch))
    }
}

pub(crate) type CodeForm = (CodeKind, Arch);

pub(crate) struct DiffScope {
    /// The forms to compare in the old and the new file.
    pub forms: [BTreeSet<CodeForm>; 2],
    /// The new form of each old one that is compared with another architecture: one with another
    /// suffix, or the newest if the files share none.
    pub(super) new_forms: BTreeMap<CodeForm, CodeForm>,
    reads_unshared: bool,
    /// The forms that only the old file has, and those that only the new file has.
    pub unshared: [Vec<CodeForm>; 2],
    /// Whether both files consist of named members.
    pub has_members: bool,
    /// Diagnostics about the code that was left out.
    pub notes: Vec<Diagnostic>,
    /// Whether the files differ in opaque entries.
    pub has_opaque_changes: bool,
    /// Whether the new file has any.
    pub(super) has_opaque_code: bool,
}

/// The facts about a file that determine the scope.
#[derive(Clone, Default)]
pub(super) struct FileContents {
    pub path: PathBuf,
    pub forms: BTreeSet<CodeForm>,
    pub has_members: bool,
    /// The digests of the entries that cannot be inspected.
    pub opaque: BTreeSet<Digest>,
    /// The digests of the Tile IR that can be read. They decide if the other side's cannot.
    pub tile_ir: BTreeSet<Digest>,
}

impl FileContents {
    pub fn of(file: &CodeFile, filter: DiffFilter, context: ToolContext) -> Self {
        let is_opaque = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                entry.size() > MAX_LTO_IR_SIZE && readable_twins(*entry).next().is_none()
            }
            kind => !KINDS.contains(&kind),
        };
        let forms = primary_entries(file).map(|entry| (entry.kind, entry.arch));
        let selected = || primary_entries(file).filter(|entry| filter.selects(entry.arch));
        let tile_ir = || selected().filter(|entry| entry.kind == CodeKind::TileIr);
        let digest = |entry: EntryRef| entry.stored_digest().unwrap_or_default().shortened();
        let mut contents = Self {
            path: file.path.clone(),
            forms: forms.collect(),
            has_members: file.members.iter().any(|member| member.name.is_some()),
            opaque: selected().filter(is_opaque).map(digest).collect(),
            tile_ir: tile_ir().map(digest).collect(),
        };
        let newest = tile_ir().filter_map(|entry| entry.version).max();
        if newest.is_some_and(|version| !tile_tools::can_disassemble(version, context)) {
            contents.make_tile_ir_opaque();
        }
        contents
    }

    fn make_tile_ir_opaque(&mut self) {
        self.opaque.append(&mut self.tile_ir);
        self.forms.retain(|form| form.0 != CodeKind::TileIr);
    }

    /// Makes the Tile IR opaque if that of `other` may be, as in a snapshot that was made without
    /// tileirdisasm.
    fn comparable_with(&self, other: &Self) -> Self {
        let mut contents = self.clone();
        if other.tile_ir.is_empty() && !other.opaque.is_subset(&self.opaque) {
            contents.make_tile_ir_opaque();
        }
        contents
    }
}

impl DiffScope {
    pub(super) fn between(
        contents: [&FileContents; 2],
        filter: DiffFilter,
    ) -> Result<Self, Diagnostic> {
        let [old, new] = contents;
        let contents = [&old.comparable_with(new), &new.comparable_with(old)];
        let Some(mut scope) = Self::of_forms(contents, filter) else {
            let [old, new] = contents.map(|side| side.path.display());
            let message = format!("{old} and {new} have no matching code in common");
            return Err(Diagnostic::error(DiagnosticCode::NoMatch, message)
                .help("`fatscope list` shows what each file contains"));
        };
        // Opaque entries are reported, unless they are identical in both files.
        let [old, new] = contents;
        if filter.kind == Some(CodeKind::Sass) {
            return Ok(scope);
        }
        scope.has_opaque_code = !new.opaque.is_empty();
        if let count @ 1.. = old.opaque.symmetric_difference(&new.opaque).count() {
            let message = format!(
                "the files differ in {} (Tile IR or large LTO-IR), which cannot be inspected",
                text::count(count, "opaque entry")
            );
            let warning = Diagnostic::warning(DiagnosticCode::OpaqueEntries, message);
            let help = "Tile IR is read if both sides have tileirdisasm: `fatscope setup --tile`";
            scope.notes.push(warning.help(help));
            scope.has_opaque_changes = true;
        }
        Ok(scope)
    }

    fn of_forms(contents: [&FileContents; 2], filter: DiffFilter) -> Option<Self> {
        let wants_sass = filter.kind.map(|kind| kind == CodeKind::Sass);
        let mut available = contents.map(|side| side.forms.clone());
        for forms in &mut available {
            forms.retain(|&(kind, arch)| {
                let is_wanted = wants_sass.is_none_or(|sass| sass == (kind == CodeKind::Sass));
                KINDS.contains(&kind) && is_wanted && filter.selects(arch)
            });
        }
        let shared = &available[0] & &available[1];
        let mut new_forms = BTreeMap::new();
        let mut only_new = &available[1] - &shared;
        for &old in available[0].difference(&shared) {
            let is_twin = |new: &&CodeForm| new.0 == old.0 && new.1.sm == old.1.sm;
            if let Some(&new) = only_new.iter().find(is_twin) {
                only_new.remove(&new);
                new_forms.insert(old, new);
            }
        }
        let is_all_opaque = contents
            .iter()
            .all(|it| it.forms.is_empty() && !it.opaque.is_empty());
        if shared.is_empty() && new_forms.is_empty() && !is_all_opaque {
            new_forms.extend([KINDS.into_iter().find_map(|kind| {
                let [old, new] =
                    [0, 1].map(|side| available[side].iter().rfind(|form| form.0 == kind));
                Some((*old?, *new?))
            })?]);
        }
        let mut forms = [shared.clone(), shared];
        forms[0].extend(new_forms.keys());
        forms[1].extend(new_forms.values());
        let unshared =
            [0, 1].map(|side| available[side].difference(&forms[side]).copied().collect());
        Some(Self {
            forms,
            unshared,
            has_members: contents.iter().all(|side| side.has_members),
            new_forms,
            reads_unshared: filter.reads_unshared,
            notes: Vec::new(),
            has_opaque_changes: false,
            has_opaque_code: false,
        })
    }

    /// Returns the form that an old one is compared with.
    pub(super) fn new_form(&self, old: CodeForm) -> CodeForm {
        self.new_forms.get(&old).copied().unwrap_or(old)
    }

    pub(super) fn is_read(&self, side: usize, form: CodeForm) -> bool {
        self.forms[side].contains(&form)
            || (self.reads_unshared && self.unshared[side].contains(&form))
    }

    /// Returns the old form of the same kind whose architecture is nearest to that of a new one.
    pub(super) fn nearest_old_form(&self, new: CodeForm) -> Option<CodeForm> {
        let old = self.forms[0].iter().chain(&self.unshared[0]);
        let same_kind = old.filter(|old| old.0 == new.0).copied();
        same_kind.min_by_key(|old| old.1.sm.abs_diff(new.1.sm))
    }

    /// Returns the entries to read. SASS next to compared PTX is included, as it has the metrics.
    pub(super) fn entries(&self, side: usize, file: &CodeFile) -> Vec<usize> {
        let is_compared = |entry: &EntryRef| self.is_read(side, (entry.kind, entry.arch));
        let is_read = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                is_compared(entry)
                    && entry.size() <= MAX_LTO_IR_SIZE
                    && !readable_twins(*entry).any(|twin| is_compared(&twin))
            }
            CodeKind::Sass => is_compared(entry) || self.is_read(side, (CodeKind::Ptx, entry.arch)),
            _ => is_compared(entry),
        };
        let entries = primary_entries(file).filter(is_read);
        entries.map(|entry| entry.index).collect()
    }
}

fn primary_entries(file: &CodeFile) -> impl Iterator<Item = EntryRef<'_>> {
    file.all_entries()
        .filter(|entry| !entry.is_relocatable_copy())
}

/// Returns the PTX and SASS entries for the same architecture in the entry's fatbin.
fn readable_twins(entry: EntryRef<'_>) -> impl Iterator<Item = EntryRef<'_>> {
    let siblings = entry.file.entries_in(entry.fatbin.entries.clone());
    siblings.filter(move |other| {
        other.arch == entry.arch && matches!(other.kind, CodeKind::Sass | CodeKind::Ptx)
    })
}
