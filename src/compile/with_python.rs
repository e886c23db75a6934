//! Compiles the Numba or Triton kernels of a Python source.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::Regex;

use super::{CompileGoal, CompiledSource};
use crate::model::CancelToken;
use crate::model::options::LINKER_OPTIONS;
use crate::project::build::normalize_path;
use crate::project::{self, CompileMode, UnappliedOption};
use crate::store::{self, FileStamp};
use crate::toolkit::linker::OutputKind;
use crate::toolkit::python::{
    self, PythonCode, PythonFailure, PythonFailureKind, PythonLink, PythonReply, PythonRequest,
};
use crate::toolkit::{ToolContext, ToolError, ToolProgress};

/// An import may take this share of the time that a tool is given.
const IMPORT_SHARE: f64 = 0.2;
const MAX_IMPORT_SECONDS: f64 = 86_400.0;
const MAX_RECENT_RUNS: usize = 8;

/// Matches a frame of the stack that Python prints when it hangs or crashes.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^  File "(.+)", line (\d+) in (.*)"#).expect("the pattern is valid")
});

/// A module can depend on anything, so a run is reused only by its own job, or for a pinned source.
static RECENT_RUNS: Mutex<Vec<PythonRun>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct PythonRun {
    job: CancelToken,
    /// The request, with the text of every module that was imported.
    request: PythonRequest,
    reply: Arc<PythonReply>,
    log: String,
}

impl CompiledSource {
    pub(super) fn run_python(&mut self, goal: CompileGoal, context: ToolContext) {
        self.compiler = "Python".to_owned();
        if goal.link_options.is_none() && goal.output == OutputKind::Cubin {
            self.command.mode = CompileMode::WholeProgram;
        }
        match self.import(goal, context) {
            Ok(run) => self.take_python_run(run, goal, context),
            Err(failure) => self.failure = Some(failure),
        }
    }

    fn import(&self, goal: CompileGoal, context: ToolContext) -> Result<PythonRun, ToolError> {
        if self.file.path.as_os_str() == "-" || !project::is_python_trusted(&self.file.path) {
            return Err(ToolError::UntrustedPython(self.file.path.clone()));
        }
        let mut request = self.python_request(goal, context);
        let recent = || RECENT_RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        let is_reusable = |run: &&PythonRun| {
            let mut same = request.clone();
            if run.job.is_same(&context.limits.cancel) {
                same.texts = run.request.texts.clone();
                same.texts.extend(request.texts.clone());
            } else if !self.file.is_in_memory() {
                return false;
            }
            same == run.request
        };
        if let Some(run) = recent().iter().rfind(is_reusable) {
            return Ok(run.clone());
        }

        let name = self.file.path.file_name().unwrap_or_default().display();
        context.stage(format!("compiling {name} with Python"));
        let may_be_warm = !sets_variables(&self.text);
        let (mut reply, mut log) = python::run(&request, may_be_warm, context.limits)?;
        let mut texts = reply.iter().flat_map(|reply| &reply.texts);
        if may_be_warm && texts.any(|(_, text)| sets_variables(text)) {
            (reply, log) = python::run(&request, false, context.limits)?;
        }
        let reply = reply.unwrap_or_else(|| reply_of_stack(&log, &request));
        request.texts.extend(reply.texts.iter().cloned());
        let run = PythonRun {
            job: context.limits.cancel.clone(),
            request,
            reply: Arc::new(reply),
            log,
        };
        let mut recent = recent();
        let excess = (recent.len() + 1).saturating_sub(MAX_RECENT_RUNS);
        recent.drain(..excess);
        recent.push(run.clone());
        Ok(run)
    }

    fn python_request(&self, goal: CompileGoal, context: ToolContext) -> PythonRequest {
        let options = &self.command.options;
        let path = normalize_path(&self.file.path);
        let pinned = goal.header_overrides.iter();
        let mut texts: BTreeMap<_, _> = pinned
            .map(|(at, text)| (normalize_path(at), text.clone()))
            .collect();
        texts.insert(path.clone(), self.text.clone());
        let mut instances = Vec::new();
        let mut recorded = Vec::new();
        for value in options.values("instantiate") {
            match project::signatures_in(value.as_ref()) {
                Some(signatures) => recorded.extend(signatures),
                None => instances.push(value.clone()),
            }
        }
        let mut defines = BTreeMap::new();
        for definition in options.values("define") {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "True"));
            defines.insert(name.to_owned(), value.to_owned());
        }
        for limit in options.values("maxrregcount") {
            defines.insert("maxnreg".to_owned(), limit.clone());
        }
        let seconds = context.limits.timeout.as_secs_f64() * IMPORT_SHARE;
        PythonRequest {
            path,
            texts,
            sm: goal.arch.sm,
            suffix: goal.arch.suffix.letter(),
            instances,
            recorded,
            is_alone: !goal.has_other_sources,
            defines,
            lines: options.has("lineinfo"),
            lto: goal.lto,
            import_seconds: seconds.min(MAX_IMPORT_SECONDS),
        }
    }

    fn take_python_run(&mut self, run: PythonRun, goal: CompileGoal, context: ToolContext) {
        let reply = &run.reply;
        let mut stamps = Vec::new();
        for (path, text) in reply.texts.iter().filter(|it| it.0 != run.request.path) {
            let path = project::shortest_path(path);
            // The stamp comes after the import, so it counts only if the text is still the same.
            let stamp = FileStamp::of(&path);
            let now = store::read_text(&path).unwrap_or_default();
            let is_current = now.lines().eq(text.lines()) || now.contains('\u{FFFD}');
            stamps.push((
                path.clone(),
                if is_current {
                    stamp
                } else {
                    FileStamp::Missing
                },
            ));
            self.headers.push((path, text.clone()));
        }
        if let Some(failure) = &reply.failure {
            let mut paths = Vec::from_iter(failure.path.clone());
            if failure.kind == PythonFailureKind::Package {
                paths.push(
                    self.file
                        .path
                        .with_file_name(format!("{}.py", failure.message)),
                );
            }
            stamps.extend(paths.iter().map(|path| (path.clone(), FileStamp::of(path))));
        }
        (context.observer)(ToolProgress::Read(stamps));

        if let Some(module) = &reply.module {
            if let Some((name, package)) = reply.framework() {
                self.compiler = format!("{name} {}", package.version);
            }
            if module.kind == PythonCode::Cubin {
                self.command.mode = CompileMode::WholeProgram;
            }
            match (module.kind, goal.output) {
                (PythonCode::Cubin, _) if goal.link_options.is_some() => {}
                (PythonCode::Cubin, OutputKind::LtoIr) => {
                    self.failure = Some(ToolError::failed("Triton", "it makes no LTO-IR"));
                }
                (PythonCode::Cubin, OutputKind::Ptx) => {
                    self.output = module.ptx.clone().map(Vec::from)
                }
                _ => self.output = Some(module.code.clone()),
            }
            let is_source =
                |link: &PythonLink| link.is_source || link.path.extension() == Some("cu".as_ref());
            // Numba's kernels go through a link, and may have sources beside them.
            if module.kind == PythonCode::Cubin
                || !(goal.has_other_sources || module.links.iter().any(is_source))
            {
                self.note_unapplied_options(reply, module.kind);
            }
        }
        self.log = run.log;
        self.python = Some(run.reply);
    }

    fn note_unapplied_options(&mut self, reply: &PythonReply, kind: PythonCode) {
        let command = &mut self.command;
        for setting in command.options.settings() {
            for value in command.options.values(setting.name) {
                let name = value.split('=').next().unwrap_or_default();
                let reason = match setting.name {
                    "instantiate" | "lineinfo" | "maxrregcount" => continue,
                    "use-fast-math" if kind == PythonCode::LtoIr => continue,
                    name if kind != PythonCode::Cubin && is_for_linker(name) => continue,
                    "define" if reply.constants.iter().any(|known| known == name) => continue,
                    "define" => "no kernel has a parameter or an option of that name",
                    _ => {
                        "a Python kernel takes its compiler's options from its decorator or its signature"
                    }
                };
                let option = format!("--{} {value}", setting.name);
                command
                    .unapplied
                    .push(UnappliedOption::new(option.trim_end(), reason));
            }
        }
    }

    /// Starts the interpreters for the next save, if this is a Python source.
    pub fn prepare_next_import(&self) {
        if let Some(reply) = &self.python
            && !self.texts().any(|(_, text)| sets_variables(text))
        {
            python::keep_ready(&reply.packages);
        }
    }
}

fn is_for_linker(option: &str) -> bool {
    LINKER_OPTIONS.iter().any(|known| known.name == option)
}

/// A package reads its variables on import, so such a module cannot use a warm interpreter.
fn sets_variables(text: &str) -> bool {
    static SETTER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"environ\[[^\]]*\]\s*=[^=]|environ\.(setdefault|update|pop)|putenv|dotenv")
            .expect("the pattern is valid")
    });
    SETTER.is_match(text)
}

/// Makes the reply of an interpreter that has printed its stack and ended.
fn reply_of_stack(log: &str, request: &PythonRequest) -> PythonReply {
    let mut frames = FRAME.captures_iter(log).map(|frame| frame.extract().1);
    let is_own = |[path, _, _]: &[&str; 3]| {
        !path.starts_with('<') && !path.contains("-packages") && !path.contains("lib/python3")
    };
    let frame = frames.find(is_own);
    let (kind, message) = match log.contains("Timeout (") {
        true => (
            PythonFailureKind::Hang,
            format!("{:.0} s", request.import_seconds),
        ),
        false => {
            let fatal = log
                .lines()
                .rfind(|line| line.starts_with("Fatal Python error"));
            let last = fatal.or(log.lines().next_back());
            (
                PythonFailureKind::Crash,
                last.unwrap_or("it printed nothing").to_owned(),
            )
        }
    };
    PythonReply {
        failure: Some(PythonFailure {
            kind,
            message,
            path: frame.map(|[path, ..]| path.into()),
            line: frame.and_then(|[_, line, _]| line.parse().ok()),
            kernel: None,
        }),
        ..PythonReply::default()
    }
}
