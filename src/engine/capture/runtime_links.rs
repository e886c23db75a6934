//! Explains the links that a captured program asked of nvJitLink or the driver, by replaying them.

use std::path::Path;

use crate::engine::{BuildRequest, build};
use crate::model::capture::CommandCapture;
use crate::model::{Diagnostic, DiagnosticCode, Severity};
use crate::project::{RecordedStatus, set_file};
use crate::recording::{JobKind, Recording, RecordingWriter};
use crate::toolkit::{ToolContext, ToolError, Toolchain, ToolkitChoice};

const MAX_EXPLAINED: usize = 5;

/// Returns the problems of the last failed links, each with the id of its process.
pub(super) fn explain_runtime_links(
    capture: &CommandCapture,
    context: ToolContext,
) -> Result<Vec<(u64, Diagnostic)>, ToolError> {
    let Some(journal) = &capture.failed_link_journal else {
        return Ok(Vec::new());
    };
    let recording = match convert(journal) {
        Ok(recording) => recording,
        Err(mut problem) => {
            problem.severity = Severity::Warning;
            return Ok(vec![(
                0,
                problem.note("so a failed link at run time was not explained"),
            )]);
        }
    };
    let rows = recording.rows();
    let jobs = rows.iter().rev().map(|row| &recording.entries[row.entry]);
    let failed = jobs.filter(|job| {
        let has_failed = matches!(job.status, RecordedStatus::Failed | RecordedStatus::Crashed);
        job.kind == JobKind::Link && has_failed
    });
    let mut problems = Vec::new();
    for job in failed.take(MAX_EXPLAINED) {
        let linker = job.tool.with_version(job.version);
        let mut errors = match recording.path(&job.set) {
            Some(set) => replay(&set, context)?,
            None => Vec::new(),
        };
        if errors.is_empty() {
            let message = format!(
                "the link of {} failed, and fatscope has no rule that explains it",
                job.name
            );
            errors.push(Diagnostic::error(
                DiagnosticCode::UnexplainedFailure,
                message,
            ));
        }
        for error in errors {
            let note = format!(
                "the program asked {linker} for this link; `fatscope record` keeps such links for study"
            );
            problems.push((job.process, error.note(note)));
        }
    }
    Ok(problems)
}

/// Returns the toolkit of the nvJitLink that the command loaded, if a link at run time has failed.
pub(super) fn failed_linkers_toolkit(capture: &CommandCapture) -> Option<ToolkitChoice> {
    capture.failed_link_journal.as_ref()?;
    let linker = capture.processes.iter().rev().find_map(|process| {
        let opened = process.loads.iter().flat_map(|load| &load.opened);
        let mut libraries = process.startup_libraries.iter().flatten().chain(opened);
        let found = libraries.find(|path| path.to_string_lossy().contains("/libnvJitLink.so"))?;
        Some(process.absolute(found))
    })?;
    let choice = ToolkitChoice::Folder(linker.ancestors().nth(2)?.to_owned());
    Toolchain::find(&choice).is_ok().then_some(choice)
}

fn convert(journal: &Path) -> Result<Recording, Diagnostic> {
    let folder = journal.with_file_name("recording");
    if !folder.exists() {
        RecordingWriter::create(&folder, "", Some(journal))
            .and_then(|mut writer| writer.catch_up(true))
            .map_err(|error| error.to_diagnostic())?;
    }
    Recording::open(&folder)
}

/// Returns the errors of a recorded link, which call its inputs what the program called them.
fn replay(path: &Path, context: ToolContext) -> Result<Vec<Diagnostic>, ToolError> {
    let Ok(set) = set_file::load(path) else {
        return Ok(Vec::new());
    };
    let request = BuildRequest::link(set);
    let mut errors = match build(&request, Default::default(), context) {
        Ok(output) => output.diagnostics,
        Err(cancelled @ ToolError::Cancelled(_)) => return Err(cancelled),
        Err(missing) => return Ok(vec![missing.to_diagnostic()]),
    };
    errors.retain(Diagnostic::is_error);
    for input in &request.set.inputs {
        let source = input
            .command
            .as_ref()
            .and_then(|command| command.recorded());
        let name = source.map(|source| &source.name).or(input.name.as_ref());
        let file_name = input.path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.map_or(&*file_name, String::as_str);
        for error in &mut errors {
            error.rename_file(&input.path, name);
            error.fix = None;
            let location = error.location.as_mut().map(|location| &mut location.path);
            for path in location.into_iter().chain(&mut error.input) {
                if *path == input.path {
                    *path = name.into();
                }
            }
        }
    }
    Ok(errors)
}
