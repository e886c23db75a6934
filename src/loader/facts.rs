//! What the model found out about a load, for the rules in `explain`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::file::LoadableFile;
use super::search::SearchReason;

/// When a load fails, which also says how much is known about the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LoadMoment {
    #[default]
    Startup,
    Dlopen,
    /// The process ended in a call that the loader could not bind.
    LazyCall,
    /// Nothing ran, and the file is a library whose host may supply names.
    UnknownHost,
}

#[derive(Default)]
pub(crate) struct LoadFacts {
    /// The program, or the library that was being opened.
    pub root: PathBuf,
    pub moment: LoadMoment,
    pub loaded: Vec<LoadedLibrary>,
    pub missing: Vec<MissingLibrary>,
    pub unresolved: Vec<UnresolvedName>,
    /// The other copies of loaded libraries that the loader's search would have reached.
    pub shadowed: Vec<(PathBuf, Arc<LoadableFile>, SearchReason)>,
    /// The libraries that lie nearby and are not loaded.
    pub neighbours: Vec<Arc<LoadableFile>>,
    /// For an unresolved name, the file that defines it without exporting it.
    pub hidden: HashMap<String, Arc<LoadableFile>>,
    /// Those of the hidden names that are kernels.
    pub hidden_kernels: HashSet<String>,
    /// The loaded files that are link-time stubs.
    pub stubs: Vec<usize>,
    pub interpositions: Vec<Interposition>,
}

#[derive(Clone)]
pub(crate) struct LoadedLibrary {
    pub file: Arc<LoadableFile>,
    /// The path by which the loader found it.
    pub path: PathBuf,
    pub reason: SearchReason,
    /// The file that first needed it. This is `None` for the program and for what `dlopen` names.
    pub needed_by: Option<usize>,
    pub dependencies: Vec<usize>,
    pub is_global: bool,
}

#[derive(Clone)]
pub(crate) struct MissingLibrary {
    pub name: String,
    /// This is `None` if `dlopen` itself was given the name.
    pub needed_by: Option<usize>,
    pub searched: Vec<(PathBuf, SearchReason)>,
    /// The files of this name that the loader skipped or refused, each with the reason.
    pub rejected: Vec<(PathBuf, String)>,
    /// This is true if the search ended at the last rejected file.
    pub is_damaged: bool,
}

#[derive(Clone)]
pub(crate) struct UnresolvedName {
    pub referrer: usize,
    /// This is empty if a version is missing that no symbol has.
    pub symbol: String,
    /// The version, and the loaded library that should define it.
    pub version: Option<(String, usize)>,
    /// This is true if that library lacks the whole version, and not only the symbol.
    pub lacks_version: bool,
    pub is_lazy: bool,
}

/// Symbols that one file defines and calls, but which the loader binds to another file.
pub(crate) struct Interposition {
    pub winner: PathBuf,
    pub loser: PathBuf,
    /// These are either all registration functions or all kernels.
    pub symbols: Vec<String>,
}

impl UnresolvedName {
    pub fn is_defined_by(&self, file: &LoadableFile) -> bool {
        let version = self.version.as_ref().map(|(name, _)| name.as_str());
        match self.symbol.is_empty() {
            true => file.defined_versions().any(|own| Some(own) == version),
            false => file.definition(&self.symbol, version).is_some(),
        }
    }
}

impl LoadFacts {
    /// Returns a loaded file and all that it needs, in the loader's order.
    pub fn closure_of(&self, root: usize) -> Vec<usize> {
        breadth_first(&self.loaded, vec![root])
    }
}

pub(super) fn breadth_first(loaded: &[LoadedLibrary], mut order: Vec<usize>) -> Vec<usize> {
    let mut next = 0;
    while let Some(&index) = order.get(next) {
        for dependency in &loaded[index].dependencies {
            if !order.contains(dependency) {
                order.push(*dependency);
            }
        }
        next += 1;
    }
    order
}

/// Returns true for a library that comes with NVIDIA's driver, and with no toolkit or package.
pub(crate) fn is_driver_library(name: &str) -> bool {
    let prefixes = ["libcuda.so", "libnvidia-", "libnvcuvid.", "libnvoptix."];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
