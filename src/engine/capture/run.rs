//! Runs a command to its end, and reads what the recording library saw.

use std::ffi::OsString;
use std::io;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::model::capture::CommandCapture;
use crate::platform::ProcessExit;
use crate::recording::read_capture;
use crate::store::{self, SaveError};
use crate::toolkit::recorder::{RecorderError, RecorderLibrary};

/// A capture, with the folder that holds its copies of temporary files.
pub(crate) struct CapturedRun {
    pub capture: CommandCapture,
    _folder: TempDir,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CaptureError {
    #[error(transparent)]
    Recorder(#[from] RecorderError),
    #[error("cannot run {program}: {source}")]
    Start { program: String, source: io::Error },
    #[error(transparent)]
    Journal(#[from] SaveError),
}

/// `start` spawns the prepared command with the streams that it chooses, and `wait` waits for it.
pub(crate) fn capture_command(
    program: &OsString,
    arguments: &[OsString],
    start: impl FnOnce(&mut Command) -> io::Result<Child>,
    wait: impl FnOnce(Child) -> io::Result<ProcessExit>,
) -> Result<CapturedRun, CaptureError> {
    let recorder = RecorderLibrary::install()?;
    let temporary = std::env::temp_dir();
    let folder = TempDir::with_prefix("fatscope-").map_err(SaveError::at(&temporary))?;
    let journal = folder.path().join("journal");
    store::save_in_folder(&journal, &[])?;

    let failed = |source| CaptureError::Start {
        program: program.display().to_string(),
        source,
    };
    let mut command = recorder
        .command(program, arguments, &journal)
        .map_err(failed)?;
    let child = start(command.env("FATSCOPE_CAPTURE", "1")).map_err(failed)?;
    let process_id = child.id();
    let exit = wait(child).map_err(failed)?;

    let words = [program].into_iter().chain(arguments);
    let words = words.map(|word| word.display().to_string()).collect();
    Ok(CapturedRun {
        capture: read_capture(&journal, words, process_id, exit)?,
        _folder: folder,
    })
}
