//! Starts the user's program with the recording library loaded through `LD_AUDIT`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::platform;

/// `build.rs` compiles this library. It is empty on systems that cannot record.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
const JOURNAL_VARIABLE: &str = "FATSCOPE_JOURNAL";

#[derive(Debug, thiserror::Error)]
pub(crate) enum RecorderError {
    #[error("capturing or recording a command works only on Linux, because it relies on LD_AUDIT")]
    Unsupported,
    #[error(
        "this shell is being recorded already, and a second recording would duplicate every link"
    )]
    Nested,
    #[error(
        "the recording library needs a cache or temporary folder that allows execution \
         and has no colon in its path"
    )]
    NoUsableFolder,
}

pub(crate) struct RecorderLibrary(PathBuf);

impl RecorderLibrary {
    pub fn check_support() -> Result<(), RecorderError> {
        match LIBRARY.is_empty() {
            true => Err(RecorderError::Unsupported),
            false => Ok(()),
        }
    }

    pub fn refuse_nesting() -> Result<(), RecorderError> {
        match env::var_os(JOURNAL_VARIABLE).is_some_and(|journal| Path::new(&journal).exists()) {
            true => Err(RecorderError::Nested),
            false => Ok(()),
        }
    }

    /// Writes the library to disk and leaves it there, for processes that outlive fatscope.
    pub fn install() -> Result<Self, RecorderError> {
        Self::check_support()?;
        let library = install_in_cache().or_else(install_in_temporary_folder);
        library.map(Self).ok_or(RecorderError::NoUsableFolder)
    }

    /// Prepares to run the program with fatscope's environment, terminal and process group.
    pub fn command(
        &self,
        program: &OsString,
        arguments: &[OsString],
        journal: &Path,
    ) -> io::Result<Command> {
        let mut libraries = self.0.clone().into_os_string();
        // The library of an outer fatscope would write every record a second time.
        for other in env::split_paths(&env::var_os("LD_AUDIT").unwrap_or_default()) {
            let name = other.file_name().unwrap_or_default().to_string_lossy();
            let is_ours = ["recorder-", "fatscope-recorder-"].map(|start| name.starts_with(start));
            if !name.is_empty() && !is_ours.contains(&true) {
                libraries.extend([":".into(), other.into_os_string()]);
            }
        }
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env("LD_AUDIT", libraries)
            .env(JOURNAL_VARIABLE, std::path::absolute(journal)?);
        Ok(command)
    }
}

fn install_in_cache() -> Option<PathBuf> {
    let folder = platform::cache_folder().filter(|folder| is_suitable(folder))?;
    let hash = blake3::hash(LIBRARY).to_hex();
    let path = folder.join(format!("recorder-{}.so", &hash[..16]));
    if !fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        write_library(&folder)?.persist(&path).ok()?;
    }
    Some(path)
}

fn install_in_temporary_folder() -> Option<PathBuf> {
    let folder = Some(env::temp_dir()).filter(|folder| is_suitable(folder))?;
    write_library(&folder)?.into_temp_path().keep().ok()
}

fn is_suitable(folder: &Path) -> bool {
    folder.is_absolute()
        && !folder.to_string_lossy().contains([':', '$'])
        && fs::create_dir_all(folder).is_ok()
        && platform::allows_execution(folder)
}

fn write_library(folder: &Path) -> Option<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::with_prefix_in("fatscope-recorder-", folder).ok()?;
    io::Write::write_all(&mut file, LIBRARY).ok()?;
    Some(file)
}
