//! Finds the device code in a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{CodeFile, ReadError, open};
use crate::format::detect::{SNIFF_LENGTH, has_binary_extension, is_worth_opening};
use crate::{platform, store};

type Opener<'a> = dyn Fn(&Path) -> Result<CodeFile, ReadError> + Sync + 'a;

/// Opens the given files. For a folder, it opens every file below it that has compiled device code.
pub(crate) fn open_all(path: &Path, open_file: &Opener) -> Vec<Result<CodeFile, ReadError>> {
    match path.is_dir() {
        true => open_folder(path, open_file),
        false => vec![open_file(path)],
    }
}

/// Lists a folder's own CUDA sources, and the files with compiled code anywhere below it.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let top_level = walk(folder, 1).into_iter().flatten();
    let sources = top_level.filter(|path| {
        path.extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("cu"))
    });
    let compiled = open_folder(folder, &open)
        .into_iter()
        .map(|opened| opened.map_or_else(|f| f.path, |f| f.path));
    sources.chain(compiled).collect()
}

fn open_folder(folder: &Path, open: &Opener) -> Vec<Result<CodeFile, ReadError>> {
    walk(folder, usize::MAX)
        .into_par_iter()
        .filter_map(|found| match found {
            Ok(path) => may_contain_code(&path).then(|| open(&path)),
            Err(fault) => Some(Err(fault)),
        })
        .filter(|opened| match opened {
            Ok(file) => !file.entries.is_empty() || !file.read_errors.is_empty(),
            Err(fault) => !fault.is_ignorable(),
        })
        .collect()
}

/// Lists files in name order, with an error for each unreadable folder. A file with several links
/// is listed once, and links to folders are not followed.
pub(crate) fn walk(folder: &Path, depth: usize) -> Vec<Result<PathBuf, ReadError>> {
    let tree = WalkDir::new(folder).max_depth(depth).sort_by_file_name();
    let mut seen = HashSet::new();
    let new_file = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                return Some(Err(ReadError::new(&path, error.into_io_error()?.into())));
            }
        };
        match platform::state_of(&path) {
            Ok(file) => (path.is_file() && seen.insert(file.identity)).then_some(Ok(path)),
            Err(_) if path.is_symlink() && !has_binary_extension(&path) => None,
            Err(error) => Some(Err(ReadError::new(&path, error.into()))),
        }
    };
    tree.into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .filter_map(new_file)
        .collect()
}

/// Checks a file's first bytes. An unreadable file passes, so that opening it reports the error.
fn may_contain_code(path: &Path) -> bool {
    store::read_start(path, SNIFF_LENGTH).map_or(true, |start| is_worth_opening(&start, path))
}
