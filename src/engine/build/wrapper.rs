//! Runs a script around nvcc under the recorder, to see which arguments it gives to nvcc.

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::platform::{self, ProcessExit, RealPath};
use crate::project::nvcc::NvccInvocation;
use crate::recording::read_capture;
use crate::store::{self, FileStamp};
use crate::toolkit::recorder::RecorderLibrary;
use crate::toolkit::{ToolContext, ToolError, ToolProgress, script};

/// With this flag in its variables, nvcc compiles and writes nothing. A script may replace one.
const DRY_RUN: &str = "--dryrun";
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// A compiler cache inside the script would answer in place of nvcc.
const CACHE_SWITCHES: [&str; 2] = ["CCACHE_DISABLE", "BUILDCACHE_DISABLE"];
/// With one of these, nvcc only lists dependencies or preprocesses.
const NO_CODE_FLAGS: [&str; 3] = ["-M", "-MM", "-E"];

pub(super) enum WrapperOutcome {
    /// The run of nvcc that took the source.
    Ran(Box<NvccInvocation>),
    /// The reason why no such run was seen.
    Unseen(String),
}

struct WrapperRun<'a> {
    wrapper: &'a NvccInvocation,
    source: &'a Path,
    object: Option<&'a Path>,
    recorder: RecorderLibrary,
    context: ToolContext<'a>,
}

pub(super) fn run_wrapper(
    wrapper: &NvccInvocation,
    source: &Path,
    object: Option<&Path>,
    context: ToolContext,
) -> Result<WrapperOutcome, ToolError> {
    let recorder = match RecorderLibrary::install() {
        Ok(recorder) => recorder,
        Err(error) => return Ok(WrapperOutcome::Unseen(error.to_string())),
    };
    let run = WrapperRun {
        wrapper,
        source,
        object,
        recorder,
        context,
    };
    run.observe(true)
}

impl WrapperRun<'_> {
    fn observe(&self, is_dry: bool) -> Result<WrapperOutcome, ToolError> {
        let wrapper = self.wrapper;
        let tool = &wrapper.program;
        let failed = |error: store::SaveError| ToolError::failed(tool, error.to_string());
        let folder = script::scratch_folder(tool)?;
        let journal = folder.path().join("journal");
        store::save_in_folder(&journal, &[]).map_err(failed)?;

        let (arguments, is_object_moved) = wrapper.arguments_writing_to(folder.path(), self.object);
        let words = [
            &wrapper.launcher[..],
            std::slice::from_ref(tool),
            &arguments,
        ]
        .concat();
        let program = wrapper.locate(&words[0]).unwrap_or(words[0].clone().into());
        let arguments: Vec<OsString> = words[1..].iter().map(OsString::from).collect();
        let command = self.recorder.command(&program.into(), &arguments, &journal);
        let mut command = command.map_err(|error| ToolError::failed(tool, error.to_string()))?;
        command.envs(wrapper.environment.iter().cloned());
        command.envs(CACHE_SWITCHES.map(|name| (name, "1")));
        command.env("FATSCOPE_CAPTURE", "1");
        for name in FLAG_VARIABLES.iter().filter(|_| is_dry) {
            let flags = wrapper.variable(name).unwrap_or_default();
            command.env(name, format!("{DRY_RUN} {flags}"));
        }
        let started = SystemTime::now();
        let output = script::run(tool, command, &wrapper.directory, self.context.limits)?;
        let exit = ProcessExit::Status(u8::from(!output.succeeded));
        let capture = read_capture(&journal, words, output.process_id, exit).map_err(failed)?;
        self.watch_files_of(&capture, started);

        let mut compiles = Vec::new();
        let mut has_probes = false;
        for (index, process) in capture.processes.iter().enumerate() {
            if !is_nvcc(process) {
                continue;
            }
            let invocation = self.invocation_of(&capture, index)?;
            let makes_code = !process
                .arguments
                .iter()
                .any(|word| NO_CODE_FLAGS.contains(&&**word));
            match invocation.spelling_of(self.source) {
                Some(_) => compiles.extend(makes_code.then_some(invocation)),
                None => has_probes |= compiles.is_empty() && invocation.files().next().is_some(),
            }
        }
        // A script that first tests nvcc on another file needs true answers.
        if is_dry && has_probes && is_object_moved {
            return self.observe(false);
        }
        Ok(match (compiles.pop(), output.last_message()) {
            (Some(invocation), _) => WrapperOutcome::Ran(Box::new(invocation)),
            (None, Some(message)) if !output.succeeded => WrapperOutcome::Unseen(message.into()),
            (None, _) => WrapperOutcome::Unseen("it may use another compiler, or a copy".into()),
        })
    }

    fn invocation_of(
        &self,
        capture: &CommandCapture,
        index: usize,
    ) -> Result<NvccInvocation, ToolError> {
        let process = &capture.processes[index];
        let mut invocation = NvccInvocation {
            directory: process.directory.clone(),
            environment: self.wrapper.environment.clone(),
            ..NvccInvocation::default()
        };
        for (name, value) in &process.environment {
            if FLAG_VARIABLES.contains(&name.as_str()) {
                let flags = value.replacen(DRY_RUN, "", 1);
                invocation.environment.push((name.clone(), flags));
            } else if self.is_changed_by_script(name, value) {
                invocation.environment.push((name.clone(), value.clone()));
            }
        }
        // nvcc looks for its toolkit beside the name that it was run by, which may be a link.
        let named = process
            .arguments
            .first()
            .and_then(|name| invocation.locate(name));
        let named = named.filter(|path| path.real_path().is_ok_and(|real| real == process.program));
        invocation.program = named
            .as_ref()
            .unwrap_or(&process.program)
            .display()
            .to_string();

        let mut arguments: Vec<String> = Vec::new();
        for word in process.arguments.iter().skip(1) {
            // The script may have deleted an options file, of which the recorder has a copy.
            let is_options_file = matches!(
                arguments.last().map(String::as_str),
                Some("--options-file" | "-optf")
            );
            let is_deleted = is_options_file && !process.directory.join(word).exists();
            arguments.push(match is_deleted {
                true => capture
                    .readable_path(index, word.as_ref())
                    .display()
                    .to_string(),
                false => word.clone(),
            });
        }
        invocation.arguments = invocation
            .read_arguments(arguments)
            .map_err(|error| ToolError::failed(&self.wrapper.program, error.to_string()))?;
        // The script is watched instead: a file that it writes would start build after build.
        invocation.options_files.clear();
        Ok(invocation)
    }

    fn is_changed_by_script(&self, name: &str, value: &str) -> bool {
        let is_cleaned = platform::CODE_SEARCH_VARIABLES.contains(&name)
            && std::env::split_paths(value).eq(platform::absolute_entries(name));
        !is_cleaned && self.wrapper.variable(name).as_deref() != Some(value)
    }

    /// Reports the files that the script's own commands name, such as that of `$(cat flags)`.
    fn watch_files_of(&self, capture: &CommandCapture, started: SystemTime) {
        let mut stamps = self.wrapper.options_files.clone();
        for (index, process) in capture.processes.iter().enumerate() {
            if capture.lineage(index).any(is_nvcc) {
                continue;
            }
            for word in process.arguments.iter().skip(1) {
                let path = process.directory.join(word);
                let modified = path.metadata().and_then(|file| file.modified());
                if path.is_file() && modified.is_ok_and(|time| time < started) {
                    stamps.push((path.clone(), FileStamp::of(&path)));
                }
            }
        }
        (self.context.observer)(ToolProgress::Read(stamps));
    }
}

/// A script's program is its interpreter, so only the real compiler passes. It may be `nvcc.real`.
fn is_nvcc(process: &CapturedProcess) -> bool {
    let name = process
        .program
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let has_profile = || process.program.with_file_name("nvcc.profile").is_file();
    process.kind == ProcessKind::Program
        && (name == "nvcc" || (name.contains("nvcc") && !name.starts_with('_') && has_profile()))
}
