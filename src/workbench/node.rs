//! Identifiers for an open file and for its parts.

use std::ops::Range;
use std::path::PathBuf;

use crate::inspect::{CodeFile, FileMember};

/// The identifier of an open file, which stays the same when the list is reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InputNode {
    pub file: FileId,
    pub part: FilePart,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FilePart {
    Whole,
    Member(usize),
    Entry(usize),
    Header(PathBuf),
}

impl FilePart {
    /// Returns the entries of this part. The range is empty if the file no longer has the part.
    pub fn entries(&self, file: &CodeFile) -> Range<usize> {
        match *self {
            Self::Whole => 0..file.entries.len(),
            Self::Entry(index) if index < file.entries.len() => index..index + 1,
            _ => self.member(file).map_or(0..0, |m| m.entries.clone()),
        }
    }

    pub fn member<'a>(&self, file: &'a CodeFile) -> Option<&'a FileMember> {
        match *self {
            Self::Member(index) => file.members.get(index),
            _ => None,
        }
    }
}

impl InputNode {
    pub fn new(file: FileId, part: FilePart) -> Self {
        Self { file, part }
    }

    pub fn whole(file: FileId) -> Self {
        Self::new(file, FilePart::Whole)
    }
}
