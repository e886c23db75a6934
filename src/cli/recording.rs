//! Prints the jobs of a recording, or opens them in the workbench.

use serde::Serialize;

use super::link_args::LinkingArgs;
use super::result::{CommandResult, CommandStatus};
use super::signals::InterruptListener;
use super::stdout::{self, BufferedStdout};
use super::{json, messages};
use crate::engine::inputs::OpenedSet;
use crate::listing::recording::{kernel_table, summary, table};
use crate::model::instances::InstanceNames;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::project::SetInput;
use crate::recording::{JobEntry, RanKernel, Recording};
use crate::tui;
use crate::workbench::StartupOptions;

#[derive(Serialize)]
struct RecordingJson<'a> {
    program: &'a str,
    running: bool,
    jobs: &'a [JobEntry],
    kernels: &'a [RanKernel],
}

pub(super) fn print(recording: &Recording, as_json: bool) -> CommandResult {
    if as_json {
        let body = RecordingJson {
            program: &recording.program,
            running: recording.is_live,
            jobs: &recording.entries,
            kernels: &recording.kernels,
        };
        json::print(&recording.notes, body)?;
    } else {
        let rows = recording.rows();
        let folder = recording.folder.display();
        let program = &recording.program;
        let summary = summary(recording, &rows);
        let mut out = BufferedStdout::new();
        out.heading(&format!("{folder}: recording of {program}, {summary}"))?;
        if !recording.kernels.is_empty() {
            let names = InstanceNames::of_symbols(recording.kernels.iter().map(|it| &*it.name));
            let all: Vec<u32> = (0..recording.kernels.len() as u32).collect();
            out.table(
                kernel_table(recording, &names, &all),
                stdout::name_width(72),
            )?;
            out.plain("")?;
        }
        let all: Vec<u32> = (0..rows.len() as u32).collect();
        out.table(table(recording, &rows, &all), usize::MAX)?;
        out.finish()?;
    }
    messages::report(&recording.notes);
    Ok(CommandStatus::Success)
}

pub(super) fn browse(recording: Recording, linking: &LinkingArgs) -> CommandResult {
    let open = |recording: &Recording, entry: &JobEntry| {
        let mut start = StartupOptions {
            overrides: linking.overrides(),
            timeout: linking.tools.timeout,
            ..StartupOptions::default()
        };
        start.inputs.toolkit = linking.tools.choice();
        match (recording.path(&entry.set), recording.path(&entry.output)) {
            (Some(path), _) => {
                let opened =
                    OpenedSet::open(path).map_err(|problem| problem.message_with_location())?;
                start.inputs.set_file = Some(opened);
            }
            (None, Some(path)) => start.inputs.files.push((SetInput::new(path), Some(false))),
            (None, None) => {
                let log = recording.path(&entry.log);
                let log = log.map(|log| format!("; its log is {}", log.display()));
                return Err(format!(
                    "This job produced no code{}",
                    log.unwrap_or_default()
                ));
            }
        }
        Ok(start)
    };
    tui::run_recording(
        recording,
        &open,
        super::theme::chosen(),
        &InterruptListener::listen()?.signals,
    )
    .map_err(|error| {
        Diagnostic::error(
            DiagnosticCode::Usage,
            format!("the terminal failed: {error}"),
        )
    })?;
    Ok(CommandStatus::Success)
}
