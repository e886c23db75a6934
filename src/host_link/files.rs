//! Opens the objects, archives and shared libraries of host links, each once.

use std::cell::{OnceCell, RefCell};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use foldhash::HashMap;
use goblin::elf::header::{EM_AARCH64, EM_X86_64, ET_REL};
use goblin::elf::section_header::{SHN_LORESERVE, SHN_XINDEX};

use crate::format::archive::{self, ArchiveMember};
use crate::format::host::HostElf;
use crate::format::host_relocations::{HostRelocation, LinkerSection, read_relocations};
use crate::format::host_symbols::{DynamicSection, ElfSymbol, HostSymbolTable};
use crate::format::{ByteRegion, FormatError};
use crate::model::text;

const MAX_SCRIPT_SIZE: u64 = 1 << 20;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum LinkInputError {
    #[error("it does not exist")]
    Missing,
    #[error("it holds the host compiler's LTO code, whose symbols fatscope does not read")]
    HostLto,
    #[error("it is not for 64-bit x86 or Arm")]
    OtherMachine,
    #[error("it is not an object, a library or a linker script")]
    UnknownType,
    #[error("{0}")]
    Damaged(String),
}

impl From<FormatError> for LinkInputError {
    fn from(error: FormatError) -> Self {
        Self::Damaged(error.to_string())
    }
}

#[derive(Clone)]
pub(super) enum LinkFile {
    Binary(Rc<HostBinary>),
    Archive(Rc<HostArchive>),
    Text(Rc<str>),
}

/// An object, a shared library or a program.
pub(super) struct HostBinary {
    pub region: ByteRegion,
    pub is_object: bool,
    pub is_x86: bool,
    /// The full table of an object, and the dynamic table of any other file.
    pub symbols: HostSymbolTable,
    pub sections: Vec<LinkerSection>,
    pub dynamic: DynamicSection,
    extended_indices: Vec<u32>,
    definitions: OnceCell<HashMap<String, usize>>,
    full_symbols: OnceCell<HostSymbolTable>,
}

pub(super) struct HostArchive {
    folder: PathBuf,
    pub members: Vec<ArchiveMember>,
    /// The first member that defines each name.
    pub index: HashMap<String, usize>,
    opened: Vec<OnceCell<Result<Rc<HostBinary>, LinkInputError>>>,
}

#[derive(Default)]
pub(super) struct LinkFileCache(RefCell<HashMap<PathBuf, Result<LinkFile, LinkInputError>>>);

impl LinkFileCache {
    pub fn open(&self, path: &Path) -> Result<LinkFile, LinkInputError> {
        let mut files = self.0.borrow_mut();
        let entry = files.entry(path.to_owned());
        entry.or_insert_with(|| LinkFile::read(path)).clone()
    }
}

impl LinkFile {
    fn read(path: &Path) -> Result<Self, LinkInputError> {
        let region = open_region(path)?;
        let start = region.read_up_to(0, 8)?;
        if start == archive::MAGIC || start == archive::THIN_MAGIC {
            let archive = HostArchive::read(path, &region, start == archive::THIN_MAGIC)?;
            return Ok(Self::Archive(Rc::new(archive)));
        }
        match HostBinary::read(region.clone()) {
            Err(LinkInputError::UnknownType) if region.len() <= MAX_SCRIPT_SIZE => {
                Ok(Self::Text(text::decode(&region.read_all()?).into()))
            }
            binary => Ok(Self::Binary(Rc::new(binary?))),
        }
    }

    pub fn defines(&self, name: &str) -> bool {
        match self {
            Self::Binary(binary) => binary.definition(name).is_some(),
            Self::Archive(archive) => archive.index.contains_key(name),
            Self::Text(_) => false,
        }
    }
}

fn open_region(path: &Path) -> Result<ByteRegion, LinkInputError> {
    // Opening a pipe would wait for a writer.
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Err(LinkInputError::UnknownType),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(LinkInputError::Missing),
        _ => Ok(ByteRegion::open(path).map_err(FormatError::from)?),
    }
}

impl HostBinary {
    pub fn open(path: &Path) -> Result<Self, LinkInputError> {
        Self::read(open_region(path)?)
    }

    fn read(region: ByteRegion) -> Result<Self, LinkInputError> {
        match &region.read_up_to(0, 4)?[..] {
            b"\x7FELF" => {}
            b"BC\xC0\xDE" => return Err(LinkInputError::HostLto),
            _ => return Err(LinkInputError::UnknownType),
        }
        let elf = HostElf::parse(&region)?;
        if !matches!(elf.header.e_machine, EM_X86_64 | EM_AARCH64) {
            return Err(LinkInputError::OtherMachine);
        }
        let is_object = elf.header.e_type == ET_REL;
        let symbols = match is_object {
            true => elf.full_symbols()?,
            false => elf.dynamic_symbols()?,
        };
        if is_object && symbols.iter().any(|it| it.name == "__gnu_lto_slim") {
            return Err(LinkInputError::HostLto);
        }
        Ok(Self {
            is_object,
            is_x86: elf.header.e_machine == EM_X86_64,
            symbols,
            sections: elf.linker_sections()?,
            dynamic: elf.dynamic_section()?,
            extended_indices: elf.extended_section_indices()?,
            definitions: OnceCell::new(),
            full_symbols: OnceCell::new(),
            region: region.clone(),
        })
    }

    /// Returns the index of each symbol that another input of a link can use, by name.
    pub fn definitions(&self) -> &HashMap<String, usize> {
        self.definitions.get_or_init(|| {
            let mut definitions = HashMap::default();
            for index in 1..self.symbols.len() {
                let symbol = self.symbols.get(index);
                if symbol.is_defined() && !symbol.is_local() {
                    definitions.insert(unversioned(symbol.name).to_owned(), index);
                }
            }
            definitions
        })
    }

    pub fn definition(&self, name: &str) -> Option<usize> {
        self.definitions().get(name).copied()
    }

    /// Visits the undefined symbols that are not weak.
    pub fn references(&self) -> impl Iterator<Item = ElfSymbol<'_>> {
        let symbols = self.symbols.iter();
        symbols.filter(|it| !it.is_defined() && !it.is_weak() && !it.name.is_empty())
    }

    /// Returns the table that also has the static and hidden names. A stripped file has none.
    pub fn all_symbols(&self) -> &HostSymbolTable {
        if self.is_object {
            return &self.symbols;
        }
        self.full_symbols.get_or_init(|| {
            let table = HostElf::parse(&self.region).and_then(|elf| elf.full_symbols());
            table.unwrap_or_default()
        })
    }

    /// Returns the index of the section that holds the symbol at this index.
    pub fn section_of(&self, symbol: usize) -> Option<usize> {
        let section = match u32::from(self.symbols.get(symbol).section) {
            SHN_XINDEX => *self.extended_indices.get(symbol)?,
            0 | SHN_LORESERVE.. => return None,
            section => section,
        };
        Some(section as usize).filter(|&section| section < self.sections.len())
    }

    pub fn has_device_code(&self) -> bool {
        let mut names = self.sections.iter().map(|section| section.name.as_str());
        names.any(|name| matches!(name, ".nv_fatbin" | "__nv_relfatbin"))
    }

    /// Damaged relocations count as none, so that nothing is blamed on them.
    pub fn relocations(&self) -> Vec<HostRelocation> {
        read_relocations(&self.region, &self.sections).unwrap_or_default()
    }
}

/// Strips the `@VERSION` that `.symver` adds to a name in an object.
pub(super) fn unversioned(name: &str) -> &str {
    name.split_once('@').map_or(name, |(bare, _)| bare)
}

impl HostArchive {
    fn read(path: &Path, region: &ByteRegion, is_thin: bool) -> Result<Self, LinkInputError> {
        let (members, error) = archive::members(region, is_thin);
        if let Some((_, error)) = error {
            return Err(error.into());
        }
        let mut archive = Self {
            folder: path.parent().unwrap_or(path).to_owned(),
            opened: members.iter().map(|_| OnceCell::new()).collect(),
            members,
            index: HashMap::default(),
        };
        let mut entries = Vec::new();
        for (name, offset) in archive::symbol_index(region)? {
            let member = archive
                .members
                .binary_search_by_key(&offset, |it| it.offset);
            entries.extend(member.ok().map(|member| (name, member)));
        }
        // lld and mold also take an archive that has no index.
        if entries.is_empty() {
            for member in 0..archive.members.len() {
                if let Ok(binary) = archive.member(member) {
                    entries.extend(binary.definitions().keys().map(|it| (it.clone(), member)));
                }
            }
        }
        for (name, member) in entries {
            let name = unversioned(&name).to_owned();
            archive.index.entry(name).or_insert(member);
        }
        Ok(archive)
    }

    pub fn member(&self, index: usize) -> Result<Rc<HostBinary>, LinkInputError> {
        let opened = self.opened[index].get_or_init(|| {
            let region = self.member_bytes(&self.members[index])?;
            HostBinary::read(region).map(Rc::new)
        });
        opened.clone()
    }

    fn member_bytes(&self, member: &ArchiveMember) -> Result<ByteRegion, LinkInputError> {
        if let Some(bytes) = &member.bytes {
            return Ok(bytes.clone());
        }
        let region = open_region(&self.folder.join(&member.name))?;
        let Some(offset) = member.inner_offset else {
            return Ok(region);
        };
        let mut members = archive::members(&region, false).0.into_iter();
        let inner = members.find(|inner| inner.offset == offset);
        inner.and_then(|it| it.bytes).ok_or(LinkInputError::Missing)
    }
}
