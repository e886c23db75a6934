//! A table of every function in a file, compact enough for 130,000 functions.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use memchr::memmem::Finder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::IndexCache;
use super::{CodeFile, EntryRef, ParallelScan, ReadError, SymbolDepth};
use crate::model::instances::InstanceNames;
use crate::model::{
    Arch, Cancelled, CodeKind, CodeSymbols, Linkage, MemorySpace, ResourceUsage, name,
};
use crate::model::{BuildOrigin, RequiredShape, StubKind};

/// A partial index is reported this often while it is being built.
const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(150);

/// A mangled name that many rows share. Its demangled forms are computed on first use.
pub(crate) struct SymbolName {
    pub mangled: Arc<str>,
    readable: OnceLock<Arc<str>>,
    family: OnceLock<Box<str>>,
    searchable: OnceLock<Box<str>>,
}

/// The demangled form is stored too if it has been computed, because demangling is slow.
impl Serialize for SymbolName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.mangled, self.readable.get()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SymbolName {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (mangled, readable): (_, Option<Arc<str>>) = Deserialize::deserialize(deserializer)?;
        Ok(Self {
            readable: readable.map(OnceLock::from).unwrap_or_default(),
            ..Self::new(mangled)
        })
    }
}

impl SymbolName {
    pub fn new(mangled: Arc<str>) -> Self {
        Self {
            mangled,
            readable: OnceLock::new(),
            family: OnceLock::new(),
            searchable: OnceLock::new(),
        }
    }

    pub fn demangled(&self) -> &str {
        self.shared_demangled()
    }

    fn shared_demangled(&self) -> &Arc<str> {
        self.readable
            .get_or_init(|| name::demangle(&self.mangled).into())
    }

    pub fn family(&self) -> &str {
        self.family
            .get_or_init(|| name::family(self.demangled()).into())
    }

    /// Returns the demangled and the mangled name together, in lower case.
    pub fn searchable(&self) -> &str {
        self.searchable.get_or_init(|| {
            let mut both = [self.demangled(), " ", &self.mangled].concat();
            both.make_ascii_lowercase();
            both.into()
        })
    }
}

/// Groups these names by template.
pub(crate) fn instance_names(names: &[&SymbolName]) -> InstanceNames {
    let entry = |name: &&SymbolName| (name.family().to_owned(), name.shared_demangled().clone());
    let entries: Vec<_> = names.par_iter().map(entry).collect();
    InstanceNames::of_families(entries.into_iter())
}

/// A filter of words that must all occur in a name, in any order and any case. A word like `sm_90`
/// filters by architecture instead.
#[derive(Clone, Default)]
pub(crate) struct WordFilter {
    finders: Vec<Finder<'static>>,
    architectures: Vec<Arch>,
}

impl WordFilter {
    pub fn new(text: &str) -> Self {
        let mut words = Self::default();
        for word in text.to_ascii_lowercase().split_whitespace() {
            match word.parse() {
                Ok(arch) if word.starts_with("sm_") => words.architectures.push(arch),
                _ => words.finders.push(Finder::new(word).into_owned()),
            }
        }
        words
    }

    /// Makes a filter that treats every word as text, even `sm_90`.
    pub fn literal(text: &str) -> Self {
        let mut words = Self::default();
        for word in text.to_ascii_lowercase().split_whitespace() {
            words.finders.push(Finder::new(word).into_owned());
        }
        words
    }

    pub fn matches(&self, name: &SymbolName) -> bool {
        self.finders.is_empty() || self.matches_text(name.searchable())
    }

    /// Returns true if every word occurs in `text`, which must be in lower case.
    pub fn matches_text(&self, text: &str) -> bool {
        let mut finders = self.finders.iter();
        finders.all(|finder| finder.find(text.as_bytes()).is_some())
    }

    pub fn allows_arch(&self, built_for: Arch) -> bool {
        self.architectures.is_empty() || self.architectures.iter().any(|it| it.selects(built_for))
    }

    /// Returns true if `wider` matches every name that this filter matches.
    pub fn is_narrower_than(&self, wider: &Self) -> bool {
        wider.finders.iter().all(|old| {
            let mut finders = self.finders.iter();
            finders.any(|new| old.find(new.needle()).is_some())
        })
    }
}

/// One function in one entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FunctionRow {
    pub entry: u32,
    pub name: u32,
    pub kernel: bool,
    pub linkage: Linkage,
    pub resources: ResourceUsage,
    pub stub: Option<StubKind>,
    pub required: RequiredShape,
    /// The size of the function's machine code or PTX text.
    pub bytes: u32,
}

/// A variable, or a name that the entry leaves undefined.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DataRow {
    pub entry: u32,
    pub name: u32,
    /// The linkage is `None` for an undefined symbol.
    pub linkage: Option<Linkage>,
    /// The memory space and the size, or `None` for a function.
    pub variable: Option<(MemorySpace, u64)>,
}

/// The facts beyond its header that decide whether the driver can load an entry.
#[derive(Serialize, Deserialize)]
pub(crate) struct EntryFacts {
    pub origin: BuildOrigin,
    /// The first symbol that the PTX uses and that neither it nor the driver defines.
    pub missing_symbol: Option<String>,
    /// The symbols are stored only for a relocatable copy.
    pub symbols: Option<CodeSymbols>,
}

impl EntryFacts {
    fn of(entry: EntryRef, symbols: &CodeSymbols, depth: SymbolDepth) -> Self {
        let called = LazyCell::new(|| -> HashSet<&String> {
            let functions = symbols.functions.iter();
            functions.flat_map(|function| &function.callees).collect()
        });
        let missing = symbols.undefined.iter().find(|symbol| {
            entry.kind == CodeKind::Ptx
                && symbol.is_required()
                && !name::is_runtime_name(&symbol.name)
                && (symbol.variable.is_some() || called.contains(&symbol.name))
        });
        let keep_symbols = entry.is_relocatable_copy()
            && matches!(depth, SymbolDepth::Loading | SymbolDepth::Everything);
        Self {
            origin: symbols.origin,
            missing_symbol: missing.map(|symbol| symbol.name.clone()),
            symbols: keep_symbols.then(|| symbols.clone()),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct FunctionIndex {
    pub names: Vec<Arc<SymbolName>>,
    /// The functions, in file order.
    pub rows: Vec<FunctionRow>,
    pub data: Vec<DataRow>,
    /// Maps the index of each readable entry to its facts.
    pub entries: HashMap<usize, Arc<EntryFacts>>,
    /// The errors of the entries that could not be read.
    #[serde(skip)]
    pub read_errors: Vec<Arc<ReadError>>,
    /// The names by template. The workbench fills this in once the whole file is read.
    #[serde(skip)]
    pub instances: Arc<InstanceNames>,
    /// The LTO-IR entries that the linker was asked about, each with its error if that failed.
    #[serde(skip)]
    pub lto_ir: BTreeMap<usize, Option<String>>,
    /// The number of unpacked bytes read so far, and the total to read.
    pub progress: (u64, u64),
}

/// The entries to index, and the level of detail.
pub(crate) struct IndexRequest<'a> {
    pub entries: Vec<usize>,
    pub depth: SymbolDepth,
    /// This is called on each name, so that names are demangled in parallel.
    pub prepare: fn(&SymbolName),
    pub snapshots: IndexSnapshots<'a>,
}

/// A function that is called periodically with the partial index.
pub(crate) type IndexSnapshots<'a> = Option<&'a (dyn Fn(FunctionIndex) + Sync)>;

struct IndexBuilder {
    index: FunctionIndex,
    ids: foldhash::HashMap<Arc<str>, u32>,
    last_snapshot: Instant,
}

impl FunctionIndex {
    pub fn build(
        file: &CodeFile,
        mut request: IndexRequest,
        scan: ParallelScan,
    ) -> Result<Self, Cancelled> {
        let entries = &mut request.entries;
        entries.retain(|&entry| file.entries[entry].kind.has_symbols());
        let cache = IndexCache::of(file, entries, &format!("index {:?}", request.depth));
        let prepare = |index: &Self| {
            let names = index.names.par_iter();
            names.for_each(|name| (request.prepare)(name));
        };
        if let Some(index) = cache.as_ref().and_then(IndexCache::load::<Self>) {
            (scan.advance)(index.progress.1);
            prepare(&index);
            return Ok(index);
        }
        let index = Self::read(file, &request, scan)?;
        // The unpack buffers are freed by now, so demangling does not add to their peak memory.
        prepare(&index);
        if let Some(cache) = cache.filter(|_| index.read_errors.is_empty()) {
            cache.store(&index);
        }
        Ok(index)
    }

    fn read(
        file: &CodeFile,
        request: &IndexRequest,
        scan: ParallelScan,
    ) -> Result<Self, Cancelled> {
        let size_of = |&entry: &usize| file.entries[entry].size();
        let total = request.entries.iter().map(size_of).sum();
        let shared = Mutex::new(IndexBuilder {
            index: Self {
                progress: (0, total),
                ..Self::default()
            },
            ids: Default::default(),
            last_snapshot: Instant::now(),
        });
        let builder = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        scan.map(file, &request.entries, |entry, unpacker| {
            let symbols = entry.symbols_with(unpacker, request.depth);
            if let Ok(symbols) = &symbols {
                let facts = Arc::new(EntryFacts::of(entry, symbols, request.depth));
                builder().index.entries.insert(entry.index, facts);
            }
            let new_names = builder().add(entry.index as u32, entry.size(), symbols);
            if let Some(report) = request.snapshots {
                new_names.iter().for_each(|name| (request.prepare)(name));
                let snapshot = builder().snapshot();
                snapshot.map(Self::sorted).into_iter().for_each(report);
            }
        })?;
        Ok(std::mem::take(&mut builder().index).sorted())
    }

    /// Adds LTO-IR entries, whose symbols only `ask_linker` can tell. The known names keep their IDs.
    pub fn with_lto_ir(
        mut self,
        file: &CodeFile,
        entries: &[usize],
        scan: ParallelScan,
        snapshots: IndexSnapshots,
        ask_linker: impl Fn(EntryRef) -> Result<CodeSymbols, String> + Sync,
    ) -> Result<Self, Cancelled> {
        let sizes = entries.iter().map(|&entry| file.entries[entry].size());
        self.progress = (0, sizes.sum());
        let names = self.names.iter().map(|name| Arc::clone(&name.mangled));
        let shared = Mutex::new(IndexBuilder {
            ids: names.zip(0..).collect(),
            index: self,
            last_snapshot: Instant::now(),
        });
        let builder = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        scan.map(file, entries, |entry, _| {
            let answer = ask_linker(entry);
            // A link that was stopped says nothing about its entry.
            if scan.cancel.check().is_err() {
                return;
            }
            let mut builder = builder();
            let failure = answer.as_ref().err().cloned();
            builder.index.lto_ir.insert(entry.index, failure);
            let symbols = Ok(answer.unwrap_or_default());
            let new_names = builder.add(entry.index as u32, entry.size(), symbols);
            if let Some(report) = snapshots {
                for name in new_names {
                    _ = (name.family(), name.searchable());
                }
                builder
                    .snapshot()
                    .map(Self::sorted)
                    .into_iter()
                    .for_each(report);
            }
        })?;
        Ok(std::mem::take(&mut builder().index).sorted())
    }

    /// Returns an empty index that counts as incomplete.
    pub fn pending() -> Self {
        Self {
            progress: (0, 1),
            ..Self::default()
        }
    }

    fn sorted(mut self) -> Self {
        self.rows.sort_by_key(|row| row.entry);
        self.data.sort_by_key(|row| row.entry);
        self.read_errors.sort_by_key(|fault| fault.offset);
        self
    }

    pub fn is_complete(&self) -> bool {
        self.progress.0 >= self.progress.1
    }

    pub fn name(&self, id: u32) -> &SymbolName {
        &self.names[id as usize]
    }

    /// Returns the range of `rows` that belongs to these entries.
    pub fn rows_of(&self, entries: Range<usize>) -> Range<usize> {
        let rows = &self.rows;
        let first_of = |entry| rows.partition_point(|row| (row.entry as usize) < entry);
        first_of(entries.start)..first_of(entries.end)
    }

    pub fn rows_in(&self, entries: Range<usize>) -> &[FunctionRow] {
        &self.rows[self.rows_of(entries)]
    }

    /// Labels an entry, which has no name, by its largest kernel: `gemm +12`.
    pub fn label_of(&self, entry: usize) -> Option<String> {
        let rows = self.rows_in(entry..entry + 1);
        let main = rows.iter().max_by_key(|row| (row.kernel, row.bytes))?;
        let name = self.name(main.name).family().rsplit("::").next()?;
        Some(match rows.len() {
            1 => name.to_owned(),
            count => format!("{name} +{}", count - 1),
        })
    }
}

impl IndexBuilder {
    /// Returns the names that are new.
    fn add(
        &mut self,
        entry: u32,
        size: u64,
        symbols: Result<CodeSymbols, ReadError>,
    ) -> Vec<Arc<SymbolName>> {
        self.index.progress.0 += size;
        let known = self.index.names.len();
        let symbols = symbols.unwrap_or_else(|fault| {
            self.index.read_errors.push(Arc::new(fault));
            CodeSymbols::default()
        });
        for function in symbols.functions {
            let name = self.intern(&function.name);
            self.index.rows.push(FunctionRow {
                entry,
                name,
                kernel: function.kernel,
                linkage: function.linkage,
                resources: function.resources,
                stub: function.stub,
                required: function.required,
                bytes: function.extent.len().try_into().unwrap_or(u32::MAX),
            });
        }
        let defined = symbols.variables.into_iter();
        let defined = defined.map(|v| (v.name, Some(v.linkage), Some((v.space, v.size))));
        let undefined = symbols.undefined.into_iter();
        let undefined = undefined.map(|symbol| (symbol.name, None, symbol.variable));
        for (name, linkage, variable) in defined.chain(undefined) {
            // String literals and similar data have compiler-generated names.
            if name.starts_with(['$', '.']) || name.starts_with("__unnamed_") {
                continue;
            }
            let name = self.intern(&name);
            self.index.data.push(DataRow {
                entry,
                name,
                linkage,
                variable,
            });
        }
        self.index.names[known..].to_vec()
    }

    fn intern(&mut self, mangled: &str) -> u32 {
        if let Some(&id) = self.ids.get(mangled) {
            return id;
        }
        let id = self.index.names.len() as u32;
        let mangled = Arc::<str>::from(mangled);
        let name = SymbolName::new(Arc::clone(&mangled));
        self.index.names.push(Arc::new(name));
        self.ids.insert(mangled, id);
        id
    }

    fn snapshot(&mut self) -> Option<FunctionIndex> {
        let is_due = self.last_snapshot.elapsed() >= SNAPSHOT_INTERVAL && !self.index.is_complete();
        is_due.then(|| {
            self.last_snapshot = Instant::now();
            self.index.clone()
        })
    }
}
