//! Reports on the local environment: the driver, the GPUs, and tools missing from the toolkit.

use std::path::Path;

use crate::model::{Diagnostic, DiagnosticCode, Severity, Version};
use crate::platform::{self, NAMES};
use crate::toolkit::driver::{self, Gpu, GpuDriver};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolError, ToolLimits, Toolchain, nvcc};

/// Loads the driver on the first call, which can take a moment.
pub(crate) fn find_driver() -> Result<&'static GpuDriver, ToolError> {
    driver::find()
}

/// Returns the GPU in use if the driver has been loaded. This never waits.
pub(crate) fn known_gpu() -> Option<&'static Gpu> {
    Some(&driver::found()?.gpu)
}

/// Asks one of the toolkit's programs for its CUDA release.
pub(crate) fn program_release(program: &Path, limits: &ToolLimits) -> Option<Version> {
    nvcc::release_of(program, limits)
}

/// Reports missing tools. Only a missing or broken linker is an error, as the rest are optional.
pub(crate) fn missing_tools(toolchain: &Toolchain, limits: &ToolLimits) -> Vec<Diagnostic> {
    let loaded = toolchain
        .nvjitlink()
        .and_then(|linker| linker.link(&["-arch=sm_90".into()], &[], OutputKind::Cubin, limits));
    if let Err(error) = loaded {
        let note = "listing and reading PTX work without it";
        return vec![error.to_diagnostic().note(note)];
    }
    let warn = |error: ToolError| Diagnostic {
        severity: Severity::Warning,
        ..error.to_diagnostic()
    };
    let mut diagnostics = Vec::new();
    match toolchain.compiler() {
        Ok(compiler) if compiler.includes.is_empty() => {
            let error =
                toolchain.missing("including cuda_fp16.h or CUB needs the toolkit's headers");
            diagnostics.push(warn(error));
        }
        Ok(_) => {}
        Err(error) => diagnostics.push(warn(error)),
    }
    match nvcc::find(toolchain, toolchain.nvjitlink().ok().as_ref(), limits) {
        Ok(_) if platform::find_program(NAMES.host_compiler).is_none() => {
            let host = NAMES.host_compiler;
            let message = format!(
                "sources with host code need {host} as well as nvcc, and it is not on PATH"
            );
            let warning = Diagnostic::warning(DiagnosticCode::MissingTool, message);
            diagnostics.push(warning.help(NAMES.host_compiler_advice));
        }
        Ok(_) => {}
        Err(error) => diagnostics.push(warn(error)),
    }
    diagnostics.extend(toolchain.nvfatbin().err().map(|error| Diagnostic {
        severity: Severity::Note,
        ..error.to_diagnostic()
    }));
    if toolchain.disassemblers().next().is_none() {
        diagnostics.push(warn(toolchain.missing("showing SASS needs nvdisasm")));
    }
    diagnostics
}
