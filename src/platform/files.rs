//! Files and folders.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use rustix::process::{Resource, getrlimit, setrlimit};
use tempfile::NamedTempFile;

/// Seconds and nanoseconds since 1970.
pub(crate) type Change = (i64, i64);

/// The same for every name of one file.
pub(crate) fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Unlike the modification time, no program can set this one back.
pub(crate) fn last_change(file: &Metadata) -> Change {
    (file.ctime(), file.ctime_nsec())
}

pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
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

/// A folder can hold more libraries than the customary limit of 1,024 open files.
pub(crate) fn allow_many_open_files() {
    const WANTED: u64 = 65_536;
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(WANTED, |most| most.min(WANTED));
    limit.current = limit.current.map(|current| current.max(allowed));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// A file system can be mounted so that nothing on it may be run.
pub(crate) fn allows_programs(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|system| {
        !system
            .f_flag
            .contains(rustix::fs::StatVfsMountFlags::NOEXEC)
    })
}
