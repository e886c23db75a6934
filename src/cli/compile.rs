//! `fatscope compile`.

use std::path::Path;

use anstyle::Style;

use super::json::compile::CompileJson;
use super::link_args::CompileArgs;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{json, link, messages};
use crate::api::Toolkit;
use crate::engine::inputs::{self, InputUse, ResolvedInput, ResolvedInputs};
use crate::engine::{self, BuildOptions, BuildOutput, BuildRequest, EmitFormat, tile_assembly};
use crate::inspect::CodeFile;
use crate::model::{Arch, CodeKind, Diagnostic, DiagnosticCode, text};
use crate::project::CompileMode;
use crate::store;

pub(super) fn run(arguments: &CompileArgs) -> CommandResult {
    let destination = arguments.output.as_deref();
    let file = destination.filter(|path| !inputs::is_dash(path));
    let by_name = match file.filter(|file| file.extension().is_some()) {
        Some(file) => EmitFormat::for_path(file),
        None => Some(EmitFormat::Ptx),
    };
    let emit = arguments.emit.or(by_name);
    let Some((emit, form)) = emit.zip(emit.and_then(EmitFormat::compiler_output)) else {
        return Err(EarlyExit::usage(
            "compile can only produce LTO-IR, PTX or a cubin",
            "end the name in .ltoir, .ptx or .cubin, or choose one with --emit; \
             use `fatscope link` for other formats",
        ));
    };
    link::check_destination(Some(emit), file, arguments.json)?;
    let (resolved, input) = input(arguments, emit)?;
    let tools = &arguments.sources.tools;
    let toolkit = tools.find_toolkit(&resolved.toolkit, &InterruptListener::listen()?)?;
    let options = BuildOptions {
        output: form,
        is_for_analysis: false,
        ..BuildOptions::default()
    };
    let mut result = match input {
        CompileInput::Source(request) => compile_source(&request, emit, options, &toolkit)?,
        CompileInput::Binary(binary) => compile_tile_ir(&binary, arguments, emit, &toolkit)?,
    };
    result.diagnostics.splice(..0, resolved.notes);
    if let (Some(file), Some(code)) = (file, &result.code)
        && let Err(error) = store::save(file, code)
    {
        result.diagnostics.push(error.to_diagnostic());
    }
    report(&result, emit, file, arguments.json)
}

enum CompileInput {
    Source(Box<BuildRequest>),
    Binary(CodeFile),
}

struct CompileResult {
    code: Option<Vec<u8>>,
    arch: Arch,
    compiler: String,
    diagnostics: Vec<Diagnostic>,
    /// This is `None` for Tile IR, which is compiled without a request.
    output: Option<BuildOutput>,
}

fn compile_source(
    request: &BuildRequest,
    emit: EmitFormat,
    options: BuildOptions,
    toolkit: &Toolkit,
) -> Result<CompileResult, EarlyExit> {
    let mut commands = request.set.commands();
    if emit == EmitFormat::LtoIr && commands.any(|command| command.mode != CompileMode::Lto) {
        let source = request.set.inputs[0].path.display();
        let message = format!("the build generates no LTO-IR for {source}");
        let help = "ask for a .cubin or .ptx, or add --no-project";
        return Err(EarlyExit::usage(message, help));
    }
    let output =
        messages::with_stages(toolkit, |context| engine::build(request, options, context))??;
    let code = match output.compiled() {
        Some(compiled) => compiled.output.clone(),
        None if output.is_successful() => {
            Some(output.user_code(options.output, toolkit.context())?)
        }
        None => None,
    };
    let compiler = match (output.is_compile(), output.sources().first()) {
        (false, Some(first)) => format!("{} and {}", first.compiler, output.tool),
        _ => output.tool.to_string(),
    };
    Ok(CompileResult {
        code,
        arch: output.arch,
        compiler,
        diagnostics: output.diagnostics.clone(),
        output: Some(output),
    })
}

fn compile_tile_ir(
    file: &CodeFile,
    arguments: &CompileArgs,
    emit: EmitFormat,
    toolkit: &Toolkit,
) -> Result<CompileResult, EarlyExit> {
    let options = &arguments.sources.options.0;
    let assembled = messages::with_stages(toolkit, |context| {
        tile_assembly::compile(file, arguments.arch, options, emit, context)
    })??;
    Ok(CompileResult {
        code: Some(assembled.code),
        arch: assembled.arch,
        compiler: assembled.compiler,
        diagnostics: assembled.diagnostics,
        output: None,
    })
}

fn report(
    result: &CompileResult,
    emit: EmitFormat,
    file: Option<&Path>,
    is_json: bool,
) -> CommandResult {
    let CompileResult {
        arch,
        compiler,
        diagnostics,
        ..
    } = result;
    let status = CommandStatus::of(diagnostics);
    let output = result.output.as_ref();
    let code = result.code.as_deref();
    let printed = code.filter(|_| file.is_none());
    if is_json {
        let body = CompileJson {
            compiled: code.is_some(),
            arch: *arch,
            kind: emit.extension(),
            compiler,
            size: code.map(<[u8]>::len),
            ptx: printed.map(text::decode),
            log: output.map_or("", |output| &output.log),
            build: output.and_then(json::BuildJson::of),
        };
        json::print(diagnostics, body)?;
        return Ok(status);
    }
    if let Some(code) = printed {
        messages::print_code(code)?;
    }
    messages::report(diagnostics);
    if let Some(code) = code.filter(|_| status == CommandStatus::Success) {
        let size = text::size(code.len() as u64);
        let form = emit.extension();
        let place = file.map_or(String::new(), |file| format!(" in {}", file.display()));
        let mode = output.map_or("Tile IR", |output| {
            // Only a Numba kernel is linked on its way to a cubin.
            let linked = output.plan().map(|_| CompileMode::WholeProgram);
            output.mode().or(linked).unwrap_or_default().label()
        });
        let details = format!(" {arch} · {mode} · {compiler} · {size} of {form}{place}");
        messages::status(messages::GOOD, "compiled", details);
        if let Some(built) = output.and_then(|output| output.object_comparison.as_ref()) {
            messages::status(Style::new(), "  ", built);
        }
    }
    Ok(status)
}

/// Resolves the input. A source without a build is compiled as relocatable code.
fn input(
    arguments: &CompileArgs,
    emit: EmitFormat,
) -> Result<(ResolvedInputs, CompileInput), EarlyExit> {
    let sources = &arguments.sources;
    let needs_machine_code = emit == EmitFormat::Cubin;
    let options =
        sources.input_options(InputUse::Inspection { needs_machine_code }, arguments.arch);
    let paths = sources.build.files(&arguments.source);
    let mut resolved = resolve(&paths, &options)?;
    let count = resolved.groups.len();
    let only = resolved.groups.pop().filter(|_| count == 1);
    let mut request = match only.and_then(|mut group| group.pop()) {
        Some(ResolvedInput::Build(_, request)) => request,
        // `compile` treats any unrecognized text on standard input as a source.
        Some(ResolvedInput::Binary(Err(error)))
            if error.is_foreign_file() && paths.iter().any(|path| inputs::is_dash(path)) =>
        {
            let text = inputs::standard_input()?.to_vec();
            options.lone_request(CodeFile::source(&error.path, text))
        }
        Some(ResolvedInput::Binary(file)) => {
            let file = file?;
            if file
                .entries
                .iter()
                .any(|entry| entry.kind == CodeKind::TileIr)
            {
                return Ok((resolved, CompileInput::Binary(file)));
            }
            let message = format!("{} is {}, not a source", file.path.display(), file.kind);
            let error = Diagnostic::error(DiagnosticCode::WrongFileType, message).about(&file.path);
            return Err(error.help("`fatscope link` takes compiled code").into());
        }
        None => {
            let help = "name one source, before any --";
            return Err(EarlyExit::usage("compile takes exactly one source", help));
        }
    };
    request.prefers_whole_program = false;
    Ok((resolved, CompileInput::Source(Box::new(request))))
}
