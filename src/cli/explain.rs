//! `fatscope explain`.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use serde::Serialize;

use super::args::ExplainArgs;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{json, messages};
use crate::engine::capture::{
    CaptureError, capture_command, diagnose_command, toolkit_for_capture,
};
use crate::engine::remember::remember_command;
use crate::model::capture_roles::StepCounts;
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};
use crate::platform::SignalRelay;
use crate::toolkit::recorder::RecorderLibrary;
use crate::toolkit::{Toolchain, ToolkitChoice};

#[derive(Default, Serialize)]
struct ExplainedCommandJson {
    succeeded: bool,
    /// The command's exit status as a shell reports it, or `None` if it did not start.
    status: Option<u8>,
    steps: StepCounts,
}

pub(super) fn run(arguments: &ExplainArgs) -> CommandResult {
    if !arguments.files.is_empty() {
        return super::explain_files::run(arguments);
    }
    let Some((program, rest)) = arguments.command.split_first() else {
        return Err(EarlyExit::usage(
            "there is nothing to explain",
            "name files, or a command after --",
        ));
    };
    explain_command(arguments, program, rest)
}

fn explain_command(
    arguments: &ExplainArgs,
    program: &OsString,
    rest: &[OsString],
) -> CommandResult {
    RecorderLibrary::check_support().map_err(|error| CaptureError::from(error).to_diagnostic())?;
    // A mistyped --toolkit must not cost a whole build.
    let choice = arguments.tools.choice();
    if choice != ToolkitChoice::Newest {
        Toolchain::find(&choice)?;
    }
    let mut relay = SignalRelay::new()?;
    let start = |command: &mut Command| {
        if arguments.json {
            command.stdout(io::stderr());
        }
        command.spawn()
    };
    let run = match capture_command(program, rest, start, |child| relay.wait_for(child)) {
        Ok(run) => run,
        Err(error @ CaptureError::Start { .. }) => {
            return report(
                arguments,
                &[error.to_diagnostic()],
                ExplainedCommandJson::default(),
            );
        }
        Err(error) => return Err(error.to_diagnostic().into()),
    };
    let capture = &run.capture;
    let note = remember_command(capture);
    let interrupt = InterruptListener::listen()?;
    // A program that handles Ctrl-C, such as a Python prompt, is explained when it ends.
    if relay.was_interrupted() && capture.exit.shell_status() == 130 {
        return Err(EarlyExit::Interrupted);
    }
    let toolkit = arguments
        .tools
        .find_toolkit(&toolkit_for_capture(&choice, capture), &interrupt)?;
    let mut diagnostics =
        messages::with_stages(&toolkit, |context| diagnose_command(capture, context))??;
    diagnostics.extend(note);
    let outcome = ExplainedCommandJson {
        succeeded: capture.exit.is_success(),
        status: Some(capture.exit.shell_status()),
        steps: capture.step_counts(),
    };
    report(arguments, &diagnostics, outcome)
}

fn report(
    arguments: &ExplainArgs,
    diagnostics: &[Diagnostic],
    outcome: ExplainedCommandJson,
) -> CommandResult {
    let has_failed = !outcome.succeeded || diagnostics.iter().any(Diagnostic::is_error);
    if arguments.json {
        json::print(diagnostics, outcome)?;
    } else {
        if !diagnostics.is_empty() {
            messages::status(messages::STRONG, "", "");
        }
        messages::report(diagnostics);
        let style = if has_failed {
            messages::BAD
        } else {
            messages::GOOD
        };
        messages::status(style, "fatscope:", summary(diagnostics, &outcome));
    }
    Ok(CommandStatus::Success.fail_if(has_failed))
}

fn summary(diagnostics: &[Diagnostic], outcome: &ExplainedCommandJson) -> String {
    let steps = outcome.steps;
    let seen = [
        text::count(steps.compiles, "compile"),
        text::count(steps.device_links, "device link"),
        text::count(steps.host_links, "host link"),
        text::count(steps.loads, "load"),
    ];
    let count = |severity| {
        diagnostics
            .iter()
            .filter(|it| it.severity == severity)
            .count()
    };
    let is_partial = diagnostics
        .iter()
        .any(|it| it.code == DiagnosticCode::NotCaptured);
    let verdict = match (
        outcome.status,
        count(Severity::Error),
        count(Severity::Warning),
    ) {
        (None, ..) => "the command did not start".to_owned(),
        (Some(1..), errors, _) => format!(
            "the command failed, with {}",
            text::count(errors, "problem")
        ),
        (_, errors @ 1.., _) => format!(
            "the command succeeded, but has {}",
            text::count(errors, "problem")
        ),
        _ if is_partial => "the command succeeded, but not all of it was seen".to_owned(),
        (_, _, 0) => "the command succeeded, and no problem was found".to_owned(),
        (_, _, warnings) => format!(
            "the command succeeded, with {}",
            text::count(warnings, "warning")
        ),
    };
    let programs = text::count(steps.programs - steps.unseen, "program");
    format!(" saw {} in {programs}; {verdict}", text::list(seen, 4))
}
