//! Reads the records through which a program registers its fatbins with the CUDA runtime. Stripping
//! leaves them in place.

use std::collections::HashMap;

use goblin::elf::section_header::{SHT_PROGBITS, SHT_RELA};

use super::Result;
use super::fields::ByteFields;
use super::host::HostElf;

const SECTION: &str = ".nvFatBinSegment";
/// A wrapper has a magic number, a version, the address of its fatbin, and one more address.
const WRAPPER_SIZE: usize = 24;
const MAGIC: u32 = 0x4662_43B1;
/// A wrapper of this version belongs to a device link.
const LINKED_VERSION: u32 = 2;
const RELOCATION_SIZE: usize = 24;

impl HostElf<'_> {
    /// Returns the file offsets of the fatbins that device links have made.
    pub fn linked_fatbin_offsets(&self) -> Result<Vec<u64>> {
        let named = self.sections()?;
        let start = named.iter().find(|it| it.name == SECTION);
        let start = start.map(|section| section.extent.start);
        let with_bytes = self.sections.iter().filter(|it| it.sh_type == SHT_PROGBITS);
        let Some(section) = with_bytes
            .clone()
            .find(|it| Some(it.sh_offset) == start && it.sh_size > 0)
        else {
            return Ok(Vec::new());
        };
        let mut addresses_by_slot = HashMap::new();
        let wrappers = self.bytes_of(section)?;
        for (index, wrapper) in wrappers.chunks_exact(WRAPPER_SIZE).enumerate() {
            if wrapper.u32_at(0) == MAGIC && wrapper.u32_at(4) == LINKED_VERSION {
                let offset = (index * WRAPPER_SIZE + 8) as u64;
                addresses_by_slot.insert(section.sh_addr.wrapping_add(offset), wrapper.u64_at(8));
            }
        }
        // Some linkers write an address only into its relocation.
        if addresses_by_slot.values().any(|&address| address == 0)
            && let Some(table) = self.sections.iter().find(|it| it.sh_type == SHT_RELA)
        {
            for record in self.bytes_of(table)?.chunks_exact(RELOCATION_SIZE) {
                if let Some(address) = addresses_by_slot.get_mut(&record.u64_at(0)) {
                    *address = record.u64_at(16);
                }
            }
        }
        let mut loaded = Vec::from_iter(with_bytes.filter(|it| it.is_alloc() && it.sh_size > 0));
        loaded.sort_by_key(|section| section.sh_addr);
        let offsets = addresses_by_slot.into_values().filter_map(|address| {
            let after = loaded.partition_point(|section| section.sh_addr <= address);
            let section = loaded.get(after.checked_sub(1)?)?;
            section.sh_offset.checked_add(address - section.sh_addr)
        });
        Ok(offsets.collect())
    }
}
