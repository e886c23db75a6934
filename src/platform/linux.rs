//! The Linux-specific additions to `unix`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use super::unix::ProcessTree;

/// The kernel kills the child when the thread that started it ends.
pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, ProcessTree)> {
    let signal = Some(Signal::KILL);
    let die_with_parent = move || Ok(process::set_parent_process_death_signal(signal)?);
    // SAFETY: the closure runs between fork and exec, and makes one async-signal-safe call.
    ProcessTree::start(unsafe { command.pre_exec(die_with_parent) })
}

pub(crate) fn limit_memory(child: &Child, _: &ProcessTree, bytes: u64) {
    let limit = Rlimit {
        current: Some(bytes),
        maximum: Some(bytes),
    };
    // This fails only if our own limit is lower, which the child has inherited.
    let _ = process::prlimit(Some(Pid::from_child(child)), Resource::Data, limit);
}

/// Runs fatscope itself, by a path that stays valid after an upgrade has replaced the file.
pub(crate) fn current_exe_command() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("fatscope");
    command
}

/// Returns the real path of the loaded library whose file name starts with `name`.
pub(crate) fn loaded_library(name: &str) -> Option<PathBuf> {
    let mappings = fs::read_to_string("/proc/self/maps").ok()?;
    let needle = format!("/{name}");
    let line = mappings.lines().find(|line| line.contains(&needle))?;
    Some(line[line.find('/')?..].into())
}

/// Returns false if the folder's file system is mounted with `noexec`.
pub(crate) fn allows_execution(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|system| !system.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// Returns false for a network file system, where a watcher misses changes by other machines.
#[cfg(feature = "cli")]
pub(crate) fn supports_watching(folder: &Path) -> bool {
    // These are the magic numbers of NFS, SMB2, CIFS, 9P (WSL), FUSE, Ceph, Lustre and GPFS.
    const NETWORK: [u32; 8] = [
        0x6969,
        0xFE53_4D42,
        0xFF53_4D42,
        0x0102_1997,
        0x6573_5546,
        0x00C3_6400,
        0x0BD0_0BD0,
        0x4750_4653,
    ];
    !rustix::fs::statfs(folder).is_ok_and(|system| NETWORK.contains(&(system.f_type as u32)))
}
