//! Runs a command to its end, and reads what the recording library saw.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::model::capture::CommandCapture;
use crate::model::{Diagnostic, DiagnosticCode};
use crate::platform::{self, ProcessExit};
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

impl CaptureError {
    pub fn to_diagnostic(&self) -> Diagnostic {
        match self {
            Self::Recorder(_) => Diagnostic::error(DiagnosticCode::Usage, self.to_string()),
            Self::Start { source, .. } => {
                let help = match source.kind() {
                    io::ErrorKind::NotFound => {
                        "check its name and PATH; give a line for the shell as `-- sh -c 'LINE'`"
                    }
                    _ => "check that it is an executable file for this machine",
                };
                Diagnostic::error(DiagnosticCode::CommandNotRun, self.to_string())
                    .note("nothing ran, so no compile, link or load was seen")
                    .help(help)
            }
            Self::Journal(error) => error
                .to_diagnostic()
                .note("fatscope keeps its journal of the command there, so it has seen nothing")
                .help(platform::advice_on_temporary_folder()),
        }
    }
}

/// `start` spawns the prepared command with the streams that it chooses, and `wait` waits for it.
pub(crate) fn capture_command(
    program: &OsString,
    arguments: &[OsString],
    start: impl FnOnce(&mut Command) -> io::Result<Child>,
    wait: impl FnOnce(Child) -> io::Result<ProcessExit>,
) -> Result<CapturedRun, CaptureError> {
    let recorder = RecorderLibrary::install()?;
    // The command may not need the temporary folder, so a full or missing one does not stop it.
    let (folder, journal) = create_journal(&std::env::temp_dir()).or_else(|error| {
        let other = platform::cache_folder().and_then(|cache| create_journal(&cache).ok());
        other.ok_or(error)
    })?;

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

/// Creates an empty journal in a new folder, after checking that the disk has room for a start.
fn create_journal(parent: &Path) -> Result<(TempDir, PathBuf), SaveError> {
    let folder = TempDir::with_prefix_in("fatscope-", parent).map_err(SaveError::at(parent))?;
    let journal = folder.path().join("journal");
    store::save_in_folder(&journal, &[0; 64 << 10])?;
    store::save_in_folder(&journal, &[])?;
    Ok((folder, journal))
}
