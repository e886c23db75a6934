//! Compiles one input without the linker.

use std::sync::Arc;
use std::time::Instant;

use super::output::BuildSteps;
use super::{BuildOptions, BuildOutput, BuildRequest, ToolRelease};
use crate::compile::{self, CompileGoal};
use crate::engine::SystemLookup;
use crate::explain::{self, ModuleFacts};
use crate::inspect::{self, ReadError};
use crate::link::resolve::SymbolResolution;
use crate::link::{self, LinkedCode, OpenedInputs};
use crate::model::{Arch, CodeKind, CodeSymbols, FileKind};
use crate::project::{CompileCommand, CompileMode, GencodeTarget, RecordedTool};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolContext, ToolError, ptxas};

/// Compiler messages that indicate a symbol which only a device link can resolve.
const NEEDS_LINK: [&str; 4] = [
    "Unresolved extern",
    "separate compilation",
    "-rdc",
    "is treated as a static definition",
];

/// Returns `None` if the input is not a complete program: it is compiled code other than PTX, has no
/// kernel, or needs another file. PTX that ptxas rejects is left to the link, which explains why.
pub(super) fn compile_whole_program(
    request: &BuildRequest,
    options: BuildOptions,
    context: ToolContext,
) -> Option<BuildOutput> {
    let set = &request.set;
    let mut inputs = OpenedInputs::open(set, context).ok()?;
    let module = inputs.modules.first_mut()?;
    let is_ptx = module.file.kind == FileKind::Ptx;
    if !(module.is_source() || is_ptx) || !module.file.read_errors.is_empty() {
        return None;
    }
    module.command = Some(CompileCommand {
        mode: CompileMode::WholeProgram,
        ..set.command_for(&module.input)
    });
    let output = compile_inputs(request, inputs, options, context).ok()?;
    let compiled = output.compiled()?;
    let is_complete = match &compiled.output {
        Some(code) => has_kernel(code) != Some(false),
        None => !is_ptx,
    };
    let needs_link = NEEDS_LINK.iter().any(|text| compiled.log.contains(text));
    (is_complete && !needs_link).then_some(output)
}

pub(super) fn compile_inputs(
    request: &BuildRequest,
    mut inputs: OpenedInputs,
    options: BuildOptions,
    context: ToolContext,
) -> Result<BuildOutput, ToolError> {
    let started = Instant::now();
    let set = &request.set;
    let command = set.only_input().map(|input| set.command_for(input));
    let command = command.unwrap_or_default();
    // The code of a lone source must be readable by the toolkit's linker.
    let is_lone = !command.is_from_build() && command.recorded().is_none();
    let linker = context.toolchain.nvjitlink().ok().filter(|_| is_lone);
    let is_ptx = inputs.files.iter().any(|file| file.kind == FileKind::Ptx);
    let (name, library) = match command.recorded() {
        Some(source) => (
            source.tool.name(),
            compile::recorded_compiler(source, context)?,
        ),
        None if !is_lone => ("nvcc", compile::nvcc_of(&command, None, context)?.library()),
        None if is_ptx => {
            let library = ptxas::find(context.toolchain, None, context.limits)?;
            (RecordedTool::Ptxas.name(), library)
        }
        None => {
            let compiler = context.toolchain.compiler_for(linker.as_ref())?;
            (RecordedTool::Nvrtc.name(), compiler.library)
        }
    };
    let (arch, arch_reason) = link::choose_arch(set, &inputs.modules, false, &library);
    let goal = CompileGoal {
        linker: linker.as_ref(),
        fatbin_targets: options.fatbin_targets,
        is_for_analysis: options.is_for_analysis,
        ..CompileGoal::new(arch, options.output)
    };
    let mut compiled = None;
    if let Some(module) = inputs.modules.first_mut() {
        context.stage(format!("compiling {}", module.label));
        module.compile_target = Some(GencodeTarget::new(CodeKind::Sass, arch));
        match link::compile_source(module, goal, context) {
            Ok(source) => compiled = Some(source),
            Err(fault) => inputs.unreadable.push(fault),
        }
    }
    if goal.output == OutputKind::Ptx
        && let Some(ptx) = compiled.as_mut().and_then(|source| source.output.as_mut())
    {
        ptx.pop_if(|end| *end == 0);
    }
    let mut tool = ToolRelease { name, library };
    if is_lone && compiled.as_ref().is_some_and(|source| source.used_nvcc) {
        tool.name = "nvcc";
        tool.library = compile::nvcc_of(&command, linker.as_ref(), context)?.library();
    }
    let faults = inputs
        .unreadable
        .iter()
        .map(ReadError::to_diagnostic)
        .collect();
    let steps = BuildSteps::Compile(Arc::new(inputs), compiled.map(Arc::new));
    let mut output = BuildOutput::new(request.clone(), steps, tool, arch);
    output.arch_reason = arch_reason;
    output.diagnostics = faults;
    context.stage("reading the result");
    explain_output(&mut output, goal, context);
    output.elapsed = started.elapsed();
    Ok(output)
}

/// Reads the cubin, if the compile made one, and adds the diagnostics.
fn explain_output(output: &mut BuildOutput, goal: CompileGoal, context: ToolContext) {
    let BuildSteps::Compile(inputs, Some(compiled)) = output.steps.clone() else {
        return;
    };
    let is_cubin = goal.output == OutputKind::Cubin && goal.fatbin_targets.is_empty();
    if let Some(cubin) = compiled.output.clone().filter(|_| is_cubin) {
        match LinkedCode::of_cubin(cubin, &compiled.log) {
            Ok(code) => {
                output.resolution =
                    SymbolResolution::of_module(code.symbols.clone(), code.ptx.clone());
                output.product = Some(Arc::new(code));
            }
            Err(error) => {
                let tool = output.tool.to_string();
                let message = format!("its output is unreadable: {error}");
                let failure = ToolError::Failed { tool, message };
                output.diagnostics.push(failure.to_diagnostic());
            }
        }
    }
    let sources = std::slice::from_ref(&*compiled);
    // The assembler's warnings name functions, which a fatbin has in its cubins.
    let mut cubins = Vec::new();
    if !goal.fatbin_targets.is_empty() && compiled.log.contains("ptxas") {
        cubins = cubins_in(compiled.output.as_deref().unwrap_or_default());
    }
    let mut symbols = CodeSymbols::default();
    for (_, cubin) in &mut cubins {
        symbols.functions.append(&mut cubin.functions);
    }
    let of_fatbin = SymbolResolution::of_module(symbols, None);
    let mut facts = match cubins.first() {
        Some(&(arch, _)) => ModuleFacts::new(&inputs.modules, sources, &of_fatbin, arch),
        None => ModuleFacts::new(&inputs.modules, sources, &output.resolution, output.arch),
    };
    facts.has_several_archs = cubins.len() > 1;
    let set = &output.request.set;
    let mut diagnostics = explain::diagnose_compile(&facts, set, &SystemLookup(context));
    if compiled.output.as_deref().and_then(has_kernel) == Some(false) {
        diagnostics.extend(explain::without_kernels(&compiled));
    }
    if compiled.command.is_from_build() && goal.fatbin_targets.is_empty() {
        let targets = &compiled.command.targets;
        diagnostics.extend(explain::arch_not_in_build(targets, output.arch));
    }
    output.diagnostics.append(&mut diagnostics);
    if output.diagnostics.iter().any(|problem| problem.is_error()) {
        output.product = None;
    }
}

/// Returns the architecture and the symbols of each readable cubin in a fatbin.
fn cubins_in(fatbin: &[u8]) -> Vec<(Arch, CodeSymbols)> {
    let Ok(file) = inspect::open_bytes("".as_ref(), fatbin.to_vec().into()) else {
        return Vec::new();
    };
    let cubins = file.all_entries().filter(|it| it.kind == CodeKind::Sass);
    cubins
        .filter_map(|it| Some((it.arch, it.symbols().ok()?)))
        .collect()
}

/// Returns whether the code defines a kernel, or `None` if that is unknown, as for LTO-IR.
fn has_kernel(code: &[u8]) -> Option<bool> {
    let file = inspect::open_bytes("".as_ref(), code.to_vec().into()).ok()?;
    let mut entries = file.all_entries();
    let entry = entries.find(|entry| entry.kind != CodeKind::LtoIr)?;
    let functions = entry.symbols().ok()?.functions;
    Some(functions.iter().any(|function| function.kernel))
}
