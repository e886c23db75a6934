//! What the host's symbol table says of the kernels that a program launches.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::fatbin::Loader;
use super::kernel::{Kernel, Reason};
use crate::inspect::index::Name;
use crate::model::{CodeKind, name};

/// nvcc launches an instance of a template through a function of this name and the kernel's own.
const WRAPPER: &str = "__wrapper__device_stub_";

/// The tables of a file's members, each read when it is first asked for.
#[derive(Default)]
pub(crate) struct Hosts(Mutex<HashMap<usize, Arc<Table>>>);

#[derive(Default)]
struct Table {
    /// For each name in the index, how many host functions have it. Empty if it was stripped.
    stubs: HashMap<u32, usize>,
    wrappers: Vec<String>,
}

impl Hosts {
    fn table(&self, loader: &Loader, member: usize) -> Arc<Table> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(known.entry(member).or_insert_with(|| {
            let (member, index) = (&loader.file.members[member], loader.index);
            let mut symbols = member.host_symbols();
            symbols.retain(|symbol| symbol.is_defined);
            if !symbols.iter().any(|symbol| symbol.is_local) {
                return Arc::default();
            }
            let rows = &index.rows[index.rows_of(member.entries.clone())];
            let ids = HashMap::<&str, u32>::from_iter(
                rows.iter()
                    .filter(|row| row.kernel)
                    .map(|row| (&*index.name(row.name).mangled, row.name)),
            );
            let mut table = Table::default();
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

    /// `None` if the table does not tell.
    pub(super) fn stubs_of(&self, loader: &Loader, member: usize, name: u32) -> Option<usize> {
        self.table(loader, member).stubs.get(&name).copied()
    }

    /// The instances that only the host has, as when a template argument depends on `__CUDA_ARCH__`.
    pub(super) fn missing_instances(
        &self,
        loader: &Loader,
        member: usize,
        kernels: &[Kernel],
    ) -> Vec<Kernel> {
        let (file, index) = (loader.file, loader.index);
        let is_listed = |entry: usize| {
            index.entries.contains_key(&entry)
                && matches!(file.entries[entry].kind, CodeKind::Sass | CodeKind::Ptx)
        };
        if kernels.is_empty() || !file.members[member].entries.clone().all(is_listed) {
            return Vec::new();
        }
        let table = self.table(loader, member);
        if table.wrappers.is_empty() {
            return Vec::new();
        }
        let rows = &index.rows[index.rows_of(file.members[member].entries.clone())];
        let names = HashSet::<u32>::from_iter(rows.iter().map(|row| row.name));
        let mut instances = HashSet::<String>::from_iter(
            names
                .iter()
                .map(|&id| name::without_parameters(&index.name(id).mangled)),
        );
        let families = HashMap::<&str, &Kernel>::from_iter(
            kernels
                .iter()
                .map(|kernel| (index.name(kernel.name).family(), kernel)),
        );
        let missing = table.wrappers.iter().filter_map(|wrapper| {
            let instance = name::without_parameters(wrapper).replacen(WRAPPER, "", 1);
            // Host and device have different names for lambdas and for what is private to a file.
            let is_comparable = !instance.contains(['{', '\''])
                && !["__nv_", "anonymous", "_GLOBAL_", "_Z"]
                    .iter()
                    .any(|mark| instance.contains(mark));
            let sibling = *families
                .get(name::family(&instance).as_str())
                .filter(|_| is_comparable)?;
            let host_name = Some(Arc::new(Name::new(without_wrapper(wrapper)?.into())));
            instances.insert(instance).then(|| {
                Kernel {
                    host_name,
                    built_for: Vec::new(),
                    ..sibling.clone()
                }
                .failing(Some(Reason::NoInstance))
            })
        });
        missing.collect()
    }
}

/// `_Z27__wrapper__device_stub_tileILi16E…` becomes `_Z4tileILi16E…`.
fn without_wrapper(symbol: &str) -> Option<String> {
    let (before, after) = symbol.split_once(WRAPPER)?;
    let (start, length) = before.split_at_checked(before.len().checked_sub(2)?)?;
    Some(format!(
        "{start}{}{after}",
        length.parse::<usize>().ok()?.checked_sub(WRAPPER.len())?
    ))
}
