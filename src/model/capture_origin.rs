//! Traces a file of a captured command back to the step, the source and the build system behind it.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::capture::{CapturedProcess, CommandCapture};
use super::capture_roles::ProcessRole;

const SOURCE_EXTENSIONS: [&str; 8] = ["cu", "c", "cc", "cpp", "cxx", "c++", "f90", "cuf"];

/// The tool that ran a step. A fix is written in that tool's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum BuildSystem {
    /// The string is the target, or empty if the step names none.
    CMake(String),
    Setuptools,
    Make,
    /// The user's own command or script.
    Command,
}

impl CapturedProcess {
    /// Returns the absolute path of an argument, with `.` and `..` removed lexically.
    pub fn absolute(&self, name: impl AsRef<Path>) -> PathBuf {
        let mut path = PathBuf::new();
        for part in self.directory.join(name).components() {
            if part != Component::ParentDir || !path.pop() {
                path.push(part);
            }
        }
        path
    }

    /// Returns the absolute path after `-o`.
    pub fn output(&self) -> Option<PathBuf> {
        let pair = self.arguments.windows(2).rfind(|pair| pair[0] == "-o")?;
        Some(self.absolute(&pair[1]))
    }

    /// Returns the arguments that name source files.
    pub fn sources(&self) -> impl Iterator<Item = &String> {
        self.arguments.iter().skip(1).filter(|argument| {
            let extension = Path::new(argument).extension().unwrap_or_default();
            let is_source = SOURCE_EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known));
            is_source && !argument.starts_with('-') && !argument.contains("tmpxft_")
        })
    }

    fn cmake_target(&self) -> Option<&str> {
        self.arguments.iter().find_map(|argument| {
            let (_, rest) = argument.split_once("CMakeFiles/")?;
            Some(rest.split_once(".dir/")?.0)
        })
    }
}

impl CommandCapture {
    /// Returns the steps that wrote this absolute path with `-o`, in order. A compiler's own
    /// subprocesses are left out.
    pub fn producers_of(&self, path: &Path) -> Vec<usize> {
        let producers = self.index.producers.get_or_init(|| {
            let outputs = Vec::from_iter(self.processes.iter().map(CapturedProcess::output));
            let mut producers: HashMap<PathBuf, Vec<usize>> = HashMap::new();
            for (step, output) in outputs.iter().enumerate() {
                let mut callers = self.lineage_indices(step).skip(1);
                if let Some(path) = output
                    && !callers.any(|caller| outputs[caller] == *output)
                {
                    producers.entry(path.clone()).or_default().push(step);
                }
            }
            producers
        });
        producers.get(path).cloned().unwrap_or_default()
    }

    /// Returns the absolute path of the source from which an object or a cubin was compiled. This
    /// also works for the temporary files of nvcc and gcc.
    pub fn source_of(&self, object: &Path) -> Option<PathBuf> {
        let step = *self.producers_of(object).last()?;
        let driver = self
            .lineage(step)
            .find(|own| own.sources().next().is_some())?;
        let sources: Vec<&String> = driver.sources().collect();
        let name = object.file_name()?.to_string_lossy();
        // nvcc's temporary files are called `tmpxft_ID-NUMBER_STEM.EXTENSION`.
        let source = if let Some((_, rest)) = name
            .strip_prefix("tmpxft_")
            .and_then(|it| it.split_once('-'))
        {
            let (_, ending) = rest.split_once('_')?;
            let stem_of = |source: &String| {
                Path::new(source)
                    .file_stem()
                    .unwrap_or_default()
                    .display()
                    .to_string()
            };
            *sources
                .iter()
                .find(|source| ending.starts_with(&format!("{}.", stem_of(source))))?
        } else if let [only] = sources[..] {
            only
        } else {
            // gcc assembles each source right after it has compiled it.
            let parent = self.processes[step].parent;
            let earlier = self.processes[parent.unwrap_or(0)..step].iter().rev();
            let mut siblings = earlier.filter(|other| other.parent == parent);
            siblings.find_map(|compiler| compiler.sources().next())?
        };
        Some(driver.absolute(source))
    }

    pub fn build_system(&self, step: usize) -> BuildSystem {
        if let Some(target) = self.lineage(step).find_map(CapturedProcess::cmake_target) {
            return BuildSystem::CMake(target.to_owned());
        }
        let mut system = BuildSystem::Command;
        for process in self.lineage(step) {
            match process.role() {
                ProcessRole::CMake => return BuildSystem::CMake(String::new()),
                ProcessRole::PythonBuild if system == BuildSystem::Command => {
                    return BuildSystem::Setuptools;
                }
                ProcessRole::Make => system = BuildSystem::Make,
                _ => {}
            }
        }
        system
    }
}
