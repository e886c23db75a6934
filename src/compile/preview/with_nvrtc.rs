//! Previews a kernel with NVRTC, from a slice of the user's files and stubs for the host's headers.

use std::path::PathBuf;

use super::{KernelPreview, KernelPreviewRequest, PreviewMethod, slice};
use crate::compile::nvcc_of;
use crate::compile::with_nvrtc::include_flag;
use crate::model::{CodeKind, name};
use crate::project::includes;
use crate::store;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvrtc::{self, NvrtcProgram};
use crate::toolkit::{NvrtcCompiler, ToolContext};

/// More text than this means that a library is part of the project. Its slice would hardly compile,
/// and the attempt would hold up the next method.
const MAX_TEXT_SIZE: usize = 512 << 10;

/// From sm_90 on, one kernel with dynamic shared memory makes its whole module reserve some.
const DYNAMIC_SHARED: &str = "
    extern __shared__ __align__(16) char __fatscope_dynamic[];
    __global__ void __fatscope_shared(char *p) { *p = __fatscope_dynamic[*p]; }";

struct PreparedPreview {
    compiler: NvrtcCompiler,
    program: NvrtcProgram,
    texts: Vec<(PathBuf, String)>,
}

impl KernelPreviewRequest<'_> {
    pub(super) fn with_nvrtc(self, context: ToolContext) -> Option<KernelPreview> {
        let prepared = self.prepare(context)?;
        let library = &prepared.compiler.library;
        let compilation = nvrtc::compile(library, prepared.program, false, context.limits).ok()?;
        self.preview_of(PreviewMethod::Nvrtc, compilation, prepared.texts)
    }

    /// Starts a worker for the next preview, with the toolkit's headers already parsed.
    pub fn keep_ready(self, context: ToolContext) {
        if let Some(prepared) = self.prepare(context) {
            nvrtc::keep_ready_for(&prepared.compiler.library, prepared.program);
        }
    }

    fn prepare(self, context: ToolContext) -> Option<PreparedPreview> {
        let command = &self.earlier.command;
        let arch = self.earlier.arch;
        let text_size: usize = self.earlier.texts().map(|(_, text)| text.len()).sum();
        if !command.is_from_build()
            || !command.pre_includes.is_empty()
            || command
                .targets
                .target_for(CodeKind::Sass, arch)
                .virtual_arch
                != arch
            || text_size > MAX_TEXT_SIZE
            || self.needs_nvcc()
            || self.is_disabled(PreviewMethod::Nvrtc)
        {
            return None;
        }
        let instance = self.instance().ok()?;
        let release = nvcc_of(command, None, context).ok()?.version;
        let compiler = context.toolchain.compiler_of(release)?;
        let text = store::read_text(self.source()).ok()?;
        let headers = includes::scan(self.source(), &text, command, &[]).headers;
        let identifier = name::identifier(self.kernel);
        let mut slice = slice::slice((self.source(), &text), &headers, &identifier, &instance)?;
        if self.uses_dynamic_shared {
            slice.text += DYNAMIC_SHARED;
        }

        let cuda_version = u32::from(release.major) * 1000 + u32::from(release.minor) * 10;
        let mut options = vec![
            format!("-arch={arch}"),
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
        let mut texts = vec![(self.source().to_owned(), text)];
        texts.extend(headers.into_iter().map(|header| (header.path, header.text)));
        Some(PreparedPreview {
            compiler,
            program,
            texts,
        })
    }
}
