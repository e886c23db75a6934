//! Runs nvcc: either a toolkit's, for sources with host code, or the one that a build names.

mod kept_ptx;
mod markers;
mod run;
mod setup;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex::Regex;

pub(crate) use run::{ALL_DEVICE_STEPS, NvccRequest, NvccSource};

use super::{LinkerLibrary, ToolError, ToolLimits, Toolchain, VersionedTool, child};
use crate::format::cubin;
use crate::model::{Arch, CodeKind, Version, text};
use crate::platform::{self, NAMES, RealPath};
use crate::store::{CacheKey, FileStamp};

static IMAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"kind=(elf|ptx|nvvm),sm=(\w+)").expect("the pattern is valid"));

/// The program, wrapper, folder and environment with which nvcc is started.
#[derive(Clone, Debug, Default)]
pub(crate) struct NvccLauncher {
    pub launcher: Vec<OsString>,
    pub program: PathBuf,
    /// The working directory. Empty means the current one.
    pub directory: PathBuf,
    pub environment: Vec<(String, String)>,
    pub host_compiler: Option<PathBuf>,
    /// A folder that is searched after `PATH`, for a tool that nvcc lacks.
    pub borrowed_tools: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Nvcc {
    launch: NvccLauncher,
    pub version: Version,
}

/// Returns the first nvcc of any toolkit whose output the linker can read.
pub(crate) fn find(
    toolchain: &Toolchain,
    linker: Option<&LinkerLibrary>,
    limits: &ToolLimits,
) -> Result<Nvcc, ToolError> {
    let programs = toolchain.paths(|toolkit| &toolkit.nvcc);
    let mut versioned = programs.filter_map(|path| NvccLauncher::of(path).identify(limits).ok());
    let usable = versioned.find(|nvcc| linker.is_none_or(|linker| nvcc.version <= linker.version));
    limits.cancel.check()?;
    usable.ok_or_else(|| toolchain.missing_compiler("host code needs an nvcc", linker))
}

/// Returns the CUDA release that a toolkit program reports with `--version`.
pub(crate) fn release_of(program: &Path, limits: &ToolLimits) -> Option<Version> {
    Some(NvccLauncher::of(program).identify(limits).ok()?.version)
}

impl NvccLauncher {
    fn of(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            ..Self::default()
        }
    }

    fn command(&self) -> Command {
        let launcher = self.launcher.iter().map(OsString::as_os_str);
        let mut arguments = launcher.chain([self.program.as_os_str()]);
        let mut command = Command::new(arguments.next().unwrap_or_default());
        command.args(arguments);
        command.current_dir(Path::new(".").join(&self.directory));
        for variable in ["PATH", NAMES.library_path] {
            // nvcc prepends its own folders and a colon to these variables. If one were empty,
            // every tool would load its libraries from the current folder.
            let mut folders = platform::absolute_entries(variable);
            folders.extend(self.borrowed_tools.clone().filter(|_| variable == "PATH"));
            platform::set_search_path(&mut command, variable, folders);
        }
        command.envs(self.environment.iter().cloned());
        command.env("LC_ALL", "C");
        command
    }

    /// Runs nvcc and caches its output, which must depend only on the program and the arguments.
    fn query(&self, arguments: &[&str], limits: &ToolLimits) -> Result<String, ToolError> {
        static CACHE: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let mut command = self.command();
        command.args(arguments);
        let key = format!("{command:?} {:?}", FileStamp::of(&self.program));
        if let Some(cached) = cache().get(&key) {
            return Ok(cached.clone());
        }
        let tool = self.program.display().to_string();
        let output = child::run(&tool, command, &[], limits)?;
        let text = text::decode(&output.stdout) + &output.stderr;
        if !output.status.success() {
            child::check_disk_space(&tool, child::scratch_folder(&tool)?.path())?;
            let last_line = text.lines().rfind(|line| !line.trim().is_empty());
            let message = last_line.unwrap_or("it printed no message");
            return Err(ToolError::failed(tool, message));
        }
        cache().insert(key, text.clone());
        Ok(text)
    }

    pub fn identify(self, limits: &ToolLimits) -> Result<Nvcc, ToolError> {
        let banner = self.query(&["--version"], limits)?;
        let Some(version) = cubin::release_in(&banner) else {
            let message = "its --version output is not that of nvcc";
            return Err(ToolError::failed(self.program.display(), message));
        };
        let launch = self;
        Ok(Nvcc { launch, version })
    }
}

impl Nvcc {
    pub fn running_in(mut self, directory: &Path) -> Self {
        self.launch.directory = directory.to_owned();
        self
    }

    /// Lets nvcc find this program of another toolkit.
    pub fn borrowing(mut self, program: &Path) -> Self {
        self.launch.borrowed_tools = program.parent().map(Path::to_owned);
        self
    }

    pub fn library(&self) -> VersionedTool {
        VersionedTool {
            path: self.launch.program.clone(),
            version: self.version,
        }
    }

    /// Returns the folders of the headers that come with this nvcc.
    pub fn include_folders(&self) -> impl Iterator<Item = PathBuf> {
        let program = &self.launch.program;
        let real = program.real_path().unwrap_or_else(|_| program.clone());
        let folders = ["../include", "../targets"].into_iter();
        folders.filter_map(move |name| real.with_file_name(name).real_path().ok())
    }

    /// Starts a cache key. [`Self::setup`] returns everything else that affects a compile.
    pub fn key(&self, purpose: &str) -> CacheKey {
        self.library().key(purpose).with(format!("{self:?}"))
    }

    fn host_compiler_flag(&self) -> Option<String> {
        let path = self.launch.host_compiler.as_ref()?;
        Some(format!("-ccbin={}", path.display()))
    }

    /// Returns the fatbin entries that nvcc would generate with these flags, like `-arch=native`.
    pub fn images(
        &self,
        flags: &[&str],
        limits: &ToolLimits,
    ) -> Result<Vec<(CodeKind, Arch)>, ToolError> {
        let host_compiler = self.host_compiler_flag();
        let mut arguments = vec!["--dryrun", "-allow-unsupported-compiler", "-c", "unread.cu"];
        arguments.extend(flags.iter().copied().chain(host_compiler.as_deref()));
        let steps = self.launch.query(&arguments, limits)?;
        let images = IMAGE.captures_iter(&steps).filter_map(|image| {
            let kind = match &image[1] {
                "elf" => CodeKind::Sass,
                "ptx" => CodeKind::Ptx,
                _ => CodeKind::LtoIr,
            };
            Some((kind, image[2].parse().ok()?))
        });
        Ok(images.collect())
    }
}
