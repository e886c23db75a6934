//! Whether two cubins hold the same code, whatever their line tables and the order of their parts.

use std::collections::{BTreeSet, HashMap};

use goblin::elf::section_header::{SHT_REL, SHT_RELA};

use super::symbols::SymbolTable;
use super::{Cubin, Section};
use crate::format::Result;
use crate::format::fields::Fields;
use crate::model::name;

/// Bank 0 only reserves room for a kernel's parameters.
const DATA_SECTIONS: [&str; 2] = [".nv.constant", ".nv.global.init"];

/// Each function and each section of data, by its readable name, with a hash of its bytes, its
/// relocations and its resources. A mangled name can hold a process id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(Vec<(String, [u8; 32])>);

/// Also for a callee that lies inside its kernel, `$kernel$callee`.
fn readable(symbol: &str) -> String {
    // A `__shared__` variable's name ends in a number that other code moves.
    if symbol.starts_with("$___Z") {
        return name::demangle(symbol);
    }
    let bare = symbol.trim_start_matches(".text.");
    let parts = Vec::from_iter(bare.split(['$', '.']).map(name::demangle));
    parts.join(".")
}

impl Cubin<'_> {
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let table = SymbolTable::of(self)?;
        let mut relocations: HashMap<usize, Vec<String>> = HashMap::new();
        for section in self
            .sections
            .iter()
            .filter(|section| !section.name.starts_with(b".nv.merc"))
        {
            let target = section.header.sh_info as usize;
            if self.sections.get(target).is_some_and(counts) {
                relocations
                    .entry(target)
                    .or_default()
                    .extend(relocations_in(section, &table)?);
            }
        }
        let functions = self.functions()?;
        let resources: HashMap<_, _> = functions.iter().map(|f| (&*f.name, f.resources)).collect();
        let mut parts = Vec::new();
        for (index, section) in self
            .sections
            .iter()
            .enumerate()
            .filter(|(_, section)| counts(section))
        {
            let name = String::from_utf8_lossy(section.name);
            let mut own = relocations.remove(&index).unwrap_or_default();
            own.sort_unstable();
            let figures = resources.get(name.trim_start_matches(".text."));
            let mut hasher = blake3::Hasher::new();
            hasher
                .update(section.bytes)
                .update(format!("{own:?} {figures:?}").as_bytes());
            parts.push((readable(&name), hasher.finalize().into()));
        }
        parts.sort_unstable();
        Ok(Fingerprint(parts))
    }
}

fn counts(section: &Section) -> bool {
    let is_data = DATA_SECTIONS
        .iter()
        .any(|start| section.name.starts_with(start.as_bytes()));
    let is_code = section.name.starts_with(b".text.");
    !section.bytes.is_empty()
        && (is_code || (is_data && !section.name.starts_with(b".nv.constant0")))
}

/// Each as its place, its kind, its symbol's name and its addend.
fn relocations_in(section: &Section, table: &SymbolTable) -> Result<Vec<String>> {
    let size = match section.header.sh_type {
        SHT_REL => 16,
        SHT_RELA => 24,
        _ => return Ok(Vec::new()),
    };
    let describe = |record: &[u8]| {
        let symbol = table.name_at(record.u32_at(12) as usize)?;
        Ok(format!(
            "{:?} {} {:?}",
            &record[..12],
            readable(&symbol),
            &record[16..]
        ))
    };
    section.bytes.chunks_exact(size).map(describe).collect()
}

impl Fingerprint {
    /// The names of the functions and the data that differ, or that only one has.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let (own, others) = (BTreeSet::from_iter(&self.0), BTreeSet::from_iter(&other.0));
        own.symmetric_difference(&others)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// The hash of one function, by its mangled name.
    pub fn of_function(&self, symbol: &str) -> Option<[u8; 32]> {
        let wanted = readable(symbol);
        let place = self.0.partition_point(|(name, _)| *name < wanted);
        self.0
            .get(place)
            .filter(|(name, _)| *name == wanted)
            .map(|(_, hash)| *hash)
    }
}
