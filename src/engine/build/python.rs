//! Builds a lone Python source. Only its import shows whether its kernels need a link.

use std::sync::Arc;
use std::time::Instant;

use super::output::BuildSteps;
use super::{BuildOptions, BuildOutput, BuildRequest, ToolRelease};
use crate::compile::{CompileGoal, CompiledSource};
use crate::engine::SystemLookup;
use crate::explain;
use crate::inspect::{CubinNotes, KnownLaunch};
use crate::link::resolve::SymbolResolution;
use crate::link::{self, LinkedCode, OpenedInputs};
use crate::model::Version;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::python::{PythonCode, PythonInstance, PythonReply};
use crate::toolkit::{ToolContext, ToolError, VersionedTool};

/// Returns `None` if the request has Numba kernels to link.
pub(super) fn compile(
    request: &BuildRequest,
    options: BuildOptions,
    context: ToolContext,
) -> Result<Option<BuildOutput>, ToolError> {
    let started = Instant::now();
    let set = &request.set;
    let inputs = OpenedInputs::open(set, context)?;
    let mut library = context.toolchain.nvjitlink().map_or_else(
        |_| VersionedTool {
            path: "python".into(),
            version: ToolRelease::ASSUMED_CUDA,
        },
        |linker| linker.library,
    );
    let (arch, arch_reason) = link::choose_arch(set, &inputs.modules, false, &library);
    let lto = match options.output {
        OutputKind::Cubin => set.lto,
        form => Some(form == OutputKind::LtoIr),
    };
    let goal = CompileGoal {
        lto,
        ..CompileGoal::new(arch, options.output)
    };
    let module = inputs.modules.first();
    let Some(Ok(compiled)) = module.map(|it| link::compile_source(it, goal, context)) else {
        return Ok(None);
    };
    let reply = compiled.python.clone().unwrap_or_default();
    let kind = reply.module.as_ref().map(|module| module.kind);
    if kind.is_some_and(|kind| kind != PythonCode::Cubin) && options.output == OutputKind::Cubin {
        return Ok(None);
    }

    let (name, version) = match reply.framework() {
        Some((name, package)) => (name, package.version.parse().ok()),
        None => (
            "Python",
            reply
                .version
                .map(|(major, minor)| Version::new(major, minor)),
        ),
    };
    library.version = version.unwrap_or(ToolRelease::UNKNOWN_VERSION);
    let mut diagnostics = explain::explain_compilation(&compiled, &SystemLookup(context));
    diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    let steps = BuildSteps::Compile(Arc::new(inputs), Some(Arc::new(compiled)));
    let mut output = BuildOutput::new(request.clone(), steps, ToolRelease { name, library }, arch);
    if options.output == OutputKind::Cubin && !diagnostics.iter().any(|it| it.is_error()) {
        let code = product_of(&output).map_err(|error| ToolError::failed(name, error))?;
        output.resolution = SymbolResolution::of_module(code.symbols.clone(), code.ptx.clone());
        output.product = Some(Arc::new(code));
    }
    output.arch_reason = arch_reason;
    output.diagnostics = diagnostics;
    output.elapsed = started.elapsed();
    Ok(Some(output))
}

fn product_of(output: &BuildOutput) -> Result<LinkedCode, String> {
    let Some(cubin) = output.compiled().and_then(|it| it.output.clone()) else {
        return Ok(LinkedCode::empty());
    };
    let mut code = LinkedCode::of_cubin(cubin, "")
        .map_err(|error| format!("its output is unreadable: {error}"))?;
    output.cubin_notes().apply_to(&mut code.functions);
    Ok(code)
}

impl BuildOutput {
    pub fn python_replies(&self) -> impl Iterator<Item = (&CompiledSource, &PythonReply)> + Clone {
        let sources = self.sources().iter();
        sources.filter_map(|source| Some((source, source.python.as_deref()?)))
    }

    pub fn python_instances(&self) -> impl Iterator<Item = &PythonInstance> {
        let modules = self.python_replies().flat_map(|(_, reply)| &reply.module);
        modules.flat_map(|module| &module.instances)
    }

    /// Returns what Triton or a recording knows about the launches of this code.
    pub fn cubin_notes(&self) -> CubinNotes {
        let recorded = self.request.set.recorded.as_ref();
        let cubin = recorded.and_then(|job| job.output.as_ref());
        let mut notes = cubin.map(|it| CubinNotes::beside(it)).unwrap_or_default();
        for instance in self.python_instances() {
            notes
                .launches
                .extend(instance.shared.map(|shared| KnownLaunch {
                    kernel: instance.symbol.clone(),
                    block: None,
                    shared,
                }));
        }
        notes
    }
}
