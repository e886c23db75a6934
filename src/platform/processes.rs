//! Child processes, and this one.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};

/// So that the child can be killed with all that it starts, and gets no Ctrl-C of ours.
pub(crate) fn give_own_group(command: &mut Command) {
    command.process_group(0);
}

/// The child must not have been waited for, or its id could be another's by now.
pub(crate) fn kill_with_descendants(child: &Child) {
    let _ = process::kill_process_group(Pid::from_child(child), Signal::KILL);
}

pub(crate) fn limit_memory(child: &Child, bytes: u64) {
    let limit = Rlimit {
        current: Some(bytes),
        maximum: Some(bytes),
    };
    // This fails only if our own limit is lower, which the child has inherited.
    let _ = process::prlimit(Some(Pid::from_child(child)), Resource::Data, limit);
}

/// Takes standard output for ourselves, and sends what others print there to standard error.
pub(crate) fn claim_stdout() -> io::Result<File> {
    let claimed = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(claimed.into())
}

/// This program, by a path that stays good after an upgrade has replaced the file.
pub(crate) fn own_program() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("fatscope");
    command
}

/// The real path of the loaded library whose file name starts like this.
pub(crate) fn loaded_library(name: &str) -> Option<PathBuf> {
    let mappings = fs::read_to_string("/proc/self/maps").ok()?;
    let needle = format!("/{name}");
    let line = mappings.lines().find(|line| line.contains(&needle))?;
    Some(line[line.find('/')?..].into())
}

/// Lets whoever reads standard output and standard error see their end.
pub(crate) fn close_outputs() {
    if let Ok(nothing) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(&nothing);
        let _ = rustix::stdio::dup2_stderr(&nothing);
    }
}
