//! Runs the shell or a script of a trusted build, under the same limits as any other tool.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::child::{self, ChildPermit, RunningChild};
use super::{ToolError, ToolLimits};
use crate::platform::NAMES;

pub(crate) struct ScriptOutput {
    pub process_id: u32,
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl ScriptOutput {
    pub fn last_message(&self) -> Option<&str> {
        self.stderr.lines().rfind(|line| !line.trim().is_empty())
    }
}

pub(crate) fn scratch_folder(tool: &str) -> Result<TempDir, ToolError> {
    child::scratch_folder(tool)
}

pub(crate) fn run_in_shell(
    script: &str,
    directory: &Path,
    limits: &ToolLimits,
) -> Result<ScriptOutput, ToolError> {
    let shell = NAMES.posix_shell.unwrap_or("sh");
    let mut command = Command::new(shell);
    command.args(["-c", script]);
    run(shell, command, directory, limits)
}

pub(crate) fn run(
    tool: &str,
    mut command: Command,
    directory: &Path,
    limits: &ToolLimits,
) -> Result<ScriptOutput, ToolError> {
    command.current_dir(Path::new(".").join(directory));
    let _permit = ChildPermit::take(limits)?;
    let mut running = RunningChild::start_with_scratch(tool, command)?;
    let process_id = running.process_id();
    let (stdout, stderr) = running.exchange(&[], limits)?;
    Ok(ScriptOutput {
        process_id,
        succeeded: running.wait()?.success(),
        stdout: String::from_utf8_lossy(&stdout).into_owned(),
        stderr,
    })
}
