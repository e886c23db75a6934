//! The only code that writes the user's files. It never leaves half a file or replaces an input.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::inputs::is_input;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::platform::{self, RealPath};

#[derive(Debug, thiserror::Error)]
pub(crate) enum SaveError {
    #[error("cannot write {}: it is one of the inputs", .0.display())]
    IsInput(PathBuf),
    #[error("cannot write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl SaveError {
    /// Returns a function for `map_err` that attaches `path` to an I/O error.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    pub fn to_diagnostic(&self) -> Diagnostic {
        Diagnostic::error(DiagnosticCode::CannotWrite, self.to_string()).help("choose another path")
    }
}

/// Fails if `path` is an input. Every write checks this, so call it only to fail before a long job.
pub(crate) fn check_output(path: &Path) -> Result<(), SaveError> {
    if is_input(path) {
        return Err(SaveError::IsInput(path.to_owned()));
    }
    Ok(())
}

/// Replaces the file at `path`, or the one that it links to, in one step.
pub(crate) fn save(path: &Path, bytes: &[u8]) -> Result<(), SaveError> {
    check_output(path)?;
    replace(path, bytes).map_err(SaveError::at(path))
}

/// Replaces a text file with an edited version of itself. The file may be an input, so `edit` must
/// fail on text that is not in its own format. A missing file counts as empty.
pub(crate) fn update(
    path: &Path,
    edit: impl FnOnce(&str) -> io::Result<String>,
) -> Result<(), SaveError> {
    let mut old = String::new();
    if path.is_file() {
        old = text::decode(&fs::read(path).map_err(SaveError::at(path))?);
    }
    // An empty file is valid in every format, so `edit` cannot detect that it is another input.
    if old.trim().is_empty() {
        check_output(path)?;
    }
    edit(&old)
        .and_then(|new| replace(path, new.as_bytes()))
        .map_err(SaveError::at(path))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if platform::is_device(path) {
        return File::options().write(true).open(path)?.write_all(bytes);
    }
    platform::replace_file(&path.real_path().unwrap_or_else(|_| path.to_owned()), bytes)
}

pub(crate) fn create_parent_folder(path: &Path) -> Result<(), SaveError> {
    fs::create_dir_all(path.with_file_name("")).map_err(SaveError::at(path))
}

/// Writes one of many files in a folder, which is created if needed. Unlike [`save`], it replaces a
/// symbolic link instead of following it out of the folder, and does not wait for the disk.
pub(crate) fn save_in_folder(path: &Path, bytes: &[u8]) -> Result<(), SaveError> {
    check_output(path)?;
    create_parent_folder(path)?;
    platform::retry_while_locked(|| {
        let mut file = platform::temporary_file_in(&path.with_file_name("."))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    })
    .map_err(SaveError::at(path))
}

/// Makes a new folder, which appears only once `fill` has filled it.
pub(crate) fn save_folder(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<(), SaveError>,
) -> Result<(), SaveError> {
    let failed = SaveError::at(path);
    if path.symlink_metadata().is_ok() {
        return Err(failed(io::Error::other("it already exists")));
    }
    let absolute = std::path::absolute(path).map_err(failed)?;
    let scratch = tempfile::tempdir_in(absolute.with_file_name("")).map_err(failed)?;
    let folder = scratch.path().join("folder");
    fs::create_dir(&folder).map_err(failed)?;
    fill(&folder)?;
    platform::retry_while_locked(|| fs::rename(&folder, path)).map_err(failed)
}
