//! Wraps a kernel preview in a [`BuildOutput`], so that every view can show it.

use std::sync::Arc;
use std::time::Duration;

use super::{BuildOutput, DeviceCode};
use crate::compile::preview::{KernelPreview, KernelPreviewRequest};
use crate::link::LinkedCode;
use crate::model::{Diagnostic, DiagnosticCode, Severity, name};

impl BuildOutput {
    /// Returns what is needed to preview this kernel, if it comes from a build's unlinked source.
    pub fn preview_subject<'a>(&'a self, kernel: &'a str) -> Option<KernelPreviewRequest<'a>> {
        let product = self.product.as_ref().filter(|_| self.is_compile())?;
        let module = self.modules().first()?;
        let command = module.command.as_ref()?;
        let mut functions = product.functions.iter();
        functions.find(|function| function.kernel && function.name == kernel)?;
        let ptx = product.ptx.as_deref().unwrap_or_default();
        let can_preview = command.is_from_build() && !command.has_tile_code();
        can_preview.then(|| KernelPreviewRequest {
            source: &module.file.path,
            command,
            arch: self.arch,
            kernel,
            uses_dynamic_shared: ptx.contains(".extern .shared"),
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
    pub fn check_preview(&mut self, preview: &KernelPreview) {
        let mut texts = preview.texts.iter();
        let is_comparable = texts.all(|(path, text)| self.text_of(path) == Some(text));
        if let Some(product) = self.product.as_ref().filter(|_| is_comparable)
            && DeviceCode::of_result(product)
                .differs_from_excerpt(&DeviceCode::of_cubin(&preview.cubin), &preview.kernel)
        {
            preview.disable_for_source();
            self.diagnostics.push(mismatch_note(preview));
        }
    }
}

fn mismatch_note(preview: &KernelPreview) -> Diagnostic {
    let kernel = name::shorten(&name::without_parameters(&preview.kernel), 60);
    let message =
        format!("the preview of {kernel} differed from nvcc's code, and has been replaced");
    Diagnostic::new(Severity::Note, DiagnosticCode::PreviewDiffered, message)
        .note("previews are now disabled for this source")
}
