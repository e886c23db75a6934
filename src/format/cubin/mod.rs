//! Parses cubins, the ELF files of GPU code, in both ABIs. `docs/formats.md` has the layout.

mod attributes;
mod image;
mod line_files;
mod origin;
mod outline;
mod spills;
mod stack;
mod start;
mod stubs;
mod symbols;
mod trim;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{EI_ABIVERSION, Header};
use goblin::elf::section_header::{SHT_NOBITS, SHT_NULL};
use goblin::elf::{Elf, SectionHeader};

pub(crate) use image::{HashedCubin, HashedFunction};
pub(crate) use origin::{origin, release_in};
pub(crate) use outline::{CubinOutliner, OutlineError};
pub(super) use start::is_cubin;
pub(crate) use start::{arch_from_start, determines_arch, function_names, is_relocatable};

use super::fatbin::FatbinEntry;
use super::fields::ByteFields;
use super::limits::ReadBudget;
use super::region::extent;
use super::{EntryPayload, FormatError, Result, host};
use crate::model::{Arch, CodeKind, Suffix, Version};
use start::{EM_CUDA, HEADER_SIZE};

const TOOL_NOTE: &[u8] = b".note.nv.tkinfo";
const SYMBOL_SIZE: usize = 24;
/// A lost disk block of 512 bytes covers one whole run of this length.
const MIN_LOST_CODE: usize = 256;
const ELF64: Ctx = Ctx {
    container: Container::Big,
    le: Endian::Little,
};

/// Relocatable cubins use these types like `SHT_NOBITS`: global, local, shared and reserved shared.
const TYPES_WITHOUT_BYTES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000A, 0x7000_0015];

pub(crate) struct Cubin<'a> {
    bytes: &'a [u8],
    header: Header,
    sections: Vec<CubinSection<'a>>,
}

struct CubinSection<'a> {
    name: &'a [u8],
    header: SectionHeader,
    /// The bytes are empty for a section that only reserves memory.
    bytes: &'a [u8],
}

impl<'a> Cubin<'a> {
    /// Checks that all tables and sections are in bounds: nvJitLink can hang on a truncated cubin.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        extent(bytes, 0, HEADER_SIZE, "the ELF header")?;
        let header = Elf::parse_header(bytes)?;
        if header.e_machine != EM_CUDA || header.container()? != Container::Big {
            return Err(FormatError::malformed("it is not a 64-bit cubin"));
        }
        let section_table = u64::from(header.e_shnum.max(1)) * 64;
        extent(bytes, header.e_shoff, section_table, "the section table")?;
        if header.e_phnum > 0 {
            let program_table = u64::from(header.e_phnum) * 56;
            extent(bytes, header.e_phoff, program_table, "the program headers")?;
        }
        let headers =
            SectionHeader::parse(bytes, header.e_shoff as usize, header.e_shnum.into(), ELF64)?;
        let names = headers.get(host::names_index(&header, &headers));
        let names = names.filter(|names| names.sh_type != SHT_NULL);
        let names = names.ok_or_else(|| FormatError::malformed("it has no section name table"))?;
        let names = section_bytes(bytes, names)?;
        let budget = ReadBudget::for_size(bytes.len() as u64);
        let section = |header: SectionHeader| {
            let name = budget.name(names, header.sh_name)?;
            // Mercury sections mirror the others under types of their own, and may overlap them.
            let bytes = match section_bytes(bytes, &header) {
                Err(_) if name.starts_with(b".nv.merc.") => &[],
                other => other?,
            };
            budget.spend(bytes.len())?;
            Ok(CubinSection {
                name,
                header,
                bytes,
            })
        };
        let sections = headers.into_iter().map(section).collect::<Result<_>>()?;
        Ok(Self {
            bytes,
            header,
            sections,
        })
    }

    /// Fails if a crash or a full disk has left zeros in place of code. No instruction is all zeros.
    pub fn check_code(&self) -> Result<()> {
        for (_, section) in self.sections_starting(b".text.") {
            let mut runs = section.bytes.chunks_exact(MIN_LOST_CODE);
            if runs.any(|run| run.iter().all(|&byte| byte == 0)) {
                let message = "part of its machine code was replaced by zeros";
                return Err(FormatError::malformed(message));
            }
        }
        Ok(())
    }

    /// Makes an entry for a cubin that has no fatbin header.
    pub fn describe(&self, payload: EntryPayload) -> FatbinEntry {
        let mut entry = FatbinEntry::bare(CodeKind::Sass, self.arch(), payload);
        entry.version = Some(Version::new(1, self.header.e_ident[EI_ABIVERSION].into()));
        entry.relocatable = is_relocatable(self.bytes);
        entry.debug = self.is_debug();
        entry.options = self.tool_options().unwrap_or_default().into();
        entry
    }

    /// The suffix `f` is recorded only in the options of the cubin's tool note.
    pub fn arch(&self) -> Arch {
        let mut arch = start::arch_in_header(self.bytes);
        let mut compat = attributes::records(self.section(b".nv.compat").unwrap_or_default());
        if compat.any(|record| record.id == attributes::ARCH_SPECIFIC && record.value & 0xFF == 1) {
            arch.suffix = Suffix::Specific;
        }
        match self.section(TOOL_NOTE).and_then(start::arch_in_tool_note) {
            Some(noted) if noted.sm == arch.sm && noted.suffix == Suffix::Family => noted,
            _ => arch,
        }
    }

    pub fn is_relocatable(&self) -> bool {
        is_relocatable(self.bytes) == Some(true)
    }

    /// Returns true if the cubin was built with `-G`.
    pub fn is_debug(&self) -> bool {
        self.section(b".debug_info").is_some()
    }

    /// Returns the CUDA release that built the cubin.
    pub fn toolkit(&self) -> Option<Version> {
        origin(self.bytes).toolkit
    }

    /// Returns the PTX modules that the cubin was assembled from, which `-lineinfo` embeds.
    pub fn embedded_ptx(&self) -> Vec<String> {
        self.sections_starting(b".nv_debug_ptx_txt")
            .map(|(_, section)| String::from_utf8_lossy(section.bytes).replace('\0', "\n"))
            .collect()
    }

    /// Returns the embedded PTX in the named section, or an empty string if there is none.
    pub fn embedded_ptx_named(&self, section: &str) -> String {
        let bytes = self.section(section.as_bytes()).unwrap_or_default();
        String::from_utf8_lossy(bytes).replace('\0', "\n")
    }

    fn sections_starting(&self, prefix: &[u8]) -> impl Iterator<Item = (usize, &CubinSection<'a>)> {
        let sections = self.sections.iter().enumerate();
        sections.filter(move |(_, section)| section.name.starts_with(prefix))
    }

    fn section(&self, name: &[u8]) -> Option<&'a [u8]> {
        let section = self.sections.iter().find(|section| section.name == name);
        section.map(|section| section.bytes)
    }

    fn tool_options(&self) -> Option<String> {
        let note = self.section(TOOL_NOTE)?;
        let body = note.get(12 + (note.u32_at(0) as usize).next_multiple_of(4)..)?;
        Some(origin::tool_string(body, 4))
    }
}

fn section_bytes<'a>(bytes: &'a [u8], header: &SectionHeader) -> Result<&'a [u8]> {
    let kind = header.sh_type;
    if matches!(kind, SHT_NULL | SHT_NOBITS) || TYPES_WITHOUT_BYTES.contains(&kind) {
        return Ok(&[]);
    }
    Ok(&bytes[extent(bytes, header.sh_offset, header.sh_size, "a section")?])
}
