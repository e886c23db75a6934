//! Builds a request into an in-memory binary, for commands such as `functions` to inspect.

use std::path::Path;

use super::{BuildOptions, BuildOutput, BuildRequest, build};
use crate::compile;
use crate::explain;
use crate::inspect::{self, CodeFile};
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, Severity};
use crate::project::{CompileCommand, CompileMode, GencodeTarget, GencodeTargets};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::{ToolContext, ToolError};

/// The forms of code that a command needs from a source.
#[derive(Clone, Copy, Default)]
pub(crate) struct RequestedCode<'a> {
    /// Empty means the architectures of the build.
    pub architectures: &'a [Arch],
    /// Whether the build's default architecture is enough when none is named.
    pub default_arch_only: bool,
    /// Whether the fatbin keeps every target of the build, named or not.
    pub whole_fatbin: bool,
    pub ptx: bool,
    /// Whether SASS is required, even if that takes a link.
    pub machine_code: bool,
    /// Whether the SASS needs line information, which changes no instruction.
    pub lines: bool,
}

/// Returns the binary, named `path`, and the diagnostics from building it. The binary is `None` if
/// no part could be built.
pub(crate) fn build_binary(
    request: &BuildRequest,
    path: &Path,
    required: RequestedCode,
    context: ToolContext,
) -> Result<(Option<CodeFile>, Vec<Diagnostic>), Diagnostic> {
    #[cfg(feature = "cli")]
    let request = &*super::real_command::with_real_commands(request, context)?;
    let mut request = request.clone();
    if required.lines {
        request.set.options.add_lineinfo();
    }
    let command = request.set.commands().next().cloned();
    let mut command: CompileCommand = command.unwrap_or_default();
    compile::resolve_targets(&mut command, context)?;
    let architectures = architectures(&command.targets, required);
    let plain = BuildOptions {
        is_for_analysis: false,
        ..BuildOptions::default()
    };

    let mut parts: Vec<(BuildOutput, OutputKind)> = Vec::new();
    let mut diagnostics = Vec::new();
    if command.is_from_build() && request.is_compile() {
        let options = BuildOptions {
            fatbin_targets: &fatbin_targets(&command.targets, &architectures, required),
            ..plain
        };
        let request = request.for_arch(architectures.first().copied());
        parts.push((build(&request, options, context)?, OutputKind::Cubin));
        for &arch in architectures.iter().filter(|_| !required.whole_fatbin) {
            diagnostics.extend(explain::arch_not_in_build(&command.targets, arch));
        }
    } else {
        for index in 0..architectures.len().max(1) {
            let mut request = request.for_arch(architectures.get(index).copied());
            let cubin = build(&request, plain, context)?;
            if cubin.python_replies().next().is_some() {
                let outputs = with_kernels_built_apart(cubin, plain, context)?;
                parts.extend(outputs.into_iter().map(|it| (it, OutputKind::Cubin)));
                continue;
            }
            // The PTX must be compiled in the same mode as the cubin.
            let mode = cubin.mode().filter(|_| required.ptx && cubin.is_compile());
            parts.push((cubin, OutputKind::Cubin));
            if let Some(mode) = mode {
                request.prefers_whole_program = mode == CompileMode::WholeProgram;
                let output = OutputKind::Ptx;
                let ptx = build(&request, BuildOptions { output, ..plain }, context)?;
                parts.push((ptx, output));
            }
        }
    }

    let names = parts.first().map(|(part, _)| part.instance_names());
    let mut files = Vec::new();
    for (part, form) in parts {
        let code = match (&part.product, part.compiled()) {
            (Some(product), _) if required.lines => Some(product.cubin.to_vec()),
            (_, Some(compiled)) => compiled.output.clone(),
            (Some(_), None) => Some(part.user_code(form, context)?),
            (None, None) => None,
        };
        let has_code = code.as_ref().is_some_and(|code| !code.is_empty());
        let mut pieces = triton_code(&part, required);
        if pieces.is_empty() && has_code {
            pieces.extend(code);
        } else if !has_code && part.is_successful() {
            files.push(CodeFile::source(path, Vec::new()));
        }
        for piece in pieces {
            let mut file = inspect::open_bytes(path, piece.into())?;
            if let [only] = &mut file.members[..] {
                only.notes = part.cubin_notes();
            }
            files.push(file);
        }
        if part.is_successful() && !part.is_compile() {
            for source in part.sources() {
                files.extend(source.tile_code.as_file(path)?);
            }
        }
        // A verdict does not cover a Python kernel without a signature, unless the user named others.
        let is_gap = required.whole_fatbin
            && part.python_replies().next().is_some()
            && !request.set.options.has("instantiate");
        for mut diagnostic in part.diagnostics {
            if is_gap && diagnostic.code == DiagnosticCode::KernelNotInstantiated {
                diagnostic.severity = Severity::Warning;
            }
            if diagnostic.code != DiagnosticCode::BuiltApart && !diagnostics.contains(&diagnostic) {
                diagnostics.push(diagnostic);
            }
        }
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    let mut binary = (!files.is_empty()).then(|| CodeFile::compiled_from(path, files));
    if let (Some(binary), Some(names)) = (&mut binary, names) {
        binary.template_parameters = names.parameters().clone();
    }
    Ok((binary, diagnostics))
}

/// Returns the code of each Triton kernel by itself, as a launch would load it.
fn triton_code(output: &BuildOutput, required: RequestedCode) -> Vec<Vec<u8>> {
    let mut pieces = Vec::new();
    for instance in output.python_instances() {
        pieces.extend(instance.cubin.clone());
        let ptx = instance.stages.get("ptx").filter(|_| required.ptx);
        pieces.extend(ptx.map(|ptx| ptx.clone().into_bytes()));
    }
    pieces
}

/// Returns `first`, and an output for each group of Python kernels that could not join it.
fn with_kernels_built_apart(
    first: BuildOutput,
    options: BuildOptions,
    context: ToolContext,
) -> Result<Vec<BuildOutput>, ToolError> {
    let apart = first.python_replies().flat_map(|(_, reply)| &reply.apart);
    let apart: Vec<String> = apart.cloned().collect();
    let mut outputs = vec![first];
    for signature in apart {
        let is_built = |output: &BuildOutput| {
            output
                .python_instances()
                .any(|it| it.signature == signature)
        };
        if !outputs.iter().any(is_built) {
            let mut request = outputs[0].request.clone();
            let instances = [request.set.options.values("instantiate"), &[signature]].concat();
            request.set.options.set("instantiate", instances);
            outputs.push(build(&request, options, context)?);
        }
    }
    Ok(outputs)
}

/// Returns the architectures to build. An empty list leaves the choice to the compiler or linker.
fn architectures(targets: &GencodeTargets, required: RequestedCode) -> Vec<Arch> {
    let built = targets.architectures();
    if required.architectures.is_empty() && required.default_arch_only {
        let usual = compile::default_build_arch(targets);
        return usual.into_iter().map(|(arch, _)| arch).collect();
    } else if required.architectures.is_empty() {
        return built;
    }
    let mut architectures = Vec::new();
    for &named in required.architectures {
        architectures.extend(built.iter().filter(|&&arch| named.selects(arch)));
        if !built.iter().any(|&arch| named.selects(arch)) {
            architectures.push(named);
        }
    }
    architectures
}

/// Returns the build's targets for these architectures, and any required ones that it lacks.
fn fatbin_targets(
    targets: &GencodeTargets,
    architectures: &[Arch],
    required: RequestedCode,
) -> Vec<GencodeTarget> {
    let mut packed = targets.listed.clone();
    if required.whole_fatbin {
        return packed;
    }
    if !required.architectures.is_empty() || required.default_arch_only {
        packed.retain(|target| architectures.contains(&target.arch));
    }
    for &arch in architectures {
        let is_absent = !packed.iter().any(|target| target.arch == arch);
        let needs_sass = is_absent || required.machine_code;
        let needs_ptx = required.ptx && required.default_arch_only;
        for (kind, is_needed) in [(CodeKind::Sass, needs_sass), (CodeKind::Ptx, needs_ptx)] {
            let target = targets.target_for(kind, arch);
            if is_needed && !packed.contains(&target) {
                packed.push(target);
            }
        }
    }
    packed
}
