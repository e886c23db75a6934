//! Reads the sections and symbol names of host ELF files, without loading the rest.

use std::ops::Range;

use goblin::container::Ctx;
use goblin::elf::header::{ET_DYN, ET_REL, Header};
use goblin::elf::section_header::{
    SHN_XINDEX, SHT_DYNSYM, SHT_NOBITS, SHT_NULL, SHT_PROGBITS, SHT_SYMTAB,
};
use goblin::elf::sym::STB_LOCAL;
use goblin::elf::{Elf, SectionHeader, Sym, Symtab};

use super::limits::ReadBudget;
use super::{ByteRegion, FormatError, Result};
use crate::model::FileKind;

pub(crate) struct HostFileSection {
    pub name: String,
    pub extent: Range<u64>,
    /// This is false for host machine code and for the tables of linkers and debuggers.
    pub is_data: bool,
}

/// What the fatbins in a host section are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FatbinSectionKind {
    /// The section holds linked code, which the CUDA runtime loads.
    NonRelocatable,
    /// The section holds code compiled with `-rdc` or `-dlto`, which the device linker reads.
    Relocatable,
    /// In any other section, fatbins are data that the program loads by itself.
    Embedded,
}

impl HostFileSection {
    /// Returns true if clang stores device code in this section for its own linker.
    pub fn is_clang_offload(&self) -> bool {
        self.name == ".llvm.offloading" || self.name.starts_with("__CLANG_OFFLOAD_BUNDLE__")
    }

    pub fn role(&self) -> FatbinSectionKind {
        // A Windows image truncates section names to 8 characters.
        match self.name.as_str() {
            ".nv_fatbin" | ".nv_fatb" => FatbinSectionKind::NonRelocatable,
            "__nv_relfatbin" | "__nv_rel" => FatbinSectionKind::Relocatable,
            _ => FatbinSectionKind::Embedded,
        }
    }
}

pub(crate) struct HostSymbol {
    pub name: String,
    pub is_defined: bool,
    pub is_local: bool,
}

impl HostSymbol {
    pub fn is_exported(&self) -> bool {
        self.is_defined && !self.is_local
    }

    /// Returns true for the variable that points to an object's relocatable code.
    pub fn is_fatbin_wrapper(&self) -> bool {
        self.is_defined && self.name.starts_with("__fatbinwrap")
    }

    /// Returns true for the function that a device link defines for each of its objects.
    pub fn is_device_link_registration(&self) -> bool {
        self.is_defined && self.name.starts_with("__cudaRegisterLinkedBinary")
    }
}

pub(crate) struct HostElf<'a> {
    pub(super) region: &'a ByteRegion,
    pub header: Header,
    pub(super) context: Ctx,
    pub(super) sections: Vec<SectionHeader>,
}

impl<'a> HostElf<'a> {
    pub fn parse(region: &'a ByteRegion) -> Result<Self> {
        let header = Elf::parse_header(&region.read(0, 64, "the ELF header")?)?;
        let context = Ctx::new(header.container()?, header.endianness()?);
        Ok(Self {
            region,
            sections: section_headers(region, &header, context)?,
            header,
            context,
        })
    }

    pub fn kind(&self) -> FileKind {
        // A position-independent executable differs from a library by naming its interpreter.
        let sections = self.sections().unwrap_or_default();
        match self.header.e_type {
            ET_REL => FileKind::Object,
            ET_DYN if sections.iter().all(|s| s.name != ".interp") => FileKind::SharedLibrary,
            _ => FileKind::Executable,
        }
    }

    /// Returns the sections that have bytes in the file, in file order.
    pub fn sections(&self) -> Result<Vec<HostFileSection>> {
        let table = self.sections.get(names_index(&self.header, &self.sections));
        let names = table.map_or(Ok(Vec::new()), |table| self.bytes_of(table))?;
        let budget = ReadBudget::for_size(self.region.len());
        let mut sections = Vec::new();
        for header in &self.sections {
            if !matches!(header.sh_type, SHT_NULL | SHT_NOBITS) && header.sh_size > 0 {
                let (start, size) = (header.sh_offset, header.sh_size);
                self.region.slice(start, size, "a section")?;
                let name = budget.name(&names, header.sh_name)?;
                sections.push(HostFileSection {
                    name: String::from_utf8_lossy(name).into_owned(),
                    extent: start..start + size,
                    is_data: header.sh_type == SHT_PROGBITS && !header.is_executable(),
                });
            }
        }
        sections.sort_by_key(|section| section.extent.start);
        Ok(sections)
    }

    /// Returns the names that a shared library exports, or that an object defines.
    pub fn defined_names(&self) -> Result<Vec<String>> {
        let symbols = self.symbols_in([SHT_DYNSYM, SHT_SYMTAB])?.into_iter();
        let exported = symbols.filter(HostSymbol::is_exported);
        Ok(exported.map(|symbol| symbol.name).collect())
    }

    /// Returns the full symbol table, or the dynamic symbols if the file is stripped.
    pub fn symbols(&self) -> Result<Vec<HostSymbol>> {
        self.symbols_in([SHT_SYMTAB, SHT_DYNSYM])
    }

    /// Reads the first of these symbol tables that the file has.
    fn symbols_in(&self, kinds: [u32; 2]) -> Result<Vec<HostSymbol>> {
        let of_type = |kind| self.sections.iter().find(|section| section.sh_type == kind);
        let Some(table) = kinds.into_iter().find_map(of_type) else {
            return Ok(Vec::new());
        };
        let names = self.sections.get(table.sh_link as usize);
        let names =
            names.ok_or_else(|| FormatError::malformed("its symbol table has no string table"))?;
        let (symbols, names) = (self.bytes_of(table)?, self.bytes_of(names)?);
        let count = symbols.len() / Sym::size(self.context.container);
        let symbols = Symtab::parse(&symbols, 0, count, self.context)?;
        let budget = ReadBudget::for_size(self.region.len());
        let read = |symbol: Sym| {
            Ok(HostSymbol {
                name: String::from_utf8_lossy(budget.name(&names, symbol.st_name)?).into_owned(),
                is_defined: symbol.st_shndx != 0,
                is_local: symbol.st_bind() == STB_LOCAL,
            })
        };
        symbols.iter().map(read).collect()
    }

    pub(super) fn bytes_of(&self, section: &SectionHeader) -> Result<Vec<u8>> {
        self.region
            .read(section.sh_offset, section.sh_size, "a section")
    }
}

/// Returns whether these first bytes are those of a statically linked 64-bit program.
#[cfg(feature = "cli")]
pub(crate) fn lacks_interpreter(start: &[u8]) -> bool {
    use goblin::container::{Container, Ctx, Endian};
    use goblin::elf::program_header::{PT_INTERP, ProgramHeader};

    let Ok(header) = goblin::elf::Elf::parse_header(start) else {
        return false;
    };
    let context = Ctx::new(Container::Big, Endian::Little);
    ProgramHeader::parse(
        start,
        header.e_phoff as usize,
        header.e_phnum.into(),
        context,
    )
    .is_ok_and(|segments| segments.iter().all(|segment| segment.p_type != PT_INTERP))
}

fn section_headers(
    region: &ByteRegion,
    header: &Header,
    context: Ctx,
) -> Result<Vec<SectionHeader>> {
    if header.e_shoff == 0 {
        return Ok(Vec::new());
    }
    let entry_size = SectionHeader::size(context) as u64;
    let read = |count: u64| -> Result<Vec<SectionHeader>> {
        let size = count.saturating_mul(entry_size);
        let table = region.read(header.e_shoff, size, "the section table")?;
        SectionHeader::parse_from(&table, 0, count as usize, context).map_err(FormatError::from)
    };
    match header.e_shnum {
        // Past 65,279 sections, the count moves into the first section header.
        0 => read(read(1)?.first().map_or(1, |first| first.sh_size.max(1))),
        count => read(count.into()),
    }
}

/// Returns the index of the section that holds the section names.
pub(super) fn names_index(header: &Header, sections: &[SectionHeader]) -> usize {
    match (u32::from(header.e_shstrndx), sections.first()) {
        (SHN_XINDEX, Some(first)) => first.sh_link as usize,
        (index, _) => index as usize,
    }
}
