//! Loads programs, libraries, packages and whole folders in the model, each as its own process.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::facts::{LoadFacts, LoadMoment, MissingLibrary, is_driver_library};
use super::file::{LoadableFile, UnusableFile};
use super::file_cache::{LoadableFiles, tidy_path};
use super::interposition::interpositions;
use super::neighbours::{folders_of, gather_facts, libraries_in, package_folder_of};
use super::process::{LoadOutcome, ProcessModel, RTLD_GLOBAL, RTLD_NOW};
use super::replay::settings_of;
use super::search::LoaderSettings;
use crate::format::detect::{DetectedFormat, detect, is_named_like_release};
use crate::format::package::{PackageContent, PackageReader};
use crate::format::{ByteRegion, FormatError};
use crate::inspect::{self, ReadError, ReadErrorCause};
use crate::model::capture::{CapturedProcess, CommandCapture};
use crate::model::name;
use crate::store;

#[derive(Default)]
pub(crate) struct FileSurvey {
    /// The number of programs and libraries that were checked.
    pub checked: usize,
    pub loads: Vec<LoadFacts>,
    /// The files that need each library that is absent here, through no fault of theirs.
    pub absent: BTreeMap<String, Vec<PathBuf>>,
    /// The files that were not checked, each with the reason.
    pub skipped: Vec<(PathBuf, String)>,
    pub read_errors: Vec<ReadError>,
}

struct SurveyedFile {
    path: PathBuf,
    file: Arc<LoadableFile>,
    /// The user named this very file.
    is_named: bool,
    /// It is part of a package file or of an installed Python package.
    is_packaged: bool,
}

struct Surveyor<'a> {
    files: &'a LoadableFiles,
    settings: LoaderSettings,
    /// The libraries among the surveyed files.
    libraries: Vec<Arc<LoadableFile>>,
    /// The folders of Python packages that may be imported first, and all libraries with theirs.
    package_folders: Vec<PathBuf>,
    with_packages: OnceLock<Vec<Arc<LoadableFile>>>,
    other_folders: &'a [PathBuf],
}

/// `active_packages` gives the package folders of the active Python. `folders` are more places in
/// which to look for a library that has what is missing.
pub(crate) fn survey_files(
    paths: &[PathBuf],
    active_packages: impl FnOnce() -> Vec<PathBuf>,
    folders: &[PathBuf],
) -> FileSurvey {
    let directory = std::env::current_dir().unwrap_or_default();
    let mut files = LoadableFiles::default();
    let mut survey = FileSurvey::default();
    let mut roots = Vec::new();
    let mut packages = Vec::new();
    for given in paths {
        let path = tidy_path(&directory.join(given));
        add_roots(&mut files, given, &path, &mut roots, &mut survey);
        packages.extend(package_folder_of(&path).map(Path::to_owned));
    }
    if packages.is_empty() && roots.iter().any(SurveyedFile::is_python) {
        packages = active_packages();
    }
    let libraries = roots.iter().filter(|root| !root.file.is_program);
    let surveyor = Surveyor {
        files: &files,
        settings: LoaderSettings::new(&directory, |name| std::env::var(name).ok()),
        libraries: libraries.map(|root| Arc::clone(&root.file)).collect(),
        package_folders: packages,
        with_packages: OnceLock::new(),
        other_folders: folders,
    };
    survey.checked = roots.len();
    // A library that another file needs is checked as a part of that, whose search path it inherits.
    let needed: HashSet<&String> = roots
        .iter()
        .flat_map(|it| &it.file.dynamic.needed)
        .collect();
    let (inner, outer): (Vec<_>, Vec<_>) = roots
        .iter()
        .partition(|root| needed.contains(&root.file.library_name()));
    let mut covered = HashSet::new();
    for mut round in [outer, inner] {
        round.retain(|root| !covered.contains(&Arc::as_ptr(&root.file)));
        let results: Vec<_> = round.par_iter().map(|root| surveyor.check(root)).collect();
        for (facts, part) in results {
            covered.extend(facts.loaded.iter().map(|it| Arc::as_ptr(&it.file)));
            survey.loads.push(facts);
            survey.skipped.extend(part.skipped);
            for (name, users) in part.absent {
                survey.absent.entry(name).or_default().extend(users);
            }
        }
    }
    if roots
        .iter()
        .all(|root| root.is_named && !root.file.is_program)
    {
        survey.loads.push(surveyor.check_together(&roots));
    }
    survey
}

/// Loads the programs and libraries that a captured build linked.
pub(crate) fn survey_build(files: &LoadableFiles, capture: &CommandCapture) -> Vec<LoadFacts> {
    let mut outputs = BTreeMap::new();
    for process in &capture.processes {
        let is_linker = process.name() == "ld" || process.name().starts_with("ld.");
        let has_no_options_file = !process.arguments.iter().any(|it| it.starts_with('@'));
        let default = (is_linker && has_no_options_file).then(|| process.absolute("a.out"));
        if let Some(path) = process
            .output()
            .or(default)
            .filter(|_| !process.has_failed())
            && path.extension().is_none_or(|it| it != "o")
            && let Ok(file) = files.open(&path)
        {
            outputs.insert(path, (process, file));
        }
    }
    let built: Vec<_> = outputs.values().map(|(_, file)| Arc::clone(file)).collect();
    let check = |(path, (process, file)): (&PathBuf, &(&CapturedProcess, Arc<LoadableFile>))| {
        let settings = settings_of(process);
        let mut model = ProcessModel::new(files, &settings);
        let preloadable = [&built[..], &linked_libraries(files, process, file)].concat();
        model.preloadable = &preloadable;
        let mut outcome = load_root(&mut model, path, file);
        // The build does not show where libraries will be at run time, nor what a host supplies.
        outcome.missing.clear();
        let unresolved = &mut outcome.unresolved;
        unresolved.retain(|name| name.referrer == 0 && name::is_mangled(&name.symbol));
        let mut facts = gather_facts(&model, outcome, path, LoadMoment::UnknownHost, Vec::new);
        facts.interpositions = interpositions(&model, 0);
        facts
    };
    outputs.par_iter().map(check).collect()
}

/// Returns the dependencies of a file that lie in the `-L` folders of its link.
fn linked_libraries(
    files: &LoadableFiles,
    link: &CapturedProcess,
    file: &LoadableFile,
) -> Vec<Arc<LoadableFile>> {
    let mut libraries = Vec::new();
    for name in &file.dynamic.needed {
        let folders = link.arguments.iter().filter_map(|it| it.strip_prefix("-L"));
        let mut paths = folders.map(|folder| link.absolute(folder).join(name));
        libraries.extend(paths.find_map(|path| files.open(&path).ok()));
    }
    libraries
}

fn load_root(model: &mut ProcessModel, path: &Path, file: &Arc<LoadableFile>) -> LoadOutcome {
    match file.is_program {
        true => model.start(path, Arc::clone(file)),
        false => model.open(&path.to_string_lossy(), RTLD_NOW, None),
    }
}

fn add_roots(
    files: &mut LoadableFiles,
    given: &Path,
    path: &Path,
    roots: &mut Vec<SurveyedFile>,
    survey: &mut FileSurvey,
) {
    let package = match read_package(path) {
        Ok(package) => package,
        Err(error) => return survey.read_errors.push(ReadError::new(given, error.into())),
    };
    let is_package = package.is_some();
    let is_named = !is_package && !path.is_dir();
    let mut paths = Vec::new();
    if let Some(mut content) = package {
        // A member with no name stands for damage to the package as a whole.
        for whole in content
            .members
            .extract_if(.., |member| member.name.is_empty())
        {
            if let Err(error) = whole.bytes {
                survey.read_errors.push(ReadError::new(given, error.into()));
            }
        }
        paths = files.add_package(path, content);
    } else if is_named {
        match store::read_start(path, 4) {
            Ok(_) => paths.push(path.to_owned()),
            Err(error) => survey.read_errors.push(ReadError::new(given, error.into())),
        }
    } else {
        for found in inspect::walk(path, usize::MAX) {
            match found {
                Ok(path) if is_named_like_release(&path) => {
                    let why = "it is a package, which is opened only if it is named";
                    survey.skipped.push((path, why.to_owned()));
                }
                Ok(path) => paths.push(path),
                Err(error) => survey.skipped.push((error.path, error.cause.to_string())),
            }
        }
        let is_text = |path: &Path| store::read_start(path, 4).is_ok_and(|it| it != b"\x7FELF");
        paths = paths
            .into_par_iter()
            .filter(|path| !is_text(path))
            .collect();
    }
    let files = &*files;
    let opened: Vec<_> = paths.par_iter().map(|path| files.open(path)).collect();
    for (path, opened) in paths.into_iter().zip(opened) {
        let cause = match opened {
            Ok(file) if file.is_program && !has_usual_loader(&file) => {
                survey
                    .skipped
                    .push((path, "it has a loader of its own".to_owned()));
                continue;
            }
            Ok(file) => {
                let is_packaged = is_package || package_folder_of(&path).is_some();
                roots.push(SurveyedFile {
                    path,
                    file,
                    is_named,
                    is_packaged,
                });
                continue;
            }
            Err(UnusableFile::NotLoadable) if !is_named => continue,
            Err(UnusableFile::NotLoadable) => {
                ReadErrorCause::Foreign("not a program, a shared library or a package for Linux")
            }
            Err(UnusableFile::Damaged(why)) => FormatError::Malformed(why).into(),
            Err(why) => {
                survey.skipped.push((path, why.to_string()));
                continue;
            }
        };
        survey.read_errors.push(ReadError::new(&path, cause));
    }
}

/// Returns `None` if the path is no package.
fn read_package(path: &Path) -> Result<Option<PackageContent>, FormatError> {
    if !path.is_file() {
        return Ok(None);
    }
    let region = ByteRegion::open(path)?;
    let DetectedFormat::Packed(format) = detect(&region)? else {
        return Ok(None);
    };
    let content = PackageReader::for_size(region.len()).read(&region, format, 0)?;
    Ok(content.kind.is_some().then_some(content))
}

/// musl and the loaders of Nix or a sysroot search other folders.
fn has_usual_loader(program: &LoadableFile) -> bool {
    let Some(path) = &program.interpreter else {
        return true;
    };
    let path = path.to_string_lossy();
    path.trim_start_matches("/usr").starts_with("/lib") && path.contains("/ld-linux")
}

impl SurveyedFile {
    fn is_python(&self) -> bool {
        self.is_packaged || self.file.is_python_module
    }
}

impl Surveyor<'_> {
    /// Returns the facts of one file, and a survey of what could not be checked in it.
    fn check(&self, root: &SurveyedFile) -> (LoadFacts, FileSurvey) {
        let is_python = root.is_python();
        let has_host = is_python || !root.file.is_program;
        let load = |preloadable, prefers_preloadable| {
            let mut model = ProcessModel::new(self.files, &self.settings);
            model.preloadable = preloadable;
            model.prefers_preloadable = prefers_preloadable;
            let mut outcome = load_root(&mut model, &root.path, &root.file);
            let is_pythons = |name: &str| name.trim_start_matches('_').starts_with("Py");
            outcome
                .unresolved
                .retain(|name| !(has_host && is_pythons(&name.symbol)));
            (model, outcome)
        };
        let (mut model, mut outcome) = load(&[], false);
        let preloadable = match is_python && outcome.has_failed() {
            true => self.libraries_with_packages(),
            false => &self.libraries,
        };
        if has_host && outcome.has_failed() {
            let attempts = [false, true].map(|prefers| load(preloadable, prefers));
            let best = attempts
                .into_iter()
                .min_by_key(|(_, it)| it.unresolved.len());
            (model, outcome) = best.unwrap_or((model, outcome));
        }

        let mut unchecked = FileSurvey::default();
        unchecked.skipped.clone_from(&model.unread);
        let may_be_supplied = is_python || (has_host && !root.is_named);
        let is_excused = |missing: &mut MissingLibrary| {
            let is_own = missing.is_damaged || is_vendored(&missing.name);
            let is_expected = root.file.is_python_module && is_for_other_cuda(missing, preloadable);
            !is_own && (is_driver_library(&missing.name) || (may_be_supplied && !is_expected))
        };
        for missing in outcome.missing.extract_if(.., is_excused) {
            model
                .unread
                .push((missing.name.clone().into(), String::new()));
            let user = missing
                .needed_by
                .map_or(&root.path, |it| &model.loaded[it].path);
            unchecked.absent.insert(missing.name, vec![user.clone()]);
        }
        let moment = match has_host {
            true => LoadMoment::UnknownHost,
            false => LoadMoment::Startup,
        };
        let is_missing_library = !outcome.missing.is_empty();
        let mut facts = gather_facts(&model, outcome, &root.path, moment, || {
            let mut nearby = preloadable.to_vec();
            if !is_python && (is_missing_library || root.is_named) {
                let mut folders = folders_of(&model);
                folders.push(self.settings.directory.clone());
                folders.extend_from_slice(self.other_folders);
                nearby.extend(libraries_in(self.files, &folders));
            }
            nearby
        });
        facts.interpositions = interpositions(&model, 0);
        (facts, unchecked)
    }

    /// Loads libraries that were named together as a program that links them all would.
    fn check_together(&self, roots: &[SurveyedFile]) -> LoadFacts {
        let mut model = ProcessModel::new(self.files, &self.settings);
        model.preloadable = &self.libraries;
        for root in roots.iter().filter(|root| !root.file.is_python_module) {
            let is_linkable = root.file.library_name().starts_with("lib");
            let flags = if is_linkable { RTLD_GLOBAL } else { 0 };
            model.open(&root.path.to_string_lossy(), flags, None);
        }
        LoadFacts {
            interpositions: interpositions(&model, 0),
            ..LoadFacts::default()
        }
    }

    /// Several threads may read the packages at first, as a lock around parallel work can deadlock.
    fn libraries_with_packages(&self) -> &[Arc<LoadableFile>] {
        if let Some(known) = self.with_packages.get() {
            return known;
        }
        let mut all = libraries_in(self.files, &self.package_folders);
        // A package's installed copy does not stand in for the one that is being checked.
        let given: HashSet<String> = self.libraries.iter().map(|it| it.library_name()).collect();
        all.retain(|file| !given.contains(&file.library_name()));
        all.extend(self.libraries.iter().cloned());
        self.with_packages.get_or_init(|| all)
    }
}

/// auditwheel adds a hash to the name of a library that it copies into a wheel, so nothing else has it.
fn is_vendored(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let (_, hash) = stem.rsplit_once('-').unwrap_or_default();
    hash.len() == 8 && hash.bytes().all(|letter| letter.is_ascii_hexdigit())
}

/// Returns true if the packages have this CUDA library only in another major version.
fn is_for_other_cuda(missing: &MissingLibrary, installed: &[Arc<LoadableFile>]) -> bool {
    let Some((stem, _)) = missing.name.split_once(".so.") else {
        return false;
    };
    let prefix = format!("{stem}.so.");
    (stem.starts_with("libcu") || stem.starts_with("libnv"))
        && installed
            .iter()
            .any(|file| file.library_name().starts_with(&prefix))
}
