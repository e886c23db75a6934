//! Gathers the facts of a failed load: the other copies of its libraries, and what lies nearby.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use goblin::elf::sym::STT_FUNC;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::facts::{LoadFacts, LoadMoment};
use super::file::{LoadableFile, is_stub};
use super::file_cache::{LoadableFiles, tidy_path};
use super::process::{LoadOutcome, ProcessModel};
use super::search::is_system_library;
use crate::format::host::HostElf;
use crate::model::name::is_mangled;

/// These keep a search short if it starts in a home folder or in `/`.
const MAX_DEPTH: usize = 5;
const MAX_ENTRIES: usize = 20_000;
const MAX_PACKAGE_ENTRIES: usize = 500_000;
const MAX_NEARBY_TABLES: usize = 200;

/// The system's libraries that a faulty link most often leaves out.
const USUAL_LIBRARIES: [&str; 2] = ["libstdc++.so.6", "libcuda.so.1"];

/// `nearby` is called only if something is missing.
pub(super) fn gather_facts(
    model: &ProcessModel,
    outcome: LoadOutcome,
    root: &Path,
    moment: LoadMoment,
    nearby: impl FnOnce() -> Vec<Arc<LoadableFile>>,
) -> LoadFacts {
    let stubs = (0..model.loaded.len()).filter(|&index| is_stub(&model.loaded[index].path));
    let mut facts = LoadFacts {
        root: tidy_path(root),
        moment,
        loaded: model.loaded.clone(),
        missing: outcome.missing,
        unresolved: outcome.unresolved,
        stubs: stubs.collect(),
        ..LoadFacts::default()
    };
    // An unknown file may define any name, but no version of a known library.
    if !facts.missing.is_empty() || !model.unread.is_empty() {
        facts.unresolved.retain(|name| name.version.is_some());
    }
    if !facts.unresolved.is_empty() || !facts.stubs.is_empty() {
        add_shadowed_copies(model, &mut facts);
    }
    if !facts.unresolved.is_empty() || !facts.missing.is_empty() {
        facts.neighbours = nearby();
        for name in USUAL_LIBRARIES {
            let mut paths = model.candidates(name, None).into_iter();
            facts
                .neighbours
                .extend(paths.find_map(|(path, _)| model.files.open(&path).ok()));
        }
        facts
            .neighbours
            .retain(|file| model.index_of_file(file).is_none());
        add_hidden_definitions(&mut facts);
    }
    facts
}

fn add_shadowed_copies(model: &ProcessModel, facts: &mut LoadFacts) {
    let mut searches = BTreeSet::new();
    for (index, library) in model.loaded.iter().enumerate() {
        searches.extend(
            library
                .file
                .dynamic
                .needed
                .iter()
                .map(|it| (index, it.clone())),
        );
    }
    searches.extend(
        facts
            .stubs
            .iter()
            .map(|&it| (0, model.loaded[it].file.library_name())),
    );
    for (requester, name) in searches {
        for (path, reason) in model.candidates(&name, Some(requester)) {
            if let Ok(file) = model.files.open(&path)
                && model.index_of_file(&file).is_none()
                && !facts.shadowed.iter().any(|it| Arc::ptr_eq(&it.1, &file))
                && !is_stub(&path)
            {
                facts.shadowed.push((tidy_path(&path), file, reason));
            }
        }
    }
}

/// Searches the full symbol tables of the files in which the loader looked, and then of those nearby.
fn add_hidden_definitions(facts: &mut LoadFacts) {
    let names: HashSet<&str> = facts
        .unresolved
        .iter()
        .map(|it| it.symbol.as_str())
        .collect();
    let referrers: BTreeSet<usize> = facts.unresolved.iter().map(|it| it.referrer).collect();
    let mut searched: Vec<usize> = referrers
        .iter()
        .flat_map(|&it| facts.closure_of(it))
        .collect();
    searched.extend((0..facts.loaded.len()).filter(|&it| facts.loaded[it].is_global));
    let mut files = Vec::from_iter(searched.iter().map(|&it| &facts.loaded[it].file));
    // With `--as-needed`, a file does not even list a library that hides all that it needs.
    if facts.moment != LoadMoment::UnknownHost {
        let loaded = facts.loaded.iter().map(|it| &it.file);
        let own = loaded.chain(&facts.neighbours).filter(|file| {
            !is_system_library(&file.path) && package_folder_of(&file.path).is_none()
        });
        files.extend(own.take(MAX_NEARBY_TABLES));
    }
    let mut seen = HashSet::new();
    files.retain(|file| !names.is_empty() && seen.insert(Arc::as_ptr(file)));
    for file in files {
        let table = file
            .region()
            .and_then(|it| HostElf::parse(&it)?.full_symbols());
        for symbol in table.unwrap_or_default().iter() {
            if symbol.is_defined()
                && !symbol.name.is_empty()
                && names.contains(symbol.name)
                && file.definition(symbol.name, None).is_none()
            {
                facts
                    .hidden
                    .entry(symbol.name.to_owned())
                    .or_insert_with(|| Arc::clone(file));
                if symbol.kind == STT_FUNC
                    && is_mangled(symbol.name)
                    && file.may_register(symbol.name)
                {
                    facts.hidden_kernels.insert(symbol.name.to_owned());
                }
            }
        }
    }
}

/// Returns the folder of Python packages that a path is in.
pub(super) fn package_folder_of(path: &Path) -> Option<&Path> {
    let mut folders = path.ancestors();
    folders.find(|it| it.ends_with("site-packages") || it.ends_with("dist-packages"))
}

/// Returns the folders of a process's own files, in which its other libraries are likely to be.
pub(super) fn folders_of(model: &ProcessModel) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for library in model.loaded.iter().rev() {
        let folder = package_folder_of(&library.path).or(library.path.parent());
        if !is_system_library(&library.path) && !library.path.starts_with("/lib64") {
            folders.extend(folder.map(Path::to_owned));
        }
    }
    folders
}

/// Reads the shared libraries in and below these folders. A path may also name one file.
pub(super) fn libraries_in(files: &LoadableFiles, folders: &[PathBuf]) -> Vec<Arc<LoadableFile>> {
    let mut walked = HashSet::new();
    let mut paths = Vec::new();
    for folder in folders.iter().filter(|folder| walked.insert(*folder)) {
        let (depth, count) = match package_folder_of(folder) {
            Some(_) => (usize::MAX, MAX_PACKAGE_ENTRIES),
            None => (MAX_DEPTH, MAX_ENTRIES),
        };
        let tree = WalkDir::new(folder)
            .max_depth(depth)
            .sort_by_file_name()
            .into_iter();
        let tree =
            tree.filter_entry(|it| it.file_name() != ".git" && it.file_name() != "__pycache__");
        for entry in tree.take(count).flatten() {
            let name = entry.file_name().to_string_lossy();
            if (name.ends_with(".so") || name.contains(".so.")) && !is_system_library(entry.path())
            {
                paths.push(entry.into_path());
            }
        }
    }
    let opened = paths.par_iter().filter_map(|path| files.open(path).ok());
    let mut libraries: Vec<_> = opened.collect();
    let mut seen = HashSet::new();
    libraries.retain(|file| seen.insert(Arc::as_ptr(file)));
    libraries
}
