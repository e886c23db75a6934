//! Finds the steps that made a command fail. A probe that fails on purpose is not one of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::model::capture::{CapturedProcess, CommandCapture, ProcessKind};
use crate::model::capture_roles::ProcessRole;
use crate::platform::ProcessExit;

/// The sources with which CMake checks that a compiler works at all.
#[rustfmt::skip]
const CMAKE_COMPILER_CHECKS: [&str; 4] = ["CompilerId.", "testCCompiler.", "testCXXCompiler.", "/main.cu"];

/// A process together with everything that it started.
#[derive(Clone, Default)]
struct ProcessBranch {
    children: Vec<usize>,
    /// The children whose failure is this process's failure.
    causes: Vec<usize>,
    /// When the process failed, if it did.
    failed_ns: Option<u64>,
    runs_toolchain: bool,
    runs_build_tool: bool,
    checks_compiler: bool,
    /// A probe builds one file, so a compiler with several inputs does real work.
    builds_several_files: bool,
    has_failed_to_load: bool,
}

struct ProcessTree<'a> {
    processes: &'a [CapturedProcess],
    branches: Vec<ProcessBranch>,
}

/// Returns the innermost processes whose failure reached the command.
pub(super) fn failed_steps(capture: &CommandCapture) -> Vec<usize> {
    if capture.exit.is_success() {
        return Vec::new();
    }
    let tree = ProcessTree::new(&capture.processes);
    let mut steps = Vec::new();
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        let causes = &tree.branches[index].causes;
        pending.extend(causes);
        if causes.is_empty() {
            // A subshell has no command of its own to show. mold links in a fork, which loads the
            // compiler's plugin.
            steps.extend(capture.lineage_indices(index).find(|&at| {
                let process = &capture.processes[at];
                process.kind != ProcessKind::Fork
                    || (!process.loads.is_empty() && !process.role().is_toolchain())
            }));
        }
    }
    steps.sort();
    steps.dedup();
    steps
}

impl<'a> ProcessTree<'a> {
    fn new(processes: &'a [CapturedProcess]) -> Self {
        let branches = vec![ProcessBranch::default(); processes.len()];
        let mut tree = Self {
            processes,
            branches,
        };
        // A child always comes after its parent.
        for (index, process) in processes.iter().enumerate().rev() {
            tree.branches[index].children.reverse();
            let causes = tree.causes_of(index);
            let failed_ns = match process.ended {
                Some((time, exit)) => (!exit.is_success()).then_some(time),
                // A static or Go parent does not reveal the status, but the children do.
                None => causes
                    .iter()
                    .filter_map(|&it| tree.branches[it].failed_ns)
                    .max(),
            };
            let (earlier, [branch, ..]) = tree.branches.split_at_mut(index) else {
                continue;
            };
            branch.causes = causes;
            branch.failed_ns = failed_ns;
            branch.runs_toolchain |= process.role().is_toolchain();
            branch.runs_build_tool |= process.role().is_build_tool();
            branch.builds_several_files |= has_several_inputs(process);
            branch.has_failed_to_load |= failed_ns.is_some() && has_failed_to_load(process);
            branch.checks_compiler |= process.sources().any(|source| {
                CMAKE_COMPILER_CHECKS
                    .iter()
                    .any(|name| source.contains(name))
            });
            if let Some(parent) = process.parent.and_then(|parent| earlier.get_mut(parent)) {
                parent.children.push(index);
                parent.runs_toolchain |= branch.runs_toolchain;
                parent.runs_build_tool |= branch.runs_build_tool;
                parent.checks_compiler |= branch.checks_compiler;
                parent.builds_several_files |= branch.builds_several_files;
                parent.has_failed_to_load |= branch.has_failed_to_load;
            }
        }
        tree
    }

    fn causes_of(&self, index: usize) -> Vec<usize> {
        let process = &self.processes[index];
        if let Some(successor) = self.successor(index) {
            return vec![successor];
        }
        let children = &self.branches[index].children;
        let mut failed = children.clone();
        failed.retain(|&child| self.branches[child].failed_ns.is_some());
        match process.ended {
            Some((_, ProcessExit::Status(0) | ProcessExit::Signal(_))) => return Vec::new(),
            _ if failed.is_empty() => return failed,
            _ => {}
        }
        match process.role() {
            ProcessRole::Make => return self.fatal_recipes(index),
            ProcessRole::JobRunner => {}
            // pip cleans up and checks its own version after a build has failed.
            ProcessRole::PythonInstaller => {
                failed.retain(|&child| self.branches[child].runs_build_tool);
            }
            ProcessRole::CMake if is_configuring(process) => failed.retain(|&child| {
                Some(&child) == children.last() && self.branches[child].checks_compiler
            }),
            // nvcc's threads go on with other architectures.
            role if role.is_toolchain() => {}
            _ => return self.fatal_in_script(index, failed),
        }
        failed
    }

    /// Returns the program that this process became by `exec`.
    fn successor(&self, index: usize) -> Option<usize> {
        let last = *self.branches[index].children.last()?;
        self.processes[last].replaces_parent.then_some(last)
    }

    /// Returns the program that a child was forked to run, or else the child.
    fn program_of(&self, child: usize) -> &CapturedProcess {
        let is_fork = self.processes[child].kind == ProcessKind::Fork;
        &self.processes[self.successor(child).filter(|_| is_fork).unwrap_or(child)]
    }

    /// After a fatal failure make only finishes the recipes that are running. If it ever has more
    /// of them running, it has ignored the failure, as a `-` prefix or `-include` asks.
    fn fatal_recipes(&self, make: usize) -> Vec<usize> {
        let own_pipe = self.processes[make].output_pipe;
        let mut recipes = self.branches[make].children.clone();
        // The output of `$(shell …)` goes to a pipe of its own.
        recipes.retain(|&child| {
            let pipe = self.program_of(child).output_pipe;
            pipe.is_none() || pipe == own_pipe
        });
        // make hands its one-letter options on as the first word of this variable.
        let mut latest_first = recipes.iter().rev();
        let flags = latest_first.find_map(|&child| self.program_of(child).variable("MAKEFLAGS"));
        let letters = flags.and_then(|flags| flags.split([' ', '-']).next());
        let letters = letters.unwrap_or_default();
        if letters.contains('i') {
            return Vec::new();
        }
        let mut fatal = Vec::new();
        let mut most_later = 0;
        for (running, ended) in self.running_counts(&recipes).into_iter().rev() {
            let failed = ended.filter(|&child| self.branches[child].failed_ns.is_some());
            fatal.extend(failed.filter(|_| most_later <= running || letters.contains('k')));
            most_later = most_later.max(running);
        }
        fatal
    }

    /// Returns how many of these children run after each start and end, and the child that ended.
    fn running_counts(&self, children: &[usize]) -> Vec<(usize, Option<usize>)> {
        let mut events = Vec::new();
        for &child in children {
            let process = &self.processes[child];
            let ended_ns = process.ended.map(|(time, _)| time);
            if let Some(time) = ended_ns.or(self.branches[child].failed_ns) {
                events.push((process.started_ns.min(time), None));
                events.push((time, Some(child)));
            }
        }
        events.sort();
        let mut counts = Vec::new();
        let mut running = 0;
        for (_, ended) in events {
            running = if ended.is_some() {
                running - 1
            } else {
                running + 1
            };
            counts.push((running, ended));
        }
        counts
    }

    /// A script fails because of its last failed child, unless it has gone on to other work.
    fn fatal_in_script(&self, index: usize, mut failed: Vec<usize>) -> Vec<usize> {
        let script = &self.processes[index];
        let children = &self.branches[index].children;
        let mut last_start = 0;
        let mut last_work = 0;
        for &child in children {
            let branch = &self.branches[child];
            let started_ns = self.processes[child].started_ns;
            last_start = last_start.max(started_ns);
            if branch.runs_toolchain || branch.runs_build_tool || branch.failed_ns.is_some() {
                last_work = last_work.max(started_ns);
            }
        }
        if let Some(load) = script.loads.iter().rfind(|load| load.has_failed) {
            failed.retain(|&child| self.branches[child].failed_ns > Some(load.started_ns));
        }
        failed.retain(|&child| !self.is_probe(script, child, last_start));

        let mut fatal = failed.clone();
        fatal.retain(|&child| {
            let branch = &self.branches[child];
            // Only cleaning up or printing a log may follow a failed build.
            let is_work = branch.runs_toolchain || branch.runs_build_tool;
            branch.failed_ns > Some(if is_work { last_work } else { last_start })
        });
        if script.role() == ProcessRole::Shell {
            let first_causes = fatal.iter().map(|&child| self.first_cause(children, child));
            return first_causes.collect();
        }
        if fatal.is_empty() {
            // A pool of threads, as in `build_ext -j`, goes on with its other jobs.
            let mut jobs = children.clone();
            jobs.retain(|&child| self.branches[child].runs_toolchain);
            for (running, ended) in self.running_counts(&jobs) {
                fatal.extend(ended.filter(|job| running > 0 && failed.binary_search(job).is_ok()));
            }
        }
        fatal
    }

    /// A script hides the messages of a command that it expects may fail. It may also send a whole
    /// build to a log, and a shell may pass a hidden command's status on as its own.
    fn is_probe(&self, script: &CapturedProcess, child: usize, last_start: u64) -> bool {
        let program = self.program_of(child);
        let branch = &self.branches[child];
        let exit_of = |process: &CapturedProcess| process.ended.map(|(_, exit)| exit);
        if exit_of(program) == Some(ProcessExit::Signal(13)) {
            // SIGPIPE only shows that a later part of the pipeline has ended.
            return true;
        }
        let is_hidden =
            program.kind == ProcessKind::Program && program.error_stream != script.error_stream;
        match script.role() {
            _ if branch.runs_build_tool || branch.builds_several_files => false,
            // A test runner captures the output of the programs that it tests.
            ProcessRole::Python if branch.has_failed_to_load => false,
            ProcessRole::Python | ProcessRole::PythonBuild => {
                is_hidden || program.kind == ProcessKind::NotStarted
            }
            ProcessRole::Shell if is_hidden => {
                let has_own_status = script.ended.is_some() && exit_of(program) != exit_of(script);
                has_own_status || branch.failed_ns < Some(last_start)
            }
            _ => false,
        }
    }

    /// Without `set -e`, a script goes on until it needs a file that a failed step did not make.
    fn first_cause(&self, siblings: &[usize], mut cause: usize) -> usize {
        let mut needed = inputs_of(self.program_of(cause));
        let earlier = &siblings[..siblings.partition_point(|&sibling| sibling < cause)];
        for &sibling in earlier.iter().rev() {
            let program = self.program_of(sibling);
            let is_needed = outputs_of(program).iter().any(|file| needed.remove(file));
            if is_needed && program.has_failed() {
                cause = sibling;
                needed = inputs_of(program);
            }
        }
        cause
    }
}

fn is_configuring(cmake: &CapturedProcess) -> bool {
    let other_modes = ["--build", "--install", "--workflow", "-E", "-P"];
    let mut arguments = cmake.arguments.iter();
    !arguments.any(|argument| other_modes.contains(&argument.as_str()))
}

fn has_several_inputs(process: &CapturedProcess) -> bool {
    if process.role() != ProcessRole::Compiler {
        return false;
    }
    let is_object = |name: &&String| name.ends_with(".o") && !name.contains("tmpxft_");
    let objects = process.arguments.iter().filter(is_object);
    let output = process.output();
    let inputs = objects.chain(process.sources());
    let inputs = inputs.filter(|name| Some(process.absolute(name)) != output);
    inputs.count() > 1
}

/// The loader ends a program with status 127, which a shell also uses for a missing command.
fn has_failed_to_load(process: &CapturedProcess) -> bool {
    let has_loaders_status = matches!(process.ended, Some((_, ProcessExit::Status(127))));
    process.kind == ProcessKind::Program
        && matches!(process.role(), ProcessRole::Python | ProcessRole::Other)
        && (has_loaders_status || process.loads.iter().any(|load| load.has_failed))
}

fn inputs_of(process: &CapturedProcess) -> HashSet<PathBuf> {
    let named = process.arguments.iter().map(|name| process.absolute(name));
    let output = process.output();
    named.filter(|path| Some(path) != output.as_ref()).collect()
}

/// Returns the files that a compiler writes, whether or not its command names them.
fn outputs_of(process: &CapturedProcess) -> Vec<PathBuf> {
    let output = process.output();
    if output.is_some() || process.role() != ProcessRole::Compiler {
        return Vec::from_iter(output);
    }
    if !process.arguments.iter().any(|it| it == "-c" || it == "-dc") {
        return vec![process.absolute("a.out")];
    }
    let names = process.sources().filter_map(|it| Path::new(it).file_name());
    let objects = names.map(|name| process.absolute(name).with_extension("o"));
    objects.collect()
}
