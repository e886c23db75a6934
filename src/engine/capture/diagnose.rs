//! Explains each failed step of a captured command, and says what was not seen.

use std::collections::{HashMap, HashSet};

use super::cmake_lists::follow_link_signatures;
use super::definitions::DefinitionSearch;
use super::device_steps::{explain_device_link, unresolved_calls};
use super::failed_steps::failed_steps;
use super::host_links::HostLinkDiagnosis;
use super::runtime_links::{explain_runtime_links, failed_linkers_toolkit};
use super::unseen::unseen_work;
use crate::engine::loads::CapturedLoads;
use crate::explain::capture as wording;
use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::model::capture_roles::ProcessRole;
use crate::model::{Diagnostic, Severity};
use crate::platform::ProcessExit;
use crate::toolkit::{ToolContext, ToolError, ToolkitChoice};

/// Returns the toolkit that the user chose, or else that of the command's nvJitLink or nvcc.
pub(crate) fn toolkit_for_capture(
    choice: &ToolkitChoice,
    capture: &CommandCapture,
) -> ToolkitChoice {
    let mut programs = capture.processes.iter().map(|process| &process.program);
    let nvcc = programs.rfind(|program| program.ends_with("bin/nvcc"));
    let of_linker = failed_linkers_toolkit(capture).filter(|_| *choice == ToolkitChoice::Newest);
    of_linker.unwrap_or_else(|| choice.or_of_nvcc(nvcc.cloned()))
}

pub(crate) fn diagnose_command(
    capture: &CommandCapture,
    context: ToolContext,
) -> Result<Vec<Diagnostic>, ToolError> {
    let mut unseen = HashMap::<_, _>::from_iter(unseen_work(capture));
    let mut runtime_links = explain_runtime_links(capture, context)?;
    let definitions = DefinitionSearch::new(capture);
    let host_links = HostLinkDiagnosis::new(capture);
    let loads = CapturedLoads::new(capture, context.toolchain);
    let mut device_links = HashSet::new();
    let mut unresolved = Vec::new();
    let mut diagnostics = Vec::new();
    for step in failed_steps(capture) {
        context.limits.cancel.check()?;
        let process = &capture.processes[step];
        // One explanation covers all the architectures of a device link.
        let is_device_link = process.role() == ProcessRole::DeviceLinker;
        if is_device_link && !device_links.insert(capture.written_step(step)) {
            continue;
        }
        if let Some(calls) = unresolved_calls(capture, step, &definitions) {
            unresolved.push(calls);
            continue;
        }
        let own_links = runtime_links.extract_if(.., |(id, _)| *id == process.id);
        let mut found = Vec::from_iter(own_links.map(|(_, error)| error));
        let was_killed = matches!(process.ended, Some((_, ProcessExit::Signal(_))));
        if let Some(reason) = unseen.remove(&step).filter(|_| !was_killed) {
            found.push(wording::unseen_failure(process, reason));
        } else if found.is_empty() && can_have_rule(process, was_killed) {
            found = explain_step(capture, step, &definitions, context)?;
            if is_device_link && found.is_empty() {
                found = host_links.explain_device_link(step);
            }
            found.extend(host_links.explain_step(step));
        }
        if !found.iter().any(Diagnostic::is_error) {
            found.extend(loads.explain_failure(step, |file, names| {
                host_links.explain_unbound_names(file, names)
            }));
        }
        if !found.iter().any(Diagnostic::is_error) {
            found.push(wording::unexplained_step(capture, step));
        }
        for error in found.iter_mut().filter(|it| wording::has_no_definition(it)) {
            if let Some(source) = definitions.find_uncompiled(&error.symbols) {
                wording::name_uncompiled_source(error, capture, step, &source);
            }
        }
        diagnostics.append(&mut found);
    }
    diagnostics.extend(wording::unresolved_in_whole_program(capture, &unresolved));
    host_links.add_doomed_links(&mut diagnostics);
    let mut diagnostics = wording::merge_causes(diagnostics);
    loads.add_silent_faults(&mut diagnostics);

    // A program may try a link, and fall back on something else.
    for (_, mut problem) in runtime_links {
        if problem.is_error() {
            problem.severity = Severity::Note;
            problem
                .notes
                .push("the program went on after this link had failed".to_owned());
        }
        diagnostics.push(problem);
    }
    diagnostics.extend(wording::unseen_programs(capture, &Vec::from_iter(unseen)));
    diagnostics.extend(wording::coverage_notes(capture));
    follow_link_signatures(capture, &mut diagnostics);
    diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
    Ok(diagnostics)
}

/// A killed linker has reached no verdict, but a program may well abort after a failed load.
fn can_have_rule(process: &CapturedProcess, was_killed: bool) -> bool {
    process.kind != ProcessKind::NotStarted && !(was_killed && process.role().is_toolchain())
}

/// Returns the errors that the rules find in a failed step.
fn explain_step(
    capture: &CommandCapture,
    step: usize,
    definitions: &DefinitionSearch,
    context: ToolContext,
) -> Result<Vec<Diagnostic>, ToolError> {
    let process = &capture.processes[step];
    if process.role() == ProcessRole::DeviceLinker {
        return match explain_device_link(capture, step, definitions, context) {
            Err(cancelled @ ToolError::Cancelled(_)) => Err(cancelled),
            Err(missing) => Ok(vec![wording::unchecked_device_link(
                capture,
                step,
                missing.to_diagnostic(),
            )]),
            found => found,
        };
    }
    Ok(Vec::new())
}
