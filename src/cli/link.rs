//! `fatscope link`, once or on every change.

use std::borrow::Cow;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anstyle::Style;
use crossbeam_channel::select;
use serde::Serialize;

use super::args::LinkArgs;
use super::inputs::{self, Gathered};
use super::signals::Interrupt;
use super::{Outcome, Status, Stop, json, output};
use crate::explain::{self, Report};
use crate::inspect;
use crate::link::{Context, Emit, EmitError, LinkSet, Progress};
use crate::model::{Arch, Code, Diagnostic, Severity, Version, text};
use crate::toolkit::Toolchain;
use crate::workbench::{Event, Jobs, LiveLink, StoredSet};

#[derive(Serialize)]
struct Body<'a> {
    linked: bool,
    arch: Arch,
    arch_reason: Option<&'a str>,
    lto: bool,
    linker: Linker<'a>,
    ptx: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sass: Option<Cow<'a, str>>,
    functions: Vec<json::Function<'a>>,
    kept_calls: Vec<KeptCall<'a>>,
    log: &'a str,
    elapsed_ms: u128,
}

#[derive(Serialize)]
struct Unlinked {
    linked: bool,
}

#[derive(Serialize)]
struct KeptCall<'a> {
    caller: &'a str,
    callee: Option<&'a str>,
    reason: &'static str,
    input: Option<&'a str>,
}

impl<'a> From<&'a explain::KeptCall> for KeptCall<'a> {
    fn from(call: &'a explain::KeptCall) -> Self {
        Self {
            caller: &call.caller,
            callee: call.callee.as_deref(),
            reason: call.reason.slug(),
            input: match &call.reason {
                explain::Reason::NonLtoInput(input) => Some(input),
                _ => None,
            },
        }
    }
}

#[derive(Serialize)]
struct Linker<'a> {
    name: &'static str,
    version: Version,
    path: Cow<'a, str>,
}

/// Where and in what form results go.
pub(super) struct Delivery<'a> {
    pub emit: Emit,
    pub file: Option<&'a Path>,
    pub json: bool,
    pub deny_warnings: bool,
}

pub(super) fn run(arguments: &LinkArgs) -> Outcome {
    let file = arguments
        .output
        .as_deref()
        .filter(|path| path.as_os_str() != "-");
    let delivery = Delivery {
        emit: arguments
            .emit
            .or_else(|| Emit::for_path(file?))
            .unwrap_or(Emit::Ptx),
        file,
        json: arguments.json,
        deny_warnings: arguments.deny_warnings,
    };
    let claims_other_kind = |file: &&Path| {
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        ["fatbin", "ltoir", "o", "a", "so", "cu", "cuh", "h", "cpp"]
            .iter()
            .any(|kind| extension == *kind)
    };
    if let Some(file) = file
        .filter(claims_other_kind)
        .filter(|_| arguments.emit.is_none())
    {
        let message = format!(
            "{} is not named like anything that a link makes",
            file.display()
        );
        return Err(Stop::usage(
            message,
            "end the name in .ptx, .cubin or .sass, or say what to write with --emit",
        ));
    }
    let stdout_is_taken = arguments.json || arguments.watch || io::stdout().is_terminal();
    if !delivery.emit.is_text() && file.is_none() && stdout_is_taken {
        return Err(Stop::usage(
            "a cubin is binary, and has nowhere to go",
            "name a file for it with -o",
        ));
    }
    if let Some(file) = file {
        inspect::check_not_input(file, arguments.inputs.iter().map(PathBuf::as_path))?;
    }

    let (gathered, tools) = (
        inputs::gather(&arguments.inputs, &arguments.linking)?,
        &arguments.linking.tools,
    );
    if gathered.set.enabled_inputs().next().is_none() {
        return Err(
            Diagnostic::error(Code::InvalidLinkSet, "the link set has no enabled input").into(),
        );
    }
    let toolchain = Arc::new(Toolchain::find(&tools.choice())?);
    toolchain.linker()?;
    let interrupt = Interrupt::listen()?;
    let limits = interrupt.limits(tools.timeout);
    let context = Context::quiet(&toolchain, &limits);
    if arguments.watch {
        watch(
            gathered, arguments, &toolchain, &delivery, context, &interrupt,
        )
    } else {
        once(&gathered.set, &delivery, context)
    }
}

pub(super) fn once(set: &LinkSet, delivery: &Delivery, context: Context) -> Outcome {
    let spinner = output::spinner();
    let read = Mutex::new(Vec::new());
    let observer = |progress| match (progress, read.lock()) {
        (Progress::Stage(stage), _) => spinner.set_message(text::printable(&stage).into_owned()),
        (Progress::Read(stamps), Ok(mut read)) => {
            read.extend(stamps.into_iter().map(|(path, _)| path))
        }
        _ => {}
    };
    let report = explain::link_and_explain(
        set,
        Context {
            observer: &observer,
            ..context
        },
        &|_| {},
    );
    spinner.finish_and_clear();
    delivery.deliver(&report?, &read.into_inner().unwrap_or_default(), context)
}

fn watch(
    gathered: Gathered,
    arguments: &LinkArgs,
    toolchain: &Arc<Toolchain>,
    delivery: &Delivery,
    context: Context,
    interrupt: &Interrupt,
) -> Outcome {
    let (mut jobs, messages) = Jobs::new(context.limits.timeout);
    let mut link = LiveLink::new(&jobs);
    link.follow(&gathered.set, toolchain, &mut jobs);
    let mut stored = gathered
        .file
        .map(|(path, stamp)| StoredSet::new(path, stamp, &jobs));
    loop {
        let deadline = link
            .deadline()
            .into_iter()
            .chain(stored.as_ref().and_then(StoredSet::deadline))
            .min();
        let timer = deadline.map_or_else(crossbeam_channel::never, crossbeam_channel::at);
        let event = select! {
            recv(messages) -> message => message.ok().and_then(|message| message.into_event()),
            recv(interrupt.signals) -> _ => return Ok(Status::Done),
            recv(timer) -> _ => None,
        };
        if let (Some(Event::SetFile(notice)), Some(stored)) = (&event, &mut stored) {
            stored.notice(*notice);
        }
        if stored.as_mut().and_then(StoredSet::poll).is_some() {
            match inputs::gather(&arguments.inputs, &arguments.linking) {
                Ok(gathered) => link.follow(&gathered.set, toolchain, &mut jobs),
                Err(Stop::Problem(mistake)) if delivery.json => {
                    json::print(&[*mistake], Unlinked { linked: false })?
                }
                Err(Stop::Problem(mistake)) => output::report(&[*mistake]),
                Err(stop) => return Err(stop),
            }
        }
        if let Some(Event::Link(event)) = event
            && link.handle(event)
            && let Some(report) = link.latest()
        {
            let read: Vec<PathBuf> = link.watched_files().map(Path::to_owned).collect();
            delivery.deliver(report, &read, context)?;
            output::report(link.watch_warning().as_slice());
            let watching = format!(
                " {} for changes; Ctrl-C stops\n",
                text::count(read.len(), "file")
            );
            output::status(output::FAINT, "watching", watching);
        }
        link.tick(&mut jobs);
    }
}

impl Delivery<'_> {
    /// `read` is every file that the link depends on, none of which may be written over.
    fn deliver(&self, report: &Report, read: &[PathBuf], context: Context) -> Outcome {
        let mut diagnostics = report.diagnostics.clone();
        let mut result = None;
        match self.produce(report, read, context) {
            Ok(bytes) => result = bytes,
            Err(Stop::Problem(problem)) => diagnostics.push(*problem),
            Err(stop) => return Err(stop),
        }
        if self.json {
            let sass = result
                .as_deref()
                .filter(|_| self.emit == Emit::Sass && self.file.is_none());
            json::print(
                &diagnostics,
                body(report, sass.map(String::from_utf8_lossy)),
            )?;
        } else {
            if let Some(bytes) = result.as_ref().filter(|_| self.file.is_none()) {
                output::code(bytes)?;
            }
            if ["verbose", "time", "Xptxas"]
                .iter()
                .any(|name| report.plan().set.options.has(name))
            {
                output::status(Style::new(), "", &report.log);
            }
            output::report(&diagnostics);
            self.summarize(report, result.as_deref(), Status::of(&diagnostics));
        }
        Ok(Status::of(&diagnostics))
    }

    /// Makes the result, and writes it if it goes to a file.
    fn produce(
        &self,
        report: &Report,
        read: &[PathBuf],
        context: Context,
    ) -> Result<Option<Vec<u8>>, Stop> {
        let Some(product) = &report.product else {
            return Ok(None);
        };
        if let warnings @ 1.. = report.count(Severity::Warning)
            && self.deny_warnings
        {
            let message = format!(
                "--deny-warnings fails this link for its {}",
                text::count(warnings, "warning")
            );
            return Err(Diagnostic::error(Code::DeniedWarnings, message)
                .help("follow the help of each warning")
                .into());
        }
        let bytes = match report.prepared.emit(self.emit, product, context) {
            Ok(bytes) => bytes,
            Err(EmitError::Tool(error)) => return Err(error.into()),
            Err(EmitError::NoPtx) if self.file.is_none() => return Ok(None),
            Err(error) => {
                let diagnostic = Diagnostic::error(Code::NoPtx, error.to_string());
                return Err(diagnostic
                    .help("ask for machine code with --emit cubin or --emit sass")
                    .into());
            }
        };
        if let Some(file) = self.file {
            inspect::check_not_input(file, read.iter().map(PathBuf::as_path))?;
            inspect::save(file, &bytes)?;
        }
        Ok(Some(bytes))
    }

    fn summarize(&self, report: &Report, result: Option<&[u8]>, status: Status) {
        let plan = report.plan();
        let lto = if plan.lto { "LTO" } else { "LTO off" };
        let (arch, version, time) = (
            plan.arch,
            plan.linker.version,
            text::duration(report.elapsed),
        );
        let mut facts = format!(" {arch} · {lto} · nvJitLink {version} · {time}");
        for severity in [Severity::Error, Severity::Warning] {
            if let count @ 1.. = report.count(severity) {
                facts += &format!(" · {}", text::count(count, severity.slug()));
            }
        }
        match status == Status::Done {
            true => output::status(output::GOOD, "linked", facts),
            false => output::status(output::BAD, "link failed", facts),
        }
        let remark = |words: String| output::status(Style::new(), "  ", words);
        if let Some(reason) = plan
            .arch_reason
            .as_ref()
            .filter(|_| !plan.modules.is_empty())
        {
            remark(format!(
                "{arch} was chosen because {reason}; --arch names another"
            ));
        }
        if status == Status::Done && !plan.lto && self.emit == Emit::Ptx {
            let shown = match result {
                Some(_) => "this is the inputs' own PTX",
                None => "no input holds PTX: try --emit sass",
            };
            remark(format!(
                "LTO is {}, so there is no optimized PTX; {shown}",
                plan.lto_state()
            ));
        }
        if let (Some(file), Some(bytes)) = (self.file, result) {
            let (form, size) = (self.emit.extension(), text::size(bytes.len() as u64));
            remark(format!("wrote {size} of {form} to {}", file.display()));
        }
    }
}

fn body<'a>(report: &'a Report, sass: Option<Cow<'a, str>>) -> Body<'a> {
    let (plan, product) = (report.plan(), report.product.as_deref());
    let functions = product.iter().flat_map(|product| &product.functions);
    Body {
        linked: report.linked(),
        arch: plan.arch,
        arch_reason: plan.arch_reason.as_deref(),
        lto: plan.lto,
        linker: Linker {
            name: "nvJitLink",
            version: plan.linker.version,
            path: json::path(&plan.linker.path),
        },
        ptx: product.and_then(|product| product.ptx.as_deref()),
        sass,
        functions: functions
            .map(|function| json::Function::linked(function, plan.arch))
            .collect(),
        kept_calls: report.kept_calls.iter().map(KeptCall::from).collect(),
        log: &report.log,
        elapsed_ms: report.elapsed.as_millis(),
    }
}
