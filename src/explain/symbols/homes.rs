//! Where a missing definition lives: in a well-known library, or in a file nearby.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::undefined::{Missing, names_of, pin_all};
use crate::explain::facts::Facts;
use crate::explain::source::{self, Role};
use crate::inspect::{self, CodeFile};
use crate::link::resolve::symbols_of;
use crate::model::{Code, CodeKind, Diagnostic, FileKind, Fix, name};

/// The search for a neighbour is a courtesy, and must not hold up the verdict.
const SEARCH_TIME: Duration = Duration::from_secs(2);
const MOST_NEIGHBOURS: usize = 300;
const LARGEST_NEIGHBOUR: u64 = 16 << 20;

pub(super) struct Home {
    /// Of the symbol, or of its readable form.
    prefixes: &'static [&'static str],
    pub what: &'static str,
    help: &'static str,
}

const DEVICE_RUNTIME: &str = "the CUDA device runtime, cudadevrt";

#[rustfmt::skip]
const DEVICE_RUNTIME_PREFIXES: [&str; 16] = [
    "__cudaCDP", "cudaCDP", "cudaLaunchDevice", "cudaGetParameterBuffer", "cudaCG", "cudaDevice",
    "cudaStream", "cudaEvent", "cudaGraph", "cudaMem", "cudaMalloc", "cudaFree", "cudaGet",
    "cudaPeek", "cudaFunc", "cudaOccupancy",
];

/// These are too large to look into, but lie beside the folder of their headers.
const LTO_LIBRARIES: [(&str, &str); 2] = [
    ("nvshmem", "libnvshmem_device.ltoir.fatbin"),
    ("nccl", "libnccl_device.ltoir"),
];

static HOMES: [Home; 9] = [
    Home {
        prefixes: &DEVICE_RUNTIME_PREFIXES,
        what: DEVICE_RUNTIME,
        help: "add the toolkit's libcudadevrt.a to the inputs",
    },
    Home {
        prefixes: &["nvshmem"],
        what: "NVSHMEM's device library",
        help: "add libnvshmem_device.ltoir.fatbin to the inputs, or \
               libnvshmem_device.a without LTO",
    },
    Home {
        prefixes: &["nccl"],
        what: "NCCL's device library",
        help: "add libnccl_device.ltoir to the inputs",
    },
    Home {
        prefixes: &["cublasdx", "cufftdx", "cusolverdx", "curanddx"],
        what: "NVIDIA's MathDx",
        help: "add the library's fatbin, or the LTO-IR that libmathdx generates, to the inputs",
    },
    Home {
        prefixes: &["__nv_"],
        what: "libdevice, which is added at compile time",
        help: "compile the caller with libdevice.10.bc as a lazy module \
               (nvvmLazyAddModuleToProgram)",
    },
    Home {
        prefixes: &["NRT_", "numba_"],
        what: "Numba's runtime",
        help: "add the code that Numba links beside the kernel (its nrt.cu) to the inputs",
    },
    Home {
        prefixes: &["_optix_"],
        what: "OptiX, which resolves it when it builds a pipeline",
        help: "hand this code to optixModuleCreate: it cannot be linked outside OptiX",
    },
    Home {
        prefixes: &["_ZTV", "__cxa_pure_virtual"],
        what: "the file that defines its class's virtual functions",
        help: "define every virtual function of the class as __device__, and link \
               the file with the first of them",
    },
    Home {
        prefixes: &["std::", "__cxa_", "__gxx_", "_Unwind_"],
        what: "the host's C++ library, which has no device code",
        help: "use its counterpart in cuda::std, and throw no exceptions in device code",
    },
];

pub(super) fn of(symbol: &str) -> Option<&'static Home> {
    let readable = name::demangle(symbol);
    let fits = |prefix: &&str| symbol.starts_with(prefix) || readable.starts_with(prefix);
    HOMES.iter().find(|home| home.prefixes.iter().any(fits))
}

impl Home {
    fn beside_the_headers(&self, facts: &Facts) -> Option<PathBuf> {
        let (_, file) = LTO_LIBRARIES
            .iter()
            .find(|(prefix, _)| self.prefixes == [*prefix])?;
        let folders = facts
            .plan
            .options
            .values("include")
            .iter()
            .map(Path::new)
            .filter(|_| facts.plan.lto);
        let is_absent = |path: &PathBuf| {
            facts
                .plan
                .files
                .iter()
                .all(|input| input.path.file_name() != path.file_name())
        };
        let mut paths = folders.map(|folder| folder.with_file_name("lib").join(file));
        paths.find(|path| path.is_file() && is_absent(path))
    }

    /// One diagnostic for all the names that this home would provide.
    pub fn explain(&self, facts: &Facts, group: &[Missing]) -> Diagnostic {
        let mut needers: Vec<_> = group
            .iter()
            .flat_map(|missing| missing.needers.iter().copied())
            .collect();
        needers.sort_by_key(|holder| holder.module);
        let message = format!(
            "{} needs {}, from {}",
            facts.labels(needers),
            names_of(group),
            self.what
        );
        let mut diagnostic = Diagnostic::error(Code::MissingDefinition, message).help(self.help);
        let provider = if self.what == DEVICE_RUNTIME {
            diagnostic.code = Code::MissingCudadevrt;
            diagnostic =
                diagnostic.note("a kernel that launches another, or calls the CUDA API, needs it");
            let linker = facts.plan.linker.version;
            let mut toolkits = facts
                .context
                .toolchain
                .toolkits()
                .filter(|t| t.version().is_none_or(|v| v <= linker));
            toolkits.find_map(|toolkit| toolkit.cudadevrt.clone())
        } else {
            self.beside_the_headers(facts)
                .or_else(|| providers(facts, &group[..1]).pop().flatten())
        };
        if let Some(path) = provider {
            diagnostic = diagnostic
                .help(format!("add {} to the inputs", path.display()))
                .fix(Fix::Link(path));
        }
        pin_all(facts, diagnostic, group)
    }
}

/// For each name, a file that defines it: one that is open but not linked, or one beside an input.
pub(super) fn providers(facts: &Facts, names: &[Missing]) -> Vec<Option<PathBuf>> {
    let mut found = vec![None; names.len()];
    let started = Instant::now();
    for path in candidates(facts) {
        if found.iter().all(Option::is_some) || started.elapsed() > SEARCH_TIME {
            break;
        }
        let defines = definitions_in(&path, facts);
        for (missing, slot) in names
            .iter()
            .zip(&mut found)
            .filter(|(_, slot)| slot.is_none())
        {
            *slot = defines(&missing.need.name).then(|| path.clone());
        }
    }
    found
}

/// Sources come first, as LTO sees into them. The source of a linked object would only repeat it.
fn candidates(facts: &Facts) -> Vec<PathBuf> {
    let set = &facts.plan.set;
    let linked: BTreeSet<PathBuf> = set
        .enabled_inputs()
        .map(|input| input.path.with_extension(""))
        .collect();
    let folders: BTreeSet<&Path> = set
        .inputs
        .iter()
        .filter_map(|input| input.path.parent())
        .collect();
    let listed = folders.into_iter().flat_map(|folder| {
        let entries = Path::new(".")
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries
            .take(10 * MOST_NEIGHBOURS)
            .map(|entry| folder.join(entry.file_name()))
    });
    let rank = |path: &PathBuf| {
        let extension = path.extension()?.to_ascii_lowercase();
        ["cu", "ltoir", "fatbin", "o", "obj", "a", "cubin", "ptx"]
            .iter()
            .position(|known| extension == *known)
    };
    let is_small = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|metadata| metadata.len() <= LARGEST_NEIGHBOUR)
    };
    let is_new = |path: &PathBuf| !linked.contains(&path.with_extension(""));
    let mut neighbours: Vec<_> = listed
        .filter(is_new)
        .filter(is_small)
        .filter_map(|path| Some((rank(&path)?, path)))
        .collect();
    neighbours.sort();
    let open = set
        .inputs
        .iter()
        .filter(|input| !input.enabled)
        .map(|input| input.path.clone())
        .filter(is_small);
    open.chain(neighbours.into_iter().map(|(_, path)| path))
        .take(MOST_NEIGHBOURS)
        .collect()
}

fn definitions_in(path: &Path, facts: &Facts) -> Box<dyn Fn(&str) -> bool> {
    let Some(file) = inspect::open(path).ok().filter(CodeFile::is_linkable) else {
        return Box::new(|_| false);
    };
    if file.kind == FileKind::Source {
        let text = file.text().unwrap_or_default();
        let reader = source::Reader::default();
        return Box::new(move |symbol| {
            let mut mentions = reader
                .mentions(&file.path, &text, &name::identifier(symbol))
                .into_iter();
            mentions.any(|m| {
                m.role == Role::Definition
                    && m.has(&["__device__", "__constant__", "__global__"])
                    && !m.has(&["static", "inline"])
            })
        });
    }
    let mut names = BTreeSet::new();
    for bundle in &file.bundles {
        let fitting = file
            .entries_in(bundle.entries.clone())
            .filter(|entry| entry.arch.portable_fits(facts.plan.arch));
        let easiest = fitting.min_by_key(|entry| (entry.kind == CodeKind::LtoIr, entry.size()));
        let symbols = easiest
            .and_then(|entry| symbols_of(entry, facts.context))
            .unwrap_or_default();
        names.extend(symbols.exported().map(str::to_owned));
    }
    Box::new(move |symbol| names.contains(symbol))
}
