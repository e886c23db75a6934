//! Reads the symbol tables and the dynamic section of host ELF files, as linkers and loaders do.

use goblin::elf::dynamic::{
    DF_1_NODEFLIB, DF_1_NOW, DF_BIND_NOW, DF_SYMBOLIC, DT_BIND_NOW, DT_FLAGS, DT_FLAGS_1,
    DT_NEEDED, DT_NULL, DT_RPATH, DT_RUNPATH, DT_SONAME, DT_SYMBOLIC,
};
use goblin::elf::section_header::{
    SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_VERDEF, SHT_GNU_VERNEED, SHT_GNU_VERSYM, SHT_SYMTAB,
};
use goblin::elf::sym::{STB_LOCAL, STB_WEAK, STV_DEFAULT, STV_PROTECTED};

use super::fields::ByteFields;
use super::host::HostElf;
use super::{FormatError, Result};

const SYMBOL_SIZE: usize = 24;
/// A version index has 15 bits, so no valid table lists more versions.
const MAX_VERSIONS: usize = 0x8000;

/// A symbol table of a 64-bit little-endian file. Its names are borrowed, not copied.
#[derive(Default)]
pub(crate) struct HostSymbolTable {
    symbols: Vec<u8>,
    names: Vec<u8>,
    /// The version index of each symbol. Only a dynamic table has them.
    version_indices: Vec<u8>,
    /// The versions that the file defines or needs.
    pub versions: Vec<SymbolVersion>,
}

pub(crate) struct SymbolVersion {
    index: u16,
    pub name: String,
    /// The library that must define this version, or `None` if the file itself defines it.
    pub library: Option<String>,
    pub is_weak: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct ElfSymbol<'a> {
    pub name: &'a str,
    /// One of goblin's `STB_` constants.
    pub binding: u8,
    /// One of goblin's `STT_` constants.
    pub kind: u8,
    /// One of goblin's `STV_` constants.
    pub visibility: u8,
    pub section: u16,
    pub value: u64,
    pub size: u64,
    pub version: Option<&'a SymbolVersion>,
    /// This is true for `name@version`, which only a reference to that version can bind to.
    pub is_old_version: bool,
}

/// What a program or a shared library asks of the loader.
#[derive(Clone, Default)]
pub(crate) struct DynamicSection {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub is_symbolic: bool,
    pub binds_now: bool,
    pub skips_default_folders: bool,
}

impl SymbolVersion {
    /// A reference that has no version can bind to a file's first version, even if that is old.
    pub fn is_first(&self) -> bool {
        self.index == 2
    }
}

impl ElfSymbol<'_> {
    pub fn is_defined(&self) -> bool {
        self.section != 0
    }

    pub fn is_local(&self) -> bool {
        self.binding == STB_LOCAL
    }

    pub fn is_weak(&self) -> bool {
        self.binding == STB_WEAK
    }

    /// Returns whether other programs and shared libraries can bind to this definition.
    pub fn is_exported(&self) -> bool {
        let is_visible = matches!(self.visibility, STV_DEFAULT | STV_PROTECTED);
        self.is_defined() && !self.is_local() && is_visible
    }
}

impl HostSymbolTable {
    pub fn len(&self) -> usize {
        self.symbols.len() / SYMBOL_SIZE
    }

    /// An index past the end gives an undefined symbol with no name.
    pub fn get(&self, index: usize) -> ElfSymbol<'_> {
        let record = self.symbols.get(index * SYMBOL_SIZE..).unwrap_or_default();
        let [info, other] = record.array_at(4);
        let name = self.names.c_string_at(record.u32_at(0) as usize);
        let version = self.version_indices.u16_at(2 * index);
        let found = self
            .versions
            .binary_search_by_key(&(version & 0x7FFF), |own| own.index);
        ElfSymbol {
            name: std::str::from_utf8(name).unwrap_or_default(),
            binding: info >> 4,
            kind: info & 0xF,
            visibility: other & 3,
            section: record.u16_at(6),
            value: record.u64_at(8),
            size: record.u64_at(16),
            version: found.ok().map(|at| &self.versions[at]),
            is_old_version: version & 0x8000 != 0,
        }
    }

    /// Visits every symbol but the first, which is always empty.
    pub fn iter(&self) -> impl Iterator<Item = ElfSymbol<'_>> {
        (1..self.len()).map(|index| self.get(index))
    }
}

impl HostElf<'_> {
    /// Returns `.symtab`, which is empty if the file is stripped.
    pub fn full_symbols(&self) -> Result<HostSymbolTable> {
        self.table_of_type(SHT_SYMTAB)
    }

    /// Returns `.dynsym`, with the symbols' versions.
    pub fn dynamic_symbols(&self) -> Result<HostSymbolTable> {
        let mut table = self.table_of_type(SHT_DYNSYM)?;
        let (indices, _) = self.section_of_type(SHT_GNU_VERSYM, false)?;
        let (definitions, _) = self.section_of_type(SHT_GNU_VERDEF, false)?;
        let (needs, _) = self.section_of_type(SHT_GNU_VERNEED, false)?;
        let name_at = |offset: u32| text_at(&table.names, offset.into());
        let mut versions = Vec::new();
        // Index 1 is the file's own name, and marks a symbol that has no version.
        for record in chain(&definitions, 0, 16).filter(|record| record.u16_at(4) > 1) {
            versions.push(SymbolVersion {
                index: record.u16_at(4),
                name: name_at(record.u32_at(record.u32_at(12) as usize)),
                library: None,
                is_weak: false,
            });
        }
        let records = chain(&needs, 0, 12).flat_map(|need| {
            chain(need, need.u32_at(8) as usize, 12).map(move |record| (need, record))
        });
        for (need, record) in records.take(MAX_VERSIONS) {
            versions.push(SymbolVersion {
                index: record.u16_at(6) & 0x7FFF,
                name: name_at(record.u32_at(8)),
                library: Some(name_at(need.u32_at(4))),
                is_weak: record.u16_at(4) & 2 != 0,
            });
        }
        versions.sort_by_key(|version| version.index);
        table.versions = versions;
        table.version_indices = indices;
        Ok(table)
    }

    pub fn dynamic_section(&self) -> Result<DynamicSection> {
        let (entries, names) = self.section_of_type(SHT_DYNAMIC, true)?;
        let mut dynamic = DynamicSection::default();
        for entry in entries.chunks_exact(16) {
            let value = entry.u64_at(8);
            match entry.u64_at(0) {
                DT_NULL => break,
                DT_NEEDED => dynamic.needed.push(text_at(&names, value)),
                DT_SONAME => dynamic.soname = Some(text_at(&names, value)),
                DT_RPATH => dynamic.rpath = Some(text_at(&names, value)),
                DT_RUNPATH => dynamic.runpath = Some(text_at(&names, value)),
                DT_SYMBOLIC => dynamic.is_symbolic = true,
                DT_BIND_NOW => dynamic.binds_now = true,
                DT_FLAGS => {
                    dynamic.is_symbolic |= value & DF_SYMBOLIC != 0;
                    dynamic.binds_now |= value & DF_BIND_NOW != 0;
                }
                DT_FLAGS_1 => {
                    dynamic.binds_now |= value & DF_1_NOW != 0;
                    dynamic.skips_default_folders = value & DF_1_NODEFLIB != 0;
                }
                _ => {}
            }
        }
        Ok(dynamic)
    }

    fn table_of_type(&self, kind: u32) -> Result<HostSymbolTable> {
        let (symbols, names) = self.section_of_type(kind, true)?;
        Ok(HostSymbolTable {
            symbols,
            names,
            ..HostSymbolTable::default()
        })
    }

    /// Returns the bytes of the first section of this type, and those of its string table if
    /// `with_names` is set. Both are empty if there is no such section.
    fn section_of_type(&self, kind: u32, with_names: bool) -> Result<(Vec<u8>, Vec<u8>)> {
        if !self.context.is_big() || !self.context.is_little_endian() {
            return Err(FormatError::Unsupported(
                "it is not a 64-bit little-endian file",
            ));
        }
        let Some(section) = self.sections.iter().find(|section| section.sh_type == kind) else {
            return Ok(Default::default());
        };
        let names = match self.sections.get(section.sh_link as usize) {
            Some(names) if with_names => self.bytes_of(names)?,
            _ => Vec::new(),
        };
        Ok((self.bytes_of(section)?, names))
    }
}

fn text_at(names: &[u8], offset: u64) -> String {
    const PATH_LIST_LIMIT: usize = 1 << 16;
    let text = names.c_string_at(offset as usize);
    String::from_utf8_lossy(&text[..text.len().min(PATH_LIST_LIMIT)]).into_owned()
}

/// Follows a list whose records each hold, at `next_field`, the distance to the next one.
fn chain(bytes: &[u8], first: usize, next_field: usize) -> impl Iterator<Item = &[u8]> {
    let records = std::iter::successors(bytes.get(first..), move |record| {
        let distance = record.u32_at(next_field) as usize;
        record.get(distance..).filter(|_| distance > 0)
    });
    records
        .filter(|record| !record.is_empty())
        .take(MAX_VERSIONS)
}
