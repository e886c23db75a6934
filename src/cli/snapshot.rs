//! `fatscope snapshot`.

use std::sync::Arc;

use super::analysis_args::SnapshotArgs;
use super::opened_files::OpenedFiles;
use super::result::{CommandResult, Status};
use super::signals::Interrupt;
use super::{json, messages};
use crate::engine::CodeRequirements;
use crate::engine::compare::{Snapshot, Wish};
use crate::engine::inputs;
use crate::inspect::CodeFile;
use crate::model::{Code, Diagnostic, text};
use crate::store;

pub(super) fn run(arguments: &SnapshotArgs) -> CommandResult {
    // As `diff` takes a source.
    let need = CodeRequirements {
        architectures: arguments.arch.as_slice(),
        ptx: true,
        machine_code: true,
        ..CodeRequirements::default()
    };
    let mut opened = OpenedFiles::open(&arguments.report, need)?;
    store::check_output(&arguments.output)?;
    let file = CodeFile::joined(std::mem::take(&mut opened.files));
    let mut functions = None;
    // A baseline that lacks a damaged part would pass what it should not.
    if Status::of(&opened.diagnostics) == Status::Done {
        let file = file.ok_or_else(|| {
            Diagnostic::error(
                Code::NoMatch,
                "there is no device code to take a snapshot of",
            )
        })?;
        let toolkit = arguments
            .report
            .sources
            .tools
            .toolkit_of(&opened.toolkit, &Interrupt::listen()?)?;
        let wish = Wish {
            arch: arguments.arch,
            kind: None,
        };
        let snapshot = messages::with_stages(&toolkit, |context| {
            Snapshot::of(Arc::new(file), wish, context)
        })??;
        match inputs::is_dash(&arguments.output) && !arguments.report.json {
            true => messages::code(snapshot.to_text().as_bytes())?,
            false => store::save(&arguments.output, snapshot.to_text().as_bytes())?,
        }
        functions = Some(snapshot.function_count());
    }
    if arguments.report.json {
        json::print(&opened.diagnostics, json::diff::SnapshotJson { functions })?;
    } else if let Some(count) = functions {
        messages::status(
            messages::GOOD,
            "wrote",
            format!(
                " {} to {}, counting each once for every kind and architecture",
                text::count(count, "function"),
                arguments.output.display()
            ),
        );
    }
    opened.conclude()
}
