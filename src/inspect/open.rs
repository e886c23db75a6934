//! Builds a file's catalog from its headers.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::{CodeFile, CubinNotes, Fatbin, FileMember, ReadError, ReadErrorCause};
use crate::format::cubin::Cubin;
use crate::format::detect::{
    DetectedFormat, HASH_LENGTH, PackedFormat, detect, has_binary_extension,
    has_device_code_extension, is_named_like_code, is_python,
};
use crate::format::fatbin::{self, FatbinContainer, FatbinEntry};
use crate::format::host::{FatbinSectionKind, HostElf, HostFileSection};
use crate::format::limits::{MAX_READ_ERRORS, check_count, check_nesting};
use crate::format::package::{PackageMember, PackageReader};
use crate::format::tile_ir::TileBytecode;
use crate::format::{
    ByteRegion, EntryPayload, FormatError, archive, coff, ltoir, ptx, scan, share,
};
use crate::format::{cubin, loose};
use crate::model::{CodeKind, FileKind, text};
use crate::store::FileStamp;

const SOURCE_EXTENSIONS: [&str; 8] = ["cu", "cuh", "cpp", "cc", "cxx", "c", "h", "hpp"];

/// Batches are small, because each section can reach the limits before they are checked.
const SECTIONS_PER_BATCH: usize = 16;
const MIN_PARALLEL_SIZE: u64 = 16 << 20;

/// nvcc's link step adds a cubin with no functions, smaller than this, to every program.
const MAX_EMPTY_CUBIN_SIZE: u64 = 4 << 10;

/// Where to search for [loose code](crate::format::loose). A search reads all of a program's data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LooseCodeSearch {
    /// Loose code is ignored, as it is by linkers.
    Nowhere,
    /// Only host files that have no fatbin with code are searched.
    #[default]
    AsLastResort,
    Everywhere,
}

/// Opens a file, and fails only if no part of it is usable. The catalog lists any other damage.
pub(crate) fn open(path: &Path) -> Result<CodeFile, ReadError> {
    open_with(path, LooseCodeSearch::default())
}

pub(crate) fn open_with(path: &Path, search: LooseCodeSearch) -> Result<CodeFile, ReadError> {
    let mut builder = CatalogBuilder::new(path, search);
    let region = builder.read_file(path);
    let mut file = builder.finish(region)?;
    if let (FileKind::Cubin, [only]) = (file.kind, &mut file.members[..]) {
        only.notes = CubinNotes::beside(path);
    }
    Ok(file)
}

/// Rules out most files by their names, without opening them as code.
pub(crate) fn is_python_source(path: &Path) -> bool {
    let start = || crate::store::read_start(path, 64 << 10).unwrap_or_default();
    is_python(path, || text::decode(&start())) && open(path).is_ok_and(|file| file.is_python())
}

/// Works like [`open`], but reads the whole file first, so that later changes have no effect.
pub(crate) fn load(path: &Path) -> Result<(CodeFile, Arc<Vec<u8>>), ReadError> {
    let mut builder = CatalogBuilder::new(path, LooseCodeSearch::default());
    let bytes = builder
        .read_file(path)
        .and_then(|file| Ok(file.read_all()?));
    let bytes = Arc::new(bytes.map_err(|cause| ReadError::new(path, cause))?);
    let mut file = builder.finish(Ok(ByteRegion::from_bytes(Arc::clone(&bytes))))?;
    file.stamps.clear();
    Ok((file, bytes))
}

/// Works like [`open`] for bytes in memory. `name` is used as the path.
pub(crate) fn open_bytes(name: &Path, bytes: Arc<Vec<u8>>) -> Result<CodeFile, ReadError> {
    open_bytes_with(name, bytes, LooseCodeSearch::default())
}

pub(crate) fn open_bytes_with(
    name: &Path,
    bytes: Arc<Vec<u8>>,
    search: LooseCodeSearch,
) -> Result<CodeFile, ReadError> {
    let region = ByteRegion::from_bytes(bytes);
    if matches!(detect(&region), Ok(DetectedFormat::Archive { thin: true })) {
        let why = "a thin archive holds only paths, so it has to be opened as a file";
        return Err(ReadError::new(name, FormatError::Unsupported(why).into()));
    }
    CatalogBuilder::new(name, search).finish(Ok(region))
}

struct CatalogBuilder {
    file: CodeFile,
    search: LooseCodeSearch,
    packages: PackageReader,
}

type HostSection = Option<(Arc<str>, FatbinSectionKind)>;

impl CatalogBuilder {
    fn new(path: &Path, search: LooseCodeSearch) -> Self {
        let file = CodeFile::empty(path, FileKind::Object);
        let packages = PackageReader::for_size(0);
        Self {
            file,
            search,
            packages,
        }
    }

    fn finish(mut self, region: Result<ByteRegion, ReadErrorCause>) -> Result<CodeFile, ReadError> {
        let path = self.file.path.clone();
        let kind = region.and_then(|region| {
            self.file.size = region.len();
            self.packages = PackageReader::for_size(region.len());
            let kind = self.add(None, region, &path, 0)?;
            self.check_limits()?;
            Ok(kind)
        });
        match kind {
            Ok(kind) => Ok(CodeFile { kind, ..self.file }),
            Err(cause) => Err(self.file.read_error(cause)),
        }
    }

    fn check_limits(&self) -> Result<(), FormatError> {
        check_count(self.file.entries.len(), "entries")?;
        check_count(self.file.fatbins.len(), "fatbins")?;
        check_count(self.file.members.len(), "members")
    }

    fn read_file(&mut self, path: &Path) -> Result<ByteRegion, ReadErrorCause> {
        self.file
            .stamps
            .push((path.to_owned(), FileStamp::of(path)));
        // Opening a pipe would wait for a writer, so check the file type first.
        let kind = path.metadata()?.file_type();
        if kind.is_dir() {
            return Err(ReadErrorCause::Folder);
        }
        if !kind.is_file() {
            return Err(ReadErrorCause::Special);
        }
        Ok(ByteRegion::open(path)?)
    }

    /// Adds `region` as a member, or its members if it is an archive. `stored_in` is its file.
    fn add(
        &mut self,
        name: Option<&str>,
        region: ByteRegion,
        stored_in: &Path,
        depth: usize,
    ) -> Result<FileKind, ReadErrorCause> {
        let content = detect(&region)?;
        if let DetectedFormat::Archive { thin } = content {
            return self.add_archive(name, &region, thin, stored_in, depth);
        }
        if let DetectedFormat::Packed(format) = content {
            return self.add_packed(name, &region, format, depth);
        }
        if content == DetectedFormat::Hashed {
            let code = region.slice(HASH_LENGTH, region.len() - HASH_LENGTH, "its code")?;
            return self.add_unpacked(name, code, region.len(), depth + 1);
        }
        let entries = self.file.entries.len();
        let (kind, sections) = match self.add_code(name, &region, content) {
            Ok((kind, sections)) => (Ok(kind), sections),
            Err(cause) => (Err(cause), Vec::new()),
        };
        self.file.members.push(FileMember {
            name: name.map(str::to_owned),
            kind: kind.as_ref().ok().copied(),
            stored_size: region.len(),
            sections,
            region,
            entries: entries..self.file.entries.len(),
            notes: CubinNotes::default(),
        });
        kind
    }

    /// Adds the members of a package, or the single file that a compressed file contains.
    fn add_packed(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        format: PackedFormat,
        depth: usize,
    ) -> Result<FileKind, ReadErrorCause> {
        let is_incidental = name.is_some_and(|name| !is_named_like_code(name.as_ref()));
        let mut content = match self.packages.read(region, format, depth) {
            Ok(content) => content,
            Err(error) if is_incidental => {
                return Err(ReadErrorCause::from(error).into_unchecked_part());
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(kind) = content.kind {
            for mut member in content.members {
                self.check_limits()?;
                member.is_incidental |= is_incidental;
                self.add_package_member(name, member);
            }
            return Ok(kind);
        }
        match (content.members.pop(), format) {
            (Some(only), _) => self.add_unpacked(name, only.bytes?, region.len(), only.depth),
            (None, PackedFormat::Stream(codec)) => {
                Err(ReadErrorCause::Foreign(codec.file_without_code()))
            }
            (None, _) => Err(ReadErrorCause::Unknown),
        }
    }

    /// `package` is the name of the package, if that is itself a member of an archive.
    fn add_package_member(&mut self, package: Option<&str>, member: PackageMember) {
        let name = match (package, member.name.as_str()) {
            (_, "") => package.map(str::to_owned),
            (Some(package), inner) => Some(format!("{package}/{inner}")),
            (None, inner) => Some(inner.to_owned()),
        };
        let name = name.as_deref();
        let first_member = self.file.members.len();
        let first_fatbin = self.file.fatbins.len();
        let first_error = self.file.read_errors.len();
        let added = match member.bytes {
            Ok(bytes) => self.add_unpacked(name, bytes, member.stored_size, member.depth),
            Err(error) => Err(error.into()),
        };
        if let Err(cause) = added
            && (has_device_code_extension(member.name.as_ref())
                || !matches!(cause, ReadErrorCause::Unknown | ReadErrorCause::Foreign(_)))
        {
            self.report(name, None, cause);
        }
        if member.is_incidental {
            let errors = self.file.read_errors.split_off(first_error).into_iter();
            let warnings = errors.map(ReadError::into_unchecked_part);
            self.file.read_errors.extend(warnings);
        }
        // Dropping a host-only library frees the space that it was unpacked into.
        if self.file.fatbins.len() == first_fatbin {
            self.file.members.truncate(first_member);
        }
    }

    /// Adds bytes that take `stored_size` in the file, and divides that among their members.
    fn add_unpacked(
        &mut self,
        name: Option<&str>,
        region: ByteRegion,
        stored_size: u64,
        depth: usize,
    ) -> Result<FileKind, ReadErrorCause> {
        let first = self.file.members.len();
        let size = region.len();
        let kind = self.add(name, region, Path::new(""), depth);
        for member in &mut self.file.members[first..] {
            member.stored_size = share(stored_size, member.stored_size, size);
        }
        kind
    }

    fn add_code(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        content: DetectedFormat,
    ) -> Result<(FileKind, Vec<HostFileSection>), ReadErrorCause> {
        let (kind, entry) = match content {
            DetectedFormat::Fatbin => {
                let containers = fatbin::read_containers(region, 0..region.len());
                self.add_containers(name, region, None, containers);
                return Ok((FileKind::Fatbin, Vec::new()));
            }
            DetectedFormat::HostElf => {
                let elf = HostElf::parse(region)?;
                let sections = elf.sections()?;
                self.add_host_code(name, region, &sections);
                return Ok((elf.kind(), sections));
            }
            DetectedFormat::Coff => {
                let (kind, sections) = coff::read(region)?;
                self.add_host_code(name, region, &sections);
                return Ok((kind, sections));
            }
            DetectedFormat::Cubin => {
                let whole = EntryPayload::plain(0, region.len());
                let entry = Cubin::parse(&region.read_all()?)?.describe(whole);
                (FileKind::Cubin, entry)
            }
            DetectedFormat::Ptx => {
                let entry = ptx::describe(region)?;
                ptx::checked_symbols(&region.read_all()?)?;
                (FileKind::Ptx, entry)
            }
            DetectedFormat::LtoIr => (FileKind::LtoIr, ltoir::describe(region)?),
            DetectedFormat::TileIr => {
                let entry = TileBytecode::parse(&region.read_all()?)?.describe(0);
                (FileKind::TileIr, entry)
            }
            DetectedFormat::Source if name.is_none() => return Ok((FileKind::Source, Vec::new())),
            // Plain C++ has no distinctive keyword, so only here does the file name decide.
            DetectedFormat::OtherText if name.is_none() && is_source(&self.file.path, region) => {
                return Ok((FileKind::Source, Vec::new()));
            }
            DetectedFormat::Empty => return Err(ReadErrorCause::Empty),
            DetectedFormat::Fragment => return Err(FormatError::Unfinished("its signature").into()),
            DetectedFormat::Zeroed
                if has_binary_extension(name.map_or(&self.file.path, Path::new)) =>
            {
                return Err(FormatError::Malformed("it starts with zeros".to_owned()).into());
            }
            DetectedFormat::Foreign(what) => return Err(ReadErrorCause::Foreign(what)),
            _ => return Err(ReadErrorCause::Unknown),
        };
        self.add_fatbin(None, vec![entry]);
        Ok((kind, Vec::new()))
    }

    fn add_archive(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        thin: bool,
        stored_in: &Path,
        depth: usize,
    ) -> Result<FileKind, ReadErrorCause> {
        if thin && depth > 0 {
            return unsupported(
                "it is a thin archive inside another file, so its member paths cannot be resolved",
            );
        }
        check_nesting(depth)?;
        let (members, truncation) = archive::members(region, thin);
        let mut nested = HashMap::new();
        for member in members {
            self.check_limits()?;
            let inner = match name {
                Some(outer) => format!("{outer}({})", member.name),
                None => member.name.clone(),
            };
            let outside = stored_in.with_file_name(&member.name);
            let added = match member.bytes {
                Some(bytes) => self.add(Some(&inner), bytes, stored_in, depth + 1),
                None if member.inner_offset.is_some() => {
                    self.add_nested(&inner, &outside, member.inner_offset, &mut nested)
                }
                None => (self.read_file(&outside))
                    .and_then(|bytes| self.add(Some(&inner), bytes, &outside, depth + 1)),
            };
            // An archive may hold anything; only a member that looks like code can be damaged.
            if let Err(
                cause @ (ReadErrorCause::Format(_)
                | ReadErrorCause::Unchecked(_)
                | ReadErrorCause::Folder
                | ReadErrorCause::Special),
            ) = added
            {
                self.report(Some(&inner), None, cause);
            }
        }
        if let Some((offset, error)) = truncation {
            self.report(name, Some(region.start() + offset), error.into());
        }
        Ok(if thin {
            FileKind::ThinArchive
        } else {
            FileKind::Archive
        })
    }

    /// Adds a member of a nested archive, which `ar T` lists member by member.
    fn add_nested(
        &mut self,
        name: &str,
        path: &Path,
        offset: Option<u64>,
        known: &mut HashMap<PathBuf, Vec<archive::ArchiveMember>>,
    ) -> Result<FileKind, ReadErrorCause> {
        if !known.contains_key(path) {
            let (members, _) = archive::members(&self.read_file(path)?, false);
            known.insert(path.to_owned(), members);
        }
        let members = &known[path];
        if let Ok(index) = members.binary_search_by_key(&offset, |member| Some(member.offset))
            && let Some(bytes) = members[index].bytes.clone()
        {
            let name = format!("{name}({})", members[index].name);
            return self.add(Some(&name), bytes, path, 2);
        }
        unsupported("it has changed since the thin archive was made")
    }

    fn add_host_code(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        sections: &[HostFileSection],
    ) {
        let first_entry = self.file.entries.len();
        self.add_sections(name, region, sections);
        let is_empty = |entry: &FatbinEntry| {
            entry.kind == CodeKind::Sass
                && entry.size() < MAX_EMPTY_CUBIN_SIZE
                && entry.unpack(region).is_ok_and(|bytes| {
                    cubin::function_names(&bytes).is_some_and(|names| names.is_empty())
                })
        };
        let entries = self.file.entries[first_entry..].iter();
        let should_search = match self.search {
            LooseCodeSearch::Nowhere => false,
            LooseCodeSearch::AsLastResort => {
                entries.filter(|entry| entry.has_header()).all(is_empty)
            }
            LooseCodeSearch::Everywhere => true,
        };
        if should_search {
            self.add_loose_code(region, sections, first_entry);
        }
    }

    /// Searches the gaps between this member's entries, which start at index `first_entry`.
    fn add_loose_code(
        &mut self,
        region: &ByteRegion,
        sections: &[HostFileSection],
        first_entry: usize,
    ) {
        let whole = [HostFileSection {
            name: String::new(),
            extent: 0..region.len(),
            is_data: true,
        }];
        let entries = self.file.entries[first_entry..].iter();
        let taken: Vec<_> = entries.map(|entry| entry.extent.clone()).collect();
        let is_searched = |section: &&HostFileSection| {
            section.role() == FatbinSectionKind::Embedded
                && (section.is_data || section.is_clang_offload())
                && !section.name.starts_with(".debug")
        };
        let mut at = 0;
        let sections = match sections {
            [] => &whole,
            _ => sections,
        };
        for section in sections.iter().filter(is_searched) {
            at = section.extent.start.max(at);
            let extent = &section.extent;
            let inside = taken.iter().filter(|taken| extent.contains(&taken.start));
            for next in inside.chain([&(extent.end..extent.end)]) {
                for entry in loose::find(region, at..next.start.max(at)) {
                    let section = (section.name.as_str().into(), FatbinSectionKind::Embedded);
                    self.add_fatbin(Some(section), vec![entry]);
                }
                at = at.max(next.end);
            }
        }
    }

    fn add_sections(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        sections: &[HostFileSection],
    ) {
        if sections.is_empty() {
            let containers = scan::embedded_containers(region, 0..region.len());
            let section = ("".into(), FatbinSectionKind::Embedded);
            self.add_containers(name, region, Some(section), containers);
        }
        // Sections that overlap would otherwise be read many times over.
        let extents = sections.iter().scan(0, |read_to, section| {
            let extent = section.extent.start.max(*read_to)..section.extent.end;
            *read_to = extent.end.max(*read_to);
            Some((section, extent))
        });
        let extents: Vec<_> = extents
            .filter(|(section, _)| section.is_data || section.role() != FatbinSectionKind::Embedded)
            .collect();
        let read = |(section, extent): &(&HostFileSection, Range<u64>)| match section.role() {
            FatbinSectionKind::Embedded => scan::embedded_containers(region, extent.clone()),
            FatbinSectionKind::NonRelocatable | FatbinSectionKind::Relocatable => {
                fatbin::read_containers(region, extent.clone())
            }
        };
        for batch in extents.chunks(SECTIONS_PER_BATCH) {
            let all: Vec<_> = match region.len() > MIN_PARALLEL_SIZE {
                true => batch.par_iter().map(read).collect(),
                false => batch.iter().map(read).collect(),
            };
            for ((section, _), containers) in batch.iter().zip(all) {
                let place = (section.name.as_str().into(), section.role());
                self.add_containers(name, region, Some(place), containers);
            }
            if self.check_limits().is_err() {
                break;
            }
        }
    }

    fn add_containers(
        &mut self,
        name: Option<&str>,
        region: &ByteRegion,
        section: HostSection,
        containers: Vec<FatbinContainer>,
    ) {
        for container in containers {
            for (offset, error) in container.errors {
                self.report(name, Some(region.start() + offset), error.into());
            }
            self.add_fatbin(section.clone(), container.entries);
        }
    }

    /// Adds a fatbin to the member that is being read, which has not been pushed yet.
    fn add_fatbin(&mut self, section: HostSection, entries: Vec<FatbinEntry>) {
        let first = self.file.entries.len();
        self.file.entries.extend(entries);
        self.file.fatbins.push(Fatbin {
            member: self.file.members.len(),
            section,
            entries: first..self.file.entries.len(),
        });
    }

    fn report(&mut self, member: Option<&str>, offset: Option<u64>, cause: ReadErrorCause) {
        let fault = match self.file.read_errors.len() {
            ..MAX_READ_ERRORS => ReadError {
                member: member.map(str::to_owned),
                offset,
                ..self.file.read_error(cause)
            },
            MAX_READ_ERRORS => {
                let (what, limit) = ("damaged parts", MAX_READ_ERRORS);
                self.file
                    .read_error(FormatError::TooMany { what, limit }.into())
            }
            _ => return,
        };
        self.file.read_errors.push(fault);
    }
}

fn unsupported(reason: &'static str) -> Result<FileKind, ReadErrorCause> {
    Err(FormatError::Unsupported(reason).into())
}

fn is_source(path: &Path, region: &ByteRegion) -> bool {
    let extension = path.extension().unwrap_or_default();
    let mut known = SOURCE_EXTENSIONS.iter();
    let start = || text::decode(&region.read_up_to(0, 64 << 10).unwrap_or_default());
    known.any(|known| extension.eq_ignore_ascii_case(known)) || is_python(path, start)
}
