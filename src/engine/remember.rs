//! Remembers a captured command, so that its sources open as a project.

use std::path::Path;

use crate::model::capture::CommandCapture;
use crate::model::{Diagnostic, DiagnosticCode, Severity, text};
use crate::project;

/// Remembers the capture for the current folder. Returns a note if that fails, even in part.
pub(crate) fn remember_command(capture: &CommandCapture) -> Option<Diagnostic> {
    let (code, reason) = match project::remember_capture(capture, Path::new(".")) {
        Ok(left_out) if left_out.is_empty() => return None,
        Ok(left_out) => (DiagnosticCode::InvalidProject, text::list(&left_out, 3)),
        Err(error) => (DiagnosticCode::CannotWrite, error.to_string()),
    };
    let message = format!("this build is not fully remembered: {reason}");
    Some(Diagnostic::new(Severity::Note, code, message))
}
