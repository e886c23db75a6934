//! Compiles one kernel of a build's source with NVRTC, as a preview while nvcc is still running.
//!
//! A preview is made from a slice of the source, with stubs for the host headers, so it can be
//! wrong. Code that shows a preview must mark it as one, and check it against nvcc's output.

mod slice;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::nvcc_of;
use super::with_nvrtc::include_flag;
use crate::model::{Arch, CodeKind, name};
use crate::platform::RealPath;
use crate::project::{CompileCommand, includes};
use crate::store::{self, CacheKey};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvrtc::{self, NvrtcProgram};
use crate::toolkit::{NvrtcCompiler, ToolContext};

/// Slicing more text than this, as when a library is part of the project, is too slow.
const MAX_TEXT_SIZE: usize = 4 << 20;

/// From sm_90 on, one kernel with dynamic shared memory makes its whole module reserve some.
const DYNAMIC_SHARED: &str = "
    extern __shared__ __align__(16) char __fatscope_dynamic[];
    __global__ void __fatscope_shared(char *p) { *p = __fatscope_dynamic[*p]; }";

/// The demangler writes `&f(float)` where C++ has `&f`.
static ADDRESS_OF_FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(&[\w:]+)\([^()]*\)").expect("the pattern is valid"));

/// The kernel to preview, and how its source is compiled.
#[derive(Clone, Copy)]
pub(crate) struct KernelPreviewRequest<'a> {
    pub source: &'a Path,
    pub command: &'a CompileCommand,
    pub arch: Arch,
    /// The kernel's mangled name.
    pub kernel: &'a str,
    /// Whether any kernel of the source used dynamic shared memory when it was last compiled.
    pub uses_dynamic_shared: bool,
}

pub(crate) struct KernelPreview {
    pub kernel: String,
    /// A cubin with only this kernel, and with line information.
    pub cubin: Vec<u8>,
    pub log: String,
    /// The source, and then its headers, as they were read.
    pub texts: Vec<(PathBuf, String)>,
}

struct PreparedPreview {
    compiler: NvrtcCompiler,
    program: NvrtcProgram,
    texts: Vec<(PathBuf, String)>,
}

fn disabled_key(source: &Path) -> CacheKey {
    let real = source.real_path().unwrap_or_else(|_| source.to_owned());
    CacheKey::new("preview differed").with(real.as_os_str().as_encoded_bytes())
}

impl KernelPreviewRequest<'_> {
    /// Compiles the preview. `None` is not an error, because nvcc's result will follow.
    pub fn preview(self, context: ToolContext) -> Option<KernelPreview> {
        let prepared = self.prepare(context)?;
        let library = &prepared.compiler.library;
        let compilation = nvrtc::compile(library, prepared.program, false, context.limits).ok()?;
        Some(KernelPreview {
            kernel: self.kernel.to_owned(),
            cubin: compilation.output?,
            log: compilation.log,
            texts: prepared.texts,
        })
    }

    /// Starts a worker for the next preview, with the toolkit's headers already parsed.
    pub fn keep_ready(self, context: ToolContext) {
        if let Some(prepared) = self.prepare(context) {
            nvrtc::keep_ready_for(&prepared.compiler.library, prepared.program);
        }
    }

    fn prepare(self, context: ToolContext) -> Option<PreparedPreview> {
        let command = self.command;
        let target = command.targets.target_for(CodeKind::Sass, self.arch);
        if target.virtual_arch != self.arch || disabled_key(self.source).load::<()>().is_some() {
            return None;
        }
        let release = nvcc_of(command, None, context).ok()?.version;
        let compiler = context.toolchain.compiler_of(release)?;
        let text = store::read_text(self.source).ok()?;
        let headers = includes::scan(self.source, &text, command, &[]).headers;
        let header_bytes: usize = headers.iter().map(|header| header.text.len()).sum();
        if header_bytes + text.len() > MAX_TEXT_SIZE || !command.pre_includes.is_empty() {
            return None;
        }
        let instance = name::without_parameters(self.kernel).replace("(anonymous namespace)::", "");
        let instance = ADDRESS_OF_FUNCTION.replace_all(&instance, "$1").to_string();
        let identifier = name::identifier(self.kernel);
        let mut slice = slice::slice((self.source, &text), &headers, &identifier, &instance)?;
        if self.uses_dynamic_shared {
            slice.text += DYNAMIC_SHARED;
        }

        let cuda_version = u32::from(release.major) * 1000 + u32::from(release.minor) * 10;
        let mut options = vec![
            format!("-arch={}", self.arch),
            format!("-DCUDART_VERSION={cuda_version}"),
            "-default-device".to_owned(),
            "--disable-warnings".to_owned(),
            "--ptxas-options=-v".to_owned(),
        ];
        let shared = command.passed_on.iter().filter(|flag| {
            flag.starts_with("-D") || *flag == "-restrict" || *flag == "-extra-device-vectorization"
        });
        options.extend(shared.cloned());
        let flags = command.flags().into_iter();
        options.extend(flags.filter(|flag| !flag.starts_with("--expt-")));
        options.extend(command.missing_lineinfo_flag());
        options.extend(command.rdc_flag());
        options.extend(compiler.includes.iter().map(|folder| include_flag(folder)));
        let program = NvrtcProgram {
            name: "preview.cu".to_owned(),
            prelude: slice.prelude,
            text: slice.text,
            headers: slice.headers,
            options,
            instances: vec![instance],
            output: OutputKind::Cubin,
        };
        let mut texts = vec![(self.source.to_owned(), text)];
        texts.extend(headers.into_iter().map(|header| (header.path, header.text)));
        Some(PreparedPreview {
            compiler,
            program,
            texts,
        })
    }
}

impl KernelPreview {
    /// Turns previews off for this source, also in later runs.
    pub fn disable_for_source(&self) {
        if let Some((source, _)) = self.texts.first() {
            disabled_key(source).store(&(), &[]);
        }
    }
}
