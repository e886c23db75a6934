//! Reads the resource usage of a non-relocatable cubin's kernels from its first tenth, without the
//! section table at its end.
//!
//! The tables are found by their order and their content, which NVIDIA does not promise. So every
//! kernel must be accounted for in each of them, or else the whole cubin is read as usual.

use std::collections::BTreeSet;

use foldhash::HashMap;
use goblin::elf::sym::STT_FUNC;
use goblin::elf::{Sym, Symtab};
use memchr::memmem;

use super::attributes::{self, AttributeRecord};
use super::start::{HEADER_SIZE, TABLE_START, arch_in_header, is_relocatable};
use super::symbols::{OTHER_KERNEL, apply_function_attributes, apply_module_attribute, linkage};
use super::{ELF64, SYMBOL_SIZE, spills};
use crate::format::fields::ByteFields;
use crate::format::limits::ReadBudget;
use crate::model::occupancy::RESERVED_SHARED;
use crate::model::{FunctionSymbol, ResourceUsage};

/// The offset of `e_shnum` in the ELF header.
const SECTION_COUNT: usize = 60;
const RESERVED_SYMBOL: &[u8] = b".nv.reservedSmem.offset0";

pub(crate) enum OutlineError {
    /// The outline needs more bytes.
    TooShort,
    UnusualLayout,
}

/// Outlines one cubin, and is called repeatedly with longer and longer prefixes of it.
#[derive(Default)]
pub(crate) struct CubinOutliner {
    section_names: TableEndSearch,
    symbol_names: TableEndSearch,
}

/// A search for the end of a table. It resumes where it stopped, because names take megabytes.
#[derive(Default)]
struct TableEndSearch {
    from: usize,
}

impl TableEndSearch {
    fn find(&mut self, bytes: &[u8], end: &[u8]) -> Result<usize, OutlineError> {
        let rest = bytes.get(self.from..).unwrap_or_default();
        let found = memmem::find(rest, end);
        self.from += found.unwrap_or(rest.len().saturating_sub(end.len()));
        found.map(|_| self.from).ok_or(OutlineError::TooShort)
    }
}

impl CubinOutliner {
    /// Returns the kernels without their callees, and with only a length in `extent`. If a kernel
    /// spills, the amount is unknown, because the sizes are encoded in its instructions.
    pub fn outline(&mut self, start: &[u8]) -> Result<Vec<FunctionSymbol>, OutlineError> {
        let tables = start
            .get(HEADER_SIZE as usize..)
            .ok_or(OutlineError::TooShort)?;
        if is_relocatable(start) != Some(false) {
            return Err(OutlineError::UnusualLayout);
        }
        let after_first = tables.get(1..).unwrap_or_default();
        let length = self.section_names.find(after_first, TABLE_START)? + 1;
        let (section_names, rest) = tables.split_at(length);
        let names = &rest[..=self.symbol_names.find(rest, b"\0\0")?];
        let (symbols, rest) = symbol_table(start, names, start.len() - rest.len() + names.len())?;
        if symbols.iter().any(|symbol| may_be_recursive(names, symbol)) {
            return Err(OutlineError::UnusualLayout);
        }
        let has_mercury_copy = memmem::find(section_names, b"\0.nv.merc.").is_some();
        let sections = (!has_mercury_copy).then(|| start.u16_at(SECTION_COUNT).into());
        let sm = arch_in_header(start).sm;
        let mut kernels =
            KernelTable::of(names, &symbols, sm).ok_or(OutlineError::UnusualLayout)?;
        let dynamic = dynamic_shared_sections(names, &symbols, sections)
            .ok_or(OutlineError::UnusualLayout)?;
        // From `sm_90` on, each shared memory section starts with the bytes that the system reserves.
        if dynamic > 0 && sm >= 90 {
            // Which kernels have such a section is not known, unless all do.
            if dynamic != kernels.list.len() || memmem::find(names, RESERVED_SYMBOL).is_none() {
                return Err(OutlineError::UnusualLayout);
            }
            for kernel in &mut kernels.list {
                kernel.resources.shared = Some(RESERVED_SHARED);
            }
        }
        if kernels.list.len() != memmem::find_iter(section_names, b"\0.text.").count() {
            return Err(OutlineError::UnusualLayout);
        }
        kernels.read_attributes(rest, names, &symbols)?;
        Ok(kernels.list)
    }
}

/// Counts the kernels that use only dynamic shared memory, whose sections follow the code and have
/// no symbol. Returns `None` if any kernel uses static shared memory, whose size is only in the
/// section table. Section names do not help, because they list one for every kernel.
///
/// `sections` is the number of sections. It is `None` if the last ones are the Mercury copy, which
/// has no symbols in this table.
fn dynamic_shared_sections(
    names: &[u8],
    symbols: &[Sym],
    sections: Option<usize>,
) -> Option<usize> {
    let is_shared = |symbol: &Sym| {
        let name = names.get(symbol.st_name..).unwrap_or_default();
        name.starts_with(b".nv.shared.") && !name.starts_with(b".nv.shared.reserved.")
    };
    let known: BTreeSet<usize> = symbols.iter().map(|symbol| symbol.st_shndx).collect();
    let code = symbols.iter().filter(|symbol| is_kernel(symbol));
    let first = code.map(|symbol| symbol.st_shndx).min().unwrap_or(0);
    let end = sections.or(known.last().copied()).unwrap_or(0);
    let unknown = (first..end).filter(|index| !known.contains(index));
    (!symbols.iter().any(is_shared)).then(|| unknown.count())
}

/// Only the code shows whether a callee inside a kernel, `$kernel$callee`, is recursive. The compiler's own are not.
fn may_be_recursive(names: &[u8], symbol: &Sym) -> bool {
    if symbol.st_type() != STT_FUNC || names.get(symbol.st_name) != Some(&b'$') {
        return false;
    }
    let mut parts = names
        .c_string_at(symbol.st_name)
        .rsplit(|&byte| byte == b'$');
    parts
        .next()
        .is_some_and(|callee| !callee.starts_with(b"__"))
}

fn is_kernel(symbol: &Sym) -> bool {
    symbol.st_type() == STT_FUNC && symbol.st_other & OTHER_KERNEL != 0 && symbol.st_shndx != 0
}

/// Parses the symbol table after `names`, which stop at `end`, and also returns the rest.
fn symbol_table<'a>(
    start: &'a [u8],
    names: &[u8],
    end: usize,
) -> Result<(Vec<Sym>, &'a [u8]), OutlineError> {
    let padding = start[end..].iter().position(|&byte| byte != 0);
    // The first symbol is all zeros, so this is the second.
    let second = (end + padding.ok_or(OutlineError::TooShort)?) / 8 * 8;
    let table = &start[second
        .checked_sub(SYMBOL_SIZE)
        .ok_or(OutlineError::UnusualLayout)?..];
    let is_symbol = |record: &[u8]| match record.u32_at(0) as usize {
        0 => true,
        name => names.get(name - 1) == Some(&0) && name < names.len(),
    };
    let mut records = table.chunks_exact(SYMBOL_SIZE);
    let count = records.position(|record| !is_symbol(record));
    let count = count.ok_or(OutlineError::TooShort)?;
    let symbols = Symtab::parse(table, 0, count, ELF64).map_err(|_| OutlineError::UnusualLayout)?;
    Ok((symbols.to_vec(), &table[count * SYMBOL_SIZE..]))
}

#[derive(Default)]
struct KernelTable<'a> {
    sm: u32,
    /// The kernels, in the order of their sections.
    list: Vec<FunctionSymbol>,
    by_symbol: HashMap<u32, usize>,
    by_name: HashMap<&'a [u8], usize>,
}

impl<'a> KernelTable<'a> {
    fn of(names: &'a [u8], symbols: &[Sym], sm: u32) -> Option<Self> {
        let numbered = (0_u32..).zip(symbols);
        let mut found: Vec<_> = numbered.filter(|(_, symbol)| is_kernel(symbol)).collect();
        found.sort_by_key(|(_, symbol)| symbol.st_shndx);
        let budget = ReadBudget::for_size(names.len() as u64);
        let mut kernels = Self {
            sm,
            ..Self::default()
        };
        for (position, (index, symbol)) in found.into_iter().enumerate() {
            let name = budget.name(names, symbol.st_name).ok()?;
            let size = symbol.st_size.try_into().ok()?;
            kernels.by_symbol.insert(index, position);
            kernels.by_name.insert(name, position);
            kernels.list.push(FunctionSymbol {
                name: str::from_utf8(name).ok()?.to_owned(),
                kernel: true,
                linkage: linkage(symbol),
                resources: ResourceUsage {
                    stack: Some(0),
                    shared: Some(0),
                    code_size: Some(size),
                    ..ResourceUsage::default()
                },
                extent: 0..size as usize,
                symbol_index: Some(index),
                ..FunctionSymbol::default()
            });
        }
        Some(kernels).filter(|kernels| !kernels.list.is_empty())
    }

    /// Reads `.nv.info` and each `.nv.info.<kernel>`, which lie back to back somewhere in `rest`.
    fn read_attributes(
        &mut self,
        rest: &[u8],
        names: &[u8],
        symbols: &[Sym],
    ) -> Result<(), OutlineError> {
        let mut candidates = memmem::find_iter(rest, &attributes::REGISTERS_RECORD);
        let first = candidates.find(|&at| self.by_symbol.contains_key(&rest.u32_at(at + 4)));
        let rest = &rest[first.ok_or(OutlineError::TooShort)?..];
        let mut section_starts = Vec::new();
        let mut end = 0;
        for record in attributes::records(rest).take_while(AttributeRecord::is_well_formed) {
            if record.id == attributes::API_VERSION {
                section_starts.push(end);
            } else if section_starts.is_empty()
                && let Some(&position) = self.by_symbol.get(&record.data.u32_at(0))
            {
                apply_module_attribute(&mut self.list[position], &record);
            }
            end += 4 + record.data.len();
        }
        // The records may continue beyond the prefix, unless something else follows them.
        attributes::records(&rest[end..])
            .next()
            .ok_or(OutlineError::TooShort)?;
        if section_starts.len() != self.list.len() {
            return Err(OutlineError::UnusualLayout);
        }
        section_starts.push(end);
        for bounds in section_starts.windows(2) {
            self.apply_section(&rest[bounds[0]..bounds[1]], names, symbols)
                .ok_or(OutlineError::UnusualLayout)?;
        }
        let is_complete = |r: &ResourceUsage| r.registers.and(r.frame).and(r.constant).is_some();
        let mut resources = self.list.iter().map(|kernel| &kernel.resources);
        let all_complete = resources.all(is_complete);
        all_complete
            .then_some(())
            .ok_or(OutlineError::UnusualLayout)
    }

    /// The parameter record names the kernel's constant bank, which ends with the parameters.
    fn apply_section(&mut self, section: &[u8], names: &[u8], symbols: &[Sym]) -> Option<()> {
        let bank =
            attributes::records(section).find(|record| record.id == attributes::PARAMETER_BANK)?;
        let bank_name = names.c_string_at(symbols.get(bank.data.u32_at(0) as usize)?.st_name);
        let kernel_name = bank_name.strip_prefix(b".nv.constant0.")?;
        let kernel = &mut self.list[*self.by_name.get(kernel_name)?];
        let size = u32::from(bank.data.u16_at(4)) + u32::from(bank.data.u16_at(6));
        apply_function_attributes(kernel, section);
        kernel.resources.spills = spills::count(section, &[], self.sm, &kernel.resources);
        let previous = kernel.resources.constant.replace(size);
        previous.is_none().then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::cubin::Cubin;

    /// For a prefix of any length, the outline is either correct or an error.
    #[test]
    fn an_outline_equals_the_whole() {
        let metrics = |functions: Vec<FunctionSymbol>| -> Vec<_> {
            let of = |f: FunctionSymbol| (f.name, f.linkage, f.resources, f.extent.len());
            functions.into_iter().map(of).collect()
        };
        for name in ["12.1.sm_70", "12.1.sm_90", "13.4.sm_120", "dynamic.sm_100"] {
            let bytes = std::fs::read(format!("tests/fixtures/outline/{name}.cubin")).unwrap();
            let whole = metrics(Cubin::parse(&bytes).unwrap().functions().unwrap());
            let mut outliner = CubinOutliner::default();
            let outlines =
                (0..bytes.len()).filter_map(|length| outliner.outline(&bytes[..length]).ok());
            let outlines: Vec<_> = outlines.map(metrics).collect();
            assert!(outlines.len() > bytes.len() / 3, "{name}");
            assert!(outlines.iter().all(|part| *part == whole), "{name}");
        }
        let with_static = std::fs::read("tests/fixtures/corpus/13.4/kernels.sm_90.cubin").unwrap();
        let outline = CubinOutliner::default().outline(&with_static);
        assert!(matches!(outline, Err(OutlineError::UnusualLayout)));
    }
}
