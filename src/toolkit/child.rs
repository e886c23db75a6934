//! Runs child processes that can be cancelled or timed out, and that never outlive fatscope.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::ToolError;
use crate::model::{CancelToken, Cancelled};
use crate::platform::{self, NAMES, ProcessTree, parallel};

/// How often a waiting thread checks for cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The cancellation flag, timeout and memory limit of a child process.
#[derive(Clone, Debug)]
pub(crate) struct ToolLimits {
    pub cancel: CancelToken,
    pub timeout: Duration,
    /// The memory limit in bytes.
    pub memory: Option<u64>,
    /// False for a preview, which must not make any other child wait for a permit.
    pub needs_permit: bool,
}

impl ToolLimits {
    pub fn new(cancel: CancelToken, timeout: Duration) -> Self {
        Self {
            cancel,
            timeout,
            memory: None,
            needs_permit: true,
        }
    }

    pub fn none() -> Self {
        Self::new(CancelToken::default(), Duration::MAX)
    }
}

/// A semaphore permit that limits how many children run at once, however deeply work is nested.
pub(super) struct ChildPermit;

/// There is a permit per core, plus two so that a listing need not wait for a link.
static PERMITS: LazyLock<(Sender<()>, Receiver<()>)> =
    LazyLock::new(|| crossbeam_channel::bounded(parallel::cores() + 2));

impl ChildPermit {
    pub fn take(limits: &ToolLimits) -> Result<Option<Self>, Cancelled> {
        loop {
            limits.cancel.check()?;
            if !limits.needs_permit {
                return Ok(None);
            }
            if PERMITS.0.send_timeout((), POLL_INTERVAL).is_ok() {
                return Ok(Some(Self));
            }
        }
    }
}

impl Drop for ChildPermit {
    fn drop(&mut self) {
        let _ = PERMITS.1.try_recv();
    }
}

pub(super) struct ChildOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` to completion with `input` on its standard input. A crash is an error, but the
/// caller interprets any exit status.
pub(super) fn run(
    tool: &str,
    command: Command,
    input: &[&[u8]],
    limits: &ToolLimits,
) -> Result<ChildOutput, ToolError> {
    let _permit = ChildPermit::take(limits)?;
    let mut running = RunningChild::start(tool, command)?;
    let (stdout, stderr) = running.exchange(input, limits)?;
    let status = running.wait()?;
    if platform::describe_crash(status).is_some() {
        return Err(crash(tool, status, stderr));
    }
    Ok(ChildOutput {
        status,
        stdout,
        stderr,
    })
}

/// A child process. Dropping it kills the process and all its descendants.
pub(super) struct RunningChild {
    tool: String,
    child: Child,
    tree: ProcessTree,
    /// The child's temporary folder, which is removed after the child has exited.
    scratch: Option<tempfile::TempDir>,
}

impl RunningChild {
    pub fn start(tool: &str, mut command: Command) -> Result<Self, ToolError> {
        platform::drop_relative_search_entries(&mut command);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (child, tree) = platform::start_child(&mut command).map_err(ToolError::start(tool))?;
        Ok(Self {
            child,
            tree,
            tool: tool.to_owned(),
            scratch: None,
        })
    }

    /// Starts a child that has its own temporary folder.
    pub fn start_with_scratch(tool: &str, mut command: Command) -> Result<Self, ToolError> {
        let folder = scratch_folder(tool)?;
        set_temporary_folder(&mut command, folder.path());
        let mut running = Self::start(tool, command)?;
        running.scratch = Some(folder);
        Ok(running)
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Writes to the child's standard input. This blocks unless the bytes fit into the pipe.
    pub fn send(&mut self, bytes: &[u8]) {
        feed(self.child.stdin.as_mut(), &[bytes]);
    }

    /// Writes the remaining input, and reads standard output and standard error until they close.
    pub fn exchange(
        &mut self,
        input: &[&[u8]],
        limits: &ToolLimits,
    ) -> Result<(Vec<u8>, String), ToolError> {
        if let Some(bytes) = limits.memory {
            platform::limit_memory(&self.child, &self.tree, bytes);
        }
        let stdin = self.child.stdin.take();
        let stdout = self.child.stdout.take();
        let stderr = self.child.stderr.take();
        thread::scope(|scope| {
            // Both readers hold a sender, so the channel closes when both pipes have.
            let (reading_stdout, closed) = crossbeam_channel::bounded::<()>(0);
            let reading_stderr = reading_stdout.clone();
            scope.spawn(|| feed(stdin, input));
            let stdout = scope.spawn(move || drain(stdout, reading_stdout));
            let stderr = scope.spawn(move || drain(stderr, reading_stderr));
            self.wait_for_pipes(&closed, limits)
                .inspect_err(|_| self.tree.kill(&self.child))?;
            let [stdout, stderr] = [stdout, stderr].map(|reader| reader.join().unwrap_or_default());
            let stderr = String::from_utf8_lossy(&stderr).into_owned();
            Ok((stdout, platform::normalize_newlines(stderr)))
        })
    }

    fn wait_for_pipes(&self, closed: &Receiver<()>, limits: &ToolLimits) -> Result<(), ToolError> {
        let mut waited = Duration::ZERO;
        // Counting polls, unlike reading the clock, excludes time spent suspended.
        while closed.recv_timeout(POLL_INTERVAL) != Err(RecvTimeoutError::Disconnected) {
            limits.cancel.check()?;
            waited += POLL_INTERVAL;
            if waited > limits.timeout {
                let (tool, limit) = (self.tool.clone(), limits.timeout);
                return Err(ToolError::TimedOut { tool, limit });
            }
        }
        Ok(())
    }

    pub fn wait(mut self) -> Result<ExitStatus, ToolError> {
        self.child.wait().map_err(ToolError::start(&self.tool))
    }
}

impl Drop for RunningChild {
    fn drop(&mut self) {
        if self.is_alive() {
            self.tree.kill(&self.child);
            let _ = self.child.wait();
        }
    }
}

pub(super) fn set_temporary_folder(command: &mut Command, folder: &Path) {
    command.envs(NAMES.temporary.iter().map(|name| (name, folder)));
}

pub(super) fn crash(tool: &str, status: ExitStatus, stderr: String) -> ToolError {
    ToolError::Crashed {
        tool: tool.to_owned(),
        how: platform::describe_crash(status).unwrap_or_else(|| status.to_string()),
        stderr,
    }
}

/// Creates a temporary folder for a child. The parent removes it, even if the child is killed.
pub(super) fn scratch_folder(tool: &str) -> Result<tempfile::TempDir, ToolError> {
    let folder = tempfile::Builder::new().prefix("fatscope-").tempdir();
    folder.map_err(ToolError::scratch(tool))
}

/// Checks for a full disk, which tools misreport. Call it before removing a failed tool's files.
pub(super) fn check_disk_space(tool: &str, folder: &Path) -> Result<(), ToolError> {
    std::fs::write(folder.join("room"), [0; 64 << 10]).map_err(ToolError::scratch(tool))
}

fn feed(pipe: Option<impl Write>, parts: &[&[u8]]) {
    // If the child stops reading, its exit status explains why.
    if let Some(mut pipe) = pipe {
        let _ = parts.iter().try_for_each(|part| pipe.write_all(part));
    }
}

fn drain(pipe: Option<impl Read>, _reading: Sender<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        let _ = pipe.read_to_end(&mut bytes);
    }
    bytes
}
