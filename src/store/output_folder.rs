//! A folder that is filled over time, as a recording is.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::save::{SaveError, create_parent_folder};

/// An output folder that was new or empty, so no write or removal in it can affect a user's file.
pub(crate) struct OutputFolder {
    pub path: PathBuf,
    existed: bool,
}

impl OutputFolder {
    pub fn create(path: &Path) -> Result<Self, SaveError> {
        let failed = SaveError::at(path);
        let existed = path.exists();
        fs::create_dir_all(path).map_err(failed)?;
        if fs::read_dir(path).map_err(failed)?.next().is_some() {
            let reason = "it is not empty, and nothing in it is ever replaced";
            return Err(failed(io::Error::other(reason)));
        }
        let path = path.to_owned();
        Ok(Self { path, existed })
    }

    pub fn create_file(&self, name: &str) -> Result<File, SaveError> {
        File::create_new(self.path.join(name)).map_err(SaveError::at(&self.path))
    }

    pub fn remove_file(&self, name: &str) {
        let _ = fs::remove_file(self.path.join(name));
    }

    /// Writes a file below this folder. The write is not atomic, so the caller must not refer to
    /// the file until it has returned.
    pub fn write(&self, path: &Path, bytes: &[u8]) -> Result<(), SaveError> {
        if fs::write(path, bytes).is_ok() {
            return Ok(());
        }
        create_parent_folder(path)?;
        fs::write(path, bytes)
            .inspect_err(|_| drop(fs::remove_file(path)))
            .map_err(SaveError::at(path))
    }

    /// Removes the files directly in the folder, and the folder too if it was new.
    pub fn discard(&self) {
        for file in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let _ = fs::remove_file(file.path());
        }
        if !self.existed {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
