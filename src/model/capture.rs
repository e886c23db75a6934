//! What a command did while it ran under the recording library.

use std::path::{Path, PathBuf};

use crate::platform::ProcessExit;

/// Every process of a command, in the order in which they started. The first is the command.
#[derive(Debug)]
pub(crate) struct CommandCapture {
    pub command: Vec<String>,
    pub exit: ProcessExit,
    pub processes: Vec<CapturedProcess>,
    /// The number of records that a full disk or a killed process cut short.
    pub torn_records: usize,
}

/// One program in one process. A process that calls `exec` goes on as its own child.
#[derive(Clone, Debug, Default)]
pub(crate) struct CapturedProcess {
    /// The index of the process that started this one.
    pub parent: Option<usize>,
    pub kind: ProcessKind,
    /// The real path of the executable, which for a script is its interpreter.
    pub program: PathBuf,
    /// The first argument is the program's name, as its caller gave it.
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// The variables that affect compilers, linkers and the loader.
    pub environment: Vec<(String, String)>,
    /// The inode of its standard output, if that is a pipe.
    pub output_pipe: Option<u64>,
    pub started_ns: u64,
    /// When and how it ended. This is `None` if its parent did not ask.
    pub ended: Option<(u64, ProcessExit)>,
    /// The libraries that were loaded when `main` began, or `None` if it never began.
    pub startup_libraries: Option<Vec<PathBuf>>,
    pub loads: Vec<CapturedLoad>,
    /// The absolute path of each temporary file or response file that it used, and of its copy.
    pub kept_files: Vec<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ProcessKind {
    #[default]
    Program,
    /// A copy of its parent that has not called `exec`, such as a subshell.
    Fork,
    /// The program did not load the recording library, so only the name that it was run by is known.
    Unseen,
}

/// One call of `dlopen`.
#[derive(Clone, Debug, Default)]
pub(crate) struct CapturedLoad {
    pub name: String,
    /// The `RTLD_` flags.
    pub flags: u32,
    /// The library that made the call, with an empty path for the program. This is `None` if the
    /// loader did not search, because the name was loaded already.
    pub caller: Option<PathBuf>,
    /// The files that the loader opened for this call, in order, even if it then failed.
    pub opened: Vec<PathBuf>,
    pub has_failed: bool,
}

impl CapturedProcess {
    /// Returns the name that the program was run by, without its folder.
    pub fn name(&self) -> &str {
        let first = self.arguments.first().map_or("", String::as_str);
        first.rsplit('/').next().unwrap_or(first)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.environment.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn has_failed(&self) -> bool {
        self.ended.is_some_and(|(_, exit)| !exit.is_success())
    }
}

impl CommandCapture {
    /// Returns this process, its parent, and so on up to the command.
    pub fn lineage(&self, process: usize) -> impl Iterator<Item = &CapturedProcess> {
        let indices = std::iter::successors(Some(process), |&at| self.processes[at].parent);
        indices.map(|index| &self.processes[index])
    }

    /// Returns where a file that this process named can be read now: at its copy, if it has one.
    pub fn readable_path(&self, process: usize, name: &Path) -> PathBuf {
        let path = self.processes[process].directory.join(name);
        let mut kept = self.lineage(process).flat_map(|own| &own.kept_files);
        let copy = kept.find(|(original, _)| *original == path);
        copy.map_or(path, |(_, copy)| copy.clone())
    }
}
