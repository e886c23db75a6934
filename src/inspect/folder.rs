//! Finding the device code in a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{CodeFile, Fault, open};
use crate::format::Region;
use crate::format::detect::{Content, detect};
use crate::platform;

type Opener<'a> = dyn Fn(&Path) -> Result<CodeFile, Fault> + Sync + 'a;

/// Opens files, and for a folder every file below it that has compiled device code.
pub(crate) fn open_all(paths: &[PathBuf], open_file: &Opener) -> Vec<Result<CodeFile, Fault>> {
    let open_path = |path: &PathBuf| {
        if path.is_dir() {
            open_folder(path, open_file)
        } else {
            vec![open_file(path)]
        }
    };
    paths.par_iter().flat_map_iter(open_path).collect()
}

/// What there is to look at in a folder: its CUDA sources, and the compiled code below it.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let is_source = |path: &PathBuf| {
        path.extension()
            .is_some_and(|e| e.eq_ignore_ascii_case("cu"))
    };
    let sources = walk(folder, 1).into_iter().filter(is_source);
    let compiled = open_folder(folder, &open)
        .into_iter()
        .map(|opened| opened.map_or_else(|f| f.path, |f| f.path));
    sources.chain(compiled).collect()
}

fn open_folder(folder: &Path, open: &Opener) -> Vec<Result<CodeFile, Fault>> {
    let candidates = walk(folder, usize::MAX)
        .into_par_iter()
        .filter(|path| may_hold_code(path));
    let is_host_only = |file: &CodeFile| file.entries.is_empty() && file.faults.is_empty();
    candidates
        .map(|path| open(&path))
        .filter(|opened| {
            !opened
                .as_ref()
                .map_or_else(Fault::is_foreign_file, is_host_only)
        })
        .collect()
}

/// In name order. A library counts once, however many links lead to it.
fn walk(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let tree = WalkDir::new(folder)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter();
    let mut seen = HashSet::new();
    let is_new_file = |path: &PathBuf| {
        path.is_file() && platform::state_of(path).is_ok_and(|file| seen.insert(file.identity))
    };
    let entries = tree
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(is_new_file)
        .collect()
}

fn may_hold_code(path: &Path) -> bool {
    let start = Region::open(path).ok();
    let start =
        start.and_then(|region| region.slice(0, region.len().min(8 << 10), "its start").ok());
    let is_wheel = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("whl"));
    let content = start.and_then(|start| detect(&start).ok());
    content.is_some_and(|content| {
        content.may_be_compiled_code() || (content == Content::Zip && is_wheel)
    })
}
