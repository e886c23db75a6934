//! Finds a project's build and reads it, whichever tool generated it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ProjectError;
use super::build::{
    BuildGraph, BuildStep, StepCommand, StepOrigin, database, make, ninja, normalize_path,
};
use super::nvcc;
use crate::model::text;
use crate::platform::RealPath;
use crate::store::{self, FileStamp};

const DATABASE: &str = "compile_commands.json";
const NINJA: &str = "build.ninja";
const CMAKE_CACHE: &str = "CMakeCache.txt";
const BUILD_FILES: [&str; 3] = [CMAKE_CACHE, DATABASE, NINJA];

/// The usual places of build folders, relative to a project's root.
const BUILD_FOLDERS: [&str; 8] = [
    "build",
    "build[-_]*",
    "build/*",
    "cmake-build-*",
    "out/build/*",
    "out",
    "_build",
    "build/temp.*/*",
];

/// The files that mark a project's root, whose subfolders may be builds whatever their names.
#[rustfmt::skip]
const ROOT_MARKS: [&str; 8] = [
    "CMakeLists.txt", "meson.build", "setup.py", "pyproject.toml", "Makefile", "MODULE.bazel",
    "xmake.lua", ".git",
];
/// At most this many folders of each depth are looked into.
const MAX_SEARCHED_FOLDERS: usize = 2000;

/// A build that has been read: its CUDA compiles and its device links.
#[derive(Debug)]
pub(crate) struct Project {
    /// The path as the user gave it. It is empty for a pasted command.
    pub path: PathBuf,
    pub steps: BuildGraph,
    /// The selected configuration of a multi-config build.
    pub configuration: Option<String>,
    pub configurations: Vec<String>,
    /// The program, such as `make`, if the steps come from its capture in the folder `path`.
    pub captured_program: Option<String>,
}

pub(crate) fn is_cmake_folder(path: &Path) -> bool {
    path.join(CMAKE_CACHE).is_file()
}

/// Returns whether `path` is a build folder or a build file, rather than something to inspect.
pub(crate) fn is_project(path: &Path) -> bool {
    if path.is_dir() {
        return BUILD_FILES.iter().any(|name| path.join(name).is_file());
    }
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    (extension == "json" || extension == "ninja") && path.is_file()
}

/// Returns the builds in a project's root folder, the most recently configured first.
pub(crate) fn builds_in(folder: &Path) -> Vec<PathBuf> {
    let children = subfolders(&[folder.to_owned()]);
    let grandchildren = subfolders(&children);
    let mut found = Vec::new();
    add_builds([usual_places(folder), children].concat(), &mut found);
    // A deeper build in an unusual place is more likely that of an example or a dependency.
    add_builds(grandchildren, &mut found);
    found
}

fn usual_places(folder: &Path) -> Vec<PathBuf> {
    let patterns = BUILD_FOLDERS.iter();
    patterns
        .flat_map(|pattern| glob_in(folder, pattern))
        .collect()
}

fn subfolders(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in folders.iter().filter(|folder| !folder.ends_with(".git")) {
        for entry in Path::new(".")
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            if found.len() == MAX_SEARCHED_FOLDERS {
                break;
            }
            let path = folder.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| !kind.is_file()) && path.is_dir() {
                found.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
            }
        }
    }
    found.sort();
    found
}

/// Appends the candidates that are builds and lie in no other, the most recently configured first.
fn add_builds(candidates: Vec<PathBuf>, found: &mut Vec<PathBuf>) {
    let start = found.len();
    for path in candidates {
        let is_inner = found.iter().any(|outer| path.starts_with(outer));
        if path.is_dir() && !is_inner && is_project(&path) {
            found.push(path);
        }
    }
    found[start..].sort_by_cached_key(|path| {
        let times = BUILD_FILES.map(|name| modified(&path.join(name)));
        Reverse(times.into_iter().max())
    });
}

pub(super) fn glob_in(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    let matches = glob::glob(&Path::new(&folder).join(pattern).to_string_lossy());
    matches.into_iter().flatten().flatten().collect()
}

/// Returns the builds in the folders above `file`, the nearest first, as [`shortest_path`] spells them.
pub(crate) fn builds_above(file: &Path) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = normalize_path(file)
        .ancestors()
        .skip(1)
        .map(Path::to_owned)
        .collect();
    let current = std::env::current_dir().ok();
    let builds = folders
        .into_iter()
        .enumerate()
        .flat_map(move |(height, folder)| {
            let own = is_project(&folder).then(|| folder.clone());
            // The subfolders of any other folder, such as /tmp, belong to unrelated projects.
            let is_root = height == 0
                || current.as_ref() == Some(&folder)
                || ROOT_MARKS.iter().any(|name| folder.join(name).exists());
            let mut inner = Vec::new();
            match is_root {
                true => inner = builds_in(&folder),
                false => add_builds(usual_places(&folder), &mut inner),
            }
            own.into_iter().chain(inner)
        });
    builds.map(|path| shortest_path(&path))
}

/// Makes a path relative to the current folder, if that is shorter.
pub(crate) fn shortest_path(path: &Path) -> PathBuf {
    let current = std::env::current_dir().ok();
    match current.and_then(|current| pathdiff::diff_paths(path, current)) {
        Some(same) if same.as_os_str().is_empty() => ".".into(),
        Some(relative) if relative.as_os_str().len() < path.as_os_str().len() => relative,
        _ => path.to_owned(),
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Project {
    /// Opens a build folder, its `compile_commands.json` or `build.ninja`, or the project's root.
    pub fn open(path: &Path, configuration: Option<&str>) -> Result<Self, ProjectError> {
        let mut steps = BuildGraph::default();
        if !path.is_dir() {
            read_file(path, &mut steps)?;
        } else if is_project(path) {
            read_folder(path, &mut steps)?;
        } else {
            let inner = builds_in(path).into_iter().next();
            let inner = inner.ok_or(ProjectError::NoBuild(path.to_owned()))?;
            return Self::open(&inner, configuration);
        }
        let mut project = Self::of(path, steps);
        project.settle_implied_links();
        if project.steps.units.is_empty() && project.steps.links.is_empty() {
            return Err(ProjectError::NoCuda(path.to_owned()));
        }
        project.choose_configuration(configuration)?;
        Ok(project)
    }

    /// Reads a pasted command, split or as one string. Its paths are relative to the current
    /// folder.
    pub fn pasted(words: &[String]) -> Result<Self, ProjectError> {
        let step = BuildStep {
            directory: PathBuf::new(),
            line: match words {
                [line] => StepCommand::Shell(line.clone()),
                _ => StepCommand::Words(words.to_vec()),
            },
            target: String::new(),
            configuration: None,
            origin: StepOrigin::Pasted,
        };
        let invocation = step.estimated_invocation()?;
        let mut steps = BuildGraph::default();
        steps.add(&step, &invocation);
        let is_known = nvcc::is_driver(&invocation.program) || !steps.units.is_empty();
        match is_known && steps.units.len() + steps.links.len() > 0 {
            true => Ok(Self::of(Path::new(""), steps)),
            false => Err(ProjectError::NothingPasted),
        }
    }

    pub(super) fn of(path: &Path, steps: BuildGraph) -> Self {
        Self {
            path: path.to_owned(),
            steps,
            configuration: None,
            configurations: Vec::new(),
            captured_program: None,
        }
    }

    pub fn is_pasted(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    /// Returns the name of the project for messages.
    pub fn name(&self) -> PathBuf {
        match self.is_pasted() {
            true => "the command after --".into(),
            false => self.path.clone(),
        }
    }

    pub fn description(&self) -> String {
        let path = self.path.display();
        match &self.captured_program {
            Some(program) => format!("the commands that {program} ran in {path}"),
            None => format!("the build in {path}"),
        }
    }

    /// Returns the folder under which the user's trust is stored.
    pub fn folder(&self) -> PathBuf {
        let real = self
            .path
            .real_path()
            .unwrap_or_else(|_| normalize_path(&self.path));
        match real.is_dir() {
            true => real,
            false => real.parent().unwrap_or(&real).to_owned(),
        }
    }

    /// Selects `wanted`, or else the configuration built last, or else Release, or else the first.
    fn choose_configuration(&mut self, wanted: Option<&str>) -> Result<(), ProjectError> {
        let units = &self.steps.units;
        let names = units.iter().flat_map(|unit| &unit.step.configuration);
        let names: BTreeSet<&String> = names.collect();
        self.configurations = names.into_iter().cloned().collect();
        let all = &self.configurations;
        let named = |wanted: &str| all.iter().find(|name| name.eq_ignore_ascii_case(wanted));
        let chosen = match wanted {
            Some(wanted) => Some(named(wanted).ok_or_else(|| ProjectError::NoSuch {
                project: self.name(),
                what: "configuration",
                wanted: wanted.to_owned(),
                known: all.clone(),
            })?),
            None => {
                let built = units.iter().filter_map(|unit| {
                    let name = unit.step.configuration.as_ref()?;
                    Some((modified(unit.object.as_ref()?)?, name))
                });
                let last_built = built.max().map(|(_, name)| name);
                last_built.or(named("Release")).or(all.first())
            }
        };
        let chosen = chosen.cloned();
        let belongs =
            |step: &BuildStep| step.configuration.is_none() || step.configuration == chosen;
        self.steps.units.retain(|unit| belongs(&unit.step));
        self.steps.links.retain(belongs);
        self.configuration = chosen;
        Ok(())
    }
}

/// Returns the folder of the file at `path`, or of its target if it is a symbolic link.
pub(super) fn folder_of(path: &Path) -> PathBuf {
    let target = path.is_symlink().then(|| path.real_path().ok()).flatten();
    target.as_deref().unwrap_or(path).with_file_name("")
}

fn read_file(path: &Path, steps: &mut BuildGraph) -> Result<(), ProjectError> {
    let folder = Path::new(".").join(folder_of(path));
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let name = path.file_name().unwrap_or_default();
    if name == CMAKE_CACHE || (name == NINJA && is_cmake_folder(&folder)) {
        return read_folder(&path.with_file_name(""), steps);
    }
    let starts_like_json =
        || store::read_text(path).is_ok_and(|text| text.trim_start().starts_with('['));
    if extension == "ninja" || (extension != "json" && !starts_like_json()) {
        return ninja::read(path, None, steps);
    }
    database::read(path, steps)?;
    // A compilation database lists no device links, so they come from the build that wrote it.
    let mut native = BuildGraph::default();
    let is_read = match is_cmake_folder(&folder) {
        true => read_generated(&folder, &mut native).is_ok_and(|found| found),
        false => ninja::read(&folder.join(NINJA), None, &mut native).is_ok(),
    };
    if is_read {
        steps.links = native.links;
        steps.archives = native.archives;
        steps.read.extend(native.read);
    }
    Ok(())
}

/// Reads a build folder. The generator's own files are preferred, because a stale compilation
/// database remains after the setting that wrote it is turned off.
fn read_folder(folder: &Path, steps: &mut BuildGraph) -> Result<(), ProjectError> {
    let database = folder.join(DATABASE);
    let ninja = folder.join(NINJA);
    if is_cmake_folder(folder) && read_generated(folder, steps)? {
        Ok(())
    } else if database.is_file() {
        read_file(&database, steps)
    } else if ninja.is_file() {
        ninja::read(&ninja, None, steps)
    } else {
        Err(ProjectError::NoBuild(folder.to_owned()))
    }
}

/// Reads the files of CMake's generator. Returns whether there were any in a supported format.
fn read_generated(folder: &Path, steps: &mut BuildGraph) -> Result<bool, ProjectError> {
    let path = folder.join(CMAKE_CACHE);
    steps.read.push((path.clone(), FileStamp::of(&path)));
    let cache = text::decode(&store::read_bytes(&path).unwrap_or_default());
    let cached = |name: &str| {
        let prefix = format!("{name}:");
        let line = cache.lines().find(|line| line.starts_with(&prefix))?;
        Some(line.split_once('=')?.1)
    };
    let generator = cached("CMAKE_GENERATOR").unwrap_or_default();
    let is_visual_studio = generator.starts_with("Visual Studio");
    if generator == "Ninja Multi-Config" {
        for file in glob_in(folder, "build-*.ninja") {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            ninja::read(&file, stem.strip_prefix("build-"), steps)?;
        }
        // Each configuration's file also holds the device links of the others.
        steps.links.retain(is_of_own_configuration);
    } else if folder.join(NINJA).is_file() && !generator.contains("Makefiles") {
        ninja::read(&folder.join(NINJA), None, steps)?;
    } else if folder.join(make::TARGET_LIST).is_file() && !is_visual_studio {
        make::read(folder, cached("CMAKE_CACHEFILE_DIR"), steps)?;
    } else if is_visual_studio && !folder.join(DATABASE).is_file() {
        let generator = generator.to_owned();
        return Err(ProjectError::OtherGenerator(folder.to_owned(), generator));
    }
    Ok(steps.read.len() > 1)
}

fn is_of_own_configuration(link: &BuildStep) -> bool {
    let output = link.invocation().ok().and_then(|command| command.output());
    match (
        output.as_deref().and_then(Path::parent),
        &link.configuration,
    ) {
        (Some(folder), Some(name)) => folder.ends_with(name),
        _ => true,
    }
}
