//! The files that a build's command can run, and fingerprints that detect changes to them.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::build::normalize_path;
use super::nvcc::{assignment, stem_of};
use super::open::glob_in;
use super::{CompileCommand, CompilerChoice};
use crate::platform::{self, CODE_SEARCH_VARIABLES, RealPath};
use crate::store;

/// At most this many bytes of a file are hashed.
const HASHED_BYTES: u64 = 1 << 20;
/// Files with these extensions are run or loaded without being executable.
const CODE_EXTENSIONS: [&str; 9] = ["sh", "bash", "py", "pyc", "pl", "bat", "so", "dll", "specs"];
/// A command only compiles or writes files with these extensions, and they change all the time.
const DATA_EXTENSIONS: [&str; 8] = ["cu", "cuh", "h", "hpp", "o", "obj", "d", "log"];
/// These options of the host compiler name a folder from which it runs programs.
const FOLDER_OPTIONS: [&str; 3] = ["-B", "--prefix", "--gcc-toolchain"];
/// The files that nvcc and fatscope run from a toolkit, as patterns relative to its root.
#[rustfmt::skip]
const TOOLKIT_PARTS: [&str; 11] = [
    "bin/nvcc.profile", "bin/ptxas*", "bin/fatbinary*", "bin/cudafe++*", "bin/nvdisasm*", "bin/gcc",
    "nvvm/bin/cicc*", "lib*/libnv[Jrf]*.so*", "targets/*/lib/libnv[Jrf]*.so*",
    "libnv[Jrf]*.so*", "nvidia/*/*/*",
];

/// Matches a file that a shell script sources, or whose content it uses.
static READ_BY_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let reader = r"(?:^|[\s;&|(`])(?:\.|source|cat|sh|bash)[ \t]+|<[ \t]*";
    Regex::new(&format!(
        r#"(?m)(?:{reader})((?:"(?:\$\([^)\n]*\)|[^"\n])*"|'[^'\n]*'|\$\([^)\n]*\)|[^\s;&|)`])+)"#
    ))
    .expect("the pattern is valid")
});

/// A place from which a command takes code to run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CodeLocation {
    /// A program, script, plugin or options file, and the folder in which the command runs.
    File { path: PathBuf, directory: PathBuf },
    /// A folder that is searched for programs, libraries or modules.
    Folder(PathBuf),
    /// A program that is named but not installed.
    Missing(String),
}

impl CompileCommand {
    /// Returns the launcher, the compiler and the host compiler, as the command names them.
    pub fn programs(&self) -> impl Iterator<Item = &String> {
        let named = match &self.compiler {
            CompilerChoice::Named { launcher, program } => [launcher.first(), Some(program)],
            _ => [None; 2],
        };
        named.into_iter().flatten().chain(&self.host_compiler)
    }

    pub(super) fn launcher(&self) -> &[String] {
        match &self.compiler {
            CompilerChoice::Named { launcher, .. } => launcher,
            _ => &[],
        }
    }

    /// Returns the path of the build's own nvcc.
    pub fn named_compiler(&self) -> Option<PathBuf> {
        match &self.compiler {
            CompilerChoice::Named { program, .. } => self.locate(program),
            _ => None,
        }
    }

    /// Resolves a program's name with this command's working directory and `PATH`.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        let directory = normalize_path(&self.directory);
        // `-ccbin` may name the folder that holds the host compiler.
        let in_folder = directory.join(name).join("gcc");
        if in_folder.is_file() {
            return platform::find_program(in_folder);
        }
        if Path::new(name).components().count() > 1 {
            return which::which_in(name, None::<&str>, directory).ok();
        }
        match self.environment.iter().rfind(|(name, _)| name == "PATH") {
            Some((_, search)) => env::split_paths(search)
                .find_map(|folder| platform::find_program(directory.join(folder).join(name))),
            None => platform::find_program(name),
        }
    }

    /// Returns the programs, scripts and other files that the command's own words name.
    pub fn named_code_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for location in self.code_locations() {
            if let CodeLocation::File { path, .. } = location {
                files.push(path);
            }
        }
        files
    }

    /// Returns where the command can take code from. Any argument that is not known to be harmless
    /// may name code, so each is tried as a path.
    pub(super) fn code_locations(&self) -> BTreeSet<CodeLocation> {
        let directory = normalize_path(&self.directory);
        let file = |path| CodeLocation::File {
            path,
            directory: directory.clone(),
        };
        let folder = |path: &Path| CodeLocation::Folder(normalize_path(&directory.join(path)));
        let mut found = BTreeSet::new();
        for name in self.programs() {
            found.insert(match self.locate(name) {
                Some(path) => file(path),
                None => CodeLocation::Missing(name.clone()),
            });
        }

        let launcher = self.launcher();
        let mut variables = self.environment.clone();
        variables.extend(launcher.iter().filter_map(|word| assignment(word)));
        for (name, value) in &variables {
            if CODE_SEARCH_VARIABLES.contains(&name.as_str()) {
                found.extend(env::split_paths(value).map(|entry| folder(&entry)));
            }
        }
        for (word, next) in launcher.iter().zip(launcher.iter().skip(1)) {
            // `python -m` searches the current folder, and so does nvcc after `env -i`.
            let stem = stem_of(word);
            if (stem == "env" || stem.starts_with("python")) && next.starts_with('-') {
                found.insert(folder(Path::new("")));
            }
            if directory.join(next).is_dir() {
                found.insert(folder(next.as_ref()));
            }
        }
        let flags: Vec<&str> = self.unusual.iter().flat_map(|word| parts(word)).collect();
        for (index, flag) in flags.iter().enumerate() {
            let mut options = FOLDER_OPTIONS.iter();
            let value = match options.find_map(|name| flag.strip_prefix(name)) {
                Some("") => flags.get(index + 1).copied(),
                value => value,
            };
            found.extend(value.map(|value| folder(value.as_ref())));
        }

        let values = variables.iter().map(|(_, value)| value);
        for word in launcher.iter().skip(1).chain(values).chain(&self.unusual) {
            // A path with a space in it is split into parts, so the whole value is tried too.
            let value = word.rsplit(['=', ',', '@']).next().unwrap_or(word);
            for name in parts(word).chain([value]) {
                let path = normalize_path(&directory.join(name));
                if path.is_file() && !has_extension(&path, &DATA_EXTENSIONS) {
                    found.insert(file(path));
                }
                found.extend(self.locate(name).map(file));
            }
        }
        found
    }
}

/// Fingerprints the files that the commands name, by the size and the start of each. Existing trust
/// files hold this form, so it must not change.
pub(super) fn fingerprint_named(locations: &BTreeSet<CodeLocation>) -> BTreeMap<String, String> {
    let mut fingerprints = BTreeMap::new();
    for location in locations {
        match location {
            CodeLocation::File { path, .. } => {
                let entry = fingerprints.entry(path.display().to_string());
                entry.or_insert_with(|| {
                    let size = path.metadata().map_or(0, |metadata| metadata.len());
                    let start = store::read_start(path, HASHED_BYTES).unwrap_or_default();
                    format!("{size}-{}", hash(&start))
                });
            }
            CodeLocation::Missing(name) => _ = fingerprints.insert(name.clone(), String::new()),
            CodeLocation::Folder(_) => {}
        }
    }
    fingerprints
}

/// Fingerprints the whole of each location, and of all the code that it leads to.
pub(super) fn fingerprint_reachable(locations: BTreeSet<CodeLocation>) -> BTreeMap<String, String> {
    let mut fingerprints = BTreeMap::new();
    let mut pending: Vec<CodeLocation> = locations.into_iter().collect();
    let mut seen = BTreeSet::new();
    while let Some(location) = pending.pop() {
        match &location {
            _ if seen.contains(&location) => {}
            CodeLocation::File { path, directory } => {
                store::register_input(path);
                let real = path.real_path().unwrap_or_default();
                let content = store::read_at_most(&real, HASHED_BYTES);
                let fingerprint = match &content {
                    Ok(bytes) => hash(bytes),
                    Err(_) => size_and_change_time(&real),
                };
                let fingerprint = format!("{fingerprint} {}", real.display());
                fingerprints.insert(path.display().to_string(), fingerprint);
                pending.extend(used_by(&real, &content.unwrap_or_default(), directory));
            }
            CodeLocation::Folder(path) => {
                let entries = path.read_dir().into_iter().flatten().flatten();
                let listing: BTreeSet<String> = entries
                    .map(|entry| entry.path())
                    .filter(|file| is_code(file))
                    .map(|file| format!("{file:?} {}", size_and_change_time(&file)))
                    .collect();
                let fingerprint = hash(format!("{listing:?}").as_bytes());
                fingerprints.insert(path.display().to_string(), fingerprint);
            }
            CodeLocation::Missing(_) => {}
        }
        seen.insert(location);
    }
    fingerprints
}

/// Returns the code that `file` runs in turn: an nvcc's toolkit, or the paths that a script names.
fn used_by(file: &Path, content: &[u8], directory: &Path) -> Vec<CodeLocation> {
    let own_folder = file.parent().unwrap_or(file);
    let mut found = Vec::new();
    let mut paths = Vec::new();
    let mut read_files = Vec::new();
    if file.file_stem().is_some_and(|stem| stem == "nvcc") {
        let root = own_folder.with_file_name("");
        for part in TOOLKIT_PARTS {
            paths.extend(glob_in(&root, part));
        }
    }
    if !content.contains(&0) {
        let text = String::from_utf8_lossy(content);
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.contains("python") || has_extension(file, &["py"]) {
            found.push(CodeLocation::Folder(own_folder.to_owned()));
        }
        let names: BTreeSet<&str> = parts(&text).collect();
        for name in names.iter().filter(|name| name.contains(['/', '.'])) {
            // What precedes the first slash may be a variable that holds the script's folder.
            let rest = name.split_once('/').map_or(*name, |(_, rest)| rest);
            paths.push(directory.join(name));
            paths.extend([own_folder.join(name), own_folder.join(rest)]);
        }
        for read in READ_BY_SCRIPT.captures_iter(&text) {
            let name = read[1].replace(['"', '\''], "");
            let rest = name.split_once('/').map_or(&*name, |(_, rest)| rest);
            read_files.extend([directory.join(&name), own_folder.join(rest)]);
        }
    }
    paths.retain(|path| is_code(path));
    read_files.retain(|path| path.is_file() && !path.starts_with("/proc"));
    for path in paths.iter().chain(&read_files) {
        found.push(CodeLocation::File {
            path: normalize_path(path),
            directory: directory.to_owned(),
        });
    }
    found
}

/// Splits `text` into the parts that could each be a path.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"/\\._-+~".contains(letter))
        .filter(|part| !part.is_empty())
}

fn is_code(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_named_as_code = has_extension(path, &CODE_EXTENSIONS)
        || name.contains(".so.")
        || matches!(&*name, "specs" | "nvcc.profile");
    path.is_file() && (is_named_as_code || platform::find_program(path).is_some())
}

pub(crate) fn has_extension(path: &Path, known: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    known.iter().any(|known| extension == *known)
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// Fingerprints a file by its size and change time, which no checkout or archiver can set back.
fn size_and_change_time(path: &Path) -> String {
    let state = platform::state_of(path).ok();
    format!("{:?}", state.map(|state| (state.size, state.changed)))
}
