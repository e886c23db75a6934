//! `fatscope import`.

use super::args::ImportArgs;
use super::json::import::ImportJson;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::{json, messages};
use crate::model::{Diagnostic, text};
use crate::project::{LinkSet, Project, set_file};
use crate::toolkit::{ToolContext, ToolLimits, Toolchain};
use crate::{engine, explain};

pub(super) fn run(arguments: &ImportArgs) -> CommandResult {
    let toolchain = Toolchain::find(&arguments.tools.choice())?;
    let limits = ToolLimits::none();
    let context = ToolContext::quiet(&toolchain, &limits);
    let project = match (&arguments.build, &arguments.command[..]) {
        (Some(folder), []) => Project::open(folder, arguments.config.as_deref())?,
        (None, words @ [_, ..]) => Project::pasted(words)?,
        _ => {
            let message = "import takes a build folder or a command";
            return Err(EarlyExit::usage(message, "see `fatscope import --help`"));
        }
    };
    let mut import = engine::import(&project, arguments.target.as_deref(), context)?;
    import.notes.extend(explain::not_applied(&import.unapplied));
    import.set.arch = arguments.arch.or(import.set.arch);
    set_file::save(&import.set, &arguments.output)?;
    report(&import.set, &import.notes, arguments)
}

fn report(set: &LinkSet, notes: &[Diagnostic], arguments: &ImportArgs) -> CommandResult {
    let paths = set.enabled_inputs().map(|input| input.path.display());
    let inputs: Vec<_> = paths.map(|path| path.to_string()).collect();
    let arch = set.arch;
    let lto = set.lto == Some(true);
    if arguments.json {
        json::print(notes, ImportJson { inputs, arch, lto })?;
        return Ok(CommandStatus::Success);
    }
    messages::report(notes);
    let path = arguments.output.display();
    let inputs = text::count(inputs.len(), "input");
    let arch = arch.map_or("the architecture of its inputs".into(), |a| a.to_string());
    let lto = if lto { "on" } else { "off" };
    let details = format!(" {path}: {inputs} for {arch}, LTO {lto}");
    messages::status(messages::GOOD, "Wrote", details);
    Ok(CommandStatus::Success)
}
