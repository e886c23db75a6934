//! Reports a failed step that no rule explains, and joins the failures that have one cause.

use std::collections::{HashMap, HashSet};

use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::model::capture_roles::ProcessRole;
use crate::model::{Diagnostic, DiagnosticCode, text};
use crate::platform::ProcessExit;

const COMMAND_WIDTH: usize = 400;
/// The number of further failures with the same cause that get a note each.
const MAX_LISTED: usize = 3;
/// Shells and the loader exit with this status if a program or a library is missing.
const NOT_FOUND: ProcessExit = ProcessExit::Status(127);

/// Formats a command as a shell would take it, and shortens it.
fn command_line(process: &CapturedProcess) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "+,-./:=@_%".contains(letter);
    let mut words = Vec::new();
    for word in &process.arguments {
        words.push(match !word.is_empty() && word.chars().all(is_plain) {
            true => word.clone(),
            false => format!("'{}'", word.replace('\'', r"'\''").replace('\n', " ")),
        });
    }
    text::truncate(&words.join(" "), COMMAND_WIDTH)
}

/// Shows the step as the user wrote it.
fn step_note(capture: &CommandCapture, step: usize) -> String {
    let written = &capture.processes[capture.written_step(step)];
    let command = command_line(written);
    let start = &capture.processes[0].directory;
    if written.directory == *start {
        return format!("the step was: {command}");
    }
    let folder = written.directory.strip_prefix(start);
    let folder = folder.unwrap_or(&written.directory).display();
    format!("the step was, in {folder}: {command}")
}

/// Returns a phrase like `the device link of app`.
pub(crate) fn link_name(capture: &CommandCapture, step: usize) -> String {
    let is_device_link = capture.processes[step].role() == ProcessRole::DeviceLinker;
    let kind = if is_device_link { "device" } else { "host" };
    let arguments = &capture.processes[capture.written_step(step)].arguments;
    let named = arguments.windows(2).rfind(|pair| pair[0] == "-o");
    let output = named.map_or(String::new(), |pair| format!(" of {}", pair[1]));
    format!("the {kind} link{output}")
}

pub(crate) fn unexplained_step(capture: &CommandCapture, step: usize) -> Diagnostic {
    let process = &capture.processes[step];
    let written = &capture.processes[capture.written_step(step)];
    let name = process.name();
    let exit = process.ended.map_or(capture.exit, |(_, exit)| exit);
    let failed = |message: String| Diagnostic::error(DiagnosticCode::StepFailed, message);
    let unexplained = |what: String| {
        let message = format!("{what} failed, and fatscope has no rule that explains it");
        Diagnostic::error(DiagnosticCode::UnexplainedFailure, message)
            .note(format!("{name} {exit}"))
            .help(format!("read the messages of {name}, above"))
    };
    let last_load = process.loads.last().filter(|load| load.has_failed);
    let diagnostic = match (process.role(), exit) {
        _ if process.kind == ProcessKind::NotStarted => {
            return failed(format!("the command could not start {name}"))
                .note("that is not a failure to link or load")
                .help(format!(
                    "check that {name} exists, is executable and is on PATH"
                ));
        }
        (_, ProcessExit::Signal(signal)) => {
            let help = match signal {
                9 => "if nobody killed it, the machine may have run out of memory: try fewer jobs",
                _ => "find out what stopped it, and run the command again",
            };
            failed(format!("{name} {exit}"))
                .note("the steps that would have followed were not seen")
                .help(help)
        }
        (ProcessRole::HostLinker | ProcessRole::DeviceLinker, _) => {
            unexplained(link_name(capture, step))
        }
        (_, NOT_FOUND)
            if process.kind == ProcessKind::Program && process.startup_libraries.is_none() =>
        {
            unexplained(format!("loading {name}"))
        }
        (role, _) if role.is_toolchain() && written.sources().next().is_some() => {
            let compiler = written.name();
            let sources = text::list(failed_sources(capture, process, written), 3);
            failed(format!("{compiler} could not compile {sources}"))
                .note("that is not a failure to link or load")
                .help("read the compiler's own messages, above")
        }
        (role, _) => {
            let message = format!("{name} {exit}, and no failed link or load led to that");
            let mut diagnostic =
                failed(message).help(format!("read the messages of {name}, above"));
            if let Some(load) = last_load.filter(|_| !role.is_toolchain() && !role.is_build_tool())
            {
                // Only the program knows whether it could do without that library.
                diagnostic.message =
                    format!("{name} {exit}, after it had failed to load {}", load.name);
            } else if exit == NOT_FOUND {
                diagnostic =
                    diagnostic.note("status 127 usually means that a command was not found");
            }
            diagnostic.notes.extend(tolerated_child(capture, step));
            diagnostic
        }
    };
    diagnostic.note(step_note(capture, step))
}

/// Reports a failed device link that cannot be repeated, because a tool is `missing`.
pub(crate) fn unchecked_device_link(
    capture: &CommandCapture,
    step: usize,
    missing: Diagnostic,
) -> Diagnostic {
    Diagnostic {
        message: "the device link failed, and fatscope lacks the tools to find out why".to_owned(),
        notes: vec![missing.message, step_note(capture, step)],
        help: missing.help,
        ..unexplained_step(capture, step)
    }
}

/// Returns the source that a compiler's phase was working on, or else all those of the compiler.
fn failed_sources<'a>(
    capture: &CommandCapture,
    phase: &CapturedProcess,
    compiler: &'a CapturedProcess,
) -> Vec<&'a String> {
    let origin = phase.output().and_then(|output| capture.source_of(&output));
    let is_its_own = |source: &&String| {
        phase.arguments.contains(source) || origin == Some(compiler.absolute(source))
    };
    let own = Vec::from_iter(compiler.sources().filter(is_its_own));
    if own.is_empty() {
        compiler.sources().collect()
    } else {
        own
    }
}

/// Mentions the last compiler or build that this step ran, if it failed and was taken for a probe.
fn tolerated_child(capture: &CommandCapture, step: usize) -> Option<String> {
    let later = capture.processes.iter().enumerate().skip(step + 1);
    let ended_ns = capture.processes[step].ended?.0;
    let during = later.take_while(|(_, process)| process.started_ns <= ended_ns);
    let compilers = during.filter(|&(index, process)| {
        process.role() == ProcessRole::Compiler
            && capture.written_step(index) == index
            && capture.lineage_indices(index).any(|caller| caller == step)
    });
    let (_, last) = compilers.last()?;
    let name = last.name();
    last.has_failed().then(|| {
        format!("its last run of {name} failed too, but seems to be a probe, which is allowed to")
    })
}

/// Joins the errors that have the same code and the same fix into the first of them.
pub(crate) fn merge_causes(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: Vec<(Diagnostic, Vec<String>)> = Vec::new();
    let mut places = HashMap::new();
    for diagnostic in diagnostics {
        let cause = diagnostic.help.as_ref().unwrap_or(&diagnostic.message);
        let key = (diagnostic.code, diagnostic.severity as u8, cause.clone());
        let place = *places.entry(key).or_insert(merged.len());
        let Some((first, others)) = merged.get_mut(place) else {
            merged.push((diagnostic, Vec::new()));
            continue;
        };
        first.symbols.extend(diagnostic.symbols);
        if diagnostic.message != first.message {
            others.push(diagnostic.message);
        }
    }
    let mut diagnostics = Vec::new();
    for (mut first, mut others) in merged {
        others.sort();
        others.dedup();
        let mut seen = HashSet::new();
        first.symbols.retain(|symbol| seen.insert(symbol.clone()));
        let listed = others.iter().take(MAX_LISTED);
        first
            .notes
            .extend(listed.map(|other| format!("likewise, {other}")));
        if others.len() > MAX_LISTED {
            let rest = text::number(others.len() - MAX_LISTED);
            first.notes.push(format!("and {rest} more like these"));
        }
        diagnostics.push(first);
    }
    diagnostics
}
