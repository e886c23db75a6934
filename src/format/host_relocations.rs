//! Reads the section table and the relocations of host ELF files, as a linker sees them.

use goblin::elf::section_header::{
    SHF_ALLOC, SHF_EXECINSTR, SHF_GROUP, SHT_RELA, SHT_SYMTAB_SHNDX,
};

use super::fields::ByteFields;
use super::host::{HostElf, names_index};
use super::limits::ReadBudget;
use super::{ByteRegion, Result};

/// Any section, also one that has no bytes in the file.
pub(crate) struct LinkerSection {
    pub name: String,
    /// One of goblin's `SHT_` constants.
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    /// For a table of relocations, this is the index of the section that they apply to.
    pub applies_to: usize,
}

pub(crate) struct HostRelocation {
    pub section: usize,
    pub offset: u64,
    pub symbol: usize,
    /// One of goblin's `R_` constants for the file's machine.
    pub kind: u32,
}

impl LinkerSection {
    pub fn is_allocated(&self) -> bool {
        self.flags & u64::from(SHF_ALLOC) != 0
    }

    pub fn is_code(&self) -> bool {
        self.flags & u64::from(SHF_EXECINSTR) != 0
    }

    /// Returns true for an inline function or a template's instance, of which one copy is kept.
    pub fn is_comdat(&self) -> bool {
        self.flags & u64::from(SHF_GROUP) != 0 || self.name.starts_with(".gnu.linkonce.")
    }

    pub fn bytes(&self, file: &ByteRegion) -> Result<Vec<u8>> {
        file.read(self.offset, self.size, "a section")
    }
}

impl HostElf<'_> {
    /// Returns every section, at its index.
    pub fn linker_sections(&self) -> Result<Vec<LinkerSection>> {
        let table = self.sections.get(names_index(&self.header, &self.sections));
        let names = table.map_or(Ok(Vec::new()), |table| self.bytes_of(table))?;
        let budget = ReadBudget::for_size(self.region.len());
        let mut sections = Vec::new();
        for header in &self.sections {
            sections.push(LinkerSection {
                name: String::from_utf8_lossy(budget.name(&names, header.sh_name)?).into_owned(),
                kind: header.sh_type,
                flags: header.sh_flags,
                address: header.sh_addr,
                offset: header.sh_offset,
                size: header.sh_size,
                applies_to: header.sh_info as usize,
            });
        }
        Ok(sections)
    }

    /// Returns the section index of each symbol, in a file with too many sections for 16 bits.
    pub fn extended_section_indices(&self) -> Result<Vec<u32>> {
        let mut headers = self.sections.iter();
        let Some(table) = headers.find(|header| header.sh_type == SHT_SYMTAB_SHNDX) else {
            return Ok(Vec::new());
        };
        let bytes = self.bytes_of(table)?;
        Ok(bytes.chunks_exact(4).map(|index| index.u32_at(0)).collect())
    }
}

/// Returns the relocations of an object's allocated sections, which leaves out debug information.
pub(crate) fn read_relocations(
    file: &ByteRegion,
    sections: &[LinkerSection],
) -> Result<Vec<HostRelocation>> {
    let budget = ReadBudget::for_size(file.len());
    let mut relocations = Vec::new();
    for table in sections.iter().filter(|table| table.kind == SHT_RELA) {
        let target = sections.get(table.applies_to);
        if !target.is_some_and(LinkerSection::is_allocated) {
            continue;
        }
        let records = table.bytes(file)?;
        budget.spend(records.len())?;
        relocations.extend(records.chunks_exact(24).map(|record| HostRelocation {
            section: table.applies_to,
            offset: record.u64_at(0),
            kind: record.u32_at(8),
            symbol: record.u32_at(12) as usize,
        }));
    }
    Ok(relocations)
}
