//! Finds the device code in a folder.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::walk::walk;
use super::{CodeFile, ReadError, open};
use crate::format::FormatError;
use crate::format::detect::{
    DetectedFormat, PackedFormat, SNIFF_LENGTH, is_named_like_code, sniff,
};
use crate::store;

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
    let mut files: Vec<_> = sources.collect();
    for opened in open_folder(folder, &open) {
        match opened {
            Ok(file) => files.push(file.path),
            // A link would wait for such a file, as it does for one that is half written.
            Err(error) if error.is_unchecked_part() => {}
            Err(error) => files.push(error.path),
        }
    }
    files
}

fn open_folder(folder: &Path, open: &Opener) -> Vec<Result<CodeFile, ReadError>> {
    let opened = walk(folder, usize::MAX)
        .into_par_iter()
        .map(|found| match found {
            Ok(path) => open_found(&path, open),
            Err(error) => vec![Err(error)],
        });
    opened.flatten_iter().collect()
}

/// Returns the file if it has device code, or else the errors that keep us from knowing.
fn open_found(path: &Path, open: &Opener) -> Vec<Result<CodeFile, ReadError>> {
    let format = match store::read_start(path, SNIFF_LENGTH) {
        Ok(start) => sniff(&start, path),
        // Opening the file reports the error.
        Err(_) => Some(DetectedFormat::Unknown),
    };
    let opened = match format {
        None => return Vec::new(),
        Some(DetectedFormat::Packed(PackedFormat::Unopenable(what))) => {
            Err(ReadError::new(path, FormatError::Unopenable(what).into()))
        }
        Some(_) => open(path),
    };
    let is_incidental =
        matches!(format, Some(DetectedFormat::Packed(_))) && !is_named_like_code(path);
    let excuse = |error: ReadError| match is_incidental {
        true => error.into_unchecked_part(),
        false => error,
    };
    let mut file = match opened {
        Ok(file) => file,
        Err(error) if error.is_ignorable() => return Vec::new(),
        Err(error) => return vec![Err(excuse(error))],
    };
    file.read_errors = file.read_errors.into_iter().map(excuse).collect();
    if file.entries.is_empty() && file.damage().next().is_none() {
        return file.read_errors.into_iter().map(Err).collect();
    }
    vec![Ok(file)]
}
