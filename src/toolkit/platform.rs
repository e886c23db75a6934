//! Everything that depends on the operating system's processes and folders.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use etcetera::BaseStrategy;

/// Where system packages and NVIDIA's installers put a toolkit.
pub(super) const SYSTEM_ROOTS: [&str; 6] = [
    "/usr/local/cuda",
    "/usr/local/cuda-*",
    "/opt/cuda",
    "/opt/cuda-*",
    "/opt/nvidia/hpc_sdk/*/*/cuda/[0-9]*",
    "/usr",
];

pub(super) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Gives the child a process group, so that it can be killed with all that it starts, and has
/// the kernel kill it should we die first.
pub(super) fn tie_to_parent(command: &mut Command) {
    command.process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure runs between fork and exec, and makes one async-signal-safe call.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

pub(super) fn kill_with_descendants(child: &Child) {
    // SAFETY: `kill` takes no pointers. The child has not been waited for, so its id is still its.
    unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
}

/// Takes standard output for ourselves, and sends what others print there to standard error.
pub(super) fn claim_stdout() -> io::Result<File> {
    let claimed = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open for the life of the process.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(claimed.into())
}

/// This program. On Linux the path stays good after an upgrade has replaced the file.
pub(super) fn own_program() -> io::Result<Command> {
    let mut command = if cfg!(target_os = "linux") {
        Command::new("/proc/self/exe")
    } else {
        Command::new(std::env::current_exe()?)
    };
    command.arg0("fatscope");
    Ok(command)
}

pub(super) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Where `fatscope setup` keeps its toolkits.
pub(crate) fn toolkits_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.data_dir().join("fatscope/toolkits"))
}

/// A folder can hold more libraries than the customary limit of 1,024 open files.
pub(crate) fn allow_many_open_files() {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls take a pointer to one live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(65_536));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Where results are kept between runs. Deleting it loses nothing.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    Some(
        etcetera::choose_base_strategy()
            .ok()?
            .cache_dir()
            .join("fatscope"),
    )
}

pub(super) fn limit_memory(command: &mut Command, bytes: u64) {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: the closure runs between fork and exec, and makes one async-signal-safe call with a
    // pointer to its own data.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_DATA, &limit);
            Ok(())
        });
    }
}
