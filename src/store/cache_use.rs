//! Measures and clears the cache.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use walkdir::WalkDir;

use super::cache::CACHE_LIMIT;
use super::save::SaveError;
use crate::platform;

/// Lists the entries of all format versions. It skips the recording library, which may be in use.
fn entries() -> impl Iterator<Item = (PathBuf, u64)> {
    let walks = platform::cache_folder().into_iter().flat_map(|folder| {
        WalkDir::new(folder).into_iter().filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            let format_version = name.strip_prefix('v').map(str::parse::<u32>);
            entry.depth() != 1 || matches!(format_version, Some(Ok(_)))
        })
    });
    let files = walks.flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some((file.path().to_owned(), file.metadata().ok()?.len())))
}

#[derive(Serialize)]
pub(crate) struct CacheUsage {
    pub path: Option<String>,
    pub entries: usize,
    pub size: u64,
    pub limit: u64,
}

impl CacheUsage {
    pub fn measure() -> Self {
        let sizes: Vec<u64> = entries().map(|(_, size)| size).collect();
        Self {
            path: platform::cache_folder().map(|folder| folder.display().to_string()),
            entries: sizes.len(),
            size: sizes.iter().sum(),
            limit: CACHE_LIMIT,
        }
    }
}

/// Removes as many entries as it can. Fails with the first one that could not be removed.
pub(crate) fn clear_cache() -> Result<(), SaveError> {
    let failures = entries().filter_map(|(path, _)| {
        let source = fs::remove_file(&path)
            .err()
            .filter(|error| error.kind() != std::io::ErrorKind::NotFound)?;
        Some(SaveError::Io { path, source })
    });
    failures.reduce(|first, _| first).map_or(Ok(()), Err)
}
