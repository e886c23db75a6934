//! Builds to open: made by CMake, or written by hand.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::{Project, Run, complete_toolkit, fixture, nvidia_tool, package};

pub const SOURCE: &str = "'my kernels.cu'";

/// What CMake gives [`SOURCE`], for one architecture.
pub const FLAGS: &str = r#"-Iinclude -DBASE=77700 '-DLABEL="x"' --use_fast_math -arch=sm_90"#;

impl Project {
    /// With the sources of `fixtures/project`.
    pub fn sample() -> Self {
        let (project, root) = (Self::new(), fixture("project"));
        let files = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        for file in files.filter(|file| file.file_type().is_file()) {
            let name = file.path().strip_prefix(&root).unwrap();
            project.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        project
    }

    /// Runs CMake in the project, with the given arguments.
    pub fn cmake(&self) -> impl Fn(&str) {
        let (cmake, ninja) = (package("cmake==4.5.1"), package("ninja==1.13.2"));
        complete_toolkit(&self.path("cuda"));
        let nvcc = self.path("cuda/bin/nvcc");
        move |arguments| {
            let mut command = self.command_of(cmake.join("cmake/data/bin/cmake"), arguments);
            let path = format!("{}/bin:/usr/bin:/bin", ninja.display());
            Run::of(command.env("CUDACXX", &nvcc).env("PATH", path)).assert_status(0);
        }
    }

    /// An entry of `compile_commands.json`. `$NVCC` in `command` is the newest toolkit's.
    pub fn entry(&self, file: &str, command: &str) -> Value {
        let command = command.replace("$NVCC", &nvcc());
        json!({"directory": self.path(""), "file": file, "command": command})
    }

    /// Writes `build/compile_commands.json`.
    pub fn database(&self, entries: &[Value]) -> &Self {
        self.write(
            "build/compile_commands.json",
            format!("{:#}", json!(entries)),
        )
    }

    /// A database that compiles [`SOURCE`] with [`FLAGS`] and these.
    pub fn with_flags(&self, flags: &str) -> &Self {
        let command = format!("$NVCC {FLAGS} {flags} -c {SOURCE} -o kernels.o");
        self.database(&[self.entry("my kernels.cu", &command)])
    }

    /// Each function's instructions and their encodings, as cuobjdump prints them.
    pub fn sass(&self, file: &str, arch: &str) -> BTreeMap<String, Vec<String>> {
        let dump = self
            .nvidia("cuobjdump", &format!("-sass -arch {arch} {file}"))
            .stdout;
        let functions = dump.split("Function : ").skip(1).map(|text| {
            let code = text.lines().filter(|line| line.contains("/* 0x"));
            let words = code.map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
            (text.lines().next().unwrap().to_owned(), words.collect())
        });
        let functions: BTreeMap<_, _> = functions.collect();
        assert!(!functions.is_empty(), "{file} has no SASS for {arch}");
        functions
    }

    /// Every file under a folder, with when it was written.
    pub fn listing(&self, folder: &str) -> Vec<String> {
        let files = walkdir::WalkDir::new(self.path(folder))
            .sort_by_file_name()
            .into_iter()
            .flatten();
        files
            .map(|file| {
                format!(
                    "{:?} {:?}",
                    file.path(),
                    file.metadata().unwrap().modified()
                )
            })
            .collect()
    }
}

/// Quoted for a shell.
pub fn nvcc() -> String {
    shlex::try_quote(nvidia_tool("nvcc").to_str().unwrap())
        .unwrap()
        .into_owned()
}
