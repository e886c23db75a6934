//! `fatscope import`.

use std::path::Path;

use super::args::ImportArgs;
use super::json::import::ImportJson;
use super::result::{CommandResult, Status, Stop};
use super::{json, messages};
use crate::explain;
use crate::link;
use crate::model::{Code, Diagnostic, text};
use crate::project::{Import, LinkSet, Project, ProjectError, set_file};
use crate::store;
use crate::toolkit::{Context, Limits, Toolchain, nvcc};

pub(super) fn run(arguments: &ImportArgs) -> CommandResult {
    let (toolchain, limits) = (Toolchain::find(&arguments.tools.choice())?, Limits::none());
    let context = Context::quiet(&toolchain, &limits);
    let project = match (&arguments.build, &arguments.command[..]) {
        (Some(folder), []) => Project::open(folder, arguments.config.as_deref()),
        (None, words @ [_, ..]) => Project::pasted(words),
        _ => {
            return Err(Stop::usage(
                "import takes a build folder or a command",
                "see `fatscope import --help`",
            ));
        }
    };
    let project = project.map_err(failure)?;
    let mut import = match project.is_pasted() && project.steps.links.is_empty() {
        true => Import::default(),
        false => objects(&project, arguments.target.as_deref(), context)?,
    };
    // The same program, wherever each copy lies.
    let own = nvcc::find(&toolchain, toolchain.nvjitlink().ok().as_ref(), &limits);
    let own = own
        .ok()
        .and_then(|own| store::read_bytes(&own.library().path).ok());
    let is_own = |path: &Path| own.is_some() && store::read_bytes(path).ok() == own;
    project
        .import_sources(&mut import, &is_own)
        .map_err(failure)?;
    import.notes.extend(explain::not_applied(&import.unapplied));
    import.set.arch = arguments.arch.or(import.set.arch);
    set_file::save(&import.set, &arguments.output)?;
    report(&import.set, &import.notes, arguments)
}

/// The link of what a build has made, which runs none of its commands.
pub(super) fn objects(
    project: &Project,
    target: Option<&str>,
    context: Context,
) -> Result<Import, Diagnostic> {
    let link = project.link_of(target).map_err(failure)?;
    let mut import = project.import_objects(link).map_err(failure)?;
    link::settle_device_runtime(&mut import.set, context);
    Ok(import)
}

/// Scripts know every fault of a build that is imported by one code.
pub(super) fn failure(error: ProjectError) -> Diagnostic {
    let is_usage = matches!(
        error,
        ProjectError::SeveralLinks { .. } | ProjectError::NoSuch { .. }
    );
    let diagnostic = Diagnostic::from(error);
    Diagnostic {
        code: if is_usage {
            diagnostic.code
        } else {
            Code::ImportFailed
        },
        ..diagnostic
    }
}

fn report(set: &LinkSet, notes: &[Diagnostic], arguments: &ImportArgs) -> CommandResult {
    let inputs = Vec::from_iter(
        set.enabled_inputs()
            .map(|input| input.path.display().to_string()),
    );
    let (arch, lto) = (set.arch, set.lto == Some(true));
    if arguments.json {
        json::print(notes, ImportJson { inputs, arch, lto })?;
        return Ok(Status::Done);
    }
    messages::report(notes);
    let (path, inputs) = (
        arguments.output.display(),
        text::count(inputs.len(), "input"),
    );
    let arch = arch.map_or_else(
        || "the architecture of its inputs".to_owned(),
        |arch| arch.to_string(),
    );
    let lto = if lto { "on" } else { "off" };
    messages::status(
        messages::GOOD,
        "Wrote",
        format!(" {path}: {inputs} for {arch}, LTO {lto}"),
    );
    Ok(Status::Done)
}
