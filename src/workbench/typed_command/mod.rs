//! The command of `fatscope -- COMMAND`: its state, its output and its problems.

mod job;
mod output;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use job::CommandToRun;

use crate::engine::inputs::ChosenProject;
use crate::engine::symbol_holders::SymbolHolders;
use crate::live::{JobHandle, JobSpawner};
use crate::model::{CancelToken, Diagnostic};
use crate::platform::ProcessExit;
use job::{CommandEvent, CommandReport};
use output::CommandOutput;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CommandState {
    Running,
    Explaining,
    Stopping,
    Stopped,
    NotStarted,
    Ended(ProcessExit),
}

/// The problems of one run, and the files that have their symbols.
#[derive(Default)]
pub(crate) struct CommandProblems {
    pub diagnostics: Vec<Diagnostic>,
    pub holders: SymbolHolders,
}

pub(crate) struct TypedCommand {
    command: CommandToRun,
    job: Option<JobHandle<CommandEvent>>,
    /// Stops the run without dropping its job, which still reports what was compiled.
    stop: CancelToken,
    /// Whether to run again once this run has stopped. Two builds must not run at once.
    runs_again: bool,
    started: Instant,
    exit: Option<(ProcessExit, Duration)>,
    output: CommandOutput,
    problems: Arc<CommandProblems>,
}

impl TypedCommand {
    pub(super) fn start(command: CommandToRun, jobs: &JobSpawner) -> Self {
        let stop = CancelToken::default();
        let job = jobs.spawn({
            let command = command.clone();
            let stop = stop.clone();
            move |outbox| job::run(&command, &stop, outbox)
        });
        Self {
            command,
            job: Some(job),
            stop,
            runs_again: false,
            started: Instant::now(),
            exit: None,
            output: CommandOutput::default(),
            problems: Arc::default(),
        }
    }

    pub(super) fn run_again(&mut self, jobs: &JobSpawner) {
        if self.is_busy() {
            self.stop.cancel();
            self.runs_again = true;
        } else {
            *self = Self::start(self.command.clone(), jobs);
        }
    }

    pub(super) fn stop(&mut self) {
        self.stop.cancel();
        self.runs_again = false;
    }

    /// Collects the job's events. When a run has just finished, returns the project to open, if any.
    pub(super) fn receive(&mut self, jobs: &JobSpawner) -> Option<Option<ChosenProject>> {
        let mut printed = Vec::new();
        let mut report = None;
        while let Some(event) = self.job.as_ref().and_then(JobHandle::take) {
            match event {
                CommandEvent::Output(bytes) => printed.extend(bytes),
                CommandEvent::Exited(exit) => self.exit = Some((exit, self.started.elapsed())),
                CommandEvent::Finished(finished) => report = Some(*finished),
            }
        }
        if !printed.is_empty() {
            self.output.push(&printed);
        }
        let CommandReport {
            diagnostics,
            holders,
            project,
        } = report?;
        self.job = None;
        if self.runs_again {
            self.run_again(jobs);
            return None;
        }
        self.problems = Arc::new(CommandProblems {
            diagnostics,
            holders,
        });
        Some(project)
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    pub fn state(&self) -> CommandState {
        let is_stopped = self.stop.check().is_err();
        match (self.is_busy(), self.exit) {
            (true, _) if is_stopped => CommandState::Stopping,
            (true, None) => CommandState::Running,
            (true, Some(_)) => CommandState::Explaining,
            (false, _) if is_stopped => CommandState::Stopped,
            (false, None) => CommandState::NotStarted,
            (false, Some((exit, _))) => CommandState::Ended(exit),
        }
    }

    /// Returns how long the command ran, or has been running.
    pub fn elapsed(&self) -> Duration {
        let ended = self.exit.map(|(_, elapsed)| elapsed);
        ended.unwrap_or_else(|| self.started.elapsed())
    }

    /// Returns the program's name without its folder.
    pub fn name(&self) -> String {
        let name = Path::new(&self.command.program).file_name();
        name.unwrap_or(&self.command.program).display().to_string()
    }

    pub fn line(&self) -> String {
        let mut words = vec![self.name()];
        let arguments = self.command.arguments.iter();
        words.extend(arguments.map(|word| word.display().to_string()));
        words.join(" ")
    }

    pub fn output(&self) -> &Arc<String> {
        self.output.text()
    }

    pub fn problems(&self) -> &Arc<CommandProblems> {
        &self.problems
    }
}

impl Drop for TypedCommand {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
