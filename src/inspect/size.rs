//! Breaks down a file's size. Every byte belongs to exactly one piece, so any grouping adds up.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use super::index::FunctionIndex;
use super::{CodeFile, EntryRef, FileMember};
use crate::format::host::FatbinSectionKind;
use crate::format::share;
use crate::model::{Arch, CodeKind, FileKind};

/// A way to group pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SizeAxis {
    Arch,
    Kind,
    Member,
    Family,
    Function,
    Entry,
    Section,
}

impl SizeAxis {
    /// Drilling down uses the groupings in this order.
    pub const ALL: [Self; 7] = [
        Self::Arch,
        Self::Kind,
        Self::Member,
        Self::Family,
        Self::Function,
        Self::Entry,
        Self::Section,
    ];

    pub fn slug(self) -> &'static str {
        match self {
            Self::Arch => "arch",
            Self::Kind => "kind",
            Self::Member => "member",
            Self::Family => "family",
            Self::Function => "function",
            Self::Entry => "entry",
            Self::Section => "section",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SizePiece {
    member: Option<u32>,
    kind: PieceKind,
    /// An entry is packed as a whole, so a function's stored size is its share of that.
    pub stored: u64,
    pub unpacked: u64,
}

#[derive(Clone, Copy)]
enum PieceKind {
    /// This is a function or, without a name, the entry's symbols, constants and debug information.
    Code {
        entry: u32,
        name: Option<u32>,
    },
    /// These are the bytes of a host section that belong to no entry.
    Section(u32),
    Framing,
}

/// The value that all pieces of one group share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum GroupKey<'a> {
    Arch(Arch),
    Kind(CodeKind, bool),
    Member(u32),
    Text(&'a str),
    Function(u32),
    Entry(u32),
}

#[derive(Default)]
pub(crate) struct SizeGroup {
    pub label: String,
    pub stored: u64,
    pub unpacked: u64,
    /// The indices of the group's pieces.
    pub pieces: Vec<u32>,
}

const HOST: GroupKey = GroupKey::Text("(host code and data)");
const FRAMING: GroupKey = GroupKey::Text("(headers, tables, padding and other files)");
const ENTRY_METADATA: GroupKey = GroupKey::Text("(symbols, constants and debug data)");

impl SizePiece {
    /// Returns the index of the piece's entry, and the name id if the piece is a function.
    pub fn code(&self) -> Option<(usize, Option<u32>)> {
        match self.kind {
            PieceKind::Code { entry, name } => Some((entry as usize, name)),
            _ => None,
        }
    }

    fn key<'a>(
        &self,
        axis: SizeAxis,
        file: &'a CodeFile,
        index: &'a FunctionIndex,
    ) -> GroupKey<'a> {
        match (axis, self.kind, self.member) {
            (SizeAxis::Member, _, Some(member)) => GroupKey::Member(member),
            (_, PieceKind::Section(section), Some(member)) => {
                let section = &file.members[member as usize].sections[section as usize];
                match (axis, section.role()) {
                    (SizeAxis::Section, _) => GroupKey::Text(&section.name),
                    (_, FatbinSectionKind::Embedded) => HOST,
                    _ => FRAMING,
                }
            }
            (_, PieceKind::Code { entry, name }, _) => code_key(axis, file, entry, name, index),
            _ => FRAMING,
        }
    }
}

fn code_key<'a>(
    axis: SizeAxis,
    file: &'a CodeFile,
    entry: u32,
    name: Option<u32>,
    index: &'a FunctionIndex,
) -> GroupKey<'a> {
    let header = &file.entries[entry as usize];
    match (axis, name) {
        (SizeAxis::Arch, _) => GroupKey::Arch(header.arch),
        (SizeAxis::Kind, _) => GroupKey::Kind(
            header.kind,
            file.entry(entry as usize).is_relocatable_copy(),
        ),
        (SizeAxis::Section, _) => {
            GroupKey::Text(file.entry(entry as usize).section().unwrap_or("(none)"))
        }
        (SizeAxis::Entry | SizeAxis::Member, _) => GroupKey::Entry(entry),
        (SizeAxis::Family, Some(name)) => GroupKey::Text(index.name(name).family()),
        (SizeAxis::Function, Some(name)) => GroupKey::Function(name),
        (_, None) if header.kind == CodeKind::LtoIr => GroupKey::Text("(LTO-IR, opaque)"),
        (_, None) => ENTRY_METADATA,
    }
}

/// Returns the size of the file. For a thin archive, this includes the members that it points to.
pub(crate) fn total(file: &CodeFile) -> u64 {
    if file.kind != FileKind::ThinArchive {
        return file.size;
    }
    file.size + file.members.iter().map(|it| it.stored_size).sum::<u64>()
}

/// Splits the whole file into pieces, whose stored sizes add up to the file's total size.
pub(crate) fn pieces(file: &CodeFile, index: &FunctionIndex) -> Vec<SizePiece> {
    let mut pieces = Vec::new();
    for (number, member) in file.members.iter().enumerate() {
        let first = pieces.len();
        add_member(file, index, member, &mut |kind, stored, unpacked| {
            let stored = share(member.stored_size, stored, member.region.len());
            pieces.push(SizePiece {
                member: Some(number as u32),
                kind,
                stored,
                unpacked,
            });
        });
        add_remainder(&mut pieces, first, Some(number as u32), member.stored_size);
    }
    add_remainder(&mut pieces, 0, None, total(file));
    pieces
}

/// Returns the indices of the pieces that belong to these entries, or to this member.
pub(crate) fn select(
    pieces: &[SizePiece],
    entries: Option<Range<usize>>,
    member: Option<usize>,
) -> Vec<u32> {
    let mut selected = Vec::new();
    for (index, piece) in (0..).zip(pieces) {
        let entry = piece.code().map(|(entry, _)| entry);
        let is_in = |range: &Range<usize>| entry.is_some_and(|entry| range.contains(&entry));
        if entries.as_ref().is_none_or(is_in)
            && member.is_none_or(|member| piece.member == Some(member as u32))
        {
            selected.push(index);
        }
    }
    selected
}

/// Adds a piece for the part of `whole` that the pieces from `first` on do not cover.
fn add_remainder(pieces: &mut Vec<SizePiece>, first: usize, member: Option<u32>, whole: u64) {
    let rest = whole.saturating_sub(pieces[first..].iter().map(|piece| piece.stored).sum());
    if rest > 0 {
        pieces.push(SizePiece {
            member,
            kind: PieceKind::Framing,
            stored: rest,
            unpacked: rest,
        });
    }
}

fn add_member(
    file: &CodeFile,
    index: &FunctionIndex,
    member: &FileMember,
    add: &mut dyn FnMut(PieceKind, u64, u64),
) {
    let extents = member.sections.iter().map(|section| &section.extent);
    let mut left_in_section: Vec<u64> = extents.map(|it| it.end - it.start).collect();
    for entry in file.entries_in(member.entries.clone()) {
        add_entry(entry, index, add);
        let sections = &member.sections;
        let after = sections.partition_point(|section| section.extent.start <= entry.extent.start);
        if let Some(left) = left_in_section[..after].last_mut() {
            *left = left.saturating_sub(entry.packed_size());
        }
    }
    for (section, left) in (0..).zip(left_in_section).filter(|&(_, left)| left > 0) {
        add(PieceKind::Section(section), left, left);
    }
}

fn add_entry(entry: EntryRef, index: &FunctionIndex, add: &mut dyn FnMut(PieceKind, u64, u64)) {
    let code = |name| PieceKind::Code {
        entry: entry.index as u32,
        name,
    };
    let mut stored_left = entry.packed_size();
    let mut unpacked_left = entry.size();
    for row in index.rows_in(entry.index..entry.index + 1) {
        let unpacked = u64::from(row.bytes).min(unpacked_left);
        let stored = share(stored_left, unpacked, unpacked_left);
        stored_left -= stored;
        unpacked_left -= unpacked;
        add(code(Some(row.name)), stored, unpacked);
    }
    add(code(None), stored_left, unpacked_left);
}

/// Groups the chosen pieces, the largest group first.
pub(crate) fn group(
    file: &CodeFile,
    index: &FunctionIndex,
    pieces: &[SizePiece],
    chosen: &[u32],
    axis: SizeAxis,
) -> Vec<SizeGroup> {
    let mut groups: HashMap<GroupKey, SizeGroup> = HashMap::new();
    for &number in chosen {
        let piece = &pieces[number as usize];
        let group = groups.entry(piece.key(axis, file, index)).or_default();
        group.stored += piece.stored;
        group.unpacked += piece.unpacked;
        group.pieces.push(number);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|(key, group)| (Reverse((group.stored, group.unpacked)), *key));
    let labelled = groups.into_iter().map(|(key, group)| SizeGroup {
        label: label(key, file, index),
        ..group
    });
    labelled.collect()
}

fn label(key: GroupKey, file: &CodeFile, index: &FunctionIndex) -> String {
    match key {
        GroupKey::Arch(arch) => arch.to_string(),
        GroupKey::Kind(kind, false) => kind.to_string(),
        GroupKey::Kind(kind, true) => format!("{kind}, relocatable copies"),
        GroupKey::Member(member) => {
            let name = file.members[member as usize].name.clone();
            name.unwrap_or_else(|| file.path.display().to_string())
        }
        GroupKey::Text(text) => text.to_owned(),
        GroupKey::Function(name) => index.name(name).demangled().to_owned(),
        GroupKey::Entry(entry) => {
            let functions = index.label_of(entry as usize);
            let functions = functions.map(|label| format!(": {label}"));
            file.entry(entry as usize).label() + &functions.unwrap_or_default()
        }
    }
}
