//! The catalog of a file: it has members, which hold fatbins, which hold entries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::member_label;
use super::{CubinNotes, ReadError, ReadErrorCause};
use crate::format::data::Digest;
use crate::format::detect;
use crate::format::fatbin::FatbinEntry;
use crate::format::host::{FatbinSectionKind, HostElf, HostFileSection, HostSymbol};
use crate::format::tile_ir::TileBytecode;
use crate::format::{ByteRegion, FormatError, PayloadUnpacker, cubin, gcc_lto, search};
use crate::model::instances::TemplateParameters;
use crate::model::{CodeKind, FileKind, text};
use crate::store::FileStamp;

pub(crate) struct CodeFile {
    pub path: PathBuf,
    pub kind: FileKind,
    pub size: u64,
    /// The members of an archive. Any other file has one unnamed member.
    pub members: Vec<FileMember>,
    pub fatbins: Vec<Fatbin>,
    /// The entries of all members, in file order.
    pub entries: Vec<FatbinEntry>,
    /// The errors in parts of the file. The rest of it is still readable.
    pub read_errors: Vec<ReadError>,
    /// The stamps of the files that were read: the file itself, and a thin archive's members.
    pub stamps: Vec<(PathBuf, FileStamp)>,
    /// The names of template parameters, if the file has just been compiled from sources.
    pub template_parameters: Arc<TemplateParameters>,
}

pub(crate) struct FileMember {
    pub name: Option<String>,
    /// The kind is `None` if the member's format is unknown.
    pub kind: Option<FileKind>,
    pub region: ByteRegion,
    /// The compressed size for a member of a package, and otherwise the size of `region`.
    pub stored_size: u64,
    /// The sections, if the member is a host file.
    pub sections: Vec<HostFileSection>,
    /// The member's range in the file's `entries`.
    pub entries: Range<usize>,
    pub notes: CubinNotes,
}

/// One module in all the forms that it was built in: a fatbin container, or a bare file.
pub(crate) struct Fatbin {
    pub member: usize,
    /// The name and the kind of the host section that holds the fatbin.
    pub section: Option<(Arc<str>, FatbinSectionKind)>,
    pub entries: Range<usize>,
}

impl FileMember {
    /// Returns no symbols unless the member is an ELF file.
    pub fn host_symbols(&self) -> Vec<HostSymbol> {
        let mut symbols = match HostElf::parse(&self.region) {
            Ok(elf) if !self.sections.is_empty() => elf.symbols().unwrap_or_default(),
            _ => Vec::new(),
        };
        symbols.extend(self.gcc_lto_symbols());
        symbols
    }

    fn gcc_lto_symbols(&self) -> Vec<HostSymbol> {
        let mut sections = self.sections.iter();
        let table = sections.find(|own| own.name.starts_with(gcc_lto::SYMBOL_SECTION_PREFIX));
        let bytes = table.and_then(|HostFileSection { extent, .. }| {
            let size = extent.end - extent.start;
            self.region.read(extent.start, size, "a section").ok()
        });
        gcc_lto::symbols(&bytes.unwrap_or_default())
    }

    /// Returns true if the member has relocatable device code, but only inside the intermediate
    /// code of GCC's `-flto`.
    pub fn is_hidden_by_host_lto(&self) -> bool {
        self.entries.is_empty()
            && self
                .gcc_lto_symbols()
                .iter()
                .any(HostSymbol::is_fatbin_wrapper)
    }

    pub fn has_clang_offload(&self) -> bool {
        self.sections.iter().any(HostFileSection::is_clang_offload)
    }

    /// Searches the Clang offload sections for a name. Cubins and bitcode both store names as text.
    pub fn has_offloaded_symbol(&self, name: &str) -> bool {
        self.sections.iter().any(|section| {
            let mut hits = search::find_all(&self.region, section.extent.clone(), name.as_bytes());
            section.is_clang_offload() && hits.next().is_some()
        })
    }
}

impl Fatbin {
    pub fn section_kind(&self) -> Option<FatbinSectionKind> {
        self.section.as_ref().map(|(_, role)| *role)
    }

    pub fn is_relocatable(&self) -> bool {
        self.section_kind() == Some(FatbinSectionKind::Relocatable)
    }
}

impl CodeFile {
    pub(super) fn empty(path: &Path, kind: FileKind) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            size: 0,
            members: Vec::new(),
            fatbins: Vec::new(),
            entries: Vec::new(),
            read_errors: Vec::new(),
            template_parameters: Arc::default(),
            stamps: Vec::new(),
        }
    }

    /// Wraps text that is known to be a source, without detecting its type.
    pub fn source(name: &Path, text: Vec<u8>) -> Self {
        let mut file = Self::empty(name, FileKind::Source);
        file.size = text.len() as u64;
        file.members.push(FileMember {
            name: None,
            kind: Some(FileKind::Source),
            stored_size: file.size,
            region: ByteRegion::from_bytes(text),
            sections: Vec::new(),
            entries: 0..0,
            notes: CubinNotes::default(),
        });
        file
    }

    /// Builds a source's catalog from the entries of the files that were compiled from it.
    pub fn compiled_from(source: &Path, parts: Vec<Self>) -> Self {
        Self::of_parts(source, FileKind::Source, parts)
    }

    /// Combines several files as if they were the members of one archive. One file stays as it is.
    pub fn joined(mut files: Vec<Self>) -> Option<Self> {
        if files.len() < 2 {
            return files.pop();
        }
        let label = text::list(files.iter().map(|file| file.path.display()), 3);
        for file in &mut files {
            let name = PathBuf::from(file.path.file_name().unwrap_or_default());
            for member in &mut file.members {
                member.name = Some(member_label(&name, member.name.as_deref()));
            }
        }
        Some(Self::of_parts(label.as_ref(), FileKind::Archive, files))
    }

    /// Combines files into an archive that exists only in memory, with the given member names.
    pub fn of_members(path: &Path, files: Vec<(String, Self)>) -> Self {
        let renamed = files.into_iter().map(|(name, mut file)| {
            for member in &mut file.members {
                member.name = Some(name.clone());
            }
            file
        });
        Self::of_parts(path, FileKind::Archive, renamed.collect())
    }

    fn of_parts(path: &Path, kind: FileKind, parts: Vec<Self>) -> Self {
        let mut file = Self::empty(path, kind);
        for part in parts {
            let first_entry = file.entries.len();
            let shifted = |range: Range<usize>| range.start + first_entry..range.end + first_entry;
            for mut fatbin in part.fatbins {
                fatbin.member += file.members.len();
                fatbin.entries = shifted(fatbin.entries);
                file.fatbins.push(fatbin);
            }
            for mut member in part.members {
                member.entries = shifted(member.entries);
                file.members.push(member);
            }
            file.entries.extend(part.entries);
            file.read_errors.extend(part.read_errors);
            file.size += part.size;
        }
        file
    }

    /// Returns true if the content was given as bytes or copied, so that no file on disk backs it.
    pub fn is_in_memory(&self) -> bool {
        self.stamps.is_empty()
    }

    pub fn is_python(&self) -> bool {
        self.kind == FileKind::Source
            && detect::is_python(&self.path, || self.text().unwrap_or_default())
    }

    /// Returns true for an input to a linker, and false for the end product of a build.
    pub fn is_linkable(&self) -> bool {
        let is_relocatable = |fatbin: &Fatbin| {
            let mut entries = self.entries_in(fatbin.entries.clone());
            let is_code = |entry: EntryRef| {
                matches!(entry.kind, CodeKind::Sass | CodeKind::Ptx | CodeKind::LtoIr)
            };
            entries.clone().any(is_code) && entries.all(|entry| !entry.is_non_relocatable())
        };
        let is_half_written = self.entries.is_empty() && self.damage().next().is_some();
        !self.kind.is_end_product()
            && (self.kind == FileKind::Source
                || is_half_written
                || self.fatbins.iter().any(is_relocatable))
    }

    /// Returns the read errors, without the parts that only could not be opened.
    pub fn damage(&self) -> impl Iterator<Item = &ReadError> {
        let errors = self.read_errors.iter();
        errors.filter(|error| !error.is_unchecked_part())
    }

    pub fn entry(&self, index: usize) -> EntryRef<'_> {
        let after = self.fatbins.partition_point(|b| b.entries.end <= index);
        EntryRef {
            file: self,
            member: &self.members[self.fatbins[after].member],
            fatbin: &self.fatbins[after],
            entry: &self.entries[index],
            index,
        }
    }

    pub fn entries_in(&self, indices: Range<usize>) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        indices.map(|index| self.entry(index))
    }

    /// Returns the indices of the entries that `accept` accepts.
    pub fn select_entries(&self, accept: impl Fn(&EntryRef) -> bool) -> Vec<usize> {
        let entries = self.all_entries().filter(accept);
        entries.map(|entry| entry.index).collect()
    }

    pub fn all_entries(&self) -> impl Iterator<Item = EntryRef<'_>> + Clone {
        self.entries_in(0..self.entries.len())
    }

    /// Returns the file's path, or `lib.a(member.o)` for an archive member.
    pub fn label_of(&self, member: &FileMember) -> String {
        member_label(&self.path, member.name.as_deref())
    }

    /// Makes an error about the file as a whole.
    pub fn read_error(&self, cause: ReadErrorCause) -> ReadError {
        ReadError::new(&self.path, cause)
    }

    /// Reads the text of a source or a PTX file.
    pub fn text(&self) -> Result<String, ReadError> {
        let Some(member) = self.members.first() else {
            return Ok(String::new());
        };
        match member.region.read_all() {
            Ok(bytes) => Ok(text::decode(&bytes)),
            Err(error) => Err(self.read_error(error.into())),
        }
    }
}

/// An entry with its file, member and fatbin, which is everything needed to read it.
#[derive(Clone, Copy)]
pub(crate) struct EntryRef<'a> {
    pub file: &'a CodeFile,
    pub member: &'a FileMember,
    pub fatbin: &'a Fatbin,
    pub entry: &'a FatbinEntry,
    pub index: usize,
}

impl std::ops::Deref for EntryRef<'_> {
    type Target = FatbinEntry;

    fn deref(&self) -> &FatbinEntry {
        self.entry
    }
}

impl<'a> EntryRef<'a> {
    /// Returns the offset of the entry's header in the file that stores it.
    pub fn offset(&self) -> u64 {
        self.member.region.start() + self.entry.extent.start
    }

    /// Returns true for non-relocatable code, which a linker skips. Whole-program PTX does link,
    /// unless a host object marks its whole fatbin as non-relocatable.
    pub fn is_non_relocatable(&self) -> bool {
        let role = self.fatbin.section_kind();
        role.is_some_and(|role| role != FatbinSectionKind::Relocatable)
            || (self.kind == CodeKind::Sass && self.is_relocatable() == Some(false))
    }

    pub fn section(&self) -> Option<&'a str> {
        self.fatbin.section.as_ref().map(|(name, _)| &**name)
    }

    /// Returns true if the entry is meant for the device linker. A cubin outside the usual sections
    /// has to be unpacked to find out. Bare PTX can be used either way, and gives `None`.
    pub fn is_relocatable(&self) -> Option<bool> {
        match (self.kind, self.fatbin.section_kind()) {
            (_, Some(FatbinSectionKind::Relocatable)) => Some(true),
            (CodeKind::Sass | CodeKind::Ptx, Some(FatbinSectionKind::NonRelocatable)) => {
                Some(false)
            }
            (CodeKind::Sass, _) if self.relocatable.is_none() => {
                let mut unpacker = PayloadUnpacker::default();
                let head = self.unpack_until(&self.member.region, &mut unpacker, |_| true);
                cubin::is_relocatable(head.ok()?)
            }
            _ => self.relocatable,
        }
    }

    /// Returns true for relocatable code that a library stores beside the code linked from it.
    pub fn is_relocatable_copy(&self) -> bool {
        self.member.kind.is_some_and(FileKind::is_end_product) && self.fatbin.is_relocatable()
    }

    /// Turns the result of [`Self::is_relocatable`] into a label for tables.
    pub fn relocation_label(&self, relocatable: Option<bool>) -> &'static str {
        match relocatable {
            Some(true) if self.is_relocatable_copy() => "relocatable copy",
            Some(true) => "relocatable",
            Some(false) => "non-relocatable",
            None => "",
        }
    }

    /// Returns a label like `#12 SASS sm_90 in a.o`.
    pub fn label(&self) -> String {
        let label = format!("#{} {} {}", self.index + 1, self.kind, self.arch);
        match &self.member.name {
            Some(member) => label + " in " + member,
            None => label,
        }
    }

    /// Unpacks the entry. Tile IR comes without its padding, which NVIDIA's tools refuse.
    pub fn bytes(&self) -> Result<Vec<u8>, ReadError> {
        let unpacked = self
            .unpack(&self.member.region)
            .and_then(|bytes| match self.kind {
                CodeKind::TileIr => Ok(TileBytecode::parse(&bytes)?.bytes.to_vec()),
                _ => Ok(bytes),
            });
        unpacked.map_err(|error| self.read_error(error))
    }

    pub fn text(&self) -> Result<String, ReadError> {
        Ok(text::decode(&self.bytes()?))
    }

    /// Hashes the entry as it is stored. Only an entry of a compressed group has to be unpacked.
    pub fn stored_digest(&self) -> Result<Digest, ReadError> {
        let (payload, region) = (&self.payload, &self.member.region);
        let bytes = match self.part {
            Some(_) => self.unpack(region),
            None => region.read(payload.offset, payload.packed_size, "an entry"),
        };
        bytes
            .map(Digest::of)
            .map_err(|error| self.read_error(error))
    }

    /// Wraps the entry in a fatbin of its own, if it came from a fatbin and has its own header.
    pub fn as_fatbin(&self) -> Result<Option<Vec<u8>>, ReadError> {
        self.wrap(&self.member.region)
            .map_err(|error| self.read_error(error))
    }

    pub fn read_error(&self, error: FormatError) -> ReadError {
        // The fatbin gives the entry's size, so a read past its end is damage, not truncation.
        let error = match error {
            FormatError::Truncated { what, .. } if self.has_header() => {
                FormatError::Malformed(format!("{what} lies outside its entry"))
            }
            FormatError::Unfinished(what)
                if self.has_header() && self.kind == CodeKind::Ptx && what != "an entry" =>
            {
                FormatError::Malformed(format!("its PTX ends in the middle of {what}"))
            }
            FormatError::Unfinished(what)
                if self.has_header() && self.kind == CodeKind::TileIr && what != "an entry" =>
            {
                FormatError::Malformed(format!("{what} lies outside its entry"))
            }
            other => other,
        };
        let is_whole_member = self.extent == (0..self.member.region.len());
        ReadError {
            path: self.file.path.clone(),
            member: self.member.name.clone(),
            offset: (!is_whole_member).then(|| self.offset()),
            cause: ReadErrorCause::Format(error),
        }
    }
}
