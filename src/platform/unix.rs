//! What Linux and macOS share.

use std::fs::{File, Metadata, Permissions};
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
    let file: Metadata = path.metadata()?;
    Ok(FileState {
        identity: (file.dev(), file.ino()),
        size: file.len(),
        changed: (file.ctime(), file.ctime_nsec()),
    })
}

pub(crate) fn state_of_standard_input() -> io::Result<FileState> {
    state_of("/dev/stdin".as_ref())
}

/// A file that is read for as long as it is on screen.
pub(crate) struct LongRead(File);

impl LongRead {
    pub fn new(file: File, _path: Option<&Path>) -> io::Result<Self> {
        Ok(Self(file))
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

/// A device or a pipe cannot be replaced, only written to.
pub(crate) fn is_device(path: &Path) -> bool {
    path.exists() && !path.is_file()
}

/// In one step, keeping its permissions.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// For a rename, which no reader can hold up here.
pub(crate) fn patiently<T>(mut replace: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    replace()
}

/// With the permissions of an ordinary new file, as it is meant to be kept.
pub(crate) fn temporary_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

pub(crate) fn link_to(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// As it is written into a file that may travel to another system.
pub(crate) fn portable(path: &Path) -> String {
    path.display().to_string()
}

/// As NVRTC has to be given a path.
pub(crate) fn narrow(path: &str) -> Vec<u8> {
    path.into()
}

/// What NVRTC takes these bytes of a source for.
pub(crate) fn as_nvrtc_reads(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// What a tool has printed, with line feeds alone.
pub(crate) fn with_line_feeds(printed: String) -> String {
    printed
}

/// Where `fatscope setup` keeps its toolkits.
pub(crate) fn toolkits_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.data_dir().join("fatscope/toolkits"))
}

/// Where results are kept between runs. Deleting it loses nothing.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.cache_dir().join("fatscope"))
}

/// Where the user's answers are kept.
pub(crate) fn settings_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.config_dir().join("fatscope"))
}

/// Where pip installs for this user, outside any environment.
pub(crate) fn own_python_prefixes() -> Vec<PathBuf> {
    Vec::from_iter(std::env::home_dir().map(|home| home.join(".local")))
}

/// A folder can hold more libraries than the customary limit of 1,024 open files.
pub(crate) fn allow_many_open_files() {
    const WANTED: u64 = 65_536;
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(WANTED, |most| most.min(WANTED));
    limit.current = limit.current.map(|current| current.max(allowed));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// The words of a command, as the system's shell takes them. `None` if a quote is not closed.
pub(crate) fn split_words(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// The reverse of [`split_words`].
pub(crate) fn join_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<String> {
    shlex::try_join(words).ok()
}

/// Whether quotes keep a shell from acting on anything in a pasted word.
#[cfg(feature = "cli")]
pub(crate) fn can_be_pasted(_word: &str) -> bool {
    true
}

/// A child, with all that it starts. It gets no Ctrl-C of ours.
pub(crate) struct Family;

impl Family {
    pub(super) fn start(command: &mut Command) -> io::Result<(Child, Self)> {
        Ok((command.process_group(0).spawn()?, Self))
    }

    /// The child must not have been waited for, or its id could be another's by now.
    pub fn kill(&self, child: &Child) {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
}

/// How a child crashed. `None` if it chose its own status.
pub(crate) fn crash_of(status: ExitStatus) -> Option<String> {
    status.code().is_none().then(|| status.to_string())
}

/// NVIDIA's compilers recurse deeply. A main thread's stack is enough for them here.
pub(crate) fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    work()
}

/// For a worker: takes standard output, and sends what others print there to standard error.
pub(crate) fn claim_stdout() -> io::Result<File> {
    let claimed = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(claimed.into())
}

/// Skips the exit handlers, as the driver's would wait for an endless kernel.
pub(crate) fn end_at_once(status: u8) -> ! {
    // SAFETY: it takes no live data, and flushes what kernels have printed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    // The parent need not wait while our memory is freed.
    if let Ok(nothing) = File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(&nothing);
        let _ = rustix::stdio::dup2_stderr(&nothing);
    }
    // SAFETY: it takes no live data.
    unsafe { libc::_exit(status.into()) }
}

#[cfg(feature = "cli")]
pub(crate) mod signal {
    use std::{io, thread};

    use crossbeam_channel::Receiver;
    use libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level;

    use crate::platform::common::Stop;

    /// From now on, a request to end is only passed to `hear`.
    pub(crate) fn on_stop(mut hear: impl FnMut(Stop) + Send + 'static) -> io::Result<()> {
        let mut incoming = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        thread::spawn(move || {
            incoming.forever().for_each(|signal| match signal {
                SIGINT => hear(Stop::Interrupt),
                other => hear(Stop::End(other)),
            })
        });
        Ok(())
    }

    /// Ends the program as the request would have, unheard.
    pub(crate) fn obey(stop: Stop) {
        let _ = low_level::emulate_default_handler(match stop {
            Stop::Interrupt => SIGINT,
            Stop::End(signal) => signal,
        });
    }

    pub(crate) fn suspend() -> io::Result<()> {
        low_level::raise(SIGTSTP)
    }

    /// Whether the shell has the terminal, so that a change to its modes would stop us.
    pub(crate) fn is_in_background() -> bool {
        let owner = rustix::termios::tcgetpgrp(io::stdout());
        owner.is_ok_and(|owner| owner != rustix::process::getpgrp())
    }

    /// Yields each time that this process goes on after having been stopped.
    pub(crate) fn continuations() -> io::Result<Receiver<()>> {
        let mut incoming = Signals::new([SIGCONT])?;
        let (sender, continued) = crossbeam_channel::unbounded();
        thread::spawn(move || incoming.forever().try_for_each(|_| sender.send(())));
        Ok(continued)
    }
}
