//! Compiles a source to device code, with NVRTC where possible, and otherwise with nvcc or Python.

mod as_recorded;
mod goal;
mod lookups;
pub(crate) mod preview;
mod run;
mod tools;
mod type_of;
mod with_nvcc;
mod with_nvrtc;
mod with_ptxas;
mod with_python;
mod with_tile_code;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

pub(crate) use as_recorded::recorded_compiler;
pub(crate) use goal::CompileGoal;
pub(crate) use tools::{default_build_arch, nvcc_of, resolve_targets};
pub(crate) use with_tile_code::{CompiledTileCode, TileShortfall};

use crate::inspect::{CodeFile, ReadError};
use crate::model::{Arch, CodeKind, FileKind};
use crate::platform::RealPath;
use crate::project::{CompileCommand, CompilerChoice, UnappliedOption};
use crate::source::{MacroTable, ScannedSource};
use crate::store;
use crate::toolkit::linker::OutputKind;
use crate::toolkit::python::PythonReply;
use crate::toolkit::{CompilerOutput, ToolContext, ToolError, ToolProgress};
use run::CompileRun;
use with_nvcc::NvccSteps;

/// Matches NVRTC errors that nvcc may not have: a header that is missing or rejects NVRTC, or a
/// name that nvcc declares implicitly.
static NVRTC_LIMITATION: LazyLock<Regex> = LazyLock::new(|| {
    let macros = r"M_[A-Z0-9_]+|INFINITY|NAN|NULL|HUGE_VALF?|[A-Z]+_(MAX|MIN|EPSILON)";
    let types = r"u?int(8|16|32|64|ptr)_t|uint|ushort|ulong|cuda[A-Z]\w+";
    let undefined = format!(r#"identifier "({macros}|{types})" is undefined"#);
    let standard_library = r#"namespace "std" has no member|must be a class or namespace name"#;
    let headers = r"(could not|cannot) open source file|#error directive.*(NVRTC|RTC)";
    let pattern = format!("{undefined}|{standard_library}|{headers}|__float128|128-bit");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Matches an error of the front end that NVRTC and nvcc share, and captures its line number.
static FRONT_END_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\S.*?\((\d+)\): (?:catastrophic )?error.*").expect("the pattern is valid")
});

/// These options apply when SASS is generated. PTX and bare LTO-IR do not record them.
const PTXAS_OPTIONS: [&str; 2] = ["maxrregcount", "Xptxas"];
/// For a source without a build command, the linker applies these options.
const OPTIMIZER_OPTIONS: [&str; 4] = [
    "Ofc",
    "split-compile",
    "split-compile-extended",
    "jump-table-density",
];

pub(crate) struct CompiledSource {
    pub file: Arc<CodeFile>,
    /// The command as it was applied.
    pub command: CompileCommand,
    pub text: String,
    pub arch: Arch,
    /// The user's own headers, with their text.
    pub headers: Vec<(PathBuf, String)>,
    /// The compiler's name and version, such as `NVRTC 13.4`.
    pub compiler: String,
    pub used_nvcc: bool,
    /// The code, or `None` if compilation failed. An nvcc before 12.9 wraps LTO-IR in a fatbin.
    pub output: Option<Vec<u8>>,
    /// Whether line information and a spill report were added without the user asking for them.
    pub is_for_analysis: bool,
    pub log: String,
    /// The mangled names of the template instances, if the compiler reports them.
    pub lowered: Vec<String>,
    /// The toolkit's header folders.
    pub system_folders: Vec<PathBuf>,
    /// The reason why a required compiler gave no result.
    pub failure: Option<ToolError>,
    /// The comparison with the recorded code, if the source is from a recording.
    pub fidelity: Option<ReplayFidelity>,
    pub tile_code: CompiledTileCode,
    /// What the import of a Python source has found.
    pub python: Option<Arc<PythonReply>>,
}

/// How the code compiled here compares with the code of the recorded program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReplayFidelity {
    EqualBytes,
    SameCode,
    Differs,
    /// The source or its options have changed since the recording.
    Changed,
}

/// Returns whether NVRTC's log says that the source has host code.
pub(crate) fn needs_host_compiler(log: &str) -> bool {
    log.contains("allowed in JIT mode")
}

fn is_nvrtc_limitation(log: &str) -> bool {
    needs_host_compiler(log) || NVRTC_LIMITATION.is_match(log)
}

/// Returns whether NVRTC failed only on an unresolved call, or on the name of a template instance.
fn fails_with_any_compiler(log: &str) -> bool {
    match FRONT_END_ERROR.find(log) {
        Some(first) => first.as_str().starts_with("__nv_name_map"),
        None => log.contains("Unresolved extern"),
    }
}

/// Compiles a source. Compiler errors are part of the result: only an unreadable source is an
/// `Err`.
pub(crate) fn compile(
    file: &Arc<CodeFile>,
    command: &CompileCommand,
    goal: CompileGoal,
    context: ToolContext,
) -> Result<CompiledSource, ReadError> {
    let text = file.text()?;
    let is_python = file.is_python();
    let command = match is_python {
        true => command.clone(),
        false => applicable(command, file.kind, goal),
    };
    let mut compiled = CompiledSource {
        file: Arc::clone(file),
        command: command.clone(),
        text: text.clone(),
        arch: goal.arch,
        headers: Vec::new(),
        compiler: String::new(),
        used_nvcc: false,
        output: None,
        is_for_analysis: goal.is_for_analysis,
        log: String::new(),
        lowered: Vec::new(),
        system_folders: Vec::new(),
        failure: None,
        fidelity: None,
        tile_code: CompiledTileCode::default(),
        python: None,
    };
    if is_python {
        compiled.run_python(goal, context);
    } else {
        let job = CompileRun::new(file, &text, &command, goal, context);
        compiled.headers = job.header_texts();
        compiled.command.options.set("instantiate", job.instances());
        match &command.compiler {
            CompilerChoice::Recorded(source) => compiled.set_result(job.as_recorded(source)),
            _ if file.kind == FileKind::Ptx => compiled.set_result(job.with_ptxas(None)),
            CompilerChoice::ToolkitNvcc | CompilerChoice::Named { .. } => compiled.run_nvcc(&job),
            CompilerChoice::Automatic => compiled.run_nvrtc_or_nvcc(&job),
        }
    }
    let headers = compiled.headers.iter().map(|(path, _)| path.clone());
    (context.observer)(ToolProgress::Headers(file.path.clone(), headers.collect()));
    Ok(compiled)
}

fn error_lines(log: &str) -> Vec<&str> {
    let errors = FRONT_END_ERROR.captures_iter(log);
    errors.map(|error| error.extract::<1>().1[0]).collect()
}

/// Returns `command` with the options that cannot affect this goal moved to `unapplied`.
fn applicable(command: &CompileCommand, input: FileKind, goal: CompileGoal) -> CompileCommand {
    let mut command = command.clone();
    if input == FileKind::Ptx {
        for setting in command.options.settings() {
            if !PTXAS_OPTIONS.contains(&setting.name)
                && !["fma", "lineinfo"].contains(&setting.name)
            {
                let reason = "it acts when a source is compiled, and this input is PTX already";
                let option = UnappliedOption::new(format!("--{}", setting.name), reason);
                command.unapplied.push(option);
            }
        }
    }
    if !command.is_from_build() {
        for name in OPTIMIZER_OPTIONS {
            command.options.set(name, Vec::new());
        }
    }
    if goal.output == OutputKind::Cubin || !goal.fatbin_targets.is_empty() {
        return command;
    }
    let reason =
        "it applies when machine code is generated: pass it to the link, or compile to a cubin";
    for name in PTXAS_OPTIONS {
        let given_to_link = goal.link_options.map_or(&[][..], |link| link.values(name));
        for value in command.options.values(name) {
            if !given_to_link.contains(value) {
                let option = format!("--{name} {value}");
                command.unapplied.push(UnappliedOption::new(option, reason));
            }
        }
        command.options.set(name, Vec::new());
    }
    command
}

impl CompiledSource {
    fn run_nvrtc_or_nvcc(&mut self, job: &CompileRun) {
        let nvrtc = job.context.toolchain.compiler_for(job.goal.linker);
        let attempt = nvrtc.and_then(|compiler| {
            self.system_folders.clone_from(&compiler.includes);
            let name = format!("NVRTC {}", compiler.library.version);
            Ok((name, job.with_nvrtc(&compiler)?))
        });
        self.set_result(attempt);
        if self.output.is_some() && job.nvrtc_may_misread(&self.headers) {
            self.output = None;
            return self.run_nvcc(job);
        }
        if self.output.is_some() || self.failure.is_some() || fails_with_any_compiler(&self.log) {
            return;
        }
        let nvrtc = self.compiler.clone();
        let nvrtc_log = self.log.clone();
        self.run_nvcc(job);
        if self.output.is_some() || is_nvrtc_limitation(&nvrtc_log) {
            return;
        }
        // NVRTC quotes source lines as written, so its errors are kept unless nvcc finds others.
        let nvcc_errors = error_lines(&self.log);
        let has_no_verdict = nvcc_errors.is_empty() && !self.log.contains("ptxas ");
        if has_no_verdict || nvcc_errors == error_lines(&nvrtc_log) {
            self.compiler = nvrtc;
            self.log = nvrtc_log;
            self.used_nvcc = false;
        }
        self.failure
            .take_if(|_| job.context.limits.cancel.check().is_ok());
    }

    fn run_nvcc(&mut self, job: &CompileRun) {
        let name = self.file.path.file_name().unwrap_or_default().display();
        // The workbench shows the stage, so an error is on screen before nvcc has confirmed it.
        let error = FRONT_END_ERROR.find(&self.log);
        let error = error.filter(|_| !is_nvrtc_limitation(&self.log));
        job.context.stage(match error {
            Some(error) => format!("checking with nvcc: {}", error.as_str()),
            None => format!("compiling {name} with nvcc"),
        });
        let attempt = nvcc_of(job.command, job.goal.linker, job.context).and_then(|nvcc| {
            self.system_folders.extend(nvcc.include_folders());
            let output = match job.command.has_tile_code() {
                true => job.with_tile_code(&nvcc, &mut self.tile_code)?,
                false => job.with_nvcc(&nvcc, NvccSteps::Ordinary)?,
            };
            Ok((format!("nvcc {}", nvcc.version), output))
        });
        self.used_nvcc = attempt.is_ok();
        self.set_result(attempt);
    }

    fn set_result(&mut self, attempt: Result<(String, CompilerOutput), ToolError>) {
        match attempt {
            Ok((compiler, compilation)) => {
                self.compiler = compiler;
                self.output = compilation.output;
                self.log = compilation.log;
                self.lowered = compilation.lowered_names;
                self.add_headers(&compilation.headers.unwrap_or_default());
            }
            Err(failure) => self.failure = Some(failure),
        }
    }

    /// Adds the reported headers that the scan did not find.
    fn add_headers(&mut self, reported: &[PathBuf]) {
        let real_paths = self.texts().filter_map(|(path, _)| path.real_path().ok());
        let mut known: HashSet<PathBuf> = real_paths.collect();
        for path in reported.iter().filter_map(|path| path.real_path().ok()) {
            if known.insert(path.clone()) {
                let text = store::read_text(&path).unwrap_or_default();
                self.headers.push((path, text));
            }
        }
    }

    /// A Python source with no signature has no code, and has not failed.
    pub fn has_failed(&self) -> bool {
        let reply = self.python.as_ref();
        let is_empty = reply.is_some_and(|it| it.module.is_none() && it.failure.is_none());
        self.output.is_none() && !is_empty
    }

    /// Returns a copy with the ordinary code, or `None` if compilation failed.
    pub fn successful_copy(&self) -> Option<Self> {
        Some(Self {
            output: Some(self.output.clone()?),
            file: Arc::clone(&self.file),
            command: self.command.clone(),
            text: self.text.clone(),
            headers: self.headers.clone(),
            compiler: self.compiler.clone(),
            log: self.log.clone(),
            lowered: self.lowered.clone(),
            system_folders: self.system_folders.clone(),
            failure: None,
            tile_code: CompiledTileCode::default(),
            python: self.python.clone(),
            ..*self
        })
    }

    /// Returns the source and the user's headers, each with the text that was compiled.
    pub fn texts(&self) -> impl Iterator<Item = (&Path, &str)> {
        let headers = self.headers.iter().map(|(path, text)| (&**path, &**text));
        std::iter::once((self.file.path.as_path(), self.text.as_str())).chain(headers)
    }

    /// Returns what the compiler saw of each of [`Self::texts`], as far as can be known.
    pub fn scan(&self) -> Vec<ScannedSource> {
        let command = &self.command;
        let target = command.targets.target_for(CodeKind::Sass, self.arch);
        let definitions = command.options.values("define");
        let mut macros = MacroTable::for_device(target.virtual_arch, definitions);
        let flags = command.passed_on.join(" ");
        let may_define =
            flags.contains("-D") || flags.contains("define") || flags.contains("include");
        macros.is_complete = command.pre_includes.is_empty() && !may_define;
        ScannedSource::translation_unit(&self.texts().collect::<Vec<_>>(), macros)
    }
}
