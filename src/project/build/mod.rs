//! Reading a build's files into the steps that concern device code. Nothing is run or written.

pub(crate) mod database;
pub(crate) mod make;
pub(crate) mod ninja;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::ProjectError;
use super::nvcc::{self, Invocation, WordError};
use crate::model::text;
use crate::store::{self, Stamp};

/// LLVM's `compile_commands.json` is 20 MB, and Chromium's 400.
const LARGEST_FILE: u64 = 1 << 30;

/// One command. It is split into words only when it is needed.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub directory: PathBuf,
    pub line: Line,
    /// Empty where the build has no names for them.
    pub target: String,
    /// Of a build that has several at once.
    pub configuration: Option<String>,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) enum Line {
    Shell(String),
    Words(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Entry(Arc<Path>, usize),
    Line(Arc<Path>, usize),
    Pasted,
}

/// One CUDA source, with the step that compiles it.
#[derive(Clone, Debug)]
pub(crate) struct Unit {
    /// Absolute.
    pub source: PathBuf,
    pub object: Option<PathBuf>,
    pub step: Step,
}

#[derive(Debug, Default)]
pub(crate) struct Steps {
    pub units: Vec<Unit>,
    pub links: Vec<Step>,
    /// The objects of each static library.
    pub archives: HashMap<PathBuf, Vec<PathBuf>>,
    /// The files that all this was read from, as they were before.
    pub read: Vec<(PathBuf, Stamp)>,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Entry(file, number) => write!(f, "entry {number} of {}", file.display()),
            Self::Line(file, number) => write!(f, "line {number} of {}", file.display()),
            Self::Pasted => f.write_str("the command after --"),
        }
    }
}

impl Step {
    pub fn words(&self) -> Result<Vec<String>, WordError> {
        match &self.line {
            Line::Shell(line) => nvcc::split(line),
            Line::Words(words) => Ok(words.clone()),
        }
    }

    pub fn invocation(&self) -> Result<Invocation, ProjectError> {
        let read = self
            .words()
            .and_then(|words| Invocation::read(&words, &self.directory));
        read.map_err(|source| self.error(source))
    }

    pub fn error(&self, source: WordError) -> ProjectError {
        let origin = self.origin.to_string();
        ProjectError::Words { origin, source }
    }
}

impl Steps {
    fn read_file(&mut self, path: &Path) -> Result<String, ProjectError> {
        self.read.push((path.to_owned(), Stamp::of(path)));
        match store::read_at_most(path, LARGEST_FILE) {
            Ok(bytes) => Ok(text::decode(&bytes)),
            Err(source) => Err(ProjectError::Unreadable {
                path: path.to_owned(),
                source,
            }),
        }
    }

    /// Adds a step for which only its words tell what it does.
    pub fn add(&mut self, step: &Step, invocation: &Invocation) {
        for source in invocation.sources() {
            self.units.push(Unit {
                source: tidy(&invocation.directory.join(source)),
                object: invocation.output().map(|path| tidy(&path)),
                step: step.clone(),
            });
        }
        self.links.extend(invocation.links().then(|| step.clone()));
    }
}

/// Whether a command compiles `source` as CUDA, without the cost of splitting it into words.
fn compiles_cuda(source: &Path, mut words: impl Iterator<Item = impl AsRef<str>>) -> bool {
    let extension = source.extension().unwrap_or_default();
    let mut is_cuda = extension.eq_ignore_ascii_case("cu");
    // Other commands copy a source, or embed it.
    let mut compiles = false;
    while let Some(word) = words.next() {
        compiles = compiles
            || matches!(word.as_ref(), "-c" | "-dc" | "--compile")
            || word.as_ref().contains("nvcc");
        let language = match word.as_ref() {
            "-x" | "--x" => words.next().map(|next| next.as_ref().to_owned()),
            word => word
                .strip_prefix("-x")
                .map(|rest| rest.trim_start_matches('=').to_owned()),
        };
        match language.as_deref() {
            Some("cu" | "cuda") => is_cuda = true,
            Some("c" | "c++" | "hip") => is_cuda = false,
            _ => {}
        }
    }
    is_cuda && compiles
}

/// `CMakeFiles/app.dir/anything` belongs to the target `app`.
fn target_of(object: &Path) -> Option<String> {
    let names = Vec::from_iter(object.iter().filter_map(|name| name.to_str()));
    let mut pairs = names.windows(2).filter(|pair| pair[0] == "CMakeFiles");
    pairs
        .find_map(|pair| pair[1].strip_suffix(".dir"))
        .map(str::to_owned)
}

/// Absolute and without `.` and `..`, by its spelling alone: the file may not exist yet.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path));
    let mut tidy = PathBuf::new();
    for part in absolute.as_deref().unwrap_or(path).components() {
        // Above a symbolic link lies its target's folder.
        if part != Component::ParentDir || tidy.is_symlink() || tidy.ends_with("..") || !tidy.pop()
        {
            tidy.push(part);
        }
    }
    tidy
}
