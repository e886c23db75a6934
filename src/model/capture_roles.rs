//! Tells what each process of a captured command is for, from its name and its arguments.

use std::collections::HashSet;

use serde::Serialize;

use super::capture::{CapturedProcess, CommandCapture, ProcessKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProcessRole {
    /// A compiler driver such as g++ or nvcc, or a cache in front of one.
    Compiler,
    /// An archiver, or a program that a compiler driver runs and that is not a linker.
    CompilerPhase,
    DeviceLinker,
    HostLinker,
    Make,
    /// A runner such as ninja, which fails if any of its jobs does.
    JobRunner,
    CMake,
    /// `setup.py`, or a build backend that pip runs.
    PythonBuild,
    /// pip, or another front end of a build backend.
    PythonInstaller,
    Python,
    Shell,
    Other,
}

/// How much a command built and loaded.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StepCounts {
    pub compiles: usize,
    pub device_links: usize,
    pub host_links: usize,
    /// The calls of `dlopen`, except those of compilers, linkers and build tools.
    pub loads: usize,
    pub programs: usize,
    /// The programs, of those above, that did not load the recording library.
    pub unseen: usize,
}

impl ProcessRole {
    pub fn is_toolchain(self) -> bool {
        matches!(
            self,
            Self::Compiler | Self::CompilerPhase | Self::DeviceLinker | Self::HostLinker
        )
    }

    pub fn is_build_tool(self) -> bool {
        matches!(
            self,
            Self::Make | Self::JobRunner | Self::CMake | Self::PythonBuild | Self::PythonInstaller
        )
    }
}

/// Removes the version and the target from a name like `x86_64-linux-gnu-g++-12`.
fn bare_name(name: &str) -> &str {
    let is_version = |letter: char| letter.is_ascii_digit() || matches!(letter, '.' | '-');
    let name = name.trim_end_matches(is_version);
    name.rsplit('-').next().unwrap_or(name)
}

impl CapturedProcess {
    pub fn role(&self) -> ProcessRole {
        match self.name() {
            "cc1" | "cc1plus" | "collect2" | "lto1" | "lto-wrapper" | "f951" => {
                return ProcessRole::CompilerPhase;
            }
            "ninja-build" => return ProcessRole::JobRunner,
            _ => {}
        }
        match bare_name(self.name()) {
            "nvcc" | "gcc" | "g++" | "cc" | "c++" | "clang" | "clang++" | "gfortran" | "nvc"
            | "nvc++" | "nvfortran" | "icx" | "icpx" | "mpicc" | "mpicxx" | "mpic++" | "ccache"
            | "sccache" | "distcc" => ProcessRole::Compiler,
            "as" | "ar" | "ranlib" | "cicc" | "cudafe++" | "ptxas" | "fatbinary" => {
                ProcessRole::CompilerPhase
            }
            "nvlink" => ProcessRole::DeviceLinker,
            "ld" | "ld.bfd" | "ld.gold" | "ld.lld" | "ld.mold" | "lld" | "mold" => {
                ProcessRole::HostLinker
            }
            "make" | "gmake" => ProcessRole::Make,
            "ninja" | "samu" | "ctest" | "xargs" | "bazel" | "bazelisk" => ProcessRole::JobRunner,
            "cmake" => ProcessRole::CMake,
            "uv" => ProcessRole::PythonInstaller,
            "python" | "pypy" => self.python_role(),
            "sh" | "bash" | "dash" | "zsh" | "ksh" => ProcessRole::Shell,
            _ => ProcessRole::Other,
        }
    }

    fn python_role(&self) -> ProcessRole {
        let mut words = self.arguments.iter().skip(1);
        let script = words.find(|word| !word.starts_with('-'));
        let script = script.map_or("", String::as_str);
        let name = script.rsplit('/').next().unwrap_or(script);
        let backends = ["pyproject_hooks", "pep517", "setuptools", "build_wheel"];
        if name == "setup.py" || backends.iter().any(|backend| script.contains(backend)) {
            ProcessRole::PythonBuild
        } else if matches!(bare_name(name), "pip" | "build" | "run__.py") {
            ProcessRole::PythonInstaller
        } else {
            ProcessRole::Python
        }
    }
}

impl CommandCapture {
    /// Returns the step as the user wrote it: for `ld` or `cc1plus`, the compiler that ran it.
    pub fn written_step(&self, process: usize) -> usize {
        if !self.processes[process].role().is_toolchain() {
            return process;
        }
        let compilers = self.lineage_indices(process).filter(|&index| {
            let caller = &self.processes[index];
            caller.role() == ProcessRole::Compiler && caller.kind == ProcessKind::Program
        });
        compilers.last().unwrap_or(process)
    }

    pub fn step_counts(&self) -> StepCounts {
        let mut counts = StepCounts::default();
        // nvcc runs nvlink once for each architecture.
        let mut device_links = HashSet::new();
        for (index, process) in self.processes.iter().enumerate() {
            let role = process.role();
            if !role.is_toolchain() && !role.is_build_tool() {
                counts.loads += process.loads.len();
            }
            match process.kind {
                ProcessKind::Fork | ProcessKind::NotStarted => continue,
                ProcessKind::Unseen => counts.unseen += 1,
                ProcessKind::Program => match role {
                    ProcessRole::Compiler if self.written_step(index) == index => {
                        counts.compiles += process.sources().count();
                    }
                    ProcessRole::DeviceLinker => _ = device_links.insert(self.written_step(index)),
                    ProcessRole::HostLinker
                        if !process.arguments.iter().any(|it| it == "--version") =>
                    {
                        counts.host_links += 1;
                    }
                    _ => {}
                },
            }
            counts.programs += 1;
        }
        counts.device_links = device_links.len();
        counts
    }
}
