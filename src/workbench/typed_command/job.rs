//! One run of the typed command: it is captured, remembered and explained.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::engine::background_run::capture_in_background;
use crate::engine::capture::{diagnose_command, toolkit_for_capture};
use crate::engine::inputs::{ChosenProject, InputOptions, open_captured};
use crate::engine::remember::remember_command;
use crate::engine::symbol_holders::{SymbolHolders, find_symbol_holders};
use crate::live::JobOutbox;
use crate::model::capture::CommandCapture;
use crate::model::{CancelToken, Diagnostic};
use crate::platform::ProcessExit;
use crate::toolkit::{ToolContext, ToolError, ToolLimits, Toolchain};

/// The command after `--`, with the arguments that say what to open once it has run.
#[derive(Clone)]
pub(crate) struct CommandToRun {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub sources: Vec<PathBuf>,
    pub options: InputOptions,
}

pub(super) enum CommandEvent {
    Output(Vec<u8>),
    Exited(ProcessExit),
    Finished(Box<CommandReport>),
}

#[derive(Default)]
pub(super) struct CommandReport {
    pub diagnostics: Vec<Diagnostic>,
    pub holders: SymbolHolders,
    pub project: Option<ChosenProject>,
}

pub(super) fn run(command: &CommandToRun, stop: &CancelToken, outbox: &JobOutbox<CommandEvent>) {
    let mut report = CommandReport::default();
    let on_output = |bytes| outbox.send(CommandEvent::Output(bytes));
    let mut is_sound = false;
    match capture_in_background(&command.program, &command.arguments, stop, &on_output) {
        Ok(run) => {
            let capture = &run.capture;
            outbox.send(CommandEvent::Exited(capture.exit));
            let note = remember_command(capture);
            let limits = ToolLimits::new(stop.clone(), outbox.limits.timeout);
            let diagnosed = diagnose(capture, &command.options, &limits);
            if stop.check().is_ok() {
                report.diagnostics = diagnosed.unwrap_or_else(|error| vec![error.to_diagnostic()]);
                report.holders = find_symbol_holders(capture, &report.diagnostics, stop);
                is_sound = capture.exit.is_success()
                    && !report.diagnostics.iter().any(Diagnostic::is_error);
            }
            report.diagnostics.extend(note);
        }
        Err(error) => report.diagnostics.push(error.to_diagnostic()),
    }
    // After a failure nothing is compiled unasked, so that its explanation stands alone.
    match open_captured(&command.sources, &command.options, is_sound) {
        Ok(project) => report.project = project,
        Err(error) => report.diagnostics.push(error.into()),
    }
    outbox.send(CommandEvent::Finished(Box::new(report)));
}

fn diagnose(
    capture: &CommandCapture,
    options: &InputOptions,
    limits: &ToolLimits,
) -> Result<Vec<Diagnostic>, ToolError> {
    limits.cancel.check()?;
    let toolchain = Toolchain::find(&toolkit_for_capture(&options.toolkit, capture))?;
    diagnose_command(capture, ToolContext::quiet(&toolchain, limits))
}
