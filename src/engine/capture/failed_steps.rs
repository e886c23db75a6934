//! Finds the steps that made a command fail. A probe that fails on purpose is not one of them.

use crate::model::capture::{CommandCapture, ProcessKind};

/// Returns the innermost processes whose failure reached the command.
pub(super) fn failed_steps(capture: &CommandCapture) -> Vec<usize> {
    let processes = &capture.processes;
    let mut children = vec![Vec::new(); processes.len()];
    for (index, process) in processes.iter().enumerate() {
        if let Some(parent) = process.parent {
            children[parent].push(index);
        }
    }
    let mut steps = Vec::new();
    let mut pending = Vec::from_iter((!capture.exit.is_success()).then_some(0));
    while let Some(index) = pending.pop() {
        let causes = fatal_children(capture, index, &children[index]);
        if !causes.is_empty() {
            pending.extend(causes);
        } else if processes[index].kind == ProcessKind::Fork {
            steps.extend(processes[index].parent);
        } else {
            steps.push(index);
        }
    }
    steps.sort();
    steps.dedup();
    steps
}

/// A child's failure is fatal if its parent starts nothing afterwards. make and ninja go on with
/// other jobs, but fail for any recipe that does.
fn fatal_children(capture: &CommandCapture, parent: usize, children: &[usize]) -> Vec<usize> {
    let processes = &capture.processes;
    let parent = &processes[parent];
    let starts = children.iter().map(|&child| processes[child].started_ns);
    let last_start = starts.max().unwrap_or(0);
    let mut fatal = children.to_vec();
    fatal.retain(|&child| {
        let child = &processes[child];
        let is_fatal = match parent.name() {
            // The output of `$(shell …)` goes to a pipe of its own.
            "make" | "gmake" => child
                .output_pipe
                .is_none_or(|pipe| Some(pipe) == parent.output_pipe),
            "ninja" => true,
            _ => child.ended.is_some_and(|(time, _)| time > last_start),
        };
        child.has_failed() && is_fatal
    });
    fatal
}
