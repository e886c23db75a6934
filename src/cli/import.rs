//! `fatscope import`.

use super::args::ImportArgs;
use super::json::import::ImportJson;
use super::result::{CommandResult, Status, Stop};
use super::{json, messages};
use crate::engine;
use crate::explain;
use crate::model::{Diagnostic, text};
use crate::project::{LinkSet, Project, set_file};
use crate::toolkit::{Context, Limits, Toolchain};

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
    let project = project?;
    let mut import = engine::import(&project, arguments.target.as_deref(), context)?;
    import.notes.extend(explain::not_applied(&import.unapplied));
    import.set.arch = arguments.arch.or(import.set.arch);
    set_file::save(&import.set, &arguments.output)?;
    report(&import.set, &import.notes, arguments)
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
