//! Loads files and binds their symbols as glibc does, at startup and in `dlopen`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::facts::{LoadedLibrary, MissingLibrary, UnresolvedName, breadth_first};
use super::file::{LoadableFile, UnusableFile};
use super::file_cache::{LoadableFiles, tidy_path};
use super::search::{LoaderSettings, SearchReason, SearchingFile};
use crate::format::dynamic_relocations::BindingKind;
use crate::format::host_symbols::ElfSymbol;
use crate::platform::RealPath;

pub(super) const RTLD_NOW: u32 = 2;
pub(super) const RTLD_NOLOAD: u32 = 4;
const RTLD_DEEPBIND: u32 = 8;
pub(super) const RTLD_GLOBAL: u32 = 0x100;

#[derive(Clone)]
pub(super) struct ProcessModel<'a> {
    pub files: &'a LoadableFiles,
    settings: &'a LoaderSettings,
    pub loaded: Vec<LoadedLibrary>,
    /// Every name, soname and path under which a file is loaded.
    names: HashMap<String, usize>,
    global_scope: Vec<usize>,
    /// For each loaded file, the groups that `dlopen` has made it a part of.
    local_scopes: Vec<LocalScope>,
    /// The files that the real loader opened, which overrule the model's search.
    pub observed: &'a [PathBuf],
    /// The libraries that a package may load by their paths before anything needs them.
    pub preloadable: &'a [Arc<LoadableFile>],
    /// Whether those count as loaded before the system's own copies can be found.
    pub prefers_preloadable: bool,
    /// The files that the loader may have loaded and the model cannot read, with the reasons.
    pub unread: Vec<(PathBuf, String)>,
}

#[derive(Clone, Default)]
struct LocalScope {
    members: Vec<usize>,
    comes_first: bool,
}

/// What went wrong in a startup or a `dlopen`.
#[derive(Clone, Default)]
pub(super) struct LoadOutcome {
    /// The index of the first file that this load added.
    pub first_new: usize,
    pub missing: Vec<MissingLibrary>,
    pub unresolved: Vec<UnresolvedName>,
}

impl LoadOutcome {
    pub fn has_failed(&self) -> bool {
        !self.missing.is_empty() || self.unresolved.iter().any(|name| !name.is_lazy)
    }
}

impl<'a> ProcessModel<'a> {
    pub fn new(files: &'a LoadableFiles, settings: &'a LoaderSettings) -> Self {
        Self {
            files,
            settings,
            loaded: Vec::new(),
            names: HashMap::new(),
            global_scope: Vec::new(),
            local_scopes: Vec::new(),
            observed: &[],
            preloadable: &[],
            prefers_preloadable: false,
            unread: Vec::new(),
        }
    }

    pub fn start(&mut self, path: &Path, program: Arc<LoadableFile>) -> LoadOutcome {
        let mut outcome = LoadOutcome::default();
        let interpreter = program.interpreter.clone();
        // A program's `$ORIGIN` is the folder of the file itself, not that of a link to it.
        let path = path.real_path().unwrap_or_else(|_| path.to_owned());
        let mut roots = vec![self.add(path, program, SearchReason::Named, None)];
        if let Some(interpreter) = interpreter {
            self.load(
                &interpreter.to_string_lossy(),
                Some(0),
                Some(0),
                &mut outcome,
            );
        }
        let preloads = self.settings.preload.split([' ', ':']);
        for name in preloads.filter(|name| !name.is_empty()) {
            // The loader only warns about a preload that it cannot find.
            if let Some(index) = self.load(name, Some(0), None, &mut LoadOutcome::default()) {
                self.loaded[index].reason = SearchReason::Preload;
                roots.push(index);
            }
        }
        self.load_dependencies(&mut outcome);
        self.make_global(&breadth_first(&self.loaded, roots));
        outcome.unresolved = self.unresolved_from(0, false);
        outcome
    }

    /// A load that fails stays in the model, so a caller that wants to go on keeps a clone.
    pub fn open(&mut self, name: &str, flags: u32, caller: Option<usize>) -> LoadOutcome {
        let mut outcome = LoadOutcome {
            first_new: self.loaded.len(),
            ..LoadOutcome::default()
        };
        let Some(root) = self.load(name, caller, None, &mut outcome) else {
            return outcome;
        };
        self.load_dependencies(&mut outcome);
        let group = breadth_first(&self.loaded, vec![root]);
        for &member in &group {
            let scope = &mut self.local_scopes[member];
            if member >= outcome.first_new {
                scope.comes_first = flags & RTLD_DEEPBIND != 0;
            }
            let new: Vec<_> = group
                .iter()
                .filter(|it| !scope.members.contains(it))
                .collect();
            scope.members.extend(new);
        }
        outcome.unresolved = self.unresolved_from(outcome.first_new, flags & RTLD_NOW != 0);
        if flags & RTLD_GLOBAL != 0 && !outcome.has_failed() {
            self.make_global(&group);
        }
        outcome
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.names.get(name).copied().or_else(|| {
            let path = self.settings.directory.join(name);
            self.index_of_file(&self.files.open(&path).ok().filter(|_| name.contains('/'))?)
        })
    }

    pub fn index_of_file(&self, file: &Arc<LoadableFile>) -> Option<usize> {
        self.loaded
            .iter()
            .position(|it| Arc::ptr_eq(&it.file, file))
    }

    /// Returns the loaded file whose definition a reference binds to.
    pub fn provider(
        &self,
        referrer: usize,
        symbol: &ElfSymbol,
        kind: BindingKind,
    ) -> Option<usize> {
        let local = &self.local_scopes[referrer];
        let own = self.loaded[referrer]
            .file
            .dynamic
            .is_symbolic
            .then_some(&referrer);
        let early = local.members.iter().filter(|_| local.comes_first);
        let scope = own
            .into_iter()
            .chain(early)
            .chain(&self.global_scope)
            .chain(&local.members);
        let version = symbol.version.map(|version| version.name.as_str());
        scope
            .copied()
            .filter(|&index| kind != BindingKind::Copy || index != referrer)
            .find(|&index| {
                self.loaded[index]
                    .file
                    .definition(symbol.name, version)
                    .is_some()
            })
    }

    /// Returns the names that cannot be bound now, in the loaded files from `first` on.
    pub fn unresolved_from(&self, first: usize, binds_now: bool) -> Vec<UnresolvedName> {
        let mut unresolved = Vec::new();
        for referrer in first..self.loaded.len() {
            let file = &self.loaded[referrer].file;
            let binds_now = binds_now || file.dynamic.binds_now || self.settings.binds_now;
            let lacking = self.missing_versions(referrer);
            let first_own = unresolved.len();
            for &(index, kind) in &file.references {
                let symbol = file.symbols.get(index as usize);
                if symbol.is_local() || (symbol.is_defined() && kind != BindingKind::Copy) {
                    continue;
                }
                let version = symbol.version.and_then(|version| {
                    Some((
                        version.name.clone(),
                        *self.names.get(version.library.as_ref()?)?,
                    ))
                });
                let lacks_version = version.as_ref().is_some_and(|it| lacking.contains(it));
                if lacks_version
                    || !(symbol.is_weak() || self.provider(referrer, &symbol, kind).is_some())
                {
                    unresolved.push(UnresolvedName {
                        referrer,
                        symbol: symbol.name.to_owned(),
                        version,
                        lacks_version,
                        is_lazy: kind == BindingKind::Lazy && !binds_now && !lacks_version,
                    });
                }
            }
            for version in lacking.into_iter().map(Some) {
                if !unresolved[first_own..]
                    .iter()
                    .any(|it| it.version == version)
                {
                    unresolved.push(UnresolvedName {
                        referrer,
                        symbol: String::new(),
                        version,
                        lacks_version: true,
                        is_lazy: false,
                    });
                }
            }
        }
        unresolved
    }

    /// Returns the paths that the loader tries when this file asks for a library.
    pub fn candidates(&self, name: &str, requester: Option<usize>) -> Vec<(PathBuf, SearchReason)> {
        let chain = std::iter::successors(requester, |&index| self.loaded[index].needed_by);
        let mut chain: Vec<usize> = chain.collect();
        let has_program = self.loaded.first().is_some_and(|it| it.file.is_program);
        if has_program && chain.last() != Some(&0) {
            chain.push(0);
        }
        let chain = chain.into_iter().map(|index| SearchingFile {
            file: &self.loaded[index].file,
            path: &self.loaded[index].path,
        });
        self.settings
            .candidates(self.files, name, &Vec::from_iter(chain))
    }

    /// A library with no versions at all only draws a warning from the loader.
    fn missing_versions(&self, referrer: usize) -> Vec<(String, usize)> {
        let mut missing = Vec::new();
        for version in &self.loaded[referrer].file.symbols.versions {
            let library = version.library.as_ref().and_then(|it| self.names.get(it));
            if let Some(&library) = library.filter(|_| !version.is_weak) {
                let mut defined = self.loaded[library].file.defined_versions().peekable();
                if defined.peek().is_some() && !defined.any(|name| name == version.name) {
                    missing.push((version.name.clone(), library));
                }
            }
        }
        missing
    }

    fn make_global(&mut self, group: &[usize]) {
        for &index in group {
            if !std::mem::replace(&mut self.loaded[index].is_global, true) {
                self.global_scope.push(index);
            }
        }
    }

    fn load_dependencies(&mut self, outcome: &mut LoadOutcome) {
        let mut next = outcome.first_new;
        while let Some(file) = self.loaded.get(next).map(|it| Arc::clone(&it.file)) {
            for name in &file.dynamic.needed {
                let dependency = self.load(name, Some(next), Some(next), outcome);
                self.loaded[next].dependencies.extend(dependency);
            }
            next += 1;
        }
    }

    fn load(
        &mut self,
        name: &str,
        requester: Option<usize>,
        needed_by: Option<usize>,
        outcome: &mut LoadOutcome,
    ) -> Option<usize> {
        if let Some(&index) = self.names.get(name) {
            return Some(index);
        }
        let mut missing = MissingLibrary {
            name: name.to_owned(),
            needed_by,
            searched: self.candidates(name, requester),
            rejected: Vec::new(),
            is_damaged: false,
        };
        for (path, reason) in self.with_known_files(name, requester, missing.searched.clone()) {
            match self.files.open(&path) {
                Ok(file) => {
                    let known = self.index_of_file(&file);
                    let index = known.unwrap_or_else(|| self.add(path, file, reason, needed_by));
                    self.names.insert(name.to_owned(), index);
                    return Some(index);
                }
                Err(UnusableFile::Missing) if reason != SearchReason::Observed => {}
                Err(why @ (UnusableFile::Missing | UnusableFile::NotUnderstood(_))) => {
                    self.unread.push((path, why.to_string()));
                    return None;
                }
                Err(why) => {
                    missing.rejected.push((tidy_path(&path), why.to_string()));
                    missing.is_damaged = why != UnusableFile::OtherMachine;
                    if missing.is_damaged {
                        break;
                    }
                }
            }
        }
        if !outcome.missing.iter().any(|other| other.name == name) {
            outcome.missing.push(missing);
        }
        None
    }

    /// Adds what was observed, and what may be preloaded, to the paths of a search.
    fn with_known_files(
        &self,
        name: &str,
        requester: Option<usize>,
        mut paths: Vec<(PathBuf, SearchReason)>,
    ) -> Vec<(PathBuf, SearchReason)> {
        let wanted = Path::new(name).strip_prefix(".").unwrap_or(name.as_ref());
        if let Some(seen) = self.observed.iter().find(|path| path.ends_with(wanted)) {
            let seen = self.settings.directory.join(seen);
            let tidy = tidy_path(&seen);
            let same = paths
                .into_iter()
                .find(|it| it.0.is_file() && tidy_path(&it.0) == tidy);
            return vec![same.unwrap_or((seen, SearchReason::Observed))];
        }
        let nearness = |file: &&Arc<LoadableFile>| {
            let ours = requester.map_or(Path::new(""), |index| &self.loaded[index].path);
            let pairs = ours.components().zip(file.path.components());
            pairs.take_while(|(one, other)| one == other).count()
        };
        let copies = self
            .preloadable
            .iter()
            .filter(|file| file.library_name() == name);
        if let Some(copy) = copies.max_by_key(nearness) {
            let is_system = |it: &(PathBuf, SearchReason)| {
                matches!(it.1, SearchReason::Cache | SearchReason::SystemFolder)
            };
            let place = paths
                .iter()
                .position(is_system)
                .filter(|_| self.prefers_preloadable);
            let assumed = (copy.path.clone(), SearchReason::Assumed);
            paths.insert(place.unwrap_or(paths.len()), assumed);
        }
        paths
    }

    fn add(
        &mut self,
        path: PathBuf,
        file: Arc<LoadableFile>,
        reason: SearchReason,
        needed_by: Option<usize>,
    ) -> usize {
        let index = self.loaded.len();
        let own_names = file.dynamic.soname.iter().cloned();
        for name in own_names.chain([path.display().to_string()]) {
            self.names.entry(name).or_insert(index);
        }
        self.local_scopes.push(LocalScope::default());
        self.loaded.push(LoadedLibrary {
            file,
            path: tidy_path(&path),
            reason,
            needed_by,
            dependencies: Vec::new(),
            is_global: false,
        });
        index
    }
}
