//! Summarizes each function and variable of a file as a name, metrics and digests.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;

use super::access_basis::AccessBasis;
use super::scope::{CodeForm, DiffScope};
use super::tile_ir_text;
use crate::code;
use crate::engine::DeviceCode;
use crate::format::PayloadUnpacker;
use crate::format::cubin::Cubin;
use crate::format::data::{self, DataItem, Digest, DigestScheme};
use crate::inspect::{CodeFile, EntryRef, ParallelScan};
use crate::model::{Arch, CodeKind, Diagnostic, FunctionSymbol, ResourceUsage, name};
use crate::toolkit::ToolContext;

/// `nvcc -lib` names each member after its temporary file.
static TEMPORARY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"tmpxft_[0-9a-f]+_[0-9a-f]+-\d+_").expect("the pattern is valid"));

/// PTX numbers a function's labels and its local memory by the function's position.
static FUNCTION_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:\$L__BB|__local_depot)\d+").expect("the pattern is valid")
});

/// One function or variable in one entry of a file.
#[derive(Clone)]
pub(crate) struct ComparedSymbol {
    pub name: String,
    /// The digest of the name, without the ids that change from build to build.
    pub(super) key: Digest,
    pub is_variable: bool,
    pub member: Option<Arc<str>>,
    pub entry: usize,
    pub kind: CodeKind,
    pub arch: Arch,
    /// The index among the functions of its entry.
    pub(super) index: usize,
    /// The digest of all names in its entry. This distinguishes same-named functions in a library.
    pub(super) entry_names: Digest,
    /// The size of its SASS or PTX in bytes.
    pub(super) size: usize,
    pub resources: ResourceUsage,
    /// This is `None` unless its sectors and wavefronts have been measured.
    pub(super) access_basis: Option<Arc<AccessBasis>>,
    pub(super) digests: SymbolDigests,
    /// A digest that is equal for equal code under another name.
    pub(super) nameless_code: Digest,
    /// A number that identifies its fatbin within the file.
    pub(super) fatbin: usize,
    /// Whether it comes from a snapshot file, which contains no code.
    pub is_from_snapshot: bool,
    /// In a snapshot, the digests of the entry's data, if code can read any without a relocation.
    pub(super) data: Arc<[Digest]>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct SymbolDigests {
    /// The digest of the code bytes.
    pub code: Digest,
    /// The digest of everything that renaming preserves and that needs no disassembly.
    pub fixed: Digest,
    /// The digest of the data that the function may reference. Only its code shows whether it does.
    pub nearby_data: Digest,
}

impl ComparedSymbol {
    /// Creates a variable that does not belong to a file yet.
    pub(super) fn new(name: &str, (kind, arch): (CodeKind, Arch), digests: SymbolDigests) -> Self {
        Self {
            name: name.to_owned(),
            key: Digest::of(&*name::stable(name)),
            is_variable: true,
            member: None,
            entry: 0,
            kind,
            arch,
            index: 0,
            entry_names: Digest::default(),
            size: 0,
            resources: ResourceUsage::default(),
            access_basis: None,
            digests,
            nameless_code: Digest::default(),
            fatbin: 0,
            is_from_snapshot: false,
            data: Arc::default(),
        }
    }

    pub(super) fn form(&self) -> CodeForm {
        (self.kind, self.arch)
    }

    /// This is also true for PTX that has the metrics of the SASS beside it.
    pub(super) fn has_machine_code(&self) -> bool {
        self.resources.code_size.is_some()
    }

    /// Returns true for the item that stands for the alignment and the order of a section's variables.
    pub(super) fn is_layout(&self) -> bool {
        self.is_variable && self.name.starts_with('(')
    }

    pub(super) fn build_independent_name(&self) -> Cow<'_, str> {
        DigestScheme::Current.name(&self.name)
    }
}

/// What the digests are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DigestPurpose {
    /// The code is available, and the digests avoid reading it.
    Shortcut,
    /// The digests replace the code, which will not be available.
    Snapshot(DigestScheme),
}

impl DigestPurpose {
    fn scheme(self) -> DigestScheme {
        match self {
            Self::Shortcut => DigestScheme::Current,
            Self::Snapshot(scheme) => scheme,
        }
    }
}

/// Returns the functions and variables of each file, in the order of the scope's sides.
pub(super) fn of_files<const N: usize>(
    files: [&CodeFile; N],
    scope: &DiffScope,
    purpose: DigestPurpose,
    context: ToolContext,
) -> Result<[Vec<ComparedSymbol>; N], Diagnostic> {
    // An entry with the same stored bytes in both files is unpacked only once.
    let known = Mutex::new(HashMap::<Digest, Arc<Vec<ComparedSymbol>>>::new());
    let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
    let visit = |entry: EntryRef,
                 unpacker: &mut PayloadUnpacker|
     -> Result<Vec<ComparedSymbol>, Diagnostic> {
        let stored = entry.stored_digest()?;
        let earlier = known().get(&stored).cloned();
        let items = match earlier {
            Some(items) => items,
            None => Arc::new(of_entry(entry, unpacker, purpose, context)?),
        };
        known().insert(stored, Arc::clone(&items));
        let member = entry.member.name.as_deref();
        let member = member.map(|name| Arc::from(TEMPORARY.replace_all(name, "")));
        let locate = |item: &ComparedSymbol| ComparedSymbol {
            entry: entry.index,
            fatbin: entry.fatbin.entries.start,
            arch: entry.arch,
            member: member.clone(),
            ..item.clone()
        };
        Ok(items.iter().map(locate).collect())
    };
    let mut sides = std::array::from_fn(|_| Vec::new());
    for (side, (file, all)) in files.iter().zip(&mut sides).enumerate() {
        context.stage(format!("reading {}", file.path.display()));
        let scan = ParallelScan::quiet(&context.limits.cancel);
        for items in scan.map(file, &scope.entries(side, file), visit)? {
            all.extend(items?);
        }
        copy_sass_metrics(all);
        all.retain(|item| scope.is_read(side, item.form()));
    }
    Ok(sides)
}

/// Gives each PTX function the metrics of the SASS in its fatbin, as PTX has almost none.
fn copy_sass_metrics(items: &mut [ComparedSymbol]) {
    let key = |item: &ComparedSymbol| (item.fatbin, item.arch, item.key);
    let mut by_key = HashMap::new();
    for item in items.iter().filter(|item| item.kind == CodeKind::Sass) {
        by_key.insert(key(item), item.resources);
    }
    for item in items.iter_mut().filter(|item| item.kind != CodeKind::Sass) {
        item.resources = by_key.get(&key(item)).copied().unwrap_or(item.resources);
    }
}

fn of_entry(
    entry: EntryRef,
    unpacker: &mut PayloadUnpacker,
    purpose: DigestPurpose,
    context: ToolContext,
) -> Result<Vec<ComparedSymbol>, Diagnostic> {
    let item = |name: &str, digests| ComparedSymbol::new(name, (entry.kind, entry.arch), digests);
    let scheme = purpose.scheme();
    let function = |index, function: &FunctionSymbol, digests: SymbolDigests| ComparedSymbol {
        is_variable: false,
        nameless_code: Digest::of_parts([digests.code, digests.fixed]),
        index,
        size: function.extent.len(),
        resources: function.resources,
        ..item(&function.name, digests)
    };
    let variable = |datum: &DataItem| {
        let mut variable = item(&datum.name, SymbolDigests::default());
        variable.digests.fixed = datum.digest;
        datum.is_variable.then_some(variable)
    };

    let mut items = Vec::new();
    if entry.kind == CodeKind::Sass {
        let bytes = entry.unpack_with(&entry.member.region, unpacker);
        let image = bytes
            .and_then(|bytes| Cubin::parse(bytes)?.image_for(scheme))
            .map_err(|error| entry.read_error(error))?;
        let in_banks = (0..image.data.len()).filter(|&at| image.data[at].in_bank.is_some());
        let in_banks: Vec<_> = in_banks.collect();
        let (_, nearby_data) = data::reachable_data(&image.data, &in_banks);
        for (index, body) in image.functions.iter().enumerate() {
            let digests = SymbolDigests {
                code: body.code,
                fixed: image.register_independent_digest(body),
                nearby_data,
            };
            items.push(function(index, &body.function, digests));
        }
        items.extend(image.data.iter().filter_map(variable));
        for (name, digest) in &image.layouts {
            let mut layout = item(name, SymbolDigests::default());
            layout.digests.fixed = *digest;
            items.push(layout);
        }
        if purpose == DigestPurpose::Snapshot(DigestScheme::Current) && !in_banks.is_empty() {
            let digests = in_banks
                .iter()
                .map(|&at| data::digest_of_bank_item(&image.data, at));
            let sorted: BTreeSet<_> = digests.collect();
            let data: Arc<[Digest]> = sorted.into_iter().collect();
            for item in &mut items {
                item.data = Arc::clone(&data);
            }
        }
    } else if entry.kind == CodeKind::TileIr {
        for (index, symbol) in tile_ir_text::read(entry, context)?.iter().enumerate() {
            let mut item = item(&symbol.name, SymbolDigests::default());
            item.digests.code = symbol.digest();
            item.digests.fixed = item.digests.code;
            item.nameless_code = item.digests.code;
            item.is_variable = !symbol.is_function;
            item.index = index;
            item.size = symbol.text.len();
            items.push(item);
        }
    } else {
        let text = DeviceCode::of_entry(entry).text(None, context)?;
        let module = code::ptx::PtxModule::with_scheme(&text, scheme);
        let nearby_data = Digest::of_parts(module.data.iter().map(|datum| datum.digest));
        for (index, defined) in module.functions.iter().enumerate() {
            let mut digests = SymbolDigests::default();
            if purpose != DigestPurpose::Shortcut {
                let routine = module.routine(defined);
                let (_, reached) = data::reachable_data(&module.data, &module.data_of(&routine));
                let canonical = Digest::of(code::diff::canonical_text(&routine, scheme));
                digests.code = Digest::of_parts([reached, canonical]);
            } else {
                digests.code = Digest::of(module.text_of(defined));
                digests.nearby_data = nearby_data;
            }
            let mut item = function(index, defined, digests);
            if purpose == DigestPurpose::Shortcut {
                let nameless = module.text_of(defined).replace(&defined.name, "\0");
                item.nameless_code = Digest::of(&*FUNCTION_NUMBER.replace_all(&nameless, "\0"));
            }
            items.push(item);
        }
        items.extend(module.data.iter().filter_map(variable));
    }
    set_entry_names(&mut items);
    Ok(items)
}

/// Sets `entry_names` on the items of one entry.
pub(super) fn set_entry_names(items: &mut [ComparedSymbol]) {
    let mut names: Vec<_> = items.iter().map(|item| item.key).collect();
    names.sort_unstable();
    let entry_names = Digest::of_parts(names);
    for item in items {
        item.entry_names = entry_names;
    }
}

/// Formats a symbol, which may come from a snapshot, for a message.
pub(super) fn short_name(symbol: &str) -> String {
    name::shorten(&name::demangle(&name::with_unnamed_namespace(symbol)), 100)
}
