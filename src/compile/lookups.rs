//! Tracks every path at which a compiler may have looked for a header.
//!
//! A compiler reports its search path and the files that it read, but not its failed lookups. So
//! each name that those files include is tried in every folder, regardless of search order and
//! `#if`. That finds more paths than the compiler tried, and never fewer.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use crate::platform::RealPath;
use crate::project::includes::{self, IncludeDirective};
use crate::store::{self, FileDependencies, FileStamp};
use crate::toolkit::CompilerSetup;

/// Matches what makes the code depend on the clock, or on a file that is not a header.
static UNTRACKED_INPUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"__(?:DATE|TIME|TIMESTAMP)__|#[ \t]*embed[ \t]|__has_embed[ \t]*\(")
        .expect("the pattern is valid")
});

pub(super) struct HeaderLookups {
    folders: Vec<PathBuf>,
    /// The real paths of the folders of the toolkit, the system and packages.
    installed_folders: Vec<PathBuf>,
    /// The folders of the files that take a header's name from a macro.
    macro_include_folders: BTreeSet<PathBuf>,
    /// The files that have been scanned, by the real path of their folder and their name.
    scanned: HashSet<PathBuf>,
    real_folders: HashMap<PathBuf, Option<PathBuf>>,
    pending: Vec<PathBuf>,
    read: Vec<PathBuf>,
    /// Each path that has been tried, with its stamp from when the compiler started.
    tried: HashMap<PathBuf, FileStamp>,
    watched: BTreeSet<PathBuf>,
    /// The stamps that were taken before the compiler started.
    early_stamps: Vec<FileStamp>,
    started: SystemTime,
    /// Whether a file of the user's or of a package takes a header's name from a macro.
    needs_report: bool,
    toolkit_folders: Vec<PathBuf>,
    follows_installed: bool,
    is_complete: bool,
}

impl HeaderLookups {
    pub fn new(
        setup: &CompilerSetup,
        source: &Path,
        early_stamps: Vec<FileStamp>,
        started: SystemTime,
    ) -> Self {
        let source = source.real_path().unwrap_or_default();
        let toolkit_folders = real_paths(&setup.system_folders);
        let mut installed_folders = real_paths(&setup.folders);
        installed_folders.retain(|folder| includes::is_installed(folder, &source));
        installed_folders.extend(toolkit_folders.iter().cloned());
        let description = setup.description.as_deref();
        Self {
            folders: [&setup.folders[..], &setup.system_folders].concat(),
            installed_folders,
            toolkit_folders,
            is_complete: description.is_some_and(|options| {
                !UNTRACKED_INPUT.is_match(options) && !options.contains("__has_include")
            }),
            early_stamps,
            started,
            macro_include_folders: BTreeSet::new(),
            scanned: HashSet::new(),
            real_folders: HashMap::new(),
            pending: Vec::new(),
            read: Vec::new(),
            tried: HashMap::new(),
            watched: BTreeSet::new(),
            needs_report: false,
            follows_installed: false,
        }
    }

    /// Adds the headers that `text` includes from `folder`, and follows those that are the user's.
    pub fn add_text(&mut self, folder: &Path, text: &str) {
        self.scan(folder, text);
        self.scan_pending();
    }

    /// Adds the files read by a compiler that ran in `directory`. If the compiler gave no list,
    /// every header that it could have read counts as read.
    pub fn add_report(&mut self, read: Option<&[PathBuf]>, directory: &Path) {
        let Some(read) = read else {
            self.follows_installed = true;
            let found = self.tried.keys().filter(|path| path.is_file());
            self.pending.extend(found.cloned());
            self.scan_pending();
            self.is_complete &= !self.needs_report;
            return;
        };
        for path in read {
            self.is_complete &= self.try_path(path);
        }
        self.pending.extend_from_slice(read);
        self.scan_pending();

        // A name given by a macro or `-include` is the path of a file that was read, relative to
        // one of the search folders. The compiler may have resolved that folder's symbolic links.
        let mut folders = self.folders.clone();
        folders.extend(std::mem::take(&mut self.macro_include_folders));
        folders.push(directory.to_owned());
        let prefixes = [self.folders.clone(), real_paths(&self.folders)].concat();
        let mut names = BTreeSet::new();
        for path in read {
            names.extend(prefixes.iter().filter_map(|at| path.strip_prefix(at).ok()));
        }
        for folder in &folders {
            for name in &names {
                self.try_name(folder, name);
            }
        }
    }

    /// Returns whether `path` belongs to the toolkit, the system or a package.
    pub fn is_installed(&mut self, path: &Path) -> bool {
        // A toolkit may be a tree of symbolic links whose targets are elsewhere.
        let is_inside = |real: Option<PathBuf>, folders: &[PathBuf]| {
            real.is_some_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
        };
        let folder = self.real_folder(path.parent().unwrap_or(path));
        is_inside(folder, &self.installed_folders)
            || is_inside(path.real_path().ok(), &self.installed_folders)
    }

    /// Returns the user's headers, and the paths at which a new file would change their includes.
    pub fn watched(&self) -> Vec<(PathBuf, FileStamp)> {
        let stamp = |path| self.tried.get(path).copied().unwrap_or(FileStamp::Missing);
        let paths = self.watched.iter().filter(|path| !path.is_dir());
        paths.map(|path| (path.clone(), stamp(path))).collect()
    }

    /// Returns the cache dependencies, or `None` if an input is untracked or has changed.
    pub fn dependencies(&self) -> Option<FileDependencies> {
        if !self.is_complete {
            return None;
        }
        let probed = self.tried.keys().chain(&self.folders).cloned().collect();
        let dependencies = FileDependencies::record(self.read.clone(), probed)?;
        // Folders are exempt, because a folder's stamp changes with every file in it.
        let mut tried = self.tried.iter();
        tried
            .all(|(path, stamp)| FileStamp::of(path) == *stamp || path.is_dir())
            .then_some(dependencies)
    }

    fn scan_pending(&mut self) {
        while let Some(path) = self.pending.pop() {
            let folder = path.parent().unwrap_or(&path);
            // Quoted includes resolve beside a symbolic link, so each link is scanned separately.
            let real_folder = self.real_folder(folder).unwrap_or_default();
            let name = path.file_name().unwrap_or_default();
            if self.scanned.insert(real_folder.join(name)) {
                if !self.is_installed(&path) {
                    self.watched.insert(path.clone());
                }
                self.scan(folder, &store::read_text(&path).unwrap_or_default());
                self.read.push(path);
            }
        }
    }

    fn scan(&mut self, folder: &Path, text: &str) {
        let real_folder = self.real_folder(folder).unwrap_or_default();
        let is_inside = |folders: &[PathBuf]| folders.iter().any(|at| real_folder.starts_with(at));
        let is_own = !is_inside(&self.installed_folders);
        // Thrust builds the names of its own headers with macros.
        let is_toolkit = is_inside(&self.toolkit_folders);
        let tested = includes::tested_names(text);
        self.is_complete &= tested.is_some() && !UNTRACKED_INPUT.is_match(text);
        for name in tested.unwrap_or_default() {
            for candidate in self.folders_for(Some(folder)) {
                if !self.try_name(&candidate, name.as_ref()) && is_own {
                    self.watched.insert(candidate.join(&name));
                }
            }
        }
        for directive in includes::directives(text).iter() {
            match directive {
                IncludeDirective::Angled(name) => self.follow(name, None, is_own),
                IncludeDirective::Quoted(name) | IncludeDirective::Next(name) => {
                    self.follow(name, Some(folder), is_own);
                }
                IncludeDirective::Computed => {
                    self.needs_report |= !is_toolkit;
                    self.macro_include_folders.insert(folder.to_owned());
                }
            }
        }
    }

    fn follow(&mut self, name: &str, beside: Option<&Path>, is_watched: bool) {
        for folder in self.folders_for(beside) {
            let path = folder.join(name);
            if self.try_name(&folder, name.as_ref()) {
                if self.follows_installed || (is_watched && !self.is_installed(&path)) {
                    self.pending.push(path);
                }
            } else if is_watched && !self.is_installed(&folder.join("*")) {
                self.watched.insert(path);
            }
        }
    }

    fn folders_for(&self, beside: Option<&Path>) -> Vec<PathBuf> {
        let beside = beside.map(Path::to_owned);
        beside.into_iter().chain(self.folders.clone()).collect()
    }

    /// Returns whether `folder` has a file of this name. If a folder on the way is missing, only
    /// that folder is recorded.
    fn try_name(&mut self, folder: &Path, name: &Path) -> bool {
        let mut path = folder.to_owned();
        let mut parts = name.components().peekable();
        while let Some(part) = parts.next() {
            path.push(part);
            if parts.peek().is_some() && self.real_folder(&path).is_none() {
                break;
            }
        }
        self.try_path(&path)
    }

    /// Returns whether there is a file at `path`.
    fn try_path(&mut self, path: &Path) -> bool {
        let stamp = self.tried.entry(path.to_owned()).or_insert_with(|| {
            // The file that has just been saved is too new to tell by its times, under any spelling.
            match FileStamp::as_of(path, self.started) {
                FileStamp::Missing if path.exists() => {
                    let now = FileStamp::of(path);
                    let early = self.early_stamps.iter().find(|&&early| early == now);
                    early.copied().unwrap_or(FileStamp::Missing)
                }
                stamp => stamp,
            }
        });
        *stamp != FileStamp::Missing && path.is_file()
    }

    fn real_folder(&mut self, folder: &Path) -> Option<PathBuf> {
        let known = self.real_folders.entry(folder.to_owned());
        let real = known.or_insert_with(|| Path::new(".").join(folder).real_path().ok());
        real.clone()
    }
}

fn real_paths(folders: &[PathBuf]) -> Vec<PathBuf> {
    let real = folders.iter().filter_map(|folder| folder.real_path().ok());
    real.collect()
}
