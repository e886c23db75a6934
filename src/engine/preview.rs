//! Decides whether a kernel can be previewed, and wraps its preview in a [`BuildOutput`], so that
//! every view can show it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{BuildOutput, DeviceCode};
use crate::compile::CompiledSource;
use crate::compile::preview::{KernelPreview, KernelPreviewRequest};
use crate::format::cubin::Cubin;
use crate::link::LinkedCode;
use crate::model::{Diagnostic, DiagnosticCode, NoPreview, PreviewMethod, Severity, name};
use crate::platform::parallel;
use crate::store;

impl BuildOutput {
    /// Returns whether nvcc compiles any source. NVRTC's own compiles need no preview.
    pub fn has_slow_source(&self) -> bool {
        self.sources().iter().any(|source| source.used_nvcc)
    }

    /// Returns what is needed to preview this kernel after a save.
    pub fn preview_subject<'a>(
        &'a self,
        kernel: &'a str,
    ) -> Result<KernelPreviewRequest<'a>, NoPreview> {
        let mut functions = self.functions().iter();
        if !functions.any(|function| function.kernel && function.name == kernel) {
            return Err(NoPreview::NoKernel);
        }
        let mut sources = self.sources().iter();
        let earlier = self
            .compiled()
            .or_else(|| sources.find(|it| defines(it, kernel)));
        let earlier = earlier
            .filter(|it| it.used_nvcc)
            .ok_or(NoPreview::NeedsLink)?;
        if earlier.command.has_tile_code() {
            return Err(NoPreview::TileCode);
        }
        let others = self
            .sources()
            .iter()
            .filter(|it| !std::ptr::eq(*it, earlier));
        let free_cores = parallel::cores() - 1;
        let busy_cores = others.filter(|it| has_changed(it)).take(free_cores).count();
        let ptx = self.product.as_ref().and_then(|code| code.ptx.as_deref());
        Ok(KernelPreviewRequest {
            earlier,
            kernel,
            uses_dynamic_shared: ptx.is_some_and(|ptx| ptx.contains(".extern .shared")),
            has_free_core: busy_cores < free_cores,
        })
    }

    /// Takes the kernel's preview from a source that has changed since this output, and is compiled
    /// but not yet linked.
    pub fn unlinked_preview(&self, unlinked: &Self, kernel: &str) -> Option<KernelPreview> {
        let source = unlinked.compiled()?;
        let mut earlier = self.sources().iter();
        if earlier.any(|earlier| earlier.texts().eq(source.texts())) {
            return None;
        }
        let texts = source
            .texts()
            .map(|(path, text)| (path.into(), text.into()));
        Some(KernelPreview {
            kernel: kernel.to_owned(),
            method: PreviewMethod::Unlinked,
            cubin: source.output.clone()?,
            log: source.log.clone(),
            texts: texts.collect(),
        })
    }

    /// Returns a copy of this output in which one kernel is replaced by its preview.
    pub fn with_preview(&self, preview: KernelPreview, elapsed: Duration) -> Option<Self> {
        let mut product = LinkedCode::of_cubin(preview.cubin.clone(), &preview.log).ok()?;
        let readable = name::demangle(&preview.kernel);
        let mut previewed = std::mem::take(&mut product.functions).into_iter();
        let kernel = previewed.find(|function| name::demangle(&function.name) == readable)?;
        product.functions = self.product.as_ref()?.functions.clone();
        let mut functions = product.functions.iter_mut();
        *functions.find(|function| function.name == preview.kernel)? = kernel;
        let request = self.request.clone();
        Some(Self {
            product: Some(Arc::new(product)),
            log: preview.log.clone(),
            elapsed,
            preview: Some(Arc::new(preview)),
            ..Self::new(request, self.steps.clone(), self.tool.clone(), self.arch)
        })
    }

    /// Verifies a displayed preview against this output, if both come from the same source text.
    pub fn check_preview(&mut self, previewed: &Self) {
        let Some(preview) = &previewed.preview else {
            return;
        };
        let path = preview.texts.first().map(|(path, _)| path);
        let mut sources = self.sources().iter();
        let source = sources.find(|it| Some(&it.file.path) == path && it.arch == self.arch);
        let Some((source, Some(cubin))) = source.map(|it| (it, &it.output)) else {
            return;
        };
        let compiled: HashMap<&Path, &str> = source.texts().collect();
        let mut texts = preview.texts.iter();
        if texts.all(|(path, text)| compiled.get(&**path).is_none_or(|real| real == text))
            && DeviceCode::of_cubin(cubin)
                .differs_from_excerpt(&DeviceCode::of_cubin(&preview.cubin), &preview.kernel)
        {
            preview.disable_for_source();
            self.diagnostics.push(mismatch_note(preview));
        }
    }
}

/// Returns false for a source that is compiled to PTX or LTO-IR.
fn defines(source: &CompiledSource, kernel: &str) -> bool {
    let cubin = Cubin::parse(source.output.as_deref().unwrap_or_default());
    let symbols = cubin.and_then(|cubin| cubin.symbols());
    symbols.is_ok_and(|symbols| symbols.functions.iter().any(|it| it.name == kernel))
}

fn has_changed(source: &CompiledSource) -> bool {
    let mut texts = source.texts();
    texts.any(|(path, text)| !store::read_text(path).is_ok_and(|now| now == text))
}

fn mismatch_note(preview: &KernelPreview) -> Diagnostic {
    let kernel = name::shorten(&name::without_parameters(&preview.kernel), 60);
    let message =
        format!("the preview of {kernel} differed from nvcc's code, and has been replaced");
    Diagnostic::new(Severity::Note, DiagnosticCode::PreviewDiffered, message)
        .note("previews of that kind are now disabled for this source")
}
