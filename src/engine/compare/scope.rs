//! Selects the entries of two files to compare.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::format::data::Digest;
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, Severity, text};

/// Converting larger LTO-IR to PTX can take minutes and gigabytes.
const MAX_LTO_IR_SIZE: u64 = 4 << 20;
pub(super) const KINDS: [CodeKind; 3] = [CodeKind::Ptx, CodeKind::Sass, CodeKind::LtoIr];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DiffFilter {
    pub arch: Option<Arch>,
    /// `Ptx` also selects LTO-IR, which nvJitLink converts to PTX.
    pub kind: Option<CodeKind>,
}

impl DiffFilter {
    fn selects(self, arch: Arch) -> bool {
        self.arch.is_none_or(|named| named.selects(arch))
    }
}

pub(crate) type CodeForm = (CodeKind, Arch);

pub(crate) struct DiffScope {
    /// The forms to compare in the old and the new file. They differ only if the files share none.
    pub forms: [BTreeSet<CodeForm>; 2],
    /// The forms that only the old file has, and those that only the new file has.
    pub unshared: [Vec<CodeForm>; 2],
    /// Whether both files consist of named members.
    pub has_members: bool,
    /// Diagnostics about the code that was left out.
    pub notes: Vec<Diagnostic>,
    /// Whether the files differ in opaque entries.
    pub has_opaque_changes: bool,
}

/// The facts about a file that determine the scope.
#[derive(Clone, Default)]
pub(super) struct FileContents {
    pub path: PathBuf,
    pub forms: BTreeSet<CodeForm>,
    pub has_members: bool,
    /// The digests of the entries that cannot be inspected.
    pub opaque: BTreeSet<Digest>,
}

impl FileContents {
    pub fn of(file: &CodeFile, filter: DiffFilter) -> Self {
        let is_opaque = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                entry.size() > MAX_LTO_IR_SIZE && readable_twins(*entry).next().is_none()
            }
            kind => !KINDS.contains(&kind),
        };
        let forms = primary_entries(file).map(|entry| (entry.kind, entry.arch));
        let opaque =
            primary_entries(file).filter(|entry| filter.selects(entry.arch) && is_opaque(entry));
        let digests = opaque.map(|entry| entry.stored_digest().unwrap_or_default().shortened());
        Self {
            path: file.path.clone(),
            forms: forms.collect(),
            has_members: file.members.iter().any(|member| member.name.is_some()),
            opaque: digests.collect(),
        }
    }
}

impl DiffScope {
    pub(super) fn between(
        contents: [&FileContents; 2],
        filter: DiffFilter,
    ) -> Result<Self, Diagnostic> {
        let Some(mut scope) = Self::of_forms(contents, filter) else {
            let [old, new] = contents.map(|side| side.path.display());
            let message = format!("{old} and {new} have no matching code in common");
            return Err(Diagnostic::error(DiagnosticCode::NoMatch, message)
                .help("`fatscope list` shows what each file contains"));
        };
        // Opaque entries are reported, unless they are identical in both files.
        let [old, new] = contents;
        if let count @ 1.. = old.opaque.symmetric_difference(&new.opaque).count() {
            let message = format!(
                "the files differ in {} (Tile IR or large LTO-IR), which cannot be inspected",
                text::count(count, "opaque entry")
            );
            let warning = Diagnostic::warning(DiagnosticCode::OpaqueEntries, message);
            scope.notes.push(warning);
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
        let mut notes = Vec::new();
        // If both files have exactly the named architecture, only that one is compared.
        let mut common = available[0].intersection(&available[1]);
        if let Some(named) = filter.arch
            && common.any(|form| form.1 == named)
        {
            let all: BTreeSet<_> = available.iter().flatten().map(|form| form.1).collect();
            for other in all.into_iter().filter(|&arch| arch != named) {
                let message =
                    format!("the code for {other} is not compared; --arch {other} compares it");
                notes.push(Diagnostic::new(
                    Severity::Note,
                    DiagnosticCode::NotCompared,
                    message,
                ));
            }
            for forms in &mut available {
                forms.retain(|form| form.1 == named);
            }
        }
        let shared = &available[0] & &available[1];
        let forms = match shared.is_empty() {
            false => [shared.clone(), shared],
            true => KINDS.into_iter().find_map(|kind| {
                let [old, new] =
                    [0, 1].map(|side| available[side].iter().rfind(|form| form.0 == kind));
                Some([[*old?].into(), [*new?].into()])
            })?,
        };
        let unshared =
            [0, 1].map(|side| available[side].difference(&forms[side]).copied().collect());
        Some(Self {
            forms,
            unshared,
            has_members: contents.iter().all(|side| side.has_members),
            notes,
            has_opaque_changes: false,
        })
    }

    /// Returns the entries to read. SASS next to compared PTX is included, as it has the metrics.
    pub(super) fn entries(&self, side: usize, file: &CodeFile) -> Vec<usize> {
        let is_compared = |entry: &EntryRef| self.forms[side].contains(&(entry.kind, entry.arch));
        let is_read = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                is_compared(entry)
                    && entry.size() <= MAX_LTO_IR_SIZE
                    && !readable_twins(*entry).any(|twin| is_compared(&twin))
            }
            CodeKind::Sass => {
                is_compared(entry) || self.forms[side].contains(&(CodeKind::Ptx, entry.arch))
            }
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
