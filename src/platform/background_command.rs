//! Runs the user's command away from the terminal, and stops it with everything that it started.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{self, Pid, Signal};

use super::ProcessExit;

/// make gets this long to delete its half-written files.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// Starts a command in a session of its own, so that it cannot open the terminal either. It is
/// asked to end when the calling thread does.
pub(crate) fn start_in_background(command: &mut Command) -> io::Result<Child> {
    let detach = || {
        process::setsid()?;
        Ok(process::set_parent_process_death_signal(Some(
            Signal::TERM,
        ))?)
    };
    // SAFETY: the closure runs between fork and exec, and makes only async-signal-safe calls.
    unsafe { command.pre_exec(detach) }.spawn()
}

/// Returns how the command ended, or `None` while it runs.
pub(crate) fn poll_exit(child: &mut Child) -> io::Result<Option<ProcessExit>> {
    Ok(child.try_wait()?.map(|status| match status.signal() {
        Some(signal) => ProcessExit::Signal(signal as u8),
        None => ProcessExit::Status(status.code().unwrap_or(1) as u8),
    }))
}

/// Ends the whole session of a command that has not been waited for. Its process group would not
/// do, because ninja gives each job a group of its own.
pub(crate) fn stop_in_background(child: &Child) {
    let started = Instant::now();
    let mut signal = Some(Signal::TERM);
    loop {
        let running = session_members(child.id());
        // A process that waits for a dead disk outlasts even SIGKILL.
        if running.is_empty() || started.elapsed() > 2 * GRACE_PERIOD {
            return;
        }
        if let Some(signal) = signal {
            for member in running {
                let _ = process::kill_process(member, signal);
            }
        }
        thread::sleep(Duration::from_millis(10));
        signal = (started.elapsed() > GRACE_PERIOD).then_some(Signal::KILL);
    }
}

fn session_members(session: u32) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let members = entries.filter_map(|entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The program's name is followed by the state, the parent, the group and the session.
        let mut fields = status.rsplit_once(") ")?.1.split(' ');
        let is_running = fields.next()? != "Z";
        (is_running && fields.nth(2)?.parse() == Ok(session)).then_some(id)
    });
    members.collect()
}
