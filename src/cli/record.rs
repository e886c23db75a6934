//! `fatscope record`. If recording fails, the program still runs and keeps its exit status.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use anstyle::Style;
use crossbeam_channel::RecvTimeoutError;

use super::args::RecordArgs;
use super::result::{CommandResult, CommandStatus, EarlyExit};
use super::signals::InterruptListener;
use super::{messages, replay};
use crate::listing;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::platform::SignalRelay;
use crate::project::{RecordedStatus, RecordedTool};
use crate::recording::{
    JobKind, RecordedProcessFacts, Recording, RecordingWriter, has_static_nvjitlink, journal_path,
};
use crate::store::SaveError;
use crate::toolkit::recorder::{self, RecorderLibrary};
use crate::toolkit::{ToolError, Toolchain, ToolkitChoice};

/// The time between reads of the journal while the program runs.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const GRACE_POLLS: usize = 15;
const MAX_EXPLAINED: usize = 5;

pub(super) fn run(arguments: &RecordArgs) -> CommandResult {
    let mut unused = (1..)
        .map(|number| PathBuf::from(format!("recording-{number}")))
        .filter(|folder| !folder.exists());
    let folder = arguments.output.clone().or_else(|| unused.next());
    let folder = folder.unwrap_or_default();
    let (mut writer, status, written) = match (&arguments.from, arguments.command.split_first()) {
        (Some(old), _) => {
            let program = Recording::open(old)?.program;
            let writer = RecordingWriter::create(&folder, &program, Some(&journal_path(old)))?;
            (writer, 0, Ok(()))
        }
        (None, Some((program, args))) => {
            let variables = timing_variables(arguments)?;
            run_and_record(&folder, program, args, variables)?
        }
        (None, None) => {
            let message = "there is no program to record";
            return Err(EarlyExit::usage(message, "name it after --"));
        }
    };
    let left = match arguments.from {
        Some(_) => Vec::new(),
        None => processes_left(&journal_path(&folder)),
    };
    let mut written = written.and_then(|()| writer.catch_up(true));
    if !left.is_empty() {
        let names = text::list(&left, 4);
        let gap =
            format!("the program left {names} running, whose later jobs go only to the journal");
        written = written.and_then(|()| writer.note_gap(gap));
    }
    match written {
        Ok(()) if left.is_empty() => writer.remove_journal(),
        Ok(()) => {}
        Err(error) if arguments.from.is_some() => return Err(error.into()),
        Err(error) => {
            let warning =
                Diagnostic::warning(DiagnosticCode::IncompleteRecording, error.to_string());
            messages::report(&[warning.note("the program kept running, and was not affected")]);
        }
    }
    let survey = writer.into_survey();
    match Recording::open(&folder) {
        Ok(recording) => print_summary(&recording, &survey, status, arguments),
        Err(problem) => messages::report(&[problem]),
    }
    Ok(CommandStatus::Program(status))
}

/// Fails before the program starts if `--time` cannot work here.
fn timing_variables(arguments: &RecordArgs) -> Result<Vec<(&'static str, PathBuf)>, EarlyExit> {
    if !arguments.time || RecorderLibrary::check_support().is_err() {
        return Ok(Vec::new());
    }
    let toolchain = Toolchain::find(&arguments.tools.choice())?;
    let variables = recorder::timing_variables(&toolchain).map_err(|lacking| {
        let help = "without --time, `record` keeps the compiles and links on any machine";
        let mut problems: Vec<_> = lacking.iter().map(ToolError::to_diagnostic).collect();
        for problem in problems
            .iter_mut()
            .filter(|it| it.code == DiagnosticCode::NoGpu)
        {
            problem.help = Some(help.to_owned());
        }
        messages::report(&problems);
        EarlyExit::Reported(CommandStatus::of(&problems))
    })?;
    Ok(variables.into())
}

/// Returns the processes that outlive the program by more than helpers take to notice its end.
fn processes_left(journal: &Path) -> Vec<String> {
    for _ in 0..GRACE_POLLS {
        if recorder::processes_recording_to(journal).is_empty() {
            return Vec::new();
        }
        thread::sleep(POLL_INTERVAL);
    }
    recorder::processes_recording_to(journal)
}

/// Runs the program to its end, and writes its jobs meanwhile.
fn run_and_record(
    folder: &Path,
    program: &OsString,
    args: &[OsString],
    variables: Vec<(&'static str, PathBuf)>,
) -> Result<(RecordingWriter, u8, Result<(), SaveError>), EarlyExit> {
    let recorder = RecorderLibrary::refuse_nesting()
        .and_then(|()| RecorderLibrary::install())
        .map_err(|error| Diagnostic::error(DiagnosticCode::Usage, error.to_string()))?;
    let mut relay = SignalRelay::new()?;
    let name = Path::new(program).file_name().unwrap_or_default();
    let mut writer = RecordingWriter::create(folder, &name.to_string_lossy(), None)?;
    let command = recorder.command(program, args, &journal_path(folder));
    let child = match command.and_then(|mut command| command.envs(variables).spawn()) {
        Ok(child) => child,
        Err(error) => {
            writer.discard();
            let message = format!("cannot run {}: {error}", program.display());
            messages::report(&[Diagnostic::error(DiagnosticCode::Usage, message)]);
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            let status = if is_missing { 127 } else { 126 };
            return Err(EarlyExit::Reported(CommandStatus::Program(status)));
        }
    };
    let (running, ended) = crossbeam_channel::bounded::<()>(0);
    let (status, written) = thread::scope(|scope| {
        let writing = scope.spawn(|| {
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                writer.catch_up(false)?;
            }
            Ok(())
        });
        let status = relay.wait_for(child);
        drop(running);
        (status, writing.join().unwrap_or(Ok(())))
    });
    Ok((writer, status?.shell_status(), written))
}

fn print_summary(
    recording: &Recording,
    survey: &RecordedProcessFacts,
    status: u8,
    arguments: &RecordArgs,
) {
    let rows = recording.rows();
    let entries = rows.iter().map(|row| &recording.entries[row.entry]);
    // Libraries probe the compiler, so a failed compile matters only if the program failed too.
    let failures: Vec<_> = entries
        .filter(|entry| {
            matches!(
                entry.status,
                RecordedStatus::Failed | RecordedStatus::Crashed
            )
        })
        .filter(|entry| entry.set.is_some() && (entry.kind == JobKind::Link || status != 0))
        .collect();
    if !failures.is_empty()
        && let Ok(interrupt) = InterruptListener::listen()
    {
        let tools = &arguments.tools;
        for entry in &failures[failures.len().saturating_sub(MAX_EXPLAINED)..] {
            let path = recording.path(&entry.set).unwrap_or_default();
            let job = format!("{} {}", entry.kind.slug(), entry.status.slug());
            let details = format!(" this {job}: {}\n", path.display());
            messages::status(messages::BAD, "\nfatscope:", details);
            let linker = entry
                .version
                .filter(|_| entry.tool == RecordedTool::NvJitLink && arguments.from.is_none())
                .and_then(|version| survey.linkers.get(&version));
            let choice = toolkit_for(tools.choice().or_preferring(entry.version), linker);
            let output = tools
                .find_toolkit(&choice, &interrupt)
                .map_err(|error| error.to_diagnostic())
                .and_then(|toolkit| replay::replay_set(&path, toolkit.context()));
            match output {
                Ok(output) => messages::report(&output.diagnostics),
                Err(problem) => messages::report(&[problem]),
            }
        }
    }

    messages::report(&recording.notes);
    if survey.torn_records > 0 {
        let records = text::count(survey.torn_records, "record");
        let message =
            format!("{records} of the journal could not be read, so some jobs may lack inputs");
        let warning = Diagnostic::warning(DiagnosticCode::IncompleteRecording, message);
        messages::report(&[warning.note("a full disk or a killed process can truncate a record")]);
    }
    let has_only_loads = recording
        .entries
        .iter()
        .all(|job| job.kind == JobKind::Load);
    if arguments.time && recording.kernels.is_empty() {
        let warning = Diagnostic::warning(DiagnosticCode::NothingRecorded, "no kernel was timed");
        messages::report(&[warning
            .note("the program launched none, or only in a process with a cleared environment")]);
    } else if has_only_loads && recording.kernels.is_empty() {
        messages::report(&[explain_empty_recording(recording, survey)]);
    }
    let summary = listing::recording::summary(recording, &rows);
    messages::status(messages::GOOD, "recorded", format!(" {summary}"));
    if !rows.is_empty() {
        let hint = format!(
            "`fatscope {}` opens it. It holds sources, headers and their paths, but no environment",
            recording.folder.display()
        );
        messages::status(Style::new(), "  ", hint);
    }
}

/// Falls back to the linker that the recorded program loaded, if its release is not installed.
fn toolkit_for(choice: ToolkitChoice, loaded_linker: Option<&String>) -> ToolkitChoice {
    let ToolkitChoice::Preferring(release) = choice else {
        return choice;
    };
    let is_installed = Toolchain::find(&choice)
        .is_ok_and(|found| found.nvjitlink().is_ok_and(|l| l.version == release));
    let root = loaded_linker.and_then(|library| Path::new(library).ancestors().nth(2));
    root.map(|root| ToolkitChoice::Folder(root.to_owned()))
        .filter(|folder| !is_installed && Toolchain::find(folder).is_ok())
        .unwrap_or(choice)
}

fn explain_empty_recording(recording: &Recording, survey: &RecordedProcessFacts) -> Diagnostic {
    let warning = Diagnostic::warning(
        DiagnosticCode::NothingRecorded,
        "no compile and no link was recorded",
    );
    let caches = "if its cache was warm, point CUPY_CACHE_DIR, TRITON_CACHE_DIR, \
                  TORCHINDUCTOR_CACHE_DIR or NUMBA_CACHE_DIR at an empty folder";
    let this_program = std::env::current_exe().ok();
    let mut programs = survey.programs.iter().map(Path::new);
    if let Some(program) =
        programs.find(|&path| Some(path) != this_program.as_deref() && has_static_nvjitlink(path))
    {
        let program = program.display();
        let note = format!("{program} has a static nvJitLink built in, whose calls cannot be seen");
        warning.note(note).help("link it against libnvJitLink.so")
    } else if survey.programs.is_empty() {
        warning.note(
            "the loader did not preload the recording library: the program may be static or \
             setuid, or the disk may be full",
        )
    } else if survey.has_cuda || !recording.entries.is_empty() {
        let note = "the program loaded CUDA, but all its code was already compiled";
        warning.note(note).help(caches)
    } else {
        let unseen = "a child with a cleared environment is not seen, as under `env -i` or sudo, \
                      or in a container";
        warning
            .note("no recorded process loaded NVRTC, nvJitLink, libNVVM or the driver")
            .note(unseen)
            .help(format!("record the process that does the work; {caches}"))
    }
}
