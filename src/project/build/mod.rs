//! Reads the steps that concern device code from a build's files. Nothing is run or written.

pub(crate) mod database;
pub(crate) mod make;
pub(crate) mod ninja;
pub(crate) mod wrapper;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::ProjectError;
use super::nvcc::{self, ArgumentError, LineExpansion, NvccInvocation};
use crate::store::{self, FileStamp};
use wrapper::WrapperSearch;

/// One command of a build. It is split into arguments only when it is needed.
#[derive(Clone, Debug)]
pub(crate) struct BuildStep {
    pub directory: PathBuf,
    pub line: StepCommand,
    /// The name of the target, or empty if the build does not name its targets.
    pub target: String,
    /// The configuration, such as `Release`, in a multi-config build.
    pub configuration: Option<String>,
    pub origin: StepOrigin,
}

#[derive(Clone, Debug)]
pub(crate) enum StepCommand {
    Shell(String),
    Words(Vec<String>),
}

#[derive(Clone, Debug)]
pub(crate) enum StepOrigin {
    Entry(Arc<Path>, usize),
    Line(Arc<Path>, usize),
    Pasted,
}

/// One CUDA source, with the step that compiles it.
#[derive(Clone, Debug)]
pub(crate) struct TranslationUnit {
    /// The absolute path of the source.
    pub source: PathBuf,
    pub object: Option<PathBuf>,
    pub step: BuildStep,
}

#[derive(Debug, Default)]
pub(crate) struct BuildGraph {
    pub units: Vec<TranslationUnit>,
    pub links: Vec<BuildStep>,
    /// The objects of each static library.
    pub archives: HashMap<PathBuf, Vec<PathBuf>>,
    /// The build files that were read, each with its stamp from before the read.
    pub read: Vec<(PathBuf, FileStamp)>,
    pub wrappers: WrapperSearch,
}

impl std::fmt::Display for StepOrigin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Entry(file, number) => write!(f, "entry {number} of {}", file.display()),
            Self::Line(file, number) => write!(f, "line {number} of {}", file.display()),
            Self::Pasted => f.write_str("the command after --"),
        }
    }
}

impl BuildStep {
    pub fn words(&self) -> Result<Vec<String>, ArgumentError> {
        match &self.line {
            StepCommand::Shell(line) => nvcc::split(line),
            StepCommand::Words(words) => Ok(words.clone()),
        }
    }

    /// Returns the words as far as they are known without a shell, and what one has to expand.
    pub fn estimated_words(&self) -> Result<(Vec<String>, Option<LineExpansion>), ProjectError> {
        if let StepCommand::Shell(line) = &self.line
            && let Some(expansion) = LineExpansion::of(line).map_err(|error| self.error(error))?
        {
            return Ok((expansion.estimated_words(), Some(expansion)));
        }
        Ok((self.words().map_err(|source| self.error(source))?, None))
    }

    /// Parses the command, and refuses one that a shell would change.
    pub fn invocation(&self) -> Result<NvccInvocation, ProjectError> {
        let (words, expansion) = self.estimated_words()?;
        match expansion
            .iter()
            .flat_map(LineExpansion::expanding_words)
            .next()
        {
            Some(word) => Err(self.error(ArgumentError::Unexpanded(word.to_owned()))),
            None => self.invocation_of(&words),
        }
    }

    /// Parses the command well enough to tell its sources and its output.
    pub fn estimated_invocation(&self) -> Result<NvccInvocation, ProjectError> {
        self.invocation_of(&self.estimated_words()?.0)
    }

    pub fn invocation_of(&self, words: &[String]) -> Result<NvccInvocation, ProjectError> {
        NvccInvocation::read(words, &self.directory).map_err(|source| self.error(source))
    }

    pub fn error(&self, source: ArgumentError) -> ProjectError {
        let origin = self.origin.to_string();
        ProjectError::Words { origin, source }
    }
}

impl BuildGraph {
    fn read_file(&mut self, path: &Path) -> Result<String, ProjectError> {
        self.read.push((path.to_owned(), FileStamp::of(path)));
        store::read_text(path).map_err(|source| {
            let path = path.to_owned();
            ProjectError::Unreadable { path, source }
        })
    }

    /// Adds a step as a compilation, a device link or both, according to its arguments.
    pub fn add(&mut self, step: &BuildStep, invocation: &NvccInvocation) {
        for source in invocation.sources() {
            self.units.push(TranslationUnit {
                source: normalize_path(&invocation.directory.join(source)),
                object: invocation.output().map(|path| normalize_path(&path)),
                step: step.clone(),
            });
        }
        if invocation.links() {
            self.links.push(step.clone());
        }
    }
}

/// Returns whether a command compiles `source` as CUDA, without the cost of parsing it fully.
fn compiles_cuda<'a>(source: &Path, mut words: impl Iterator<Item = &'a str>) -> bool {
    let extension = source.extension().unwrap_or_default();
    let mut is_cuda = extension.eq_ignore_ascii_case("cu");
    // A command that names a source may only copy or embed it.
    let mut compiles = false;
    while let Some(word) = words.next() {
        compiles = compiles || matches!(word, "-c" | "-dc" | "--compile") || word.contains("nvcc");
        let language = match word {
            "-x" | "--x" => words.next(),
            _ => word.strip_prefix("-x").map(|it| it.trim_start_matches('=')),
        };
        match language {
            Some("cu" | "cuda") => is_cuda = true,
            Some("c" | "c++" | "hip") => is_cuda = false,
            _ => {}
        }
    }
    is_cuda && compiles
}

/// Returns whether a command may be nvcc linking a program, which includes a device link.
fn may_link_with_nvcc<'a>(mut words: impl Iterator<Item = &'a str> + Clone) -> bool {
    let stops_early = |word| matches!(word, "-c" | "-dc" | "--compile" | "-E" | "-M" | "-MM");
    words.clone().any(|word| word.contains("nvcc")) && !words.any(stops_early)
}

/// Returns the target of an object: `CMakeFiles/app.dir/anything` belongs to `app`.
pub(super) fn target_of(object: &Path) -> Option<String> {
    let names: Vec<&str> = object.iter().filter_map(|name| name.to_str()).collect();
    let mut pairs = names.windows(2).filter(|pair| pair[0] == "CMakeFiles");
    let target = pairs.find_map(|pair| pair[1].strip_suffix(".dir"))?;
    Some(target.to_owned())
}

/// Makes a path absolute and removes `.` and `..` lexically, as the file may not exist yet.
pub(crate) fn normalize_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path));
    let mut tidy = PathBuf::new();
    for part in absolute.as_deref().unwrap_or(path).components() {
        // A `..` after a symbolic link is kept, because it leads to the parent of the link's
        // target.
        if part != Component::ParentDir || tidy.is_symlink() || tidy.ends_with("..") || !tidy.pop()
        {
            tidy.push(part);
        }
    }
    tidy
}
