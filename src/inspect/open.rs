//! Building a file's catalog from its headers.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::{Cause, CodeFile, Fatbin, Fault, Member};
use crate::format::cubin::Cubin;
use crate::format::detect::{Content, detect};
use crate::format::fatbin::{self, Container, Entry};
use crate::format::host::{HostElf, Section, SectionKind};
use crate::format::limits::{MOST_FAULTS, check_count};
use crate::format::{FormatError, Payload, Region, archive, coff, ltoir, ptx, scan, share, wheel};
use crate::model::{FileKind, text};
use crate::store::Stamp;

const SOURCE_EXTENSIONS: [&str; 8] = ["cu", "cuh", "cpp", "cc", "cxx", "c", "h", "hpp"];

/// Archives inside archives are rare; a thin archive that names itself would never end.
const MAX_NESTING: usize = 4;

/// Fails only if nothing of the file can be used. Lesser damage is in the catalog's `faults`.
pub(crate) fn open(path: &Path) -> Result<CodeFile, Fault> {
    let mut builder = Builder::new(path);
    let region = builder.read_file(path);
    builder.finish(region)
}

/// Like [`open`], but reads the whole file first, so that no later change to it has any effect.
pub(crate) fn load(path: &Path) -> Result<(CodeFile, Arc<Vec<u8>>), Fault> {
    let mut builder = Builder::new(path);
    let bytes = builder
        .read_file(path)
        .and_then(|region| Ok(region.read_all()?));
    let bytes = Arc::new(bytes.map_err(|cause| builder.fault(None, None, cause))?);
    let mut file = builder.finish(Ok(Region::from_bytes(Arc::clone(&bytes))))?;
    file.stamps.clear();
    Ok((file, bytes))
}

/// Like [`open`], for bytes that are in no file. `name` stands in for the path.
pub(crate) fn open_bytes(name: &Path, bytes: Arc<Vec<u8>>) -> Result<CodeFile, Fault> {
    let (builder, region) = (Builder::new(name), Region::from_bytes(bytes));
    if matches!(detect(&region), Ok(Content::Archive { thin: true })) {
        let why = "a thin archive holds only paths, so it has to be opened as a file";
        return builder.finish(Err(FormatError::Unsupported(why).into()));
    }
    builder.finish(Ok(region))
}

struct Builder {
    file: CodeFile,
}

type HostSection = Option<(Arc<str>, SectionKind)>;

impl Builder {
    fn new(path: &Path) -> Self {
        Self {
            file: CodeFile::empty(path, FileKind::Object),
        }
    }

    fn finish(mut self, region: Result<Region, Cause>) -> Result<CodeFile, Fault> {
        let path = self.file.path.clone();
        let kind = region.and_then(|region| {
            self.file.size = region.len();
            let kind = self.add(None, region, &path, 0)?;
            self.check_limits()?;
            Ok(kind)
        });
        match kind {
            Ok(kind) => Ok(CodeFile { kind, ..self.file }),
            Err(cause) => Err(self.fault(None, None, cause)),
        }
    }

    fn check_limits(&self) -> Result<(), FormatError> {
        check_count(self.file.entries.len(), "entries")?;
        check_count(self.file.bundles.len(), "fatbins")?;
        check_count(self.file.members.len(), "members")
    }

    fn read_file(&mut self, path: &Path) -> Result<Region, Cause> {
        self.file.stamps.push((path.to_owned(), Stamp::of(path)));
        // Opening a pipe would wait for a writer, so look before opening.
        let kind = path.metadata()?.file_type();
        if kind.is_dir() {
            return Err(Cause::Folder);
        }
        if !kind.is_file() {
            return Err(Cause::Special);
        }
        Ok(Region::from_file(File::open(path)?)?)
    }

    /// Adds `region` as a member, or its members if it is an archive. `stored_in` is its file.
    fn add(
        &mut self,
        name: Option<&str>,
        region: Region,
        stored_in: &Path,
        depth: usize,
    ) -> Result<FileKind, Cause> {
        let content = detect(&region)?;
        if let Content::Archive { thin } = content {
            return self.add_archive(name, &region, thin, stored_in, depth);
        }
        if content == Content::Zip && depth == 0 {
            return self.add_wheel(&region);
        }
        let entries = self.file.entries.len();
        let (kind, sections) = match self.add_code(name, &region, content) {
            Ok((kind, sections)) => (Ok(kind), sections),
            Err(cause) => (Err(cause), Vec::new()),
        };
        self.file.members.push(Member {
            name: name.map(str::to_owned),
            kind: kind.as_ref().ok().copied(),
            stored_size: region.len(),
            sections,
            region,
            entries: entries..self.file.entries.len(),
        });
        kind
    }

    fn add_code(
        &mut self,
        name: Option<&str>,
        region: &Region,
        content: Content,
    ) -> Result<(FileKind, Vec<Section>), Cause> {
        let (kind, entry) = match content {
            Content::Fatbin => {
                let containers = fatbin::read_containers(region, 0..region.len());
                self.add_containers(name, region, None, containers);
                return Ok((FileKind::Fatbin, Vec::new()));
            }
            Content::HostElf => {
                let elf = HostElf::parse(region)?;
                let sections = elf.sections()?;
                self.add_sections(name, region, &sections);
                return Ok((elf.kind(), sections));
            }
            Content::Coff => {
                let (kind, sections) = coff::read(region)?;
                self.add_sections(name, region, &sections);
                return Ok((kind, sections));
            }
            Content::Cubin => {
                let whole = Payload::plain(0, region.len());
                (
                    FileKind::Cubin,
                    Cubin::parse(&region.read_all()?)?.describe(whole),
                )
            }
            Content::Ptx => {
                let entry = ptx::describe(region)?;
                ptx::check_complete(&text::decode(&region.read_all()?))?;
                (FileKind::Ptx, entry)
            }
            Content::LtoIr => (FileKind::LtoIr, ltoir::describe(region)?),
            Content::Source if name.is_none() => return Ok((FileKind::Source, Vec::new())),
            // Plain C++ has no telling word, so here alone the name decides.
            Content::OtherText if name.is_none() && has_source_extension(&self.file.path) => {
                return Ok((FileKind::Source, Vec::new()));
            }
            Content::Empty => return Err(Cause::Empty),
            Content::Fragment => return Err(FormatError::Unfinished("its signature").into()),
            Content::Foreign(what) => return Err(Cause::Foreign(what)),
            _ => return Err(Cause::Unknown),
        };
        self.add_bundle(None, vec![entry]);
        Ok((kind, Vec::new()))
    }

    fn add_wheel(&mut self, region: &Region) -> Result<FileKind, Cause> {
        for member in wheel::members(region)? {
            self.check_limits()?;
            let (first_member, first_bundle) = (self.file.members.len(), self.file.bundles.len());
            let size = member.bytes.as_ref().map_or(1, |bytes| bytes.len().max(1));
            let added = (member.bytes.map_err(Cause::from))
                .and_then(|bytes| self.add(Some(&member.name), bytes, Path::new(""), 1));
            if let Err(cause @ Cause::Format(_)) = added {
                self.report(Some(&member.name), None, cause);
            }
            // Dropping a host-only library frees the space that it was unpacked into.
            if self.file.bundles.len() == first_bundle {
                self.file.members.truncate(first_member);
            }
            for inner in &mut self.file.members[first_member..] {
                inner.stored_size = share(member.packed_size, inner.region.len(), size);
            }
        }
        Ok(FileKind::Wheel)
    }

    fn add_archive(
        &mut self,
        name: Option<&str>,
        region: &Region,
        thin: bool,
        stored_in: &Path,
        depth: usize,
    ) -> Result<FileKind, Cause> {
        if depth >= MAX_NESTING || (thin && depth > 0) {
            return Err(FormatError::Unsupported("its archives are nested too deeply").into());
        }
        let (members, cut) = archive::members(region, thin);
        for member in members {
            self.check_limits()?;
            let inner = match name {
                Some(outer) => format!("{outer}({})", member.name),
                None => member.name.clone(),
            };
            let outside = stored_in.with_file_name(&member.name);
            let added = match member.bytes {
                Some(bytes) => self.add(Some(&inner), bytes, stored_in, depth + 1),
                None => (self.read_file(&outside))
                    .and_then(|bytes| self.add(Some(&inner), bytes, &outside, depth + 1)),
            };
            // An archive may hold anything; only a member that looks like code can be damaged.
            if let Err(cause @ (Cause::Format(_) | Cause::Folder | Cause::Special)) = added {
                self.report(Some(&inner), None, cause);
            }
        }
        if let Some((offset, error)) = cut {
            self.report(name, Some(region.start() + offset), error.into());
        }
        Ok(if thin {
            FileKind::ThinArchive
        } else {
            FileKind::Archive
        })
    }

    fn add_sections(&mut self, name: Option<&str>, region: &Region, sections: &[Section]) {
        if sections.is_empty() {
            let containers = scan::hidden_containers(region, 0..region.len());
            self.add_containers(
                name,
                region,
                Some(("".into(), SectionKind::Embedded)),
                containers,
            );
        }
        let mut read_to = 0;
        for section in sections {
            if self.check_limits().is_err() {
                break;
            }
            // Sections that overlap would otherwise be read many times over.
            let extent = section.extent.start.max(read_to)..section.extent.end;
            read_to = read_to.max(extent.end);
            let containers = match section.role() {
                SectionKind::Embedded if !section.is_data => continue,
                SectionKind::Embedded => scan::hidden_containers(region, extent),
                SectionKind::Final | SectionKind::Relocatable => {
                    fatbin::read_containers(region, extent)
                }
            };
            let place = (section.name.as_str().into(), section.role());
            self.add_containers(name, region, Some(place), containers);
        }
    }

    fn add_containers(
        &mut self,
        name: Option<&str>,
        region: &Region,
        section: HostSection,
        containers: Vec<Container>,
    ) {
        for container in containers {
            for (offset, error) in container.faults {
                self.report(name, Some(region.start() + offset), error.into());
            }
            self.add_bundle(section.clone(), container.entries);
        }
    }

    /// For the member that is being read, and will be pushed next.
    fn add_bundle(&mut self, section: HostSection, entries: Vec<Entry>) {
        let first = self.file.entries.len();
        self.file.entries.extend(entries);
        self.file.bundles.push(Fatbin {
            member: self.file.members.len(),
            section,
            entries: first..self.file.entries.len(),
        });
    }

    fn report(&mut self, member: Option<&str>, offset: Option<u64>, cause: Cause) {
        let fault = match self.file.faults.len() {
            ..MOST_FAULTS => self.fault(member, offset, cause),
            MOST_FAULTS => {
                let (what, limit) = ("damaged parts", MOST_FAULTS);
                self.fault(None, None, FormatError::TooMany { what, limit }.into())
            }
            _ => return,
        };
        self.file.faults.push(fault);
    }

    fn fault(&self, member: Option<&str>, offset: Option<u64>, cause: Cause) -> Fault {
        Fault {
            path: self.file.path.clone(),
            member: member.map(str::to_owned),
            offset,
            cause,
        }
    }
}

fn has_source_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SOURCE_EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
