//! What a command did while it ran under the recording library.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::platform::ProcessExit;

/// Every process of a command, in the order in which they started. The first is the command.
#[derive(Debug)]
pub(crate) struct CommandCapture {
    pub exit: ProcessExit,
    pub processes: Vec<CapturedProcess>,
    /// This is true if a full disk or a killed process has cost a record or a copy.
    pub has_lost_records: bool,
    /// The journal, if it has a call of nvJitLink or of the driver's linker that did not succeed.
    pub failed_link_journal: Option<PathBuf>,
    pub index: CaptureIndex,
}

/// Tables that are made on first use, so that no lookup has to visit every process.
#[derive(Debug, Default)]
pub(crate) struct CaptureIndex {
    pub(super) producers: OnceLock<HashMap<PathBuf, Vec<usize>>>,
    copies: OnceLock<HashMap<(usize, PathBuf), PathBuf>>,
}

/// One program in one process. A process that calls `exec` goes on as its own child.
#[derive(Clone, Debug, Default)]
pub(crate) struct CapturedProcess {
    /// The index of the process that started this one.
    pub parent: Option<usize>,
    /// This is true if it took its parent's place by `exec`.
    pub replaces_parent: bool,
    pub id: u64,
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
    /// A number that is the same for processes whose standard error is the same file.
    pub error_stream: u64,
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
    /// `exec` failed, typically because there is no such program. Only its name is known.
    NotStarted,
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
    pub started_ns: u64,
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
        let indices = self.lineage_indices(process);
        indices.map(|index| &self.processes[index])
    }

    pub fn lineage_indices(&self, process: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(process), |&at| self.processes[at].parent)
    }

    /// Returns where a file that this process named can be read now: at its copy, if it has one.
    pub fn readable_path(&self, process: usize, name: &Path) -> PathBuf {
        let copies = self.index.copies.get_or_init(|| {
            let mut copies = HashMap::new();
            for (index, process) in self.processes.iter().enumerate() {
                for (original, copy) in process.kept_files.iter().rev() {
                    copies.insert((index, original.clone()), copy.clone());
                }
            }
            copies
        });
        let path = self.processes[process].directory.join(name);
        let mut keepers = self.lineage_indices(process);
        let copy = keepers.find_map(|keeper| copies.get(&(keeper, path.clone())));
        copy.cloned().unwrap_or(path)
    }
}
