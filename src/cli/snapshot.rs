//! `fatscope snapshot`.

use std::sync::Arc;

use super::analysis_args::SnapshotArgs;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{json, messages};
use crate::engine::RequestedCode;
use crate::engine::compare::{CodeSnapshot, DiffFilter};
use crate::engine::inputs;
use crate::inspect::CodeFile;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::store;

pub(super) fn run(arguments: &SnapshotArgs) -> CommandResult {
    if inputs::is_dash(&arguments.output) && arguments.common.json {
        let message = "the snapshot and the JSON cannot both go to standard output";
        return Err(EarlyExit::usage(
            message,
            "give -o a file, or remove --json",
        ));
    }
    // A source is compiled in the same way as by `diff`.
    let required = RequestedCode {
        architectures: arguments.arch.as_slice(),
        ptx: true,
        machine_code: true,
        ..RequestedCode::default()
    };
    let mut opened = OpenedFiles::open_for_verdict(&arguments.common, required)?;
    store::check_output(&arguments.output)?;
    let file = CodeFile::joined(std::mem::take(&mut opened.files));
    let mut functions = None;
    // Nothing is written after an error, because an incomplete baseline would hide regressions.
    if CommandStatus::of(&opened.diagnostics) == CommandStatus::Success {
        let message = "there is no device code to take a snapshot of";
        let file = file.ok_or_else(|| Diagnostic::error(DiagnosticCode::NoMatch, message))?;
        if file.is_python() && file.entries.is_empty() {
            let error = Diagnostic::error(DiagnosticCode::NoMatch, message);
            return Err(error
                .help("give its kernels signatures with --instantiate")
                .into());
        }
        let tools = &arguments.common.sources.tools;
        let toolkit = tools.find_toolkit(&opened.toolkit, &InterruptListener::listen()?)?;
        let filter = DiffFilter {
            arch: arguments.arch,
            ..DiffFilter::default()
        };
        let snapshot = messages::with_stages(&toolkit, |context| {
            let mut snapshot = CodeSnapshot::of(Arc::new(file), filter, None, context)?;
            if arguments.accesses {
                snapshot.measure_accesses(arguments.block, context)?;
            }
            Ok::<_, Diagnostic>(snapshot)
        })??;
        match inputs::is_dash(&arguments.output) {
            true => messages::print_code(snapshot.to_text().as_bytes())?,
            false => store::save(&arguments.output, snapshot.to_text().as_bytes())?,
        }
        functions = Some(snapshot.function_count());
    }
    if arguments.common.json {
        json::print_field(&opened.diagnostics, "functions", functions)?;
    } else if let Some(count) = functions {
        let count = text::count(count, "function");
        let path = arguments.output.display();
        let details =
            format!(" {count} to {path}, counting each once for every kind and architecture");
        messages::status(messages::GOOD, "wrote", details);
    }
    opened.finish()
}
