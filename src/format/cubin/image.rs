//! Hashes a cubin's code and data so that the hashes are stable across builds. They do not depend
//! on the order of its sections, its line tables, or the module ids in its names.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use goblin::elf::section_header::{SHT_REL, SHT_RELA};
use goblin::elf::sym::STT_SECTION;

use super::symbols::{ElfSymbols, OTHER_MANAGED, is_variable};
use super::{Cubin, CubinSection, attributes};
use crate::format::Result;
use crate::format::data::{self, DataContent, DataItem, Digest, DigestScheme};
use crate::format::fields::ByteFields;
use crate::model::{FunctionSymbol, name};

/// Constant bank 4 holds the addresses of variables and functions.
const ADDRESS_BANK: u8 = 4;
const ADDRESS_SIZE: u64 = 8;
const SHARED_NAME: &str = "(shared variable)";

pub(crate) struct HashedCubin<'a> {
    pub functions: Vec<HashedFunction>,
    pub data: Vec<DataItem<'a>>,
    /// The name of each section of variables, and a hash of its alignment and their order. A cubin
    /// has no other record of a variable's alignment.
    pub layouts: Vec<(String, Digest)>,
}

pub(crate) struct HashedFunction {
    pub function: FunctionSymbol,
    pub code: Digest,
    /// A hash of the code's length and scheduling bits, which register renaming does not change.
    pub schedule: Digest,
    pub relocations: Digest,
    /// A hash of the function's parameters, memory use and launch bounds.
    pub attributes: Digest,
    /// The indices of the data that the function's relocations name, and of its own constants.
    pub roots: Vec<usize>,
}

struct Relocation {
    offset: u64,
    /// The relocation's symbol, addend and type, as text.
    description: String,
    symbol: usize,
}

/// The location of one data item.
struct DataRange {
    section: usize,
    bytes: Range<u64>,
    symbol: Option<usize>,
}

struct DataLayout<'c, 'a> {
    cubin: &'c Cubin<'a>,
    scheme: DigestScheme,
    table: ElfSymbols<'a>,
    /// The relocations of each section, sorted by offset.
    relocations: HashMap<usize, Vec<Relocation>>,
    pieces: Vec<DataRange>,
    /// Maps each symbol index to the pieces that it covers.
    pieces_of: HashMap<usize, Range<usize>>,
}

impl<'a> Cubin<'a> {
    pub fn image(&self) -> Result<HashedCubin<'a>> {
        self.image_for(DigestScheme::Current)
    }

    pub fn image_for(&self, scheme: DigestScheme) -> Result<HashedCubin<'a>> {
        let layout = DataLayout::of(self, scheme)?;
        let data = layout.pieces.iter().map(|piece| layout.datum(piece));
        let data = data.collect::<Result<Vec<_>>>()?;
        // A section that belongs to a function has the index of the function's code in `sh_info`.
        let mut own_data: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, piece) in layout.pieces.iter().enumerate() {
            let section = &self.sections[piece.section];
            if bank_of(section).is_some() {
                let code = section.header.sh_info as usize;
                own_data.entry(code).or_default().push(index);
            }
        }
        let mut infos = HashMap::new();
        for (_, info) in self.sections_starting(b".nv.info.") {
            infos.insert(info.header.sh_info as usize, info.bytes);
        }
        let mut shared_alignments = HashMap::new();
        for (_, CubinSection { header, .. }) in self.sections_starting(b".nv.shared.") {
            shared_alignments.insert(header.sh_info as usize, header.sh_addralign);
        }

        let sm = self.arch().sm;
        let code = self.sections_starting(b".text.").zip(self.functions()?);
        let functions = code.map(|((index, section), function)| {
            let relocations = layout.relocations_in(index, 0..u64::MAX);
            let mut roots = layout.targets(relocations);
            roots.extend(own_data.remove(&index).unwrap_or_default());
            let describe = |item: &Relocation| format!("{} {};", item.offset, item.description);
            let info = infos.get(&index).copied().unwrap_or_default();
            let mut attributes = attributes_of(&function, info);
            if scheme == DigestScheme::Current {
                let alignment = shared_alignments.get(&index).copied().unwrap_or(0);
                attributes = Digest::of_parts([attributes, placement_of(info, alignment)]);
            }
            HashedFunction {
                code: Digest::of(section.bytes),
                schedule: schedule(section.bytes, sm),
                relocations: Digest::of_parts(relocations.iter().map(describe)),
                attributes,
                roots,
                function,
            }
        });
        Ok(HashedCubin {
            functions: functions.collect(),
            layouts: layout.section_layouts(&data),
            data,
        })
    }
}

impl HashedCubin<'_> {
    /// Hashes everything in a function that register renaming cannot change. Snapshots store it.
    pub fn register_independent_digest(&self, body: &HashedFunction) -> Digest {
        let (_, reached) = data::reachable_data(&self.data, &body.roots);
        Digest::of_parts([body.schedule, body.relocations, body.attributes, reached])
    }
}

/// Hashes the scheduling bits. From sm_70 on, they are bits 105 and up of each instruction. Older
/// code has a control word before every three or seven instructions.
fn schedule(code: &[u8], sm: u32) -> Digest {
    let mut bits = Vec::with_capacity(code.len() / 4 + 8);
    bits.extend(code.len().to_le_bytes());
    if sm >= 70 {
        for word in code.chunks_exact(16) {
            bits.extend([word[13] >> 1, word[14], word[15]]);
        }
    } else {
        for group in code.chunks_exact(if sm >= 50 { 32 } else { 64 }) {
            bits.extend(&group[..8]);
        }
    }
    Digest::of(bits)
}

/// Omits registers and stack: renaming can change the register count, and a callee can change both.
fn attributes_of(function: &FunctionSymbol, info: &[u8]) -> Digest {
    let resources = &function.resources;
    let launch =
        attributes::records(info).filter(|record| attributes::LAUNCH_BOUNDS.contains(&record.id));
    let mut launch: Vec<_> = launch.map(|record| (record.id, record.data)).collect();
    launch.sort_unstable();
    let all = (
        function.kernel,
        function.prototype.as_ref().map(|item| &item.parameters),
        resources.shared,
        resources.frame,
        launch,
    );
    Digest::of(format!("{all:?}"))
}

/// Hashes the alignment of a kernel's shared memory, the offsets of its parameters, and its cluster shape.
fn placement_of(info: &[u8], shared_alignment: u64) -> Digest {
    let mut records = Vec::new();
    for record in attributes::records(info) {
        match record.id {
            // The first field is the index of a symbol.
            attributes::PARAMETER | attributes::LARGE_PARAMETER => {
                records.push((record.id, 0, record.data.get(4..).unwrap_or_default()));
            }
            id if id == attributes::BLOCKS_ARE_CLUSTERS
                || attributes::LAUNCH_BOUNDS.contains(&id) =>
            {
                records.push((id, record.value, record.data));
            }
            _ => {}
        }
    }
    records.sort_unstable();
    Digest::of(format!("{shared_alignment} {records:?}"))
}

/// Returns the number of a constant bank, except bank 0, which only reserves room for parameters.
fn bank_of(section: &CubinSection) -> Option<u8> {
    let suffix = section.name.strip_prefix(b".nv.constant")?;
    let digits = str::from_utf8(suffix.split(|&byte| byte == b'.').next()?).ok()?;
    digits.parse().ok().filter(|&bank| bank != 0)
}

impl<'c, 'a> DataLayout<'c, 'a> {
    fn of(cubin: &'c Cubin<'a>, scheme: DigestScheme) -> Result<Self> {
        let mut layout = Self {
            cubin,
            scheme,
            table: ElfSymbols::of(cubin)?,
            relocations: HashMap::new(),
            pieces: Vec::new(),
            pieces_of: HashMap::new(),
        };
        let mut in_section: HashMap<usize, Vec<_>> = HashMap::new();
        for (index, symbol) in layout.table.symbols.iter().enumerate() {
            let section = layout.table.section_index(index, &symbol);
            in_section.entry(section).or_default().push((index, symbol));
        }
        for (index, section) in cubin.sections.iter().enumerate() {
            if matches!(section.header.sh_type, SHT_REL | SHT_RELA)
                && !section.name.starts_with(b".nv.merc")
            {
                layout.read_relocations(section)?;
            } else if is_data(section) {
                layout.split_section(index, in_section.remove(&index).unwrap_or_default());
            }
        }
        for all in layout.relocations.values_mut() {
            all.sort_by(|a, b| (a.offset, &a.description).cmp(&(b.offset, &b.description)));
        }
        Ok(layout)
    }

    fn read_relocations(&mut self, section: &CubinSection) -> Result<()> {
        let target = section.header.sh_info as usize;
        let is_relevant = |it: &CubinSection| is_data(it) || it.name.starts_with(b".text.");
        if !self.cubin.sections.get(target).is_some_and(is_relevant) {
            return Ok(());
        }
        let has_addend = section.header.sh_type != SHT_REL;
        let size = if has_addend { 24 } else { 16 };
        for record in section.bytes.chunks_exact(size) {
            let symbol = record.u32_at(12) as usize;
            let name = self.name_in_relocation(symbol, target)?;
            let (kind, addend) = (record.u32_at(8), record.u64_at(16).cast_signed());
            let relocation = Relocation {
                offset: record.u64_at(0),
                description: format!("{name}{addend:+} (kind {kind})"),
                symbol,
            };
            self.relocations.entry(target).or_default().push(relocation);
        }
        Ok(())
    }

    /// The names of a function's own labels and shared variables contain its name, and are left out.
    fn name_in_relocation(&self, index: usize, target: usize) -> Result<String> {
        if let Some(symbol) = self.table.symbols.get(index)
            && self.scheme == DigestScheme::Current
        {
            let home = self.table.section_index(index, &symbol);
            let name = self.cubin.sections.get(home).map_or(&[][..], |it| it.name);
            if home == target && name.starts_with(b".text.") {
                return Ok(format!("(itself+{})", symbol.st_value));
            } else if name.starts_with(b".nv.shared") && is_variable(&symbol) {
                return Ok(SHARED_NAME.to_owned());
            }
        }
        Ok(self.scheme.name(&self.table.name_at(index)?).into_owned())
    }

    fn section_layouts(&self, data: &[DataItem]) -> Vec<(String, Digest)> {
        let mut orders: BTreeMap<usize, String> = BTreeMap::new();
        for (piece, datum) in self.pieces.iter().zip(data) {
            if datum.is_variable && self.scheme == DigestScheme::Current {
                let order = orders.entry(piece.section).or_default();
                // A name with a module id may move from build to build.
                if self.scheme.name(&datum.name) == datum.name {
                    order.extend([&datum.name, " "]);
                }
            }
        }
        let mut layouts = Vec::new();
        for (section, order) in orders {
            let section = &self.cubin.sections[section];
            let name = format!("(layout of {})", String::from_utf8_lossy(section.name));
            let alignment = section.header.sh_addralign;
            layouts.push((name, Digest::of(format!("{alignment} {order}"))));
        }
        layouts
    }

    /// Splits a section into a piece for each variable, and one for each gap between variables.
    fn split_section(&mut self, section: usize, mut symbols: Vec<(usize, goblin::elf::Sym)>) {
        let first = self.pieces.len();
        let mut covered = 0;
        symbols.sort_by_key(|(_, symbol)| symbol.st_value);
        let variables = symbols.iter().filter(|(_, symbol)| is_variable(symbol));
        for &(index, symbol) in variables {
            self.add_gap(section, covered..symbol.st_value);
            let bytes = symbol.st_value..symbol.st_value.saturating_add(symbol.st_size);
            covered = covered.max(bytes.end);
            let piece = self.pieces.len();
            self.pieces_of.insert(index, piece..piece + 1);
            self.pieces.push(DataRange {
                section,
                bytes,
                symbol: Some(index),
            });
        }
        self.add_gap(section, covered..u64::MAX);
        for (index, symbol) in symbols {
            if symbol.st_type() == STT_SECTION {
                self.pieces_of.insert(index, first..self.pieces.len());
            }
        }
    }

    fn add_gap(&mut self, section: usize, bytes: Range<u64>) {
        let item = &self.cubin.sections[section];
        let end = bytes.end.min(item.bytes.len() as u64);
        let step = match bank_of(item) {
            Some(ADDRESS_BANK) => ADDRESS_SIZE,
            _ => end.max(1),
        };
        for start in (bytes.start..end).step_by(step as usize) {
            self.pieces.push(DataRange {
                section,
                bytes: start..end.min(start + step),
                symbol: None,
            });
        }
    }

    fn relocations_in(&self, section: usize, bytes: Range<u64>) -> &[Relocation] {
        let all = self.relocations.get(&section);
        let all = all.map_or(&[][..], Vec::as_slice);
        let before = |offset| all.partition_point(|item| item.offset < offset);
        &all[before(bytes.start)..before(bytes.end)]
    }

    fn targets(&self, relocations: &[Relocation]) -> Vec<usize> {
        let symbols = relocations.iter().map(|item| item.symbol);
        let pieces = symbols.filter_map(|symbol| self.pieces_of.get(&symbol));
        pieces.flat_map(Range::clone).collect()
    }

    fn datum(&self, piece: &DataRange) -> Result<DataItem<'a>> {
        let section = &self.cubin.sections[piece.section];
        let Range { start, end } = piece.bytes;
        let bank = bank_of(section);
        let name = match (piece.symbol, bank) {
            (Some(symbol), _) => self.table.name_at(symbol)?,
            (None, Some(bank)) => format!("c[{bank:#x}][{start:#x}]"),
            (None, None) => "(padding)".to_owned(),
        };
        let bytes = section.bytes.get(start as usize..end as usize);
        let bytes = bytes.unwrap_or_default();
        self.table.budget.spend(bytes.len())?;
        let relocations = self.relocations_in(piece.section, start..end);
        let space = if bank.is_some() { "constant" } else { "global" };
        let is_shared = section.name.starts_with(b".nv.shared");
        let space = if is_shared { "shared" } else { space };
        let mut remarks = vec![format!(": {} bytes, {space}", end - start)];
        let mut hashed_name = self.scheme.name(&name);
        if self.scheme == DigestScheme::Current
            && let Some(symbol) = piece.symbol.and_then(|it| self.table.symbols.get(it))
        {
            if symbol.st_other & OTHER_MANAGED != 0 {
                remarks[0] += ", managed";
            }
            if is_shared {
                hashed_name = SHARED_NAME.into();
            }
        }
        for item in relocations {
            let offset = item.offset - start;
            remarks.push(format!("+{offset:#x} points to {}", item.description));
        }
        let is_module_wide = section.header.sh_info == 0 && !is_shared;
        // Relocatable code refers to a constant by a relocation, not by its address.
        let has_address = is_module_wide && super::is_relocatable(self.cubin.bytes) == Some(false);
        let description = Digest::of(format!("{hashed_name}{remarks:?}"));
        Ok(DataItem {
            digest: Digest::of_parts([description.as_ref(), bytes]),
            is_variable: piece.symbol.is_some()
                && is_module_wide
                && !name::is_compiler_generated(&name),
            content: DataContent::Bytes { bytes, remarks },
            pointers: self.targets(relocations),
            in_bank: bank.filter(|_| has_address).map(|bank| (bank, start..end)),
            name,
        })
    }
}

fn is_data(section: &CubinSection) -> bool {
    bank_of(section).is_some()
        || section.name.starts_with(b".nv.global")
        || section.name.starts_with(b".nv.shared")
}
