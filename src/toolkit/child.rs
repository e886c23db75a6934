//! Running a child process that can be cancelled, timed out, and never outlives us.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;

use super::ToolError;
use crate::model::Cancel;
use crate::platform;

/// How often a waiting thread looks at its cancel flag.
const PATIENCE: Duration = Duration::from_millis(10);

/// When to give up on a child.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub cancel: Cancel,
    pub timeout: Duration,
    /// In bytes.
    pub memory: Option<u64>,
}

impl Limits {
    pub fn new(cancel: Cancel, timeout: Duration) -> Self {
        Self {
            cancel,
            timeout,
            memory: None,
        }
    }

    pub fn none() -> Self {
        Self::new(Cancel::default(), Duration::MAX)
    }
}

pub(super) struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` to its end with `input` on its standard input. Death by a signal is an error;
/// what an exit status means is for the caller to judge.
pub(super) fn run(
    tool: &str,
    mut command: Command,
    input: &[&[u8]],
    limits: &Limits,
) -> Result<Output, ToolError> {
    limits.cancel.check()?;
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    platform::give_own_group(&mut command);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);
    let mut child = command.spawn().map_err(ToolError::start(tool))?;
    if let Some(bytes) = limits.memory {
        platform::limit_memory(&child, bytes);
    }
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());

    let output = thread::scope(|scope| {
        // Both readers hold a sender, so the channel closes when both pipes have.
        let (reading_stdout, closed) = crossbeam_channel::bounded::<()>(0);
        let reading_stderr = reading_stdout.clone();
        scope.spawn(|| feed(stdin, input));
        let stdout = scope.spawn(move || drain(stdout, reading_stdout));
        let stderr = scope.spawn(move || drain(stderr, reading_stderr));

        let started = Instant::now();
        let waited = loop {
            if closed.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected) {
                break Ok(());
            }
            if let Err(cancelled) = limits.cancel.check() {
                break Err(ToolError::from(cancelled));
            }
            if started.elapsed() > limits.timeout {
                let (tool, limit) = (tool.to_owned(), limits.timeout);
                break Err(ToolError::TimedOut { tool, limit });
            }
        };
        let status = finish(&mut child, waited.is_err()).map_err(ToolError::start(tool));
        waited?;
        Ok::<_, ToolError>(Output {
            status: status?,
            stdout: stdout.join().unwrap_or_default(),
            stderr: String::from_utf8_lossy(&stderr.join().unwrap_or_default()).into_owned(),
        })
    })?;

    if output.status.code().is_none() {
        return Err(output.into_crash(tool));
    }
    Ok(output)
}

/// Has the kernel kill the child when the thread that started it ends. This would be in `platform`
/// if it needed no `unsafe`.
#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, set_parent_process_death_signal};
    // SAFETY: the closure runs between fork and exec, and makes one async-signal-safe call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

impl Output {
    pub fn into_crash(self, tool: &str) -> ToolError {
        ToolError::Crashed {
            tool: tool.to_owned(),
            how: self.status.to_string(),
            stderr: self.stderr,
        }
    }
}

/// A folder for a child's files. We own it, so a killed child leaves nothing behind.
pub(super) fn scratch_folder(tool: &str) -> Result<tempfile::TempDir, ToolError> {
    let folder = tempfile::Builder::new().prefix("fatscope-").tempdir();
    folder.map_err(ToolError::start(tool))
}

fn finish(child: &mut Child, kill: bool) -> io::Result<ExitStatus> {
    if kill {
        platform::kill_with_descendants(child);
    }
    child.wait()
}

fn feed(pipe: Option<impl Write>, parts: &[&[u8]]) {
    // A child that stops reading has died or given up, which its exit status will tell.
    if let Some(mut pipe) = pipe {
        let _ = parts.iter().try_for_each(|part| pipe.write_all(part));
    }
}

fn drain(pipe: Option<impl Read>, _reading: crossbeam_channel::Sender<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        let _ = pipe.read_to_end(&mut bytes);
    }
    bytes
}
