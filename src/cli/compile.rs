//! `fatscope compile`.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::link_args::CompileArgs;
use super::signals::Interrupt;
use super::{Outcome, Status, Stop, inputs, json, link, output};
use crate::api::Program;
use crate::compile::Compiled;
use crate::explain;
use crate::inspect::CodeFile;
use crate::link::{Emit, default_arch};
use crate::model::{Arch, Code, Diagnostic, FileKind, text};
use crate::store;
use crate::toolkit::linker::Output;

#[derive(Serialize)]
struct Body<'a> {
    compiled: bool,
    arch: Arch,
    kind: &'static str,
    compiler: &'a str,
    size: Option<usize>,
    /// Only if it goes to no file.
    ptx: Option<String>,
    log: &'a str,
}

pub(super) fn run(arguments: &CompileArgs) -> Outcome {
    let file = arguments
        .output
        .as_deref()
        .filter(|path| !inputs::is_dash(path));
    let (emit, form) = form(arguments, file)?;
    link::check_destination(Some(emit), file, arguments.json)?;
    let program = Program {
        file: source(&arguments.source)?,
        options: arguments.options.0.clone(),
    };
    let toolkit = arguments.tools.toolkit(&Interrupt::listen()?)?;
    let compiler = toolkit.toolchain.compiler()?;
    let arch = arguments
        .arch
        .unwrap_or_else(|| default_arch(&compiler.library));

    let spinner = output::spinner().with_message("compiling");
    let compiled = program.compile(arch, form, toolkit.context());
    spinner.finish_and_clear();
    toolkit.limits.cancel.check()?;
    let compiled = compiled?;
    let mut diagnostics = explain::explain_compilation(&compiled);
    diagnostics.extend(file.and_then(|file| write(&compiled, file).err()));

    let (status, code) = (Status::of(&diagnostics), compiled.output.as_deref());
    let printed = code.filter(|_| file.is_none());
    if arguments.json {
        let body = Body {
            compiled: code.is_some(),
            arch,
            kind: emit.extension(),
            compiler: &compiled.compiler,
            size: code.map(<[u8]>::len),
            ptx: printed.map(text::decode),
            log: &compiled.log,
        };
        json::print(&diagnostics, body)?;
        return Ok(status);
    }
    printed.map(output::code).transpose()?;
    output::report(&diagnostics);
    if let Some(code) = code.filter(|_| status == Status::Done) {
        let (size, form) = (text::size(code.len() as u64), emit.extension());
        let place = file
            .map(|file| format!(" in {}", file.display()))
            .unwrap_or_default();
        let facts = format!(" {arch} · {} · {size} of {form}{place}", compiled.compiler);
        output::status(output::GOOD, "compiled", facts);
    }
    Ok(status)
}

fn form(arguments: &CompileArgs, file: Option<&Path>) -> Result<(Emit, Output), Stop> {
    let emit = arguments
        .emit
        .or_else(|| file.map_or(Some(Emit::Ptx), Emit::for_path));
    match emit {
        Some(emit @ Emit::LtoIr) => Ok((emit, Output::LtoIr)),
        Some(emit @ Emit::Ptx) => Ok((emit, Output::Ptx)),
        Some(emit @ Emit::Cubin) => Ok((emit, Output::Cubin)),
        None if file.is_some_and(|file| file.extension().is_none()) => {
            Ok((Emit::LtoIr, Output::LtoIr))
        }
        _ => Err(Stop::usage(
            "compile makes LTO-IR, PTX or a cubin",
            "end the name in .ltoir, .ptx or .cubin, or say which with --emit; \
             `fatscope link` makes the rest",
        )),
    }
}

fn source(path: &Path) -> Result<Arc<CodeFile>, Diagnostic> {
    let file = match inputs::open(path) {
        // Here any text is a source, whatever its name.
        Err(fault) if fault.is_foreign_file() && inputs::is_dash(path) => {
            CodeFile::source(&fault.path, inputs::standard_input()?.to_vec())
        }
        opened => opened?,
    };
    if file.kind != FileKind::Source {
        let message = format!("{} is {}, and no source", file.path.display(), file.kind);
        let diagnostic = Diagnostic::error(Code::WrongFileType, message);
        return Err(diagnostic
            .help("`fatscope link` takes compiled code")
            .about(&file.path));
    }
    Ok(Arc::new(file))
}

fn write(compiled: &Compiled, file: &Path) -> Result<(), Diagnostic> {
    let Some(code) = &compiled.output else {
        return Ok(());
    };
    let headers = compiled.headers.iter().map(|(path, _)| path.as_path());
    store::check_not_input(file, headers.chain([compiled.file.path.as_path()]))
        .and_then(|()| store::save(file, code))
        .map_err(|error| error.to_diagnostic())
}
