//! What Linux adds to `unix`.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io};

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::{self, Pid, Resource, Rlimit, Signal};

use super::unix::Family;

/// The kernel kills the child when the thread that started it ends.
pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, Family)> {
    let die_with_parent = || {
        Ok(process::set_parent_process_death_signal(Some(
            Signal::KILL,
        ))?)
    };
    // SAFETY: the closure runs between fork and exec, and makes one async-signal-safe call.
    Family::start(unsafe { command.pre_exec(die_with_parent) })
}

pub(crate) fn limit_memory(child: &Child, _: &Family, bytes: u64) {
    let limit = Rlimit {
        current: Some(bytes),
        maximum: Some(bytes),
    };
    // This fails only if our own limit is lower, which the child has inherited.
    let _ = process::prlimit(Some(Pid::from_child(child)), Resource::Data, limit);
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

/// A file system can be mounted so that nothing on it may be run.
pub(crate) fn allows_programs(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|system| !system.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// Whether a watch hears of every change. It does not of those that another machine makes.
#[cfg(feature = "cli")]
pub(crate) fn reports_changes(folder: &Path) -> bool {
    // NFS, SMB2, CIFS, 9P (WSL's drives), FUSE, Ceph, Lustre and GPFS.
    const SHARED: [u32; 8] = [
        0x6969,
        0xFE53_4D42,
        0xFF53_4D42,
        0x0102_1997,
        0x6573_5546,
        0x00C3_6400,
        0x0BD0_0BD0,
        0x4750_4653,
    ];
    !rustix::fs::statfs(folder).is_ok_and(|system| SHARED.contains(&(system.f_type as u32)))
}
