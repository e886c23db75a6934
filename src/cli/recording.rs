//! A recording as an input: its list of jobs, on the screen or printed, and its code.

use std::path::PathBuf;

use serde::Serialize;

use super::inputs;
use super::link_args::Linking;
use super::result::{CommandResult, Status};
use super::signals::Interrupt;
use super::stdout::Out;
use super::{json, messages};
use crate::inspect::{self, CodeFile, Fault, Search};
use crate::listing::recording::{summary, table};
use crate::model::{Code, Diagnostic};
use crate::project::{SetInput, set_file};
use crate::recording::{Entry, Recording, is_recording};
use crate::store::Stamp;
use crate::tui;
use crate::workbench::Start;

#[derive(Serialize)]
struct RecordingJson<'a> {
    program: &'a str,
    running: bool,
    jobs: &'a [Entry],
}

/// Files and folders, of which a recording stands for the code that its program ran.
pub(super) fn open_all(
    paths: &[PathBuf],
    search: Search,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<Result<CodeFile, Fault>>, Diagnostic> {
    let mut files = Vec::new();
    for paths in paths.chunk_by(|a, b| !is_recording(a) && !is_recording(b)) {
        if is_recording(&paths[0]) {
            let mut recording = Recording::open(&paths[0])?;
            notes.append(&mut recording.notes);
            files.extend(recording.code());
        } else {
            files.extend(inspect::open_all(paths, &|path| {
                inputs::open_with(path, search)
            }));
        }
    }
    Ok(files)
}

pub(super) fn print(recording: &Recording, as_json: bool) -> CommandResult {
    if as_json {
        json::print(
            &recording.notes,
            RecordingJson {
                program: &recording.program,
                running: recording.is_live,
                jobs: &recording.entries,
            },
        )?;
    } else {
        let (mut out, rows) = (Out::new(), recording.rows());
        out.line(
            messages::STRONG,
            &format!(
                "{}: recording of {}, {}",
                recording.folder.display(),
                recording.program,
                summary(recording, &rows)
            ),
        )?;
        let all: Vec<u32> = (0..rows.len() as u32).collect();
        out.table(table(recording, &rows, &all), usize::MAX)?;
        out.finish()?;
    }
    messages::report(&recording.notes);
    Ok(Status::Done)
}

pub(super) fn browse(recording: Recording, linking: &Linking) -> CommandResult {
    let open = |recording: &Recording, entry: &Entry| {
        let mut start = Start {
            overrides: linking.overrides(),
            toolkit: linking.tools.choice(),
            timeout: linking.tools.timeout,
            ..Start::default()
        };
        match (recording.path(&entry.set), recording.path(&entry.output)) {
            (Some(path), _) => {
                start.set_file = Some((
                    Stamp::of(&path),
                    set_file::load(&path).map_err(|problem| problem.placed_message())?,
                    path,
                ))
            }
            (None, Some(path)) => start.files.push((SetInput::new(path), Some(false))),
            (None, None) => {
                let log = recording
                    .path(&entry.log)
                    .map(|log| format!("; its log is {}", log.display()));
                return Err(format!("This made no code{}", log.unwrap_or_default()));
            }
        }
        Ok(start)
    };
    tui::run_recording(recording, &open, &Interrupt::listen()?.signals)
        .map_err(|error| Diagnostic::error(Code::Usage, format!("the terminal failed: {error}")))?;
    Ok(Status::Done)
}
