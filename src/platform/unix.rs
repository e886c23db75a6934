//! The code that Linux and macOS share.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use etcetera::BaseStrategy;
use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process_group, setrlimit};
use tempfile::NamedTempFile;

use super::common::FileState;

pub(crate) fn state_of(path: &Path) -> io::Result<FileState> {
    let file = path.metadata()?;
    Ok(FileState {
        identity: (file.dev(), file.ino()),
        size: file.len(),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

pub(crate) fn stdin_state() -> io::Result<FileState> {
    state_of("/dev/stdin".as_ref())
}

/// A file that stays open for reading as long as it is on screen.
pub(crate) struct PositionedFile(File);

impl PositionedFile {
    pub fn new(file: File, _path: Option<&Path>) -> io::Result<Self> {
        Ok(Self(file))
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

/// Returns true for a device or a pipe, which can be written to but not replaced.
pub(crate) fn is_device(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// Replaces a file atomically, and keeps its permissions.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// Runs a rename once. Unlike on Windows, no reader can block it.
pub(crate) fn retry_while_locked<T>(mut replace: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    replace()
}

/// Creates a temporary file with ordinary permissions, because it will be renamed and kept.
pub(crate) fn temporary_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

pub(crate) fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Formats a path for a file that may be read on another operating system.
pub(crate) fn portable_path(path: &Path) -> String {
    path.display().to_string()
}

/// Encodes a path as NVRTC expects it.
pub(crate) fn encode_for_nvrtc(path: &str) -> Vec<u8> {
    path.into()
}

/// Decodes bytes of a source as NVRTC does.
pub(crate) fn decode_as_nvrtc(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Converts the line endings of a tool's output to line feeds.
pub(crate) fn normalize_newlines(printed: String) -> String {
    printed
}

/// Returns the folder in which `fatscope setup` installs toolkits.
pub(crate) fn toolkits_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.data_dir().join("fatscope/toolkits"))
}

/// Returns the folder of the remembered builds.
pub(crate) fn captures_folder() -> Option<PathBuf> {
    Some(toolkits_folder()?.with_file_name("captures"))
}

/// Returns the folder for cached results, which can be deleted at any time.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.cache_dir().join("fatscope"))
}

/// Returns the folder that records which builds the user trusts.
pub(crate) fn settings_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.config_dir().join("fatscope"))
}

/// Returns the prefixes under which pip installs for this user, outside any virtual environment.
pub(crate) fn user_python_prefixes() -> Vec<PathBuf> {
    std::env::home_dir().map_or(Vec::new(), |home| vec![home.join(".local")])
}

/// Raises the usual limit of 1,024 open files, because a folder can hold more libraries than that.
pub(crate) fn allow_many_open_files() {
    const WANTED: u64 = 65_536;
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(WANTED, |max| max.min(WANTED));
    limit.current = limit.current.map(|current| current.max(allowed));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Splits a command line into arguments as the shell does. Returns `None` for an unclosed quote.
pub(crate) fn split_command_line(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// Quotes and joins arguments, so that [`split_command_line`] gives them back.
pub(crate) fn join_command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    shlex::try_join(words).ok()
}

/// Checks that quoting stops the shell from interpreting anything in a pasted argument.
#[cfg(feature = "cli")]
pub(crate) fn can_be_pasted(_word: &str) -> bool {
    true
}

/// A child process and its descendants. Ctrl-C in fatscope's terminal does not reach them.
pub(crate) struct ProcessTree;

impl ProcessTree {
    pub(super) fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        Ok((command.process_group(0).spawn()?, Self))
    }

    /// The child must not have been waited for, or its id could belong to another process by now.
    pub fn kill(&self, child: &Child) {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
}

/// Describes how a child crashed. Returns `None` if it exited normally, with any status.
pub(crate) fn describe_crash(status: ExitStatus) -> Option<String> {
    status.code().is_none().then(|| status.to_string())
}

/// NVIDIA's compilers recurse deeply. On Unix, the main thread's stack is large enough for them.
pub(crate) fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    work()
}

/// Reserves standard output for a worker's replies, and redirects other output to standard error.
pub(crate) fn claim_stdout() -> io::Result<File> {
    let claimed = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(claimed.into())
}

/// Exits without running exit handlers, because the driver's would wait for an endless kernel.
pub(crate) fn exit_immediately(status: u8) -> ! {
    // SAFETY: `fflush` accepts null, and then flushes all streams, including kernel output.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    // Closing the pipes lets the parent continue while this process's memory is freed.
    if let Ok(dev_null) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(&dev_null);
        let _ = rustix::stdio::dup2_stderr(&dev_null);
    }
    // SAFETY: `_exit` takes no pointers.
    unsafe { libc::_exit(status.into()) }
}

#[cfg(feature = "cli")]
pub(crate) mod signal {
    use std::{io, thread};

    use crossbeam_channel::Receiver;
    use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level;

    use crate::platform::common::TerminationSignal;

    /// Calls `handler` for each later stop signal, instead of ending the program.
    pub(crate) fn on_stop(
        mut handler: impl FnMut(TerminationSignal) + Send + 'static,
    ) -> io::Result<()> {
        let mut incoming = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        thread::spawn(move || {
            for signal in incoming.forever() {
                handler(match signal {
                    SIGINT => TerminationSignal::Interrupt,
                    other => TerminationSignal::End(other),
                });
            }
        });
        Ok(())
    }

    /// Ends the program as the signal would have without a handler.
    pub(crate) fn exit_as_signalled(stop: TerminationSignal) {
        let _ = low_level::emulate_default_handler(match stop {
            TerminationSignal::Interrupt => SIGINT,
            TerminationSignal::End(signal) => signal,
        });
    }

    pub(crate) fn suspend() -> io::Result<()> {
        low_level::raise(SIGTSTP)
    }

    /// Returns true if the shell owns the terminal, so that changing its modes would stop fatscope.
    pub(crate) fn is_in_background() -> bool {
        let owner = rustix::termios::tcgetpgrp(io::stdout());
        owner.is_ok_and(|owner| owner != rustix::process::getpgrp())
    }

    /// Returns a channel that receives a message each time that this process resumes after a stop.
    pub(crate) fn resume_events() -> io::Result<Receiver<()>> {
        let mut incoming = Signals::new([SIGCONT])?;
        let (sender, continued) = crossbeam_channel::unbounded();
        thread::spawn(move || incoming.forever().try_for_each(|_| sender.send(())));
        Ok(continued)
    }
}
