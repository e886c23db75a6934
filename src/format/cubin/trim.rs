//! Empties the functions that nvdisasm is not asked about. It analyzes every function's attributes
//! and relocations, whichever one it prints, and that doubles its time on a large cubin.

use goblin::elf::section_header::SHT_SYMTAB;

use super::{Cubin, SYMBOL_SIZE};
use crate::format::fields::ByteFields;

const SECTION_HEADER: usize = 64;

impl Cubin<'_> {
    /// Returns a copy in which only the functions with these symbol indices have a size. No offset
    /// moves, and no byte of those functions changes.
    pub fn with_only_functions(&self, symbol_indices: &[u32]) -> Vec<u8> {
        let is_other_code = |index: usize| {
            self.sections.get(index).is_some_and(|section| {
                section.name.starts_with(b".text.")
                    && !symbol_indices.contains(&(section.header.sh_info & 0xFF_FFFF))
            })
        };
        let mut bytes = self.bytes.to_vec();
        let mut clear = |at: usize, length: usize| {
            if let Some(field) = bytes.get_mut(at..at + length) {
                field.fill(0);
            }
        };
        for (index, section) in self.sections.iter().enumerate() {
            let describes_code =
                section.name.starts_with(b".rel") || section.name.starts_with(b".nv.info.");
            if is_other_code(index)
                || (describes_code && is_other_code(section.header.sh_info as usize))
            {
                let header = self.header.e_shoff as usize + index * SECTION_HEADER;
                clear(header + 32, 8);
            }
            if section.header.sh_type == SHT_SYMTAB {
                let table = section.header.sh_offset as usize;
                for (row, symbol) in section.bytes.chunks_exact(SYMBOL_SIZE).enumerate() {
                    if is_other_code(symbol.u16_at(6).into()) {
                        clear(table + row * SYMBOL_SIZE + 8, 16);
                    }
                }
            }
        }
        bytes
    }
}
