//! What a file holds: members, which hold bundles, which hold entries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Cause, Fault, Stamp};
use crate::format::cubin::{self, Cubin};
use crate::format::fatbin::Entry;
use crate::format::host::Role;
use crate::format::{FormatError, Region, ptx};
use crate::model::{CodeKind, FileKind, Symbols, text};

pub(crate) struct CodeFile {
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
    /// An archive's members. Any other file has one, without a name.
    pub members: Vec<Member>,
    pub bundles: Vec<Bundle>,
    /// In file order.
    pub entries: Vec<Entry>,
    /// Damage that left the rest readable.
    pub faults: Vec<Fault>,
    /// Every file that was read for this one, as it was then: itself, and a thin archive's members.
    pub stamps: Vec<(PathBuf, Stamp)>,
}

pub(crate) struct Member {
    pub name: Option<String>,
    /// `None` for a member that is nothing we know.
    pub kind: Option<FileKind>,
    pub region: Region,
    /// Indices into the file's `entries`.
    pub entries: Range<usize>,
}

/// One module in all the forms that it was built in: a fatbin container, or a bare file.
pub(crate) struct Bundle {
    pub member: usize,
    /// The host section that holds it, and what that section is for.
    pub section: Option<(Arc<str>, Role)>,
    pub entries: Range<usize>,
}

impl Bundle {
    pub fn role(&self) -> Option<Role> {
        self.section.as_ref().map(|(_, role)| *role)
    }
}

impl CodeFile {
    pub fn entry(&self, index: usize) -> EntryRef<'_> {
        let after = self.bundles.partition_point(|b| b.entries.end <= index);
        let bundle = &self.bundles[after];
        EntryRef {
            file: self,
            member: &self.members[bundle.member],
            bundle,
            entry: &self.entries[index],
            index,
        }
    }

    pub fn entries_in(&self, indices: Range<usize>) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        indices.map(|index| self.entry(index))
    }

    /// The file, or `lib.a(member.o)`.
    pub fn label_of(&self, member: &Member) -> String {
        member_label(&self.path, member.name.as_deref())
    }

    /// The text of a source or a PTX file.
    pub fn text(&self) -> Result<String, Fault> {
        let bytes = self.members.first().map(|member| member.region.read_all());
        let bytes = bytes.transpose().map_err(|error| Fault {
            path: self.path.clone(),
            member: None,
            offset: None,
            cause: error.into(),
        })?;
        Ok(text::decode(&bytes.unwrap_or_default()))
    }
}

pub(super) fn member_label(path: &Path, member: Option<&str>) -> String {
    match member {
        Some(member) => format!("{}({member})", path.display()),
        None => path.display().to_string(),
    }
}

/// An entry together with where it sits, which is all that reading it takes.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a> {
    pub file: &'a CodeFile,
    pub member: &'a Member,
    pub bundle: &'a Bundle,
    pub entry: &'a Entry,
    pub index: usize,
}

impl std::ops::Deref for EntryRef<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        self.entry
    }
}

impl<'a> EntryRef<'a> {
    /// Where its header starts in the file that stores it.
    pub fn offset(&self) -> u64 {
        self.member.region.start() + self.entry.extent.start
    }

    pub fn section(&self) -> Option<&'a str> {
        self.bundle.section.as_ref().map(|(name, _)| &**name)
    }

    /// Whether it is meant for the device linker, rather than final. A cubin outside the usual
    /// sections has to be looked into. Bare PTX serves as either, and gives `None`.
    pub fn is_relocatable(&self) -> Option<bool> {
        match (self.kind, self.bundle.role()) {
            (_, Some(Role::Relocatable)) => Some(true),
            (CodeKind::Sass | CodeKind::Ptx, Some(Role::Final)) => Some(false),
            (CodeKind::Sass, _) if self.relocatable.is_none() => {
                let head = self.unpack_start(&self.member.region, cubin::HEADER_SIZE);
                cubin::is_relocatable(&head.ok()?)
            }
            _ => self.relocatable,
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Fault> {
        self.unpack(&self.member.region)
            .map_err(|error| self.fault(error))
    }

    pub fn text(&self) -> Result<String, Fault> {
        Ok(text::decode(&self.bytes()?))
    }

    /// The entry in a fatbin of its own, if it came from one and has its own header.
    pub fn as_fatbin(&self) -> Result<Option<Vec<u8>>, Fault> {
        self.wrap(&self.member.region)
            .map_err(|error| self.fault(error))
    }

    /// Empty for opaque kinds.
    pub fn symbols(&self) -> Result<Symbols, Fault> {
        match self.kind {
            CodeKind::Sass => Cubin::parse(&self.bytes()?)
                .and_then(|cubin| cubin.symbols())
                .map_err(|error| self.fault(error)),
            CodeKind::Ptx => Ok(ptx::symbols(&self.text()?)),
            _ => Ok(Symbols::default()),
        }
    }

    pub fn fault(&self, error: FormatError) -> Fault {
        let is_whole_member = self.extent == (0..self.member.region.len());
        Fault {
            path: self.file.path.clone(),
            member: self.member.name.clone(),
            offset: (!is_whole_member).then(|| self.offset()),
            cause: Cause::Format(error),
        }
    }
}
