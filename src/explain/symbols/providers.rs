//! The well-known libraries that provide a missing definition.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::RegexSet;

use super::missing::{MissingSymbol, names_of, point_at_all};
use crate::explain::facts::LinkFacts;
use crate::model::{Arch, Diagnostic, DiagnosticCode, SuggestedFix, name};

pub(in crate::explain) struct KnownProvider {
    pub code: DiagnosticCode,
    /// A regular expression for the start of the mangled or demangled symbol.
    pattern: &'static str,
    pub what: &'static str,
    pub help: &'static str,
    /// The file name of a library that is too large to search, in the `lib` folder beside its
    /// headers.
    library: Option<&'static str>,
}

const fn provider(
    code: DiagnosticCode,
    pattern: &'static str,
    what: &'static str,
    help: &'static str,
) -> KnownProvider {
    KnownProvider {
        code,
        pattern,
        what,
        help,
        library: None,
    }
}

pub(in crate::explain) const OPTIX: KnownProvider = provider(
    DiagnosticCode::OptixCode,
    "_optix_",
    "OptiX, which resolves it when it builds a pipeline",
    "leave this input out and pass it to optixModuleCreate, or build it without the call",
);

pub(in crate::explain) const DEVICE_SYNCHRONIZE: KnownProvider = provider(
    DiagnosticCode::DeviceSynchronizeRemoved,
    "(cudaDeviceSynchronize|__cudaDeviceSynchronizeDeprecationAvoidance)$",
    "the old dynamic parallelism, which sm_90 and later do not have",
    "remove the call: __syncthreads() waits for a block, and a launch into cudaStreamTailLaunch for child grids",
);

const C_LIBRARY: &str = concat!(
    "(str(n?len|n?cmp|n?cpy|n?cat|r?chr|str|dup|n?casecmp|c?spn|tok|to(d|f|u?ll?))|mem(cmp|chr|move|cpy|set)|bcmp|bzero|",
    "(v?(s|sn|f)?print|s?scan)f|f?puts|putchar|f(open|close|read|write|flush|putc|gets)|std(in|out|err)|",
    "calloc|realloc|aligned_alloc|posix_memalign|abort|_?exit|atexit|s?rand|ato[ifl]|l{0,2}abs|qsort|bsearch|",
    "is(alpha|digit|alnum|space|upper|lower)|to(upper|lower)|time|clock|getenv|errno|",
    "__(assert_fail|errno_location|ctype_\\w+|isoc\\d+_\\w+|\\w+_chk)|",
    "(a?(sin|cos|tan)h?|atan2|sincos|exp(2|10|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|fmod|erfc?|[lt]gamma|ldexp|frexp|l{0,2}round|c(abs|exp|sqrt))[fl]?)$",
);

static PROVIDERS: [KnownProvider; 15] = [
    DEVICE_SYNCHRONIZE,
    provider(
        DiagnosticCode::MissingCudadevrt,
        "__cudaCDP|cuda(CDP|LaunchDevice|CG|Device|Stream|Event|Graph|Mem|Malloc|Free|Get|Peek|Func|Occupancy)",
        "the CUDA device runtime, cudadevrt",
        "add the toolkit's libcudadevrt.a to the inputs",
    ),
    KnownProvider {
        library: Some("libnvshmem_device.ltoir.fatbin"),
        ..provider(
            DiagnosticCode::MissingDefinition,
            "nvshmem",
            "NVSHMEM's device library",
            "add libnvshmem_device.ltoir.fatbin to the inputs, or libnvshmem_device.a without LTO",
        )
    },
    KnownProvider {
        library: Some("libnccl_device.ltoir"),
        ..provider(
            DiagnosticCode::MissingDefinition,
            "nccl",
            "NCCL's device library",
            "add libnccl_device.ltoir to the inputs",
        )
    },
    provider(
        DiagnosticCode::MissingDefinition,
        "cu(blas|fft|solver|rand)dx",
        "NVIDIA's MathDx",
        "add the library's fatbin, or the LTO-IR that libmathdx generates, to the inputs",
    ),
    provider(
        DiagnosticCode::MissingDefinition,
        "__nv_",
        "libdevice, which is added at compile time",
        "compile the caller with libdevice.10.bc as a lazy module (nvvmLazyAddModuleToProgram)",
    ),
    provider(
        DiagnosticCode::MissingDefinition,
        "NRT_|numba_",
        "Numba's runtime",
        "add the code that Numba links beside the kernel (its nrt.cu) to the inputs",
    ),
    OPTIX,
    provider(
        DiagnosticCode::HostRuntimeCall,
        "std::|__cxa_|__gxx_|_Unwind_|__dso_handle|__dynamic_cast|_ZT[VI]N?(10__cxxabiv1|St)|_Z(nw|na|dl|da)",
        "the host's C++ runtime, which has no device code",
        "define each as an extern \"C\" __device__ function in a source of the link; use cuda::std instead of std, and no exceptions",
    ),
    provider(
        DiagnosticCode::MissingDefinition,
        "_ZTV",
        "the file that defines its class's virtual functions",
        "define every virtual function of the class as __device__, and link the file with the first of them",
    ),
    provider(
        DiagnosticCode::HostRuntimeCall,
        C_LIBRARY,
        "the host's C library, which has no device code",
        "define each as an extern \"C\" __device__ function in a source of the link",
    ),
    provider(
        DiagnosticCode::CompilerRuntimeCall,
        "__(mul|div)[hsdxt]c3$",
        "the compiler's runtime library: the compiler generated the call for a complex product or quotient",
        "rebuild it with -fcx-limited-range, which computes them inline",
    ),
    provider(
        DiagnosticCode::CompilerRuntimeCall,
        "__kmpc_|__tgt_|_{0,2}omp_|__llvm_omp|GOMP_|GOACC_",
        "the OpenMP runtime, which is added only when its compiler does the link",
        "leave this input out, and let clang link it with -fopenmp; or rebuild it without OpenMP",
    ),
    provider(
        DiagnosticCode::CompilerRuntimeCall,
        "__(stack_chk|[atm]san|ubsan|llvm_profile|llvm_gcov)_",
        "the runtime of a check that the compiler added",
        "rebuild it with -fno-stack-protector, and without sanitizers and profiling",
    ),
    provider(
        DiagnosticCode::CompilerRuntimeCall,
        "__(atomic|sync|aeabi)_|__[a-z]+([sdt]i|[hbsdxt]f)[234]?$",
        "the compiler's runtime library: the compiler generated the call for an operation that the GPU lacks",
        "avoid that operation, such as 128-bit division, long double or a wide atomic; or define the helper as extern \"C\" __device__",
    ),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let patterns = PROVIDERS.iter().map(|p| format!("(?-u)^(?:{})", p.pattern));
    RegexSet::new(patterns).expect("the patterns are valid")
});

pub(in crate::explain) fn of(symbol: &str, arch: Arch) -> Option<&'static KnownProvider> {
    let matches = [symbol, &name::demangle(symbol)].map(|text| PATTERNS.matches(text));
    let mut fitting = (0..PROVIDERS.len())
        .filter(|&index| matches.iter().any(|found| found.matched(index)))
        .map(|index| &PROVIDERS[index]);
    // Before sm_90, the device runtime provides `cudaDeviceSynchronize`.
    fitting
        .find(|provider| provider.code != DiagnosticCode::DeviceSynchronizeRemoved || arch.sm >= 90)
}

impl KnownProvider {
    /// Returns whether the provider has device code that a device link could add.
    pub fn is_linkable(&self) -> bool {
        matches!(
            self.code,
            DiagnosticCode::MissingDefinition | DiagnosticCode::MissingCudadevrt
        )
    }

    fn library_near_headers(&self, facts: &LinkFacts) -> Option<PathBuf> {
        let plan = facts.plan;
        let file = self.library.filter(|_| plan.lto)?;
        if plan.files.iter().any(|input| input.path.ends_with(file)) {
            return None;
        }
        let folders = plan.options.values("include").iter().map(Path::new);
        let mut paths = folders.map(|folder| folder.with_file_name("lib").join(file));
        paths.find(|path| facts.lookup.exists(path))
    }

    pub fn diagnostic(&self, referrers: &str, names: &str, facts: &LinkFacts) -> Diagnostic {
        let message = format!("{referrers} needs {names}, from {}", self.what);
        let diagnostic = Diagnostic::error(self.code, message).help(self.help);
        match self.code {
            DiagnosticCode::DeviceSynchronizeRemoved => {
                let arch = facts.arch;
                diagnostic.note(format!("the link is for {arch}, where no library has it"))
            }
            DiagnosticCode::MissingCudadevrt => {
                diagnostic.note("a kernel that launches another, or calls the CUDA API, needs it")
            }
            _ => diagnostic,
        }
    }

    /// Returns one diagnostic for all the missing symbols that this provider defines.
    pub(super) fn explain(&self, facts: &LinkFacts, group: &[MissingSymbol]) -> Diagnostic {
        let mut referrers: Vec<_> = group.iter().flat_map(|m| m.referrers.clone()).collect();
        referrers.sort_by_key(|module| module.index);
        let mut diagnostic = self.diagnostic(&facts.labels(referrers), &names_of(group), facts);
        let LinkFacts { lookup, plan, .. } = facts;
        let provider = match self.code {
            DiagnosticCode::DeviceSynchronizeRemoved => None,
            DiagnosticCode::MissingCudadevrt => {
                let toolkits = lookup.toolchain().toolkits();
                let mut usable =
                    toolkits.filter(|t| t.version().is_none_or(|v| v <= plan.linker.version));
                usable.find_map(|toolkit| toolkit.cudadevrt.clone())
            }
            _ => self
                .library_near_headers(facts)
                .or_else(|| lookup.providers(plan, &[&group[0].need.name]).pop()?),
        };
        if let Some(path) = provider {
            diagnostic = diagnostic
                .help(format!("add {} to the inputs", path.display()))
                .fix(SuggestedFix::Link(path));
        }
        point_at_all(facts, diagnostic, group)
    }
}
