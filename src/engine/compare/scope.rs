//! Which entries of two files are compared.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::format::data::Digest;
use crate::inspect::{CodeFile, EntryRef};
use crate::model::{Arch, Code, CodeKind, Diagnostic, Severity, text};

/// Turning a larger module into PTX can take minutes and gigabytes.
const LARGEST_LTO_IR: u64 = 4 << 20;
const KINDS: [CodeKind; 3] = [CodeKind::Ptx, CodeKind::Sass, CodeKind::LtoIr];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wish {
    pub arch: Option<Arch>,
    /// With `Ptx`, also what nvJitLink makes of LTO-IR.
    pub kind: Option<CodeKind>,
}

pub(crate) type Form = (CodeKind, Arch);

pub(crate) struct Scope {
    /// What is compared of the old file and of the new one. They differ only if they share nothing.
    pub forms: [BTreeSet<Form>; 2],
    /// What only the one or the other has.
    pub unshared: [Vec<Form>; 2],
    /// Whether both are made of named members.
    pub has_members: bool,
    /// On what was left out.
    pub notes: Vec<Diagnostic>,
    pub has_unread_changes: bool,
}

/// What a file holds, as far as the scope depends on it.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub path: PathBuf,
    pub forms: BTreeSet<Form>,
    pub has_members: bool,
    /// Of the entries that cannot be looked into.
    pub opaque: BTreeSet<Digest>,
}

impl Contents {
    pub fn of(file: &CodeFile, wish: Wish) -> Self {
        let is_opaque = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                entry.size() > LARGEST_LTO_IR && readable_twins(*entry).next().is_none()
            }
            kind => !KINDS.contains(&kind),
        };
        let named =
            shipped(file).filter(|entry| wish.arch.is_none_or(|named| named.selects(entry.arch)));
        Self {
            path: file.path.clone(),
            forms: shipped(file)
                .map(|entry| (entry.kind, entry.arch))
                .collect(),
            has_members: file.members.iter().any(|member| member.name.is_some()),
            opaque: named
                .filter(is_opaque)
                .map(|entry| entry.stored_digest().unwrap_or_default().shortened())
                .collect(),
        }
    }
}

impl Scope {
    pub(super) fn between(contents: [&Contents; 2], wish: Wish) -> Result<Self, Diagnostic> {
        let has_members = contents.iter().all(|side| side.has_members);
        let Some(mut scope) =
            Self::of_forms(contents.map(|side| side.forms.clone()), wish, has_members)
        else {
            let [old, new] = contents.map(|side| side.path.display());
            let message = format!("{old} and {new} have no such code in common");
            return Err(Diagnostic::error(Code::NoMatch, message)
                .help("`fatscope list` shows what each holds"));
        };
        // Entries that cannot be looked into are owned up to, unless both have the very same.
        if let count @ 1.. = contents[0]
            .opaque
            .symmetric_difference(&contents[1].opaque)
            .count()
        {
            let message = format!(
                "the files differ in {} (Tile IR or large LTO-IR), which cannot be looked into",
                text::count(count, "opaque entry")
            );
            scope
                .notes
                .push(Diagnostic::warning(Code::OpaqueEntries, message));
            scope.has_unread_changes = true;
        }
        Ok(scope)
    }

    fn of_forms(mut held: [BTreeSet<Form>; 2], wish: Wish, has_members: bool) -> Option<Self> {
        let is_wanted = |kind| {
            KINDS.contains(&kind)
                && wish
                    .kind
                    .is_none_or(|wanted| (wanted == CodeKind::Sass) == (kind == CodeKind::Sass))
        };
        for forms in &mut held {
            forms.retain(|&(kind, arch)| {
                is_wanted(kind) && wish.arch.is_none_or(|named| named.selects(arch))
            });
        }
        let mut notes = Vec::new();
        // An exact architecture wins.
        if let Some(named) = wish
            .arch
            .filter(|&named| held[0].intersection(&held[1]).any(|form| form.1 == named))
        {
            let others = BTreeSet::from_iter(
                held.iter()
                    .flatten()
                    .map(|form| form.1)
                    .filter(|&arch| arch != named),
            );
            notes.extend(others.iter().map(|other| {
                let message =
                    format!("the code for {other} is not compared; --arch {other} compares it");
                Diagnostic::new(Severity::Note, Code::NotCompared, message)
            }));
            held.iter_mut()
                .for_each(|forms| forms.retain(|form| form.1 == named));
        }
        let shared = &held[0] & &held[1];
        let forms = match shared.is_empty() {
            false => [shared.clone(), shared],
            true => KINDS.into_iter().find_map(|kind| {
                let [old, new] = held
                    .each_ref()
                    .map(|forms| forms.iter().rfind(|form| form.0 == kind));
                Some([[*old?].into(), [*new?].into()])
            })?,
        };
        let unshared = [0, 1].map(|side| held[side].difference(&forms[side]).copied().collect());
        Some(Self {
            forms,
            unshared,
            has_members,
            notes,
            has_unread_changes: false,
        })
    }

    /// Also the SASS beside PTX, which has its figures.
    pub(super) fn entries(&self, side: usize, file: &CodeFile) -> Vec<usize> {
        let is_compared = |entry: &EntryRef| self.forms[side].contains(&(entry.kind, entry.arch));
        let is_read = |entry: &EntryRef| match entry.kind {
            CodeKind::LtoIr => {
                is_compared(entry)
                    && entry.size() <= LARGEST_LTO_IR
                    && !readable_twins(*entry).any(|twin| is_compared(&twin))
            }
            CodeKind::Sass => {
                is_compared(entry) || self.forms[side].contains(&(CodeKind::Ptx, entry.arch))
            }
            _ => is_compared(entry),
        };
        shipped(file)
            .filter(is_read)
            .map(|entry| entry.index)
            .collect()
    }
}

fn shipped(file: &CodeFile) -> impl Iterator<Item = EntryRef<'_>> {
    file.all_entries().filter(|entry| !entry.is_spare_copy())
}

/// The same code as PTX or SASS, in its fatbin.
fn readable_twins(entry: EntryRef<'_>) -> impl Iterator<Item = EntryRef<'_>> {
    let siblings = entry.file.entries_in(entry.bundle.entries.clone());
    siblings.filter(move |other| {
        other.arch == entry.arch && matches!(other.kind, CodeKind::Sass | CodeKind::Ptx)
    })
}
