//! Reads which symbols the loader must bind in a program or a shared library, and who calls them.

use std::collections::HashSet;

use goblin::elf::reloc::{R_AARCH64_COPY, R_AARCH64_JUMP_SLOT, R_X86_64_COPY, R_X86_64_JUMP_SLOT};
use goblin::elf::section_header::{SHT_DYNSYM, SHT_PROGBITS, SHT_RELA};

use super::Result;
use super::fields::ByteFields;
use super::host::HostElf;

const RELOCATION_SIZE: usize = 24;
/// A PLT entry has at most `endbr64`, a `mov` and a prefix before its jump.
const MAX_PLT_PROLOGUE: u64 = 11;

/// When and how the loader binds a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BindingKind {
    /// The program has a copy of a library's variable, which the loader fills in.
    Copy,
    Immediate,
    /// A call through the PLT is bound when it first runs, unless immediate binding is asked for.
    Lazy,
}

pub(crate) struct DynamicRelocation {
    /// The index in `.dynsym`.
    pub symbol: u32,
    pub kind: BindingKind,
    /// The address that receives the symbol's value.
    pub slot: u64,
}

impl HostElf<'_> {
    /// Returns the dynamic relocations that name a symbol.
    pub fn dynamic_relocations(&self) -> Result<Vec<DynamicRelocation>> {
        let mut relocations = Vec::new();
        let tables = self.sections.iter().filter(|section| {
            let symbols = self.sections.get(section.sh_link as usize);
            section.sh_type == SHT_RELA && symbols.is_some_and(|it| it.sh_type == SHT_DYNSYM)
        });
        // Linkers write two tables, or a few without `-z combreloc`.
        for table in tables.take(64) {
            for record in self.bytes_of(table)?.chunks_exact(RELOCATION_SIZE) {
                let kind = match record.u32_at(8) {
                    R_X86_64_COPY | R_AARCH64_COPY => BindingKind::Copy,
                    R_X86_64_JUMP_SLOT | R_AARCH64_JUMP_SLOT => BindingKind::Lazy,
                    _ => BindingKind::Immediate,
                };
                let symbol = record.u32_at(12);
                if symbol != 0 {
                    let slot = record.u64_at(0);
                    relocations.push(DynamicRelocation { symbol, kind, slot });
                }
            }
        }
        Ok(relocations)
    }

    /// Finds the x86-64 instructions that call through one of these slots, by way of the PLT or
    /// directly. Each result is a slot and the address of the instruction.
    pub fn calls_through(&self, slots: &HashSet<u64>) -> Result<Vec<(u64, u64)>> {
        let named = self.sections()?;
        let mut plt_jumps = Vec::new();
        let mut code = Vec::new();
        for header in &self.sections {
            if header.sh_type != SHT_PROGBITS || !header.is_executable() {
                continue;
            }
            let is_plt = named
                .iter()
                .any(|it| it.extent.start == header.sh_offset && it.name.starts_with(".plt"));
            match is_plt {
                true => {
                    plt_jumps.extend(indirect_branches(&self.bytes_of(header)?, header.sh_addr))
                }
                false => code.push(header),
            }
        }
        plt_jumps.sort_by_key(|&(_, address)| address);
        let mut calls = Vec::new();
        for header in code {
            let bytes = self.bytes_of(header)?;
            let without_plt = indirect_branches(&bytes, header.sh_addr);
            calls.extend(without_plt.filter(|(slot, _)| slots.contains(slot)));
            for at in memchr::memchr2_iter(0xE8, 0xE9, &bytes) {
                let target = branch_target(&bytes, header.sh_addr, at + 1);
                let next = plt_jumps.partition_point(|&(_, address)| address < target);
                if let Some(&(slot, address)) = plt_jumps.get(next)
                    && address - target <= MAX_PLT_PROLOGUE
                    && slots.contains(&slot)
                {
                    calls.push((slot, header.sh_addr.wrapping_add(at as u64)));
                }
            }
        }
        Ok(calls)
    }
}

/// Finds each `call *slot(%rip)` and `jmp *slot(%rip)`, and returns the slot and its own address.
fn indirect_branches(code: &[u8], start: u64) -> impl Iterator<Item = (u64, u64)> {
    memchr::memchr_iter(0xFF, code)
        .filter(|&at| matches!(code.get(at + 1), Some(0x15 | 0x25)))
        .map(move |at| {
            (
                branch_target(code, start, at + 2),
                start.wrapping_add(at as u64),
            )
        })
}

/// Resolves the 32-bit displacement that ends an instruction.
fn branch_target(code: &[u8], start: u64, displacement: usize) -> u64 {
    let end = start.wrapping_add(displacement as u64 + 4);
    end.wrapping_add_signed(code.u32_at(displacement).cast_signed().into())
}
