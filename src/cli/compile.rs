//! `fatscope compile`.

use anstyle::Style;

use super::json::compile::CompileJson;
use super::link_args::CompileArgs;
use super::resolve::resolve;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{json, link, messages};
use crate::engine::inputs::{self, InputUse, ResolvedInput, ResolvedInputs};
use crate::engine::{self, BuildOptions, BuildRequest, EmitFormat};
use crate::inspect::CodeFile;
use crate::model::{Diagnostic, DiagnosticCode, text};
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
    let (resolved, request) = request(arguments, emit)?;
    let mut commands = request.set.commands();
    if emit == EmitFormat::LtoIr && commands.any(|command| command.mode != CompileMode::Lto) {
        let source = request.set.inputs[0].path.display();
        let message = format!("the build generates no LTO-IR for {source}");
        let help = "ask for a .cubin or .ptx, or add --no-project";
        return Err(EarlyExit::usage(message, help));
    }
    let tools = &arguments.sources.tools;
    let toolkit = tools.find_toolkit(&resolved.toolkit, &InterruptListener::listen()?)?;
    let options = BuildOptions {
        output: form,
        is_for_analysis: false,
        ..BuildOptions::default()
    };
    let output = messages::with_stages(&toolkit, |context| {
        engine::build(&request, options, context)
    })??;
    let code = match output.compiled() {
        Some(compiled) => compiled.output.clone(),
        None if output.is_successful() => Some(output.user_code(form, toolkit.context())?),
        None => None,
    };
    let code = code.as_deref();
    let mut diagnostics = [resolved.notes, output.diagnostics.clone()].concat();
    if let (Some(file), Some(code)) = (file, code)
        && let Err(error) = store::save(file, code)
    {
        diagnostics.push(error.to_diagnostic());
    }

    let status = CommandStatus::of(&diagnostics);
    let arch = output.arch;
    let compiler = match (output.is_compile(), output.sources().first()) {
        (false, Some(first)) => format!("{} and {}", first.compiler, output.tool),
        _ => output.tool.to_string(),
    };
    let printed = code.filter(|_| file.is_none());
    if arguments.json {
        let body = CompileJson {
            compiled: code.is_some(),
            arch,
            kind: emit.extension(),
            compiler: &compiler,
            size: code.map(<[u8]>::len),
            ptx: printed.map(text::decode),
            log: &output.log,
            build: json::BuildJson::of(&output),
        };
        json::print(&diagnostics, body)?;
        return Ok(status);
    }
    if let Some(code) = printed {
        messages::print_code(code)?;
    }
    messages::report(&diagnostics);
    if let Some(code) = code.filter(|_| status == CommandStatus::Success) {
        let size = text::size(code.len() as u64);
        let form = emit.extension();
        let place = file.map_or(String::new(), |file| format!(" in {}", file.display()));
        let mode = output.mode().unwrap_or_default().label();
        let details = format!(" {arch} · {mode} · {compiler} · {size} of {form}{place}");
        messages::status(messages::GOOD, "compiled", details);
        if let Some(built) = &output.object_comparison {
            messages::status(Style::new(), "  ", built);
        }
    }
    Ok(status)
}

/// Resolves the source to a request. A source without a build is compiled as relocatable code.
fn request(
    arguments: &CompileArgs,
    emit: EmitFormat,
) -> Result<(ResolvedInputs, BuildRequest), EarlyExit> {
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
    Ok((resolved, request))
}
