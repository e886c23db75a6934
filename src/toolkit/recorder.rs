//! Starting the user's program with the recording library in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{env, fs, io};

use crate::platform;

/// Made by `build.rs`. Empty where there is no recording.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
const JOURNAL_VARIABLE: &str = "FATSCOPE_JOURNAL";

#[derive(Debug, thiserror::Error)]
pub(crate) enum RecorderError {
    #[error("recording works only on Linux, where the loader lets a library watch a program")]
    Unsupported,
    #[error(
        "this shell is being recorded already, and a second recording would have every link twice"
    )]
    Nested,
    #[error(
        "neither the cache nor the temporary folder can hold a library that may be run, under a path with no colon"
    )]
    NoPlace,
}

pub(crate) struct Recorder(PathBuf);

impl Recorder {
    /// The file stays: a process that outlives us would have the loader complain of its absence.
    pub fn install() -> Result<Self, RecorderError> {
        if LIBRARY.is_empty() {
            return Err(RecorderError::Unsupported);
        }
        if env::var_os(JOURNAL_VARIABLE).is_some_and(|journal| Path::new(&journal).exists()) {
            return Err(RecorderError::Nested);
        }
        let suits = |folder: &PathBuf| {
            folder.is_absolute()
                && !folder.to_string_lossy().contains([':', '$'])
                && fs::create_dir_all(folder).is_ok()
                && platform::allows_programs(folder)
        };
        let in_cache = platform::cache_folder().filter(suits).and_then(|folder| {
            let path = folder.join(format!(
                "recorder-{}.so",
                &blake3::hash(LIBRARY).to_hex()[..16]
            ));
            if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
                written_in(&folder).ok()?.persist(&path).ok()?;
            }
            Some(path)
        });
        let temporary = || {
            Some(
                written_in(&Some(env::temp_dir()).filter(suits)?)
                    .ok()?
                    .keep()
                    .ok()?
                    .1,
            )
        };
        in_cache
            .or_else(temporary)
            .map(Self)
            .ok_or(RecorderError::NoPlace)
    }

    /// It has our streams, our terminal and our process group.
    pub fn start(
        &self,
        program: &OsString,
        arguments: &[OsString],
        journal: &Path,
    ) -> io::Result<Child> {
        let others = env::var_os("LD_AUDIT").filter(|others| !others.is_empty());
        let mut libraries = self.0.clone().into_os_string();
        libraries.extend(others.into_iter().flat_map(|others| [":".into(), others]));
        Command::new(program)
            .args(arguments)
            .env("LD_AUDIT", libraries)
            .env(JOURNAL_VARIABLE, std::path::absolute(journal)?)
            .spawn()
    }
}

fn written_in(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::Builder::new()
        .prefix("fatscope-recorder-")
        .tempfile_in(folder)?;
    io::Write::write_all(&mut file, LIBRARY)?;
    Ok(file)
}
