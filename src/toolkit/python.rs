//! Runs `assets/python_kernels.py` in the user's own Python, to compile a file's kernels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::child::{ChildPermit, RunningChild};
use super::warm_workers::{self, WarmUpRequest};
use super::{ToolError, ToolLimits};
use crate::platform::{self, NAMES};

const TOOL: &str = "Python";
const SCRIPT: &str = include_str!("../../assets/python_kernels.py");

/// `-c` puts the current folder first on the search path, where nothing has been trusted.
const BOOTSTRAP: &str = "import sys; sys.path[:] = filter(None, sys.path); \
    exec(compile(sys.stdin.buffer.read(int(sys.argv[1])), '<fatscope>', 'exec'))";

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct PythonRequest {
    pub path: PathBuf,
    /// The texts that replace files on disk.
    pub texts: BTreeMap<PathBuf, String>,
    pub sm: u32,
    pub suffix: &'static str,
    /// The signatures that the user has given, and those that a recording has.
    pub instances: Vec<String>,
    pub recorded: Vec<String>,
    /// Whether a signature for a kernel that the file lacks is an error.
    pub is_alone: bool,
    /// The values of constants and options, which override those of a signature or a decorator.
    pub defines: BTreeMap<String, String>,
    pub lines: bool,
    /// `None` leaves the choice between LTO-IR and PTX to Numba's decorator.
    pub lto: Option<bool>,
    pub import_seconds: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PythonReply {
    /// The path of the interpreter.
    pub python: String,
    pub version: Option<(u16, u16)>,
    /// The user's modules as they were imported.
    pub texts: Vec<(PathBuf, String)>,
    pub packages: Vec<PythonPackage>,
    pub kernels: Vec<PythonKernel>,
    /// The names that `defines` can set.
    pub constants: Vec<String>,
    /// The signatures whose options keep them out of `module`.
    pub apart: Vec<String>,
    /// The recorded signatures that cannot be compiled, each with the reason.
    pub left_out: Vec<(String, String)>,
    pub module: Option<PythonModule>,
    pub failure: Option<PythonFailure>,
}

#[derive(Deserialize)]
pub(crate) struct PythonPackage {
    pub name: String,
    pub version: String,
    /// The releases that are known to work, such as `3.6 to 3.9`.
    pub known: String,
    pub is_known: bool,
}

#[derive(Deserialize)]
pub(crate) struct PythonKernel {
    /// The name that the module launches it by.
    pub name: String,
    /// The name in its `def`, which Triton gives to its code.
    pub function: String,
    pub path: PathBuf,
    pub line: usize,
    /// A guessed signature.
    pub sample: String,
    pub has_signature: bool,
    /// The values of each of its autotuner's configurations.
    pub configurations: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PythonCode {
    /// Numba makes the first two, for a link. Triton makes a finished cubin.
    LtoIr,
    Ptx,
    Cubin,
}

#[derive(Deserialize)]
pub(crate) struct PythonModule {
    pub kind: PythonCode,
    pub code: Vec<u8>,
    /// The PTX of a cubin.
    pub ptx: Option<String>,
    pub instances: Vec<PythonInstance>,
    #[serde(default)]
    pub links: Vec<PythonLink>,
    /// The include folders that Numba gives the sources that it links.
    #[serde(default)]
    pub includes: Vec<String>,
    pub max_registers: Option<u32>,
}

#[derive(Deserialize)]
pub(crate) struct PythonInstance {
    pub symbol: String,
    pub signature: String,
    /// The bytes of dynamic shared memory that Triton launches it with.
    pub shared: Option<u32>,
    /// The cubin of a Triton kernel by itself.
    pub cubin: Option<Vec<u8>>,
    /// The text of each of Triton's stages, by its file extension.
    #[serde(default)]
    pub stages: BTreeMap<String, String>,
}

/// A file that a Numba kernel links. With `bytes`, it exists only in memory.
#[derive(Deserialize)]
pub(crate) struct PythonLink {
    pub path: PathBuf,
    pub bytes: Option<Vec<u8>>,
    #[serde(default)]
    pub is_source: bool,
}

#[derive(Deserialize)]
pub(crate) struct PythonFailure {
    pub kind: PythonFailureKind,
    pub message: String,
    pub path: Option<PathBuf>,
    pub line: Option<usize>,
    /// The kernel that a signature does not fit.
    pub kernel: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PythonFailureKind {
    Import,
    Compile,
    Signature,
    /// The message is the name of the missing package.
    Package,
    Release,
    Gpu,
    Exit,
    Hang,
    Crash,
}

impl PythonReply {
    pub fn kernel(&self, name: &str) -> Option<&PythonKernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// Returns the name and the package of the framework that made the code. Without code, that is
    /// one that the file has imported.
    pub fn framework(&self) -> Option<(&'static str, &PythonPackage)> {
        let package = |name: &str| self.packages.iter().find(|package| package.name == name);
        let triton = package("triton").map(|package| ("Triton", package));
        let numba = package("numba_cuda").map(|package| ("numba-cuda", package));
        match self.module.as_ref().map(|module| module.kind) {
            Some(PythonCode::Cubin) => triton,
            Some(_) => numba,
            None => triton.or(numba),
        }
    }
}

impl PythonInstance {
    pub fn kernel_name(&self) -> &str {
        self.signature.split('(').next().unwrap_or_default()
    }
}

/// Returns the active environment's interpreter, or else the one on `PATH`.
fn find() -> Result<PathBuf, ToolError> {
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(platform::absolute_entries);
    let mut candidates = Vec::new();
    for prefix in prefixes.iter().flatten() {
        candidates.extend(["bin/python", "Scripts/python", "python"].map(|it| prefix.join(it)));
    }
    candidates.extend(NAMES.pythons.iter().map(PathBuf::from));
    let found = candidates.iter().find_map(platform::find_program);
    found.ok_or_else(|| {
        let fix = "activate the environment that has Numba or Triton";
        ToolError::missing("there is no Python on PATH".to_owned(), fix)
    })
}

fn command(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-c", BOOTSTRAP, &SCRIPT.len().to_string()]);
    // A trusted file is imported with the search path that its user has set, relative or not.
    command.envs(std::env::var_os("PYTHONPATH").map(|list| ("PYTHONPATH", list)));
    command
}

/// Returns the reply, or `None` if Python ended without one, and all that it printed.
pub(crate) fn run(
    request: &PythonRequest,
    may_be_warm: bool,
    limits: &ToolLimits,
) -> Result<(Option<PythonReply>, String), ToolError> {
    let python = find()?;
    let mut line =
        serde_json::to_vec(request).map_err(|error| ToolError::failed(TOOL, error.to_string()))?;
    line.push(b'\n');
    let _permit = ChildPermit::take(limits)?;
    let warm = may_be_warm.then(|| warm_workers::take(&python, TOOL.to_owned()));
    let (mut child, script) = match warm.flatten() {
        Some(child) => (child, ""),
        None => (
            RunningChild::start_with_scratch(TOOL, command(&python))?,
            SCRIPT,
        ),
    };
    let (reply, log) = child.exchange(&[script.as_bytes(), &line], limits)?;
    Ok((serde_json::from_slice(&reply).ok(), log))
}

/// Starts interpreters that have these packages imported: one for the code, and one for its lines.
pub(crate) fn keep_ready(packages: &[PythonPackage]) {
    let Ok(python) = find() else { return };
    let names: Vec<_> = packages.iter().map(|package| &package.name).collect();
    let warm_up = serde_json::json!({ "warm_up": names });
    let path = python.clone();
    warm_workers::prestart(WarmUpRequest {
        tool: TOOL.to_owned(),
        library: python,
        command: Box::new(move || command(&path)),
        warm_up: format!("{SCRIPT}{warm_up}\n").into_bytes(),
        prelude_key: TOOL.to_owned(),
        count: 1 + usize::from(names.iter().any(|name| *name == "numba_cuda")),
    });
}
