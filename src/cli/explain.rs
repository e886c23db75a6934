//! `fatscope explain`.

use std::io;
use std::process::Command;

use super::args::ExplainArgs;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{json, messages};
use crate::engine::capture::{capture_command, diagnose_command};
use crate::model::{Diagnostic, DiagnosticCode};
use crate::platform::SignalRelay;

pub(super) fn run(arguments: &ExplainArgs) -> CommandResult {
    let Some((program, rest)) = arguments.command.split_first() else {
        return Err(EarlyExit::usage(
            "there is nothing to explain",
            "name a command after --",
        ));
    };
    let relay = SignalRelay::new()?;
    let start = |command: &mut Command| {
        if arguments.json {
            command.stdout(io::stderr());
        }
        command.spawn()
    };
    let run = capture_command(program, rest, start, |child| relay.wait_for(child))
        .map_err(|error| Diagnostic::error(DiagnosticCode::Usage, error.to_string()))?;
    let tools = &arguments.tools;
    let toolkit = tools.find_toolkit(&tools.choice(), &InterruptListener::listen()?)?;
    let diagnostics =
        messages::with_stages(&toolkit, |context| diagnose_command(&run.capture, context))??;
    let succeeded = run.capture.exit.is_success();
    match arguments.json {
        true => json::print_field(&diagnostics, "succeeded", succeeded)?,
        false => messages::report(&diagnostics),
    }
    let has_errors = diagnostics.iter().any(Diagnostic::is_error);
    Ok(CommandStatus::Success.fail_if(has_errors || !succeeded))
}
