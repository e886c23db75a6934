//! What a file holds: members, which hold bundles, which hold entries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fault::member_label;
use super::{Cause, Fault};
use crate::format::cubin;
use crate::format::data::Digest;
use crate::format::fatbin::Entry;
use crate::format::host::HostSymbol;
use crate::format::host::{HostElf, Section, SectionKind};
use crate::format::search;
use crate::format::{FormatError, Region, Unpacker};
use crate::model::{CodeKind, FileKind, text};
use crate::store::Stamp;

pub(crate) struct CodeFile {
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
    /// An archive's members. Any other file has one, without a name.
    pub members: Vec<Member>,
    pub bundles: Vec<Fatbin>,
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
    /// The bytes that it takes in a wheel, where it is compressed; else the size of `region`.
    pub stored_size: u64,
    /// A host file's sections.
    pub sections: Vec<Section>,
    /// Indices into the file's `entries`.
    pub entries: Range<usize>,
}

/// One module in all the forms that it was built in: a fatbin container, or a bare file.
pub(crate) struct Fatbin {
    pub member: usize,
    /// The host section that holds it, and what that section is for.
    pub section: Option<(Arc<str>, SectionKind)>,
    pub entries: Range<usize>,
}

impl Member {
    /// Empty unless it is an ELF file.
    pub fn host_symbols(&self) -> Vec<HostSymbol> {
        let elf = HostElf::parse(&self.region)
            .ok()
            .filter(|_| !self.sections.is_empty());
        elf.and_then(|elf| elf.symbols().ok()).unwrap_or_default()
    }

    pub fn has_clang_offload(&self) -> bool {
        self.sections.iter().any(Section::is_clang_offload)
    }

    /// Whether this name stands in its offloaded code. Cubins and bitcode both spell theirs out.
    pub fn offloads(&self, name: &str) -> bool {
        let mut sections = self
            .sections
            .iter()
            .filter(|section| section.is_clang_offload());
        sections.any(|section| {
            search::find_all(&self.region, section.extent.clone(), name.as_bytes())
                .next()
                .is_some()
        })
    }
}

impl Fatbin {
    pub fn role(&self) -> Option<SectionKind> {
        self.section.as_ref().map(|(_, role)| *role)
    }
}

impl CodeFile {
    pub(super) fn empty(path: &Path, kind: FileKind) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            size: 0,
            members: Vec::new(),
            bundles: Vec::new(),
            entries: Vec::new(),
            faults: Vec::new(),
            stamps: Vec::new(),
        }
    }

    /// Text that is known to be a source, whatever it looks like.
    pub fn source(name: &Path, text: Vec<u8>) -> Self {
        let mut file = Self::empty(name, FileKind::Source);
        file.size = text.len() as u64;
        file.members.push(Member {
            name: None,
            kind: Some(FileKind::Source),
            stored_size: file.size,
            region: Region::from_bytes(text),
            sections: Vec::new(),
            entries: 0..0,
        });
        file
    }

    /// A source, with the entries of the files that were compiled from it.
    pub fn compiled_from(source: &Self, parts: Vec<Self>) -> Self {
        let stamps = source.stamps.clone();
        Self {
            stamps,
            ..Self::of_parts(&source.path, FileKind::Source, parts)
        }
    }

    /// Several files as if they were the members of one archive. One file stays as it is.
    pub fn joined(mut files: Vec<Self>) -> Option<Self> {
        if files.len() < 2 {
            return files.pop();
        }
        let label = text::list(files.iter().map(|file| file.path.display()), 3);
        for file in &mut files {
            let name = PathBuf::from(file.path.file_name().unwrap_or_default());
            file.members
                .iter_mut()
                .for_each(|member| member.name = Some(member_label(&name, member.name.as_deref())));
        }
        Some(Self::of_parts(label.as_ref(), FileKind::Archive, files))
    }

    /// Files as the members of an archive that does not exist, under these names.
    pub fn of_members(path: &Path, files: Vec<(String, Self)>) -> Self {
        let renamed = files.into_iter().map(|(name, mut file)| {
            file.members
                .iter_mut()
                .for_each(|member| member.name = Some(name.clone()));
            file
        });
        Self::of_parts(path, FileKind::Archive, renamed.collect())
    }

    fn of_parts(path: &Path, kind: FileKind, parts: Vec<Self>) -> Self {
        let mut file = Self::empty(path, kind);
        for part in parts {
            let (members, entries) = (file.members.len(), file.entries.len());
            let shifted = |range: &Range<usize>| range.start + entries..range.end + entries;
            file.bundles
                .extend(part.bundles.into_iter().map(|bundle| Fatbin {
                    member: bundle.member + members,
                    entries: shifted(&bundle.entries),
                    ..bundle
                }));
            file.members
                .extend(part.members.into_iter().map(|member| Member {
                    entries: shifted(&member.entries),
                    ..member
                }));
            file.entries.extend(part.entries);
            file.faults.extend(part.faults);
            file.size += part.size;
        }
        file
    }

    /// Whether it was given as bytes, or is a copy that no longer follows its file.
    pub fn is_in_memory(&self) -> bool {
        self.stamps.is_empty()
    }

    /// Whether it was made to be linked, as opposed to being the end product of a build.
    pub fn is_linkable(&self) -> bool {
        let is_open = |bundle: &Fatbin| {
            let mut entries = self.entries_in(bundle.entries.clone());
            let is_code = |entry: EntryRef| {
                matches!(entry.kind, CodeKind::Sass | CodeKind::Ptx | CodeKind::LtoIr)
            };
            entries.clone().any(is_code) && entries.all(|entry| !entry.is_final())
        };
        let is_half_written = self.entries.is_empty() && !self.faults.is_empty();
        !self.kind.is_finished()
            && (self.kind == FileKind::Source
                || is_half_written
                || self.bundles.iter().any(is_open))
    }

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

    pub fn all_entries(&self) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        self.entries_in(0..self.entries.len())
    }

    /// The file, or `lib.a(member.o)`.
    pub fn label_of(&self, member: &Member) -> String {
        member_label(&self.path, member.name.as_deref())
    }

    /// A fault of the file as a whole.
    pub fn fault(&self, cause: Cause) -> Fault {
        Fault {
            path: self.path.clone(),
            member: None,
            offset: None,
            cause,
        }
    }

    /// The text of a source or a PTX file.
    pub fn text(&self) -> Result<String, Fault> {
        let bytes = self.members.first().map(|member| member.region.read_all());
        let bytes = bytes
            .transpose()
            .map_err(|error| self.fault(error.into()))?;
        Ok(text::decode(&bytes.unwrap_or_default()))
    }
}

/// An entry together with where it sits, which is all that reading it takes.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a> {
    pub file: &'a CodeFile,
    pub member: &'a Member,
    pub bundle: &'a Fatbin,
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

    /// Whether a linker would skip it. Whole-program PTX does link, unless a host object marks the
    /// whole bundle as final.
    pub fn is_final(&self) -> bool {
        self.bundle
            .role()
            .is_some_and(|role| role != SectionKind::Relocatable)
            || (self.kind == CodeKind::Sass && self.is_relocatable() == Some(false))
    }

    pub fn section(&self) -> Option<&'a str> {
        self.bundle.section.as_ref().map(|(name, _)| &**name)
    }

    /// Whether it is meant for the device linker, rather than final. A cubin outside the usual
    /// sections has to be looked into. Bare PTX serves as either, and gives `None`.
    pub fn is_relocatable(&self) -> Option<bool> {
        match (self.kind, self.bundle.role()) {
            (_, Some(SectionKind::Relocatable)) => Some(true),
            (CodeKind::Sass | CodeKind::Ptx, Some(SectionKind::Final)) => Some(false),
            (CodeKind::Sass, _) if self.relocatable.is_none() => {
                let mut unpacker = Unpacker::default();
                let head = self.unpack_until(&self.member.region, &mut unpacker, |_| true);
                cubin::is_relocatable(head.ok()?)
            }
            _ => self.relocatable,
        }
    }

    /// Whether it is relocatable code that a library keeps beside what was linked from it.
    pub fn is_spare_copy(&self) -> bool {
        self.member.kind.is_some_and(FileKind::is_finished)
            && self.bundle.role() == Some(SectionKind::Relocatable)
    }

    /// In words, given the answer of [`Self::is_relocatable`].
    pub fn stage(&self, relocatable: Option<bool>) -> &'static str {
        match relocatable {
            Some(true) if self.is_spare_copy() => "relocatable copy",
            Some(true) => "relocatable",
            Some(false) => "final",
            None => "",
        }
    }

    /// `#12 SASS sm_90`, with its member.
    pub fn label(&self) -> String {
        let member = self.member.name.as_ref().map(|name| format!(" in {name}"));
        format!(
            "#{} {} {}{}",
            self.index + 1,
            self.kind,
            self.arch,
            member.unwrap_or_default()
        )
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Fault> {
        self.unpack(&self.member.region)
            .map_err(|error| self.fault(error))
    }

    pub fn text(&self) -> Result<String, Fault> {
        Ok(text::decode(&self.bytes()?))
    }

    /// Equal for two entries that are stored alike. It unpacks only an entry of a group.
    pub fn stored_digest(&self) -> Result<Digest, Fault> {
        let (payload, region) = (&self.payload, &self.member.region);
        let bytes = match self.part {
            Some(_) => self.unpack(region),
            None => region.read(payload.offset, payload.packed_size, "an entry"),
        };
        bytes.map(Digest::of).map_err(|error| self.fault(error))
    }

    /// The entry in a fatbin of its own, if it came from one and has its own header.
    pub fn as_fatbin(&self) -> Result<Option<Vec<u8>>, Fault> {
        self.wrap(&self.member.region)
            .map_err(|error| self.fault(error))
    }

    pub fn fault(&self, error: FormatError) -> Fault {
        // The fatbin vouches for the entry's size, so what points past its end is damage, not a cut.
        let error = match error {
            FormatError::Truncated { what, .. } if self.has_header() => {
                FormatError::Malformed(format!("{what} lies outside its entry"))
            }
            FormatError::Unfinished(what)
                if self.has_header() && self.kind == CodeKind::Ptx && what != "an entry" =>
            {
                FormatError::Malformed(format!("its PTX ends in the middle of {what}"))
            }
            other => other,
        };
        let is_whole_member = self.extent == (0..self.member.region.len());
        Fault {
            path: self.file.path.clone(),
            member: self.member.name.clone(),
            offset: (!is_whole_member).then(|| self.offset()),
            cause: Cause::Format(error),
        }
    }
}
