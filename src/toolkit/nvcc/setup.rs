//! Asks nvcc and the host preprocessor which commands they would run for a request.
//!
//! Their reports have every wrapper, options file and environment variable already applied.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

use super::{Nvcc, NvccRequest, NvccSource};
use crate::platform::{self, RealPath};
use crate::store::{self, FileStamp, files_named_in, option_words};
use crate::toolkit::{CompilerSetup, ToolLimits};

/// The preprocessor prints its command and its search path, and then stops at the missing file.
const REPORT_AND_STOP: &str = "-Xcompiler=-v,-imacros,/nonexistent/fatscope.h";

/// This limit stops the search if options files include each other in a cycle.
const MAX_WATCHED_FILES: usize = 256;

static SKIPPED_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^ignoring \w+ directory "(.*)"$"#).expect("the pattern is valid")
});

/// Caches the reports that change only if a program does, with the stamps of those programs.
static REPORT_CACHE: Mutex<BTreeMap<String, (Reports, String)>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
struct Reports {
    /// The output of `nvcc --dryrun`: variables, and then commands.
    nvcc: String,
    /// The output of the host compiler's `-v`.
    host: String,
    directory: PathBuf,
}

impl Nvcc {
    /// Returns `None` if nvcc or the host compiler gives no report, as `cl.exe` does not.
    pub fn setup(&self, request: &NvccRequest, limits: &ToolLimits) -> Option<CompilerSetup> {
        let source = match &request.source {
            NvccSource::File(path) => path,
            NvccSource::Text(_) | NvccSource::Ptx(_) => Path::new(super::run::COPY_NAME),
        };
        let key = format!("{self:?} {source:?} {:?}", (&request.paths, &request.flags));
        let cache = || REPORT_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache().get(&key).cloned();
        let reports = match cached {
            Some((reports, stamps)) if stamps == self.program_stamps(&reports) => reports,
            _ => {
                let nvcc = self.report(request, "--dryrun", limits)?;
                Reports {
                    // Only GCC and the compilers that imitate it are asked for a report.
                    nvcc: nvcc.contains(" -x c++").then_some(nvcc)?,
                    host: self.report(request, REPORT_AND_STOP, limits)?,
                    directory: self.launch.directory.clone(),
                }
            }
        };
        let (user_folders, system_folders) = reports.search_path()?;
        let stamps = self.program_stamps(&reports);
        let steps: Vec<&str> = reports.steps().collect();
        let description = format!("{steps:?}{}{stamps}", reports.host);
        let setup = CompilerSetup {
            description: reports.is_complete(source).then_some(description),
            folders: user_folders,
            system_folders,
            watched_files: self.indirect_inputs(request, &reports),
        };
        if setup.watched_files.is_empty() {
            cache().insert(key, (reports, stamps));
        }
        Some(setup)
    }

    fn program_stamps(&self, reports: &Reports) -> String {
        let mut files = reports.programs();
        files.push(self.launch.program.clone());
        files.push(Path::new(reports.variable("_HERE_")).join("nvcc.profile"));
        files.push(Path::new(reports.variable("NVVMIR_LIBRARY_DIR")).join("libdevice.10.bc"));
        let stamps: Vec<_> = files
            .iter()
            .map(|file| (file, FileStamp::of(file)))
            .collect();
        format!("{stamps:?}")
    }

    /// Returns the wrappers and options files, through which the same request can come to mean
    /// something else.
    fn indirect_inputs(&self, request: &NvccRequest, reports: &Reports) -> Vec<PathBuf> {
        let launch = &self.launch;
        let mut files = reports.programs();
        files.retain(|program| is_script(program));
        files.extend(launch.launcher.iter().take(1).map(PathBuf::from));
        let real_nvcc = Path::new(reports.variable("_HERE_")).join("nvcc");
        if launch.directory.join(real_nvcc).real_path().ok() != launch.program.real_path().ok() {
            files.push(launch.program.clone());
        }
        let mut options = request.flags.join(" ");
        for variable in ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
            options += &format!(" {}", env::var(variable).unwrap_or_default());
        }
        files.extend(files_named_in(&options, &launch.directory));
        let mut pending = reports.response_files(&reports.nvcc);
        while let Some(file) = pending.pop().filter(|_| files.len() < MAX_WATCHED_FILES) {
            pending.extend(reports.response_files(&store::read_text(&file).unwrap_or_default()));
            files.push(file);
        }
        files
    }
}

impl Reports {
    fn lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.nvcc.lines();
        lines.filter_map(|line| line.strip_prefix("#$ "))
    }

    fn variable(&self, name: &str) -> &str {
        let lines = self.lines();
        let values = lines.filter_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        values.last().unwrap_or_default()
    }

    /// Returns the commands that nvcc runs.
    fn steps(&self) -> impl Iterator<Item = &str> {
        self.lines()
            .filter(|line| !line.split(' ').next().unwrap_or(line).contains('='))
    }

    /// Returns the command with which the host compiler runs its preprocessor.
    fn preprocessor(&self) -> &str {
        let mut commands = self.host.lines().filter_map(|line| line.strip_prefix(' '));
        let preprocessor = commands.find(|command| command.contains(" -E "));
        preprocessor.unwrap_or_default()
    }

    fn program_of(&self, command: &str) -> Option<PathBuf> {
        let name = platform::split_command_line(command)?.into_iter().next()?;
        let name = name.replace("$CICC_PATH", self.variable("CICC_PATH"));
        let directory = std::path::absolute(Path::new(".").join(&self.directory)).ok()?;
        which::which_in(name, Some(self.variable("PATH")), directory).ok()
    }

    fn programs(&self) -> Vec<PathBuf> {
        let commands = self.steps().chain([self.preprocessor()]);
        commands.filter_map(|step| self.program_of(step)).collect()
    }

    fn response_files(&self, options: &str) -> Vec<PathBuf> {
        let names = option_words(options).filter_map(|word| word.strip_prefix('@'));
        names.map(|name| self.directory.join(name)).collect()
    }

    /// Returns true if the reports describe the whole compile. They do not if a program that gives
    /// no report of its own is a script, or reads a file other than the source.
    fn is_complete(&self, source: &Path) -> bool {
        let is_binary = |command| self.program_of(command).is_some_and(|at| !is_script(&at));
        let is_expected = |file: &PathBuf| {
            file.file_name() == source.file_name() || file.to_string_lossy().ends_with(".fatbin.c")
        };
        let preprocessor = self.preprocessor();
        let mut later_steps = self.steps().filter(|step| !step.contains(" -E "));
        is_binary(preprocessor)
            && self.response_files(preprocessor).is_empty()
            && !preprocessor.contains(" -fplugin")
            && later_steps.all(|step| {
                let program = self.program_of(step);
                let files = files_named_in(step, &self.directory);
                let mut inputs = files.iter().filter(|file| Some(*file) != program.as_ref());
                // nvcc marks the steps that it does by itself with `--`.
                step.starts_with("--") || (is_binary(step) && inputs.all(is_expected))
            })
    }

    /// Returns the folders that the command names, and those that are built into the compiler.
    fn search_path(&self) -> Option<(Vec<PathBuf>, Vec<PathBuf>)> {
        let heading = "#include \"...\" search starts here:";
        let (_, rest) = self.host.split_once(heading)?;
        let (list, _) = rest.split_once("End of search list.")?;
        let names = list.lines().filter_map(|line| line.strip_prefix(' '));
        let mut folders: Vec<PathBuf> = names.map(|name| self.directory.join(name)).collect();
        // The built-in folders come last, and start with the C++ library.
        let library = folders.iter().position(|at| at.join("cstddef").is_file());
        let system_folders = folders.split_off(library.unwrap_or(folders.len()));
        // A folder that is skipped as missing or repeated now may be searched later.
        let skipped = SKIPPED_FOLDER.captures_iter(&self.host);
        folders.extend(skipped.map(|found| self.directory.join(&found[1])));
        // A path that is not UTF-8 has been garbled.
        (!self.host.contains(char::REPLACEMENT_CHARACTER)).then_some((folders, system_folders))
    }
}

fn is_script(program: &Path) -> bool {
    !store::read_start(program, 4).is_ok_and(|start| start == b"\x7FELF")
}
