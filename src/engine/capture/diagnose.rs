//! Explains each failed step of a captured command.

use super::failed_steps::failed_steps;
use crate::model::capture::CommandCapture;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::toolkit::{ToolContext, ToolError};

const COMMAND_WIDTH: usize = 300;

pub(crate) fn diagnose_command(
    capture: &CommandCapture,
    context: ToolContext,
) -> Result<Vec<Diagnostic>, ToolError> {
    let mut diagnostics = Vec::new();
    for step in failed_steps(capture) {
        context.limits.cancel.check()?;
        diagnostics.push(unexplained_step(capture, step));
    }
    Ok(diagnostics)
}

fn unexplained_step(capture: &CommandCapture, step: usize) -> Diagnostic {
    let process = &capture.processes[step];
    let exit = process.ended.map_or(capture.exit, |(_, exit)| exit);
    let message = format!(
        "{} {exit}, and no link or load explains that",
        process.name()
    );
    let command = text::truncate(&process.arguments.join(" "), COMMAND_WIDTH);
    Diagnostic::error(DiagnosticCode::StepFailed, message)
        .note(format!("the step was: {command}"))
        .help("read that program's own messages")
}
