//! Picks the compiles, device links and archives out of a captured command.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::platform::{self, RealPath};
use crate::project::DeviceLink;
use crate::project::build::normalize_path;
use crate::project::command::default_output;
use crate::project::device_link::is_device_runtime;
use crate::project::nvcc::{self, ArgumentError, NvccArg, NvccInvocation, OptionEffect};
use crate::project::select::built_input;

/// The variables that change what nvcc compiles. No other is stored.
#[rustfmt::skip]
const VARIABLES: [&str; 6] = [
    "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH", "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
];

/// With one of these options, nvcc generates no device code.
#[rustfmt::skip]
const WITHOUT_CODE: [&str; 6] = [
    "preprocess", "generate-dependencies", "generate-nonsystem-dependencies", "dryrun",
    "clean-targets", "fdevice-syntax-only",
];

/// The folders in which CMake and Meson try the compiler out.
#[rustfmt::skip]
const PROBE_FOLDERS: [&str; 4] = ["CMakeScratch", "CMakeTmp", "CompilerIdCUDA", "meson-private"];

/// One run of nvcc or nvlink, in the form in which it is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RememberedStep {
    pub directory: PathBuf,
    pub environment: BTreeMap<String, String>,
    /// The program's absolute path and its arguments, with the content of its options files.
    pub arguments: Vec<String>,
    /// The absolute paths of the CUDA sources.
    pub sources: Vec<PathBuf>,
    /// The absolute paths of the outputs: one, or one for each source.
    pub outputs: Vec<PathBuf>,
    pub links_device_code: bool,
}

/// Returns the steps in the order in which they started, and the error of each command that cannot
/// be read. `folder` is where the command was typed.
pub(super) fn steps_of(
    capture: &CommandCapture,
    folder: &Path,
) -> (Vec<RememberedStep>, Vec<ArgumentError>) {
    let mut steps = Vec::new();
    let mut errors = Vec::new();
    let mut has_inner_step = vec![false; capture.processes.len()];
    // Going backwards visits a real nvcc before the compiler cache that started it.
    for (index, process) in capture.processes.iter().enumerate().rev() {
        let is_probe = (capture.exit.is_success() && process.has_failed())
            || is_probe_path(&process.directory);
        let mut callers = capture.lineage(index).skip(1);
        if !has_inner_step[index]
            && !is_probe
            && let Some(words) = tool_words(process)
            && !callers.any(|caller| caller.program.ends_with("nvcc"))
        {
            match read_with_options_files(capture, index, &words) {
                Ok(invocation) => {
                    let step = step_of(process, words, &invocation, folder);
                    has_inner_step[index] = step.is_some();
                    steps.extend(step);
                }
                Err(error) => errors.push(error),
            }
        }
        if let Some(parent) = process.parent {
            has_inner_step[parent] |= has_inner_step[index];
        }
    }
    steps.reverse();
    (steps, errors)
}

fn step_of(
    process: &CapturedProcess,
    mut words: Vec<String>,
    invocation: &NvccInvocation,
    folder: &Path,
) -> Option<RememberedStep> {
    if !invocation.options_files.is_empty() {
        words.truncate(1);
        words.extend(invocation.arguments.iter().map(NvccArg::to_string));
    }
    let generates_no_code = invocation.arguments.iter().any(
        |argument| matches!(argument, NvccArg::Option(spec, _) if WITHOUT_CODE.contains(&spec.long)),
    );
    let absolute = |name: &str| normalize_path(&process.directory.join(name));
    let sources: Vec<PathBuf> = invocation.sources().map(absolute).collect();
    let outputs = outputs_of(invocation, &sources);
    let mut paths = sources.iter().chain(&outputs);
    if generates_no_code || paths.any(|path| is_probe_path(path)) {
        return None;
    }
    let links_device_code = links_device_code(invocation);
    if sources.is_empty() && !links_device_code {
        return None;
    }
    words.extend(host_compiler_flag(process, invocation));
    // pip builds in a temporary folder, and names its sources by their absolute paths.
    let directory = match process.directory.is_dir() {
        true => process.directory.clone(),
        false if invocation.files().all(|file| Path::new(file).is_absolute()) => folder.to_owned(),
        false => return None,
    };
    let mut environment = BTreeMap::new();
    for name in VARIABLES {
        if let Some(value) = process.variable(name) {
            environment.insert(name.to_owned(), value.to_owned());
        }
    }
    Some(RememberedStep {
        directory,
        environment,
        arguments: words,
        sources,
        outputs,
        links_device_code,
    })
}

/// Returns the command line of a real nvcc or nvlink, or of the nvcc that a compiler cache stood
/// in for. A script around nvcc is neither, as its program is its interpreter.
fn tool_words(process: &CapturedProcess) -> Option<Vec<String>> {
    if process.kind != ProcessKind::Program {
        return None;
    }
    let real_name = process.program.file_name()?.to_str()?;
    let is_cache = nvcc::CACHE_LAUNCHERS.contains(&real_name);
    let start = usize::from(is_cache && process.name() == real_name);
    let (name, arguments) = process.arguments.get(start..)?.split_first()?;
    let is_real = |path: &PathBuf| path.real_path().is_ok_and(|real| real == process.program);
    let mut named = programs_named(process, name);
    let program = if is_cache && nvcc::is_driver(name) {
        // A cache that poses as nvcc runs the next program of that name.
        let on_path = programs_named(process, process.name());
        named.chain(on_path).find(|path| !is_real(path))?
    } else if nvcc::is_driver(real_name) {
        // nvcc finds its toolkit by the path that it was started with.
        let same = named.find(|path| is_real(path) && path.ends_with(real_name));
        same.unwrap_or_else(|| process.program.clone())
    } else {
        return None;
    };
    let mut words = vec![program.to_str()?.to_owned()];
    words.extend_from_slice(arguments);
    Some(words)
}

/// Returns the programs that a name could mean to this process, in the order of its `PATH`.
fn programs_named(process: &CapturedProcess, name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = match name.contains('/') {
        true => vec![PathBuf::new()],
        false => env::split_paths(process.variable("PATH").unwrap_or_default()).collect(),
    };
    let paths = folders
        .into_iter()
        .map(move |folder| normalize_path(&process.directory.join(folder).join(name)));
    paths.filter(|path| platform::find_program(path).is_some())
}

/// Parses a command, and reads each options file from the copy that the capture kept of it.
fn read_with_options_files(
    capture: &CommandCapture,
    index: usize,
    words: &[String],
) -> Result<NvccInvocation, ArgumentError> {
    let kept = |name: &str| capture.readable_path(index, name.as_ref());
    let mut arguments = Vec::new();
    for (previous, word) in words.iter().zip(&words[1..]) {
        arguments.push(match word.strip_prefix('@') {
            Some(name) => format!("@{}", kept(name).display()),
            None if matches!(&**previous, "--options-file" | "-optf") && !word.contains(',') => {
                format!("\"{}\"", kept(word).display())
            }
            None => word.clone(),
        });
    }
    let mut invocation = NvccInvocation {
        directory: capture.processes[index].directory.clone(),
        program: words[0].clone(),
        ..NvccInvocation::default()
    };
    invocation.arguments = invocation.read_arguments(arguments)?;
    Ok(invocation)
}

fn outputs_of(invocation: &NvccInvocation, sources: &[PathBuf]) -> Vec<PathBuf> {
    let in_directory = |name: &Path| normalize_path(&invocation.directory.join(name));
    if let Some(output) = invocation.output() {
        vec![normalize_path(&output)]
    } else if invocation.has(OptionEffect::DeviceLinks) {
        vec![in_directory("a_dlink.o".as_ref())]
    } else if invocation.stops_at_compiling() {
        let outputs = sources
            .iter()
            .filter_map(|it| default_output(invocation, it));
        outputs.map(|output| normalize_path(&output)).collect()
    } else {
        vec![in_directory("a.out".as_ref())]
    }
}

fn is_probe_path(path: &Path) -> bool {
    let mut names = path.iter().filter_map(|name| name.to_str());
    path == "/dev/null" || names.any(|name| PROBE_FOLDERS.contains(&name))
}

/// nvcc runs a device link for every program that it links, but that is empty without `-rdc`.
fn links_device_code(invocation: &NvccInvocation) -> bool {
    if !invocation.links() {
        return false;
    }
    if invocation.is_relocatable() && invocation.sources().next().is_some() {
        return true;
    }
    let Ok(link) = DeviceLink::of(invocation, &|_| false) else {
        return false;
    };
    let is_explicit = invocation.has(OptionEffect::DeviceLinks);
    let mut inputs = link.files.iter().filter(|file| !is_device_runtime(file));
    inputs.any(|file| (is_explicit || file.exists()) && built_input(file).is_some())
}

/// Names the `gcc` of the build's `PATH` if it is not the system's, since `PATH` is not stored.
fn host_compiler_flag(process: &CapturedProcess, invocation: &NvccInvocation) -> Option<String> {
    let is_named = invocation.has(OptionEffect::HostCompiler)
        || process.environment.iter().any(|(name, value)| {
            name == "NVCC_CCBIN" || value.contains("-ccbin") || value.contains("-compiler-bindir")
        });
    if is_named || invocation.sources().next().is_none() {
        return None;
    }
    let gcc = programs_named(process, "gcc").next()?;
    let is_of_system = gcc.real_path().ok() == Path::new("/usr/bin/gcc").real_path().ok();
    (!is_of_system).then(|| format!("-ccbin={}", gcc.display()))
}

/// Returns the objects that `ar` put into each archive.
pub(super) fn archives_of(capture: &CommandCapture) -> BTreeMap<PathBuf, BTreeSet<PathBuf>> {
    let mut archives: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
    for process in &capture.processes {
        if !process.name().split('-').any(|part| part == "ar") || process.has_failed() {
            continue;
        }
        let mut files = process.arguments.iter().skip(1);
        let Some(archive) = files.find(|name| name.ends_with(".a")) else {
            continue;
        };
        let absolute = |name: &String| normalize_path(&process.directory.join(name));
        let members = archives.entry(absolute(archive)).or_default();
        members.extend(files.map(absolute));
    }
    archives.retain(|archive, _| !is_probe_path(archive));
    archives
}
