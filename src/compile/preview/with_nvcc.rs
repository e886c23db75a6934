//! Previews a kernel with the source's own nvcc and options, so that macros and host types work.

use super::{KernelPreview, KernelPreviewRequest, NoPreview, PreviewMethod, UNWRITTEN};
use crate::compile::run::CompileRun;
use crate::compile::with_nvcc::NvccSteps;
use crate::compile::{CompileGoal, nvcc_of};
use crate::model::{name, shell, text};
use crate::project::includes::IncludeScan;
use crate::source;
use crate::toolkit::ToolContext;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::nvcc::{Nvcc, NvccRequest, NvccSource};

/// The excerpt has what it needs of `cuda_runtime.h`, whose guard keeps nvcc from adding it again.
const EXCERPT_FLAGS: [&str; 2] = ["-D__CUDA_RUNTIME_H__", "--disable-warnings"];

/// From sm_90 on, one kernel with dynamic shared memory makes its whole module reserve some.
const DYNAMIC_SHARED: &str = "
    extern __attribute__((shared, aligned(16))) char __fatscope_dynamic[];
    __attribute__((global)) void __fatscope_shared(char *p) { *p = __fatscope_dynamic[*p]; }\n";

impl KernelPreviewRequest<'_> {
    /// Preprocesses the source, cuts it down to the kernel, and compiles that.
    pub(super) fn with_excerpt(self, context: ToolContext) -> Result<KernelPreview, NoPreview> {
        let instance = self.instance()?;
        self.check_allowed(PreviewMethod::Excerpt)?;
        let preview = self.compile_excerpt(&instance, context);
        preview.ok_or(NoPreview::Failed)
    }

    /// Assembles only this kernel of `ptx`, which the real compile has just made.
    pub fn with_one_entry(self, ptx: String, context: ToolContext) -> Option<KernelPreview> {
        self.check_allowed(PreviewMethod::OneEntry).ok()?;
        let has_other_entries = ptx.matches(".entry ").nth(1).is_some();
        if !has_other_entries || !shell::is_safe_unquoted(self.kernel) {
            return None;
        }
        let texts = self.current_texts();
        let (nvcc, mut request) = self.real_request(&texts.first()?.1, context)?;
        request.source = NvccSource::Ptx(ptx);
        request
            .flags
            .push(format!("-Xptxas=--entry={}", self.kernel));
        let compilation = nvcc.compile(&request, context.limits).ok()?;
        self.preview_of(PreviewMethod::OneEntry, compilation, texts)
    }

    fn check_allowed(self, method: PreviewMethod) -> Result<(), NoPreview> {
        if !self.has_free_core {
            Err(NoPreview::NoFreeCore)
        } else if self.is_disabled(method) {
            Err(NoPreview::Differed)
        } else {
            Ok(())
        }
    }

    fn compile_excerpt(self, instance: &str, context: ToolContext) -> Option<KernelPreview> {
        context.limits.cancel.check().ok()?;
        let texts = self.current_texts();
        let (nvcc, mut request) = self.real_request(&texts.first()?.1, context)?;
        let preprocessed = text::decode(&nvcc.preprocess(&request, context.limits)?);
        let identifier = name::identifier(self.kernel);
        let signature = name::demangle(self.kernel);
        let mut excerpt = source::kernel_excerpt(&preprocessed, &identifier, &signature);

        // Taking its address instantiates the kernel. Only its parameters tell overloads apart.
        let parameters = signature.strip_prefix(&name::without_parameters(self.kernel));
        excerpt.text += &match parameters.filter(|_| excerpt.overloads > 1) {
            _ if !instance.ends_with('>') => String::new(),
            Some(parameters) => {
                let parameters = UNWRITTEN.replace_all(parameters, "");
                format!("void (*__fatscope_kernel){parameters} = {instance};\n")
            }
            None => format!("void *__fatscope_kernel = (void *){instance};\n"),
        };
        if self.uses_dynamic_shared {
            excerpt.text += DYNAMIC_SHARED;
        }
        request.source = NvccSource::Text(excerpt.text);
        request.paths.retain(|(flag, _)| *flag != "-include");
        request.flags.extend(EXCERPT_FLAGS.map(str::to_owned));
        let compilation = nvcc.compile(&request, context.limits).ok()?;
        self.preview_of(PreviewMethod::Excerpt, compilation, texts)
    }

    /// Returns the nvcc and the arguments with which the whole source is compiled.
    fn real_request(self, text: &str, context: ToolContext) -> Option<(Nvcc, NvccRequest)> {
        let command = &self.earlier.command;
        let linker = context.toolchain.nvjitlink().ok();
        let nvcc = nvcc_of(command, linker.as_ref(), context).ok()?;
        let run = CompileRun {
            file: &self.earlier.file,
            text,
            command,
            goal: CompileGoal {
                is_for_analysis: true,
                ..CompileGoal::new(self.earlier.arch, OutputKind::Cubin)
            },
            includes: IncludeScan::default(),
            context,
        };
        let request = run.nvcc_request(&nvcc, NvccSteps::Ordinary).ok()?;
        Some((nvcc, request))
    }
}
