//! Writing results without ever leaving half a file, or harming an input.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::model::{Code, Diagnostic};
use crate::platform;
use crate::platform::FileState;
use crate::platform::RealPath;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SaveError {
    #[error("cannot write {}: it is one of the inputs", .0.display())]
    IsInput(PathBuf),
    #[error("cannot write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl SaveError {
    pub fn to_diagnostic(&self) -> Diagnostic {
        Diagnostic::error(Code::CannotWrite, self.to_string()).help("choose another path")
    }
}

/// Fails if `path` is one of `inputs` under any name, or the file on standard input.
pub(crate) fn check_not_input<'a>(
    path: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), SaveError> {
    let identity = |file: io::Result<FileState>| Some(file.ok()?.identity);
    let target = identity(platform::state_of(path));
    let is_target = |input: &Path| identity(platform::state_of(input)) == target;
    // A terminal is both, and takes no harm.
    let is_piped_in = path.is_file() && identity(platform::state_of_standard_input()) == target;
    if target.is_some() && (is_piped_in || inputs.into_iter().any(is_target)) {
        return Err(SaveError::IsInput(path.to_owned()));
    }
    Ok(())
}

/// Replaces the file at `path`, or the one that it links to, in one step.
pub(crate) fn save(path: &Path, bytes: &[u8]) -> Result<(), SaveError> {
    let write = || {
        if platform::is_device(path) {
            return fs::File::options().write(true).open(path)?.write_all(bytes);
        }
        platform::replace_file(&path.real_path().unwrap_or_else(|_| path.to_owned()), bytes)
    };
    write().map_err(|source| SaveError::Io {
        path: path.to_owned(),
        source,
    })
}

/// Makes a new folder, which appears only once `fill` has filled it.
pub(crate) fn save_folder(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<(), SaveError>,
) -> Result<(), SaveError> {
    let failed = |source| SaveError::Io {
        path: path.to_owned(),
        source,
    };
    if path.symlink_metadata().is_ok() {
        return Err(failed(io::Error::new(
            io::ErrorKind::AlreadyExists,
            "it exists already",
        )));
    }
    let beside = std::path::absolute(path)
        .map_err(failed)?
        .with_file_name("");
    let scratch = tempfile::tempdir_in(beside).map_err(failed)?;
    let folder = scratch.path().join("folder");
    fs::create_dir(&folder).map_err(failed)?;
    fill(&folder)?;
    platform::patiently(|| fs::rename(&folder, path)).map_err(failed)
}
