//! `fatscope explain FILE...`.

use serde::Serialize;

use super::args::ExplainArgs;
use super::result::{CommandResult, CommandStatus};
use super::{json, messages};
use crate::engine::loads::diagnose_files;
use crate::model::text;
use crate::toolkit::Toolchain;

#[derive(Serialize)]
struct ExplainedFilesJson {
    /// This is always `None`, as no command ran.
    succeeded: Option<bool>,
    checked: usize,
}

pub(super) fn run(arguments: &ExplainArgs) -> CommandResult {
    let toolchain = Toolchain::find(&arguments.tools.choice())?;
    let verdict = diagnose_files(&arguments.files, &toolchain);
    let diagnostics = &verdict.diagnostics;
    if arguments.json {
        let body = ExplainedFilesJson {
            succeeded: None,
            checked: verdict.checked,
        };
        json::print(diagnostics, body)?;
    } else {
        messages::report(diagnostics);
        let (style, outcome) = match diagnostics.iter().filter(|it| it.is_error()).count() {
            0 if diagnostics.is_empty() => (messages::GOOD, "no problem".to_owned()),
            0 => (
                messages::STRONG,
                "no problem in what could be checked".to_owned(),
            ),
            errors => (messages::BAD, text::count(errors, "problem")),
        };
        let checked = text::count(verdict.checked, "file");
        messages::status(
            style,
            "fatscope:",
            format!(" checked {checked}, and found {outcome}"),
        );
    }
    Ok(CommandStatus::of(diagnostics))
}
