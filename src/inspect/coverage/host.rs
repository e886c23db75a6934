//! Uses the host's symbol table to find out which kernels a program launches.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::fatbin::FatbinLoader;
use super::kernel::{KernelCoverage, NoCodeReason};
use crate::format::host::HostElf;
use crate::inspect::index::SymbolName;
use crate::inspect::{EntryRef, Fatbin, FileMember};
use crate::model::{CodeKind, FileKind, name};

/// nvcc launches a template instance through a function whose name has this prefix.
const WRAPPER: &str = "__wrapper__device_stub_";

/// The host symbol tables of a file's members. Each is read on first use.
#[derive(Default)]
pub(crate) struct HostSymbolTables(Mutex<HashMap<usize, Arc<StubTable>>>);

#[derive(Default)]
struct StubTable {
    /// Maps each name id to its number of host stubs. It is empty for a stripped file.
    stubs: HashMap<u32, usize>,
    wrappers: Vec<String>,
}

impl HostSymbolTables {
    fn table(&self, loader: &FatbinLoader, member: usize) -> Arc<StubTable> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(member).or_insert_with(|| {
            let (member, index) = (&loader.file.members[member], loader.index);
            let mut symbols = member.host_symbols();
            symbols.retain(|symbol| symbol.is_defined);
            if !symbols.iter().any(|symbol| symbol.is_local) {
                return Arc::default();
            }
            let rows = index.rows_in(member.entries.clone());
            let kernels = rows.iter().filter(|row| row.kernel);
            let ids: HashMap<&str, u32> = kernels
                .map(|row| (&*index.name(row.name).mangled, row.name))
                .collect();
            let mut table = StubTable::default();
            for symbol in symbols {
                match ids.get(symbol.name.as_str()) {
                    Some(&id) => *table.stubs.entry(id).or_default() += 1,
                    None if symbol.name.contains(WRAPPER) => table.wrappers.push(symbol.name),
                    None => {}
                }
            }
            Arc::new(table)
        }))
    }

    /// Counts a kernel's host stubs. Returns `None` if the symbol table lists none.
    pub(super) fn count_stubs(
        &self,
        loader: &FatbinLoader,
        member: usize,
        name: u32,
    ) -> Option<usize> {
        self.table(loader, member).stubs.get(&name).copied()
    }

    /// Finds instances that only the host has, as when a template argument uses `__CUDA_ARCH__`.
    pub(super) fn missing_instances(
        &self,
        loader: &FatbinLoader,
        member: usize,
        kernels: &[KernelCoverage],
    ) -> Vec<KernelCoverage> {
        let (file, index) = (loader.file, loader.index);
        let entries = &file.members[member].entries;
        let is_read = |entry: usize| index.entries.contains_key(&entry);
        // LTO-IR has the same instances as the SASS or the PTX beside it.
        let is_listed = |entry: EntryRef| match entry.kind {
            CodeKind::LtoIr => entry.fatbin.entries.clone().any(is_read),
            kind => kind.has_symbols() && is_read(entry.index),
        };
        if kernels.is_empty() || !file.entries_in(entries.clone()).all(is_listed) {
            return Vec::new();
        }
        let table = self.table(loader, member);
        if table.wrappers.is_empty() {
            return Vec::new();
        }
        let rows = index.rows_in(entries.clone());
        let names: HashSet<u32> = rows.iter().map(|row| row.name).collect();
        let mut instances: HashSet<String> = names
            .iter()
            .map(|&id| name::without_parameters(&index.name(id).mangled))
            .collect();
        let families: HashMap<&str, &KernelCoverage> = kernels
            .iter()
            .map(|kernel| (index.name(kernel.name).family(), kernel))
            .collect();
        let missing = table.wrappers.iter().filter_map(|wrapper| {
            let instance = name::without_parameters(wrapper).replacen(WRAPPER, "", 1);
            // Host and device code use different names for lambdas and for file-local types.
            let marks = ["{", "'", "__nv_", "anonymous", "_GLOBAL_", "_Z"];
            if marks.iter().any(|mark| instance.contains(mark)) {
                return None;
            }
            let sibling = *families.get(name::family(&instance).as_str())?;
            let host_name = Some(Arc::new(SymbolName::new(without_wrapper(wrapper)?.into())));
            instances.insert(instance).then(|| KernelCoverage {
                host_name,
                built_for: Vec::new(),
                ..sibling.clone().failed(NoCodeReason::NoInstance)
            })
        });
        missing.collect()
    }
}

/// Returns true for a shared library that calls a registration function which it does not define.
pub(super) fn lacks_device_link(member: &FileMember, fatbins: &[Fatbin]) -> bool {
    if member.kind != Some(FileKind::SharedLibrary) || !fatbins.iter().any(Fatbin::is_relocatable) {
        return false;
    }
    let table = HostElf::parse(&member.region).and_then(|elf| elf.dynamic_symbols());
    let table = table.unwrap_or_default();
    let mut undefined = table.iter().filter(|symbol| !symbol.is_defined());
    undefined.any(|symbol| symbol.name.starts_with(name::REGISTRATION_PREFIX))
}

/// Turns `_Z27__wrapper__device_stub_tileILi16E…` into `_Z4tileILi16E…`.
fn without_wrapper(symbol: &str) -> Option<String> {
    let (before, after) = symbol.split_once(WRAPPER)?;
    let (start, length) = before.split_at_checked(before.len().checked_sub(2)?)?;
    let length = length.parse::<usize>().ok()?.checked_sub(WRAPPER.len())?;
    Some(format!("{start}{length}{after}"))
}
