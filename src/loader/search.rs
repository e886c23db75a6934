//! The places where the loader looks for a library, in its order.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use super::file::LoadableFile;
use super::file_cache::LoadableFiles;

/// What a process's folder and variables tell the loader.
#[derive(Clone, Default)]
pub(super) struct LoaderSettings {
    pub directory: PathBuf,
    pub library_path: String,
    pub preload: String,
    pub binds_now: bool,
}

/// Why the loader looks at a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SearchReason {
    /// The program, or a library whose name has a slash.
    Named,
    Preload,
    /// The path is that of the file that has the entry.
    Rpath(PathBuf),
    LibraryPath,
    Runpath(PathBuf),
    Cache,
    SystemFolder,
    /// The real loader took this file from a place that the model does not search.
    Observed,
    /// No search finds the file, but its package may load it first.
    Assumed,
}

/// A file that takes part in a search, with the folder that `$ORIGIN` stands for in it.
pub(super) struct SearchingFile<'a> {
    pub file: &'a LoadableFile,
    pub path: &'a Path,
}

impl SearchReason {
    /// Returns true if the file that asked for a library chose the copy, and not the environment.
    pub fn is_own_choice(&self) -> bool {
        !matches!(self, Self::LibraryPath | Self::Preload)
    }
}

impl LoaderSettings {
    pub fn new(directory: &Path, variable: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            directory: directory.to_owned(),
            library_path: variable("LD_LIBRARY_PATH").unwrap_or_default(),
            preload: variable("LD_PRELOAD").unwrap_or_default(),
            binds_now: variable("LD_BIND_NOW").is_some_and(|value| !value.is_empty()),
        }
    }

    /// `chain` is the file that asks, the one that loaded it, and so on, with the program last.
    pub fn candidates(
        &self,
        files: &LoadableFiles,
        name: &str,
        chain: &[SearchingFile],
    ) -> Vec<(PathBuf, SearchReason)> {
        let requester = chain.first();
        if name.contains('/') {
            let paths = self.expand(name, requester).into_iter();
            return paths.map(|path| (path, SearchReason::Named)).collect();
        }
        let mut found = Vec::new();
        let mut add = |list: &str, owner: Option<&SearchingFile>, reason: SearchReason| {
            for entry in list.split(':').filter(|_| !list.is_empty()) {
                let folders = self.expand(entry, owner).into_iter();
                found.extend(folders.map(|folder| (folder.join(name), reason.clone())));
            }
        };
        let runpath = requester.and_then(|it| it.file.dynamic.runpath.as_ref());
        for owner in chain.iter().filter(|_| runpath.is_none()) {
            if let (Some(rpath), None) = (&owner.file.dynamic.rpath, &owner.file.dynamic.runpath) {
                add(rpath, Some(owner), SearchReason::Rpath(owner.path.into()));
            }
        }
        let library_path = self.library_path.replace(';', ":");
        add(&library_path, chain.last(), SearchReason::LibraryPath);
        if let Some((runpath, owner)) = runpath.zip(requester) {
            add(runpath, requester, SearchReason::Runpath(owner.path.into()));
        }
        let skips_system = requester.is_some_and(|it| it.file.dynamic.skips_default_folders);
        for path in files.cached_paths(name) {
            if !(skips_system && is_system_library(path)) {
                found.push((path.clone(), SearchReason::Cache));
            }
        }
        for folder in system_folders().iter().filter(|_| !skips_system) {
            found.push((folder.join(name), SearchReason::SystemFolder));
        }
        found
    }

    /// Replaces the loader's variables. `$LIB` differs between distributions, so it gives several.
    fn expand(&self, entry: &str, owner: Option<&SearchingFile>) -> Vec<PathBuf> {
        let replace = |text: &str, name: &str, value: &str| {
            let braced = text.replace(&format!("${{{name}}}"), value);
            braced.replace(&format!("${name}"), value)
        };
        if !entry.contains('$') {
            return vec![self.directory.join(entry)];
        }
        let origin = owner
            .and_then(|it| it.path.parent())
            .unwrap_or(&self.directory);
        let entry = replace(entry, "PLATFORM", ARCH);
        let libs = [&format!("lib/{ARCH}-linux-gnu"), "lib64", "lib"];
        let entries = libs.map(|lib| replace(&entry, "LIB", lib));
        let entries = entries.map(|it| replace(&it, "ORIGIN", &origin.to_string_lossy()));
        let mut paths = Vec::from(entries.map(|it| self.directory.join(it)));
        paths.dedup();
        paths
    }
}

fn system_folders() -> &'static [PathBuf] {
    static FOLDERS: std::sync::OnceLock<Vec<PathBuf>> = std::sync::OnceLock::new();
    FOLDERS.get_or_init(|| {
        let debian = format!("lib/{ARCH}-linux-gnu");
        let own = match Path::new("/usr").join(&debian).is_dir() {
            true => &debian,
            false => "lib64",
        };
        let folders = [own, "lib"].map(|lib| ["/", "/usr"].map(|root| Path::new(root).join(lib)));
        folders.concat()
    })
}

/// Returns true for a file that lies directly in one of the loader's own folders.
pub(super) fn is_system_library(path: &Path) -> bool {
    let mut folders = system_folders().iter();
    folders.any(|folder| path.parent() == Some(folder))
}
