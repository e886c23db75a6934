//! `fatscope compile`.

use std::path::Path;
use std::sync::Arc;

use anstyle::Style;

use super::build_args::pasted_sources;
use super::json::compile::CompileJson;
use super::link_args::CompileArgs;
use super::result::{CommandResult, Status, Stop};
use super::signals::Interrupt;
use super::sources::SourceArgs;
use super::{inputs, json, link, messages};
use crate::engine::Emit;
use crate::engine::shipped::Recipe;
use crate::inspect::CodeFile;
use crate::model::{Code, Diagnostic, FileKind, text};
use crate::project::Mode;
use crate::store;
use crate::toolkit::linker::Output;

pub(super) fn run(arguments: &CompileArgs) -> CommandResult {
    let file = arguments
        .output
        .as_deref()
        .filter(|path| !inputs::is_dash(path));
    let (emit, form) = form(arguments, file)?;
    link::check_destination(Some(emit), file, arguments.json)?;
    let mut diagnostics = Vec::new();
    let mut recipe = recipe(arguments, &mut diagnostics)?;
    let (tools, mode) = (&arguments.sources.tools, recipe.command.mode);
    if recipe.command.is_from_build() && form == Output::LtoIr && mode != Mode::Lto {
        let message = format!(
            "the build makes no LTO-IR of {}",
            recipe.file.path.display()
        );
        return Err(Stop::usage(
            message,
            "ask for a .cubin or .ptx, or leave out the project",
        ));
    }
    let choice = tools.choice().or_beside(recipe.command.named_compiler());
    let toolkit = tools.toolkit_of(&choice, &Interrupt::listen()?)?;

    let spinner = messages::spinner().with_message("compiling");
    let compiled = recipe.make(arguments.arch, form, toolkit.context());
    spinner.finish_and_clear();
    toolkit.limits.cancel.check()?;
    let compiled = compiled?;
    diagnostics.extend(compiled.diagnostics.iter().cloned());
    if let (Some(file), Some(code)) = (file, &compiled.code)
        && let Err(error) = store::save(file, code)
    {
        diagnostics.push(error.to_diagnostic());
    }

    let (status, code, arch) = (
        Status::of(&diagnostics),
        compiled.code.as_deref(),
        compiled.arch,
    );
    let from_build = recipe.command.is_from_build().then_some(mode);
    let printed = code.filter(|_| file.is_none());
    if arguments.json {
        let body = CompileJson {
            compiled: code.is_some(),
            arch,
            kind: emit.extension(),
            compiler: &compiled.compiler,
            size: code.map(<[u8]>::len),
            ptx: printed.map(text::decode),
            log: &compiled.log,
            build: from_build
                .map(|mode| json::Build::new(mode, compiled.built.as_ref(), &compiled.unapplied)),
        };
        json::print(&diagnostics, body)?;
        return Ok(status);
    }
    printed.map(messages::code).transpose()?;
    messages::report(&diagnostics);
    if let Some(code) = code.filter(|_| status == Status::Done) {
        let (size, form) = (text::size(code.len() as u64), emit.extension());
        let place = file
            .map(|file| format!(" in {}", file.display()))
            .unwrap_or_default();
        let mode = from_build
            .map(|mode| format!(" · {}", mode.words()))
            .unwrap_or_default();
        let facts = format!(
            " {arch}{mode} · {} · {size} of {form}{place}",
            compiled.compiler
        );
        messages::status(messages::GOOD, "compiled", facts);
        compiled
            .built
            .iter()
            .for_each(|built| messages::status(Style::new(), "  ", built));
    }
    Ok(status)
}

fn recipe(arguments: &CompileArgs, notes: &mut Vec<Diagnostic>) -> Result<Recipe, Stop> {
    let SourceArgs { build, options, .. } = &arguments.sources;
    let (project, mut paths) = (build.open()?, build.files(&arguments.source));
    if paths.is_empty() {
        paths = pasted_sources(project.as_ref());
    }
    match (&paths[..], project) {
        ([path], Some(project)) => {
            build.recipe(&project, path, (arguments.arch, &options.0), notes)
        }
        ([path], None) => {
            notes.extend(build.without_project());
            Ok(Recipe::lone(source(path)?, &options.0))
        }
        _ => Err(Stop::usage(
            format!("compile takes one source, and there are {}", paths.len()),
            "name the one that you mean, in front of any --",
        )),
    }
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
