//! Runs the user's editor.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use crate::model::DiagnosticLocation;
use crate::platform::{self, NAMES};

/// Opens `location` in the editor and waits for it to exit. An error is a message for the status line.
pub(super) fn open(location: &DiagnosticLocation) -> Result<(), String> {
    let mut values = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
    let configured = values.find(|value| !value.trim().is_empty());
    let command_line = platform::split_command_line(configured.as_deref().unwrap_or(NAMES.editor))
        .unwrap_or_default();
    let (program, arguments) = command_line
        .split_first()
        .ok_or("$EDITOR is not a command")?;
    // The `./` keeps a name that starts with `-` or `+` from being read as an option.
    let path = Path::new(".").join(&location.path);
    let line = location.line;
    let with_line = format!("{}:{line}", path.display());

    // The program is looked up here because on Windows `code` is `code.cmd`.
    let found = platform::find_program(program)
        .ok_or_else(|| format!("Cannot run {program}: it was not found. Set $EDITOR"))?;
    let mut command = Command::new(found);
    platform::drop_relative_search_entries(&mut command);
    command.args(arguments);
    match Path::new(program).file_stem().and_then(OsStr::to_str) {
        Some("code" | "codium" | "cursor") => command.args(["--goto", &with_line]),
        Some("subl" | "zed" | "hx") => command.arg(with_line),
        Some("notepad") => command.arg(path),
        Some("notepad++") => command.arg(format!("-n{line}")).arg(path),
        _ => command.arg(format!("+{line}")).arg(path),
    };
    command
        .status()
        .map(drop)
        .map_err(|error| format!("Cannot run {program}: {error}. Set $EDITOR"))
}
