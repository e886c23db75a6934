//! Reads a cubin's functions with their resource usage, its variables, and its undefined symbols.

use std::collections::HashSet;

use goblin::elf::section_header::{SHN_XINDEX, SHT_SYMTAB, SHT_SYMTAB_SHNDX};
use goblin::elf::sym::{STB_LOCAL, STB_WEAK, STT_FUNC, STT_OBJECT};
use goblin::elf::{Sym, Symtab};

use super::attributes::{self, AttributeRecord};
use super::{Cubin, CubinSection, ELF64, SYMBOL_SIZE, origin, spills, stack, stubs};
use crate::format::Result;
use crate::format::fields::ByteFields;
use crate::format::limits::ReadBudget;
use crate::model::{
    CodeSymbols, FunctionSymbol, Linkage, MemorySpace, Prototype, ResourceUsage, UndefinedSymbol,
    VariableSymbol,
};

/// Relocatable cubins use this type in place of `STT_OBJECT`.
const STT_CUDA_OBJECT: u8 = 13;
pub(super) const OTHER_MANAGED: u8 = 0x04;
pub(super) const OTHER_KERNEL: u8 = 0x10;
const OTHER_SPACE: u8 = 0xE0;
/// Dynamic shared memory starts at a multiple of this, so its section is aligned at least as much.
const DYNAMIC_SHARED_ALIGNMENT: u64 = 16;
const UNKNOWN_STACK: u32 = u32::MAX;

/// Symbols with these prefixes belong to the linker and the driver, not to the user.
const INTERNAL_PREFIXES: [&str; 4] = ["__UFT", "__UDT", ".nv.", "__nv_reservedSMEM"];

impl Cubin<'_> {
    /// Returns the functions that the line table covers, or `None` if there is no line table.
    pub fn functions_with_source_lines(&self) -> Result<Option<HashSet<String>>> {
        if self.section(b".debug_line").is_none() {
            return Ok(None);
        }
        let table = ElfSymbols::of(self)?;
        let mut names = HashSet::new();
        for (section, record_size) in [(".rel.debug_line", 16), (".rela.debug_line", 24)] {
            let records = self.section(section.as_bytes()).unwrap_or_default();
            for record in records.chunks_exact(record_size) {
                names.insert(table.name_at(record.u32_at(12) as usize)?);
            }
        }
        Ok(Some(names))
    }

    pub fn symbols(&self) -> Result<CodeSymbols> {
        let table = ElfSymbols::of(self)?;
        let mut functions = FunctionTable::of(self, &table)?;
        let mut symbols = CodeSymbols::default();
        for (index, symbol) in table.symbols.iter().enumerate() {
            self.add_data_symbol(&table, index, &symbol, &mut symbols)?;
            functions.add_inner_callee(&table, index, &symbol)?;
        }
        symbols.functions = functions.list;
        symbols.origin = origin(self.bytes);
        Ok(symbols)
    }

    /// This is faster than [`Self::symbols`], but omits callees that have no section of their own.
    pub fn functions(&self) -> Result<Vec<FunctionSymbol>> {
        Ok(FunctionTable::of(self, &ElfSymbols::of(self)?)?.list)
    }

    fn add_data_symbol(
        &self,
        table: &ElfSymbols,
        index: usize,
        symbol: &Sym,
        to: &mut CodeSymbols,
    ) -> Result<()> {
        let is_variable = is_variable(symbol);
        if symbol.st_shndx != 0 && !is_variable {
            return Ok(());
        }
        let name = table.name(symbol)?;
        if name.is_empty() || INTERNAL_PREFIXES.iter().any(|p| name.starts_with(p)) {
            return Ok(());
        }
        let section = self.sections.get(table.section_index(index, symbol));
        let space = space(symbol, section.map_or(&[], |section| section.name));
        if symbol.st_shndx == 0 {
            to.undefined.push(UndefinedSymbol {
                name,
                variable: is_variable.then_some((space, symbol.st_size)),
                prototype: None,
                weak: symbol.st_bind() == STB_WEAK,
                kernel: !is_variable && symbol.st_other & OTHER_KERNEL != 0,
            });
        } else if name != "_param" && name != "_SREG" {
            let bytes = section.and_then(|section| section.bytes.get(symbol.st_value as usize..));
            let bytes = bytes.unwrap_or_default();
            let bytes = &bytes[..bytes.len().min(symbol.st_size as usize)];
            let is_weak = linkage(symbol) == Linkage::Weak;
            table.budget.spend(if is_weak { bytes.len() } else { 0 })?;
            to.variables.push(VariableSymbol {
                name,
                initial: is_weak.then(|| VariableSymbol::initial_of(bytes)),
                linkage: linkage(symbol),
                space,
                size: symbol.st_size,
            });
        }
        Ok(())
    }
}

pub(super) struct ElfSymbols<'a> {
    pub symbols: Symtab<'a>,
    names: &'a [u8],
    /// The section indices that do not fit in a symbol's 16 bits.
    wide_indices: &'a [u8],
    pub budget: ReadBudget,
}

impl<'a> ElfSymbols<'a> {
    pub fn of(cubin: &Cubin<'a>) -> Result<Self> {
        let of_type = |kind| cubin.sections.iter().find(|s| s.header.sh_type == kind);
        let bytes_of =
            |section: Option<&CubinSection<'a>>| section.map_or(&[][..], |section| section.bytes);
        let table = of_type(SHT_SYMTAB);
        let names = table.and_then(|table| cubin.sections.get(table.header.sh_link as usize));
        Ok(Self {
            symbols: match bytes_of(table) {
                [] => Symtab::default(),
                bytes => Symtab::parse(bytes, 0, bytes.len() / SYMBOL_SIZE, ELF64)?,
            },
            names: bytes_of(names),
            wide_indices: bytes_of(of_type(SHT_SYMTAB_SHNDX)),
            budget: ReadBudget::for_size(cubin.bytes.len() as u64),
        })
    }

    fn name(&self, symbol: &Sym) -> Result<String> {
        self.budget.name(self.names, symbol.st_name).map(owned)
    }

    /// Returns an empty name if there is no such symbol.
    pub fn name_at(&self, index: usize) -> Result<String> {
        let symbol = self.symbols.get(index);
        symbol.map_or(Ok(String::new()), |symbol| self.name(&symbol))
    }

    /// Returns the offsets of the functions that start inside a section, by the section's index.
    fn inner_callee_offsets(&self) -> foldhash::HashMap<usize, Vec<usize>> {
        let mut offsets = foldhash::HashMap::<_, Vec<_>>::default();
        for (index, symbol) in self.symbols.iter().enumerate() {
            if symbol.st_type() == STT_FUNC && symbol.st_value > 0 {
                let section = offsets.entry(self.section_index(index, &symbol));
                section.or_default().push(symbol.st_value as usize);
            }
        }
        offsets
    }

    pub fn section_index(&self, index: usize, symbol: &Sym) -> usize {
        if symbol.st_shndx == SHN_XINDEX as usize {
            self.wide_indices.u32_at(4 * index) as usize
        } else {
            symbol.st_shndx
        }
    }
}

/// The functions, indexed by section and by symbol, which is how other sections refer to them.
struct FunctionTable {
    list: Vec<FunctionSymbol>,
    by_section: Vec<Option<usize>>,
    by_symbol: Vec<Option<usize>>,
}

impl FunctionTable {
    fn of(cubin: &Cubin, table: &ElfSymbols) -> Result<Self> {
        let mut functions = Self::from_text_sections(cubin, table);
        for section in &cubin.sections {
            match section.name {
                b".nv.info" => {
                    for record in attributes::records(section.bytes) {
                        if let Some(function) = functions.with_symbol(record.data.u32_at(0)) {
                            apply_module_attribute(function, &record);
                        }
                    }
                }
                b".nv.callgraph" => functions.apply_call_graph(section.bytes, table)?,
                _ => functions.apply(section),
            }
        }
        stack::mark_unbounded(cubin, table.inner_callee_offsets(), &mut functions.list);
        functions.mark_room_for_dynamic_shared(cubin, table);
        let sm = cubin.arch().sm;
        for (_, info) in cubin.sections_starting(b".nv.info.") {
            let code = info.header.sh_info as usize;
            if let Some(&Some(index)) = functions.by_section.get(code) {
                let resources = &mut functions.list[index].resources;
                resources.spills =
                    spills::count(info.bytes, cubin.sections[code].bytes, sm, resources);
            }
        }
        Ok(functions)
    }

    /// Corrects what the alignment of each kernel's shared memory says, by how the cubin was made.
    fn mark_room_for_dynamic_shared(&mut self, cubin: &Cubin, table: &ElfSymbols) {
        // A device link aligns only the kernels that use dynamic shared memory, and adds this section.
        if cubin.section(b".nv_debug.shared").is_some() {
            return;
        }
        let has_room = if cubin.is_relocatable() {
            let mut undefined = table.symbols.iter().filter(|symbol| symbol.st_shndx == 0);
            undefined.any(|it| is_variable(&it) && space(&it, &[]) == MemorySpace::Shared)
        } else {
            // If one kernel of a module uses it, ptxas gives all of them an aligned section.
            let mut kernels = self.list.iter().filter(|function| function.kernel);
            kernels.all(|kernel| kernel.has_room_for_dynamic_shared)
        };
        for function in &mut self.list {
            function.has_room_for_dynamic_shared = function.kernel && has_room;
        }
    }

    /// Without `-rdc`, a callee lies inside its kernel's section, as a local `$kernel$callee`.
    fn add_inner_callee(&mut self, table: &ElfSymbols, index: usize, symbol: &Sym) -> Result<()> {
        let name = table.names.get(symbol.st_name..).unwrap_or_default();
        if symbol.st_type() == STT_FUNC
            && name.starts_with(b"$")
            && let Some(&Some(caller)) = self.by_section.get(table.section_index(index, symbol))
            && let Some((_, callee)) = table.name(symbol)?.rsplit_once('$')
        {
            self.list[caller].callees.push(callee.to_owned());
        }
        Ok(())
    }

    fn from_text_sections(cubin: &Cubin, table: &ElfSymbols) -> Self {
        let mut functions = Self {
            list: Vec::new(),
            by_section: vec![None; cubin.sections.len()],
            by_symbol: vec![None; table.symbols.len()],
        };
        for (index, section) in cubin.sections_starting(b".text.") {
            let symbol_index = section.header.sh_info & 0xFF_FFFF;
            let symbol = table.symbols.get(symbol_index as usize);
            let symbol = symbol.filter(|symbol| symbol.st_type() == STT_FUNC);
            functions.by_section[index] = Some(functions.list.len());
            if symbol.is_some() {
                functions.by_symbol[symbol_index as usize] = Some(functions.list.len());
            }
            let kernel = symbol.is_some_and(|symbol| symbol.st_other & OTHER_KERNEL != 0);
            let start = section.header.sh_offset as usize;
            functions.list.push(FunctionSymbol {
                name: owned(&section.name[".text.".len()..]),
                kernel,
                linkage: symbol.as_ref().map_or(Linkage::Local, linkage),
                resources: ResourceUsage {
                    // From sm_90 on this byte is 0, and only the attribute has the count.
                    registers: Some(section.header.sh_info >> 24),
                    stack: Some(0),
                    shared: Some(0),
                    constant: Some(0),
                    code_size: Some(saturate(section.header.sh_size)),
                    ..ResourceUsage::default()
                },
                prototype: kernel.then(Prototype::default),
                extent: start..start.saturating_add(section.bytes.len()),
                symbol_index: symbol.map(|_| symbol_index),
                // Old cubins have the barrier count in these flags, and new ones in an attribute.
                barriers: (section.header.sh_flags >> 20 & 0x1F) as u32,
                ..FunctionSymbol::default()
            });
        }
        functions
    }

    /// Applies the metrics in a function's section. The prefixes exclude the `.nv.merc.` copies.
    fn apply(&mut self, section: &CubinSection) {
        let Some(&Some(index)) = self.by_section.get(section.header.sh_info as usize) else {
            return;
        };
        let function = &mut self.list[index];
        let size = Some(saturate(section.header.sh_size));
        if section.name.starts_with(b".nv.shared.") {
            function.resources.shared = size;
            function.has_room_for_dynamic_shared =
                section.header.sh_addralign >= DYNAMIC_SHARED_ALIGNMENT;
        } else if section.name.starts_with(b".nv.constant0.") {
            // Only a kernel has this bank. cuBLAS's generated kernels lack the flag on their symbol.
            function.kernel = true;
            function.resources.constant = size;
        } else if section.name.starts_with(b".nv.info.") {
            apply_function_attributes(function, section.bytes);
        }
    }

    fn with_symbol(&mut self, symbol_index: u32) -> Option<&mut FunctionSymbol> {
        let index = (*self.by_symbol.get(symbol_index as usize)?)?;
        self.list.get_mut(index)
    }

    /// Reads pairs of symbol indices. `(0, -n)` starts list n, and list 1 has the direct calls.
    fn apply_call_graph(&mut self, bytes: &[u8], table: &ElfSymbols) -> Result<()> {
        let mut list = 0;
        for pair in bytes.chunks_exact(8) {
            let (caller, callee) = (pair.u32_at(0), pair.u32_at(4).cast_signed());
            if callee < 0 {
                list = callee.unsigned_abs();
            } else if list == 1
                && let Some(callee) = table.symbols.get(callee as usize)
                && let Some(caller) = self.with_symbol(caller)
            {
                caller.callees.push(table.name(&callee)?);
            }
        }
        Ok(())
    }
}

pub(super) fn apply_module_attribute(function: &mut FunctionSymbol, record: &AttributeRecord) {
    let resources = &mut function.resources;
    let value = record.data.u32_at(4);
    match record.id {
        _ if record.data.len() != 8 => {}
        attributes::REGISTERS if function.kernel || resources.registers == Some(0) => {
            resources.registers = Some(value)
        }
        attributes::FRAME_SIZE => resources.frame = Some(value),
        attributes::STACK_SIZE => resources.stack = (value != UNKNOWN_STACK).then_some(value),
        _ => {}
    }
}

pub(super) fn apply_function_attributes(function: &mut FunctionSymbol, bytes: &[u8]) {
    let mut parameters = Vec::new();
    for record in attributes::records(bytes) {
        let (ordinal, size) = (record.data.u16_at(4), record.data.u32_at(8));
        let extents = [0, 4, 8].map(|at| record.data.u32_at(at));
        let volume = extents.into_iter().fold(1, u32::saturating_mul);
        match record.id {
            attributes::BARRIERS => function.barriers = u32::from(record.value & 0xFF),
            // An outline may run on into `.nv.compat`, which uses these numbers without data.
            _ if record.data.is_empty() => {}
            attributes::MAX_THREADS => function.resources.max_threads = Some(volume),
            attributes::REQUIRED_THREADS => {
                function.resources.max_threads = Some(volume);
                function.required.block = extents;
            }
            attributes::CLUSTER_SIZE => function.required.cluster = volume,
            attributes::ANNOTATIONS => function.spill_marks.extend(spills::marks(record.data)),
            attributes::PARAMETER => parameters.push((ordinal, size >> 18)),
            attributes::LARGE_PARAMETER => parameters.push((ordinal, size & 0xFFFF)),
            _ => {}
        }
    }
    if let Some(prototype) = &mut function.prototype {
        parameters.sort_unstable();
        let code_size = function.resources.code_size;
        function.stub = code_size.and_then(|size| stubs::of(bytes, size));
        prototype.parameters = parameters.iter().map(|&(_, size)| size.into()).collect();
    }
}

pub(super) fn is_variable(symbol: &Sym) -> bool {
    matches!(symbol.st_type(), STT_OBJECT | STT_CUDA_OBJECT)
}

pub(super) fn linkage(symbol: &Sym) -> Linkage {
    match symbol.st_bind() {
        STB_LOCAL => Linkage::Local,
        STB_WEAK => Linkage::Weak,
        _ => Linkage::Global,
    }
}

/// Relocatable cubins record the memory space in the symbol, and others only in the section name.
fn space(symbol: &Sym, section_name: &[u8]) -> MemorySpace {
    match symbol.st_other & OTHER_SPACE {
        _ if symbol.st_other & OTHER_MANAGED != 0 => MemorySpace::Managed,
        0x40 => MemorySpace::Shared,
        0x80 => MemorySpace::Constant,
        _ if section_name.starts_with(b".nv.shared") => MemorySpace::Shared,
        _ if section_name.starts_with(b".nv.constant") => MemorySpace::Constant,
        _ => MemorySpace::Global,
    }
}

fn saturate(size: u64) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}

fn owned(name: &[u8]) -> String {
    // The strict check has a fast path for ASCII that the lossy one lacks.
    match str::from_utf8(name) {
        Ok(name) => name.to_owned(),
        Err(_) => String::from_utf8_lossy(name).into_owned(),
    }
}
