//! The well-known libraries that provide a missing definition.

use std::path::{Path, PathBuf};

use super::missing::{Missing, names_of, pin_all};
use crate::explain::facts::Facts;
use crate::model::{Code, Diagnostic, Fix, name};

pub(super) struct Provider {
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

static PROVIDERS: [Provider; 9] = [
    Provider {
        prefixes: &DEVICE_RUNTIME_PREFIXES,
        what: DEVICE_RUNTIME,
        help: "add the toolkit's libcudadevrt.a to the inputs",
    },
    Provider {
        prefixes: &["nvshmem"],
        what: "NVSHMEM's device library",
        help: "add libnvshmem_device.ltoir.fatbin to the inputs, or \
               libnvshmem_device.a without LTO",
    },
    Provider {
        prefixes: &["nccl"],
        what: "NCCL's device library",
        help: "add libnccl_device.ltoir to the inputs",
    },
    Provider {
        prefixes: &["cublasdx", "cufftdx", "cusolverdx", "curanddx"],
        what: "NVIDIA's MathDx",
        help: "add the library's fatbin, or the LTO-IR that libmathdx generates, to the inputs",
    },
    Provider {
        prefixes: &["__nv_"],
        what: "libdevice, which is added at compile time",
        help: "compile the caller with libdevice.10.bc as a lazy module \
               (nvvmLazyAddModuleToProgram)",
    },
    Provider {
        prefixes: &["NRT_", "numba_"],
        what: "Numba's runtime",
        help: "add the code that Numba links beside the kernel (its nrt.cu) to the inputs",
    },
    Provider {
        prefixes: &["_optix_"],
        what: "OptiX, which resolves it when it builds a pipeline",
        help: "hand this code to optixModuleCreate: it cannot be linked outside OptiX",
    },
    Provider {
        prefixes: &["_ZTV", "__cxa_pure_virtual"],
        what: "the file that defines its class's virtual functions",
        help: "define every virtual function of the class as __device__, and link \
               the file with the first of them",
    },
    Provider {
        prefixes: &["std::", "__cxa_", "__gxx_", "_Unwind_"],
        what: "the host's C++ library, which has no device code",
        help: "use its counterpart in cuda::std, and throw no exceptions in device code",
    },
];

pub(super) fn of(symbol: &str) -> Option<&'static Provider> {
    let readable = name::demangle(symbol);
    let fits = |prefix: &&str| symbol.starts_with(prefix) || readable.starts_with(prefix);
    PROVIDERS.iter().find(|home| home.prefixes.iter().any(fits))
}

impl Provider {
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
        paths.find(|path| is_absent(path) && facts.lookup.exists(path))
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
                .lookup
                .toolchain()
                .toolkits()
                .filter(|t| t.version().is_none_or(|v| v <= linker));
            toolkits.find_map(|toolkit| toolkit.cudadevrt.clone())
        } else {
            self.beside_the_headers(facts).or_else(|| {
                facts
                    .lookup
                    .providers(facts.plan, &[&group[0].need.name])
                    .pop()
                    .flatten()
            })
        };
        if let Some(path) = provider {
            diagnostic = diagnostic
                .help(format!("add {} to the inputs", path.display()))
                .fix(Fix::Link(path));
        }
        pin_all(facts, diagnostic, group)
    }
}
