//! Installs a pinned toolkit atomically into the user's data folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::layout::expand;
use super::packages::{PinnedRelease, TILE_TOOLS};
use super::{ToolError, ToolLimits, ToolkitFolder, ToolkitOrigin, child};
use crate::model::{CancelToken, text};
use crate::platform::{self, NAMES};

/// This file is written last, before the folder is renamed. Its `version` is the layout's.
const RECEIPT: &str = "fatscope-install.json";

#[derive(Debug, thiserror::Error)]
pub(crate) enum InstallError {
    #[error("there is no home folder to install into; set XDG_DATA_HOME")]
    NoHome,
    #[error("NVIDIA makes no toolkit for {0}, so fatscope can only inspect here")]
    NoSystem(&'static str),
    #[error("installing NVIDIA's packages needs uv or pip, but neither was found")]
    NoInstaller,
    #[error("cannot write to {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{installer} could not install the packages:\n{message}")]
    Refused {
        installer: &'static str,
        message: String,
    },
    #[error("the installed packages contain no {0} for this platform")]
    Lacks(&'static str),
    #[error(transparent)]
    Tool(#[from] ToolError),
}

pub(crate) enum InstallProgress {
    /// Another process is installing the same release.
    Waiting,
    /// The bytes downloaded and unpacked so far, out of [`ToolkitInstall::total_bytes`].
    Bytes(u64),
}

pub(crate) struct ToolkitInstall {
    pub release: &'static PinnedRelease,
    pub folder: PathBuf,
    /// Whether this adds the Tile IR tools to a toolkit that is installed already.
    is_tile_tools: bool,
}

/// Returns the folders of the completed installs.
pub(super) fn installed() -> Vec<PathBuf> {
    let folders = platform::toolkits_folder().map(|folder| expand(&folder, &["cuda-*"]));
    let mut folders = folders.unwrap_or_default();
    folders.retain(|folder| folder.join(RECEIPT).is_file());
    folders
}

impl ToolkitInstall {
    pub fn of(release: &'static PinnedRelease) -> Result<Self, InstallError> {
        if let Some(system) = NAMES.unsupported_system {
            return Err(InstallError::NoSystem(system));
        }
        let parent = platform::toolkits_folder().ok_or(InstallError::NoHome)?;
        Ok(Self::under(&parent, release))
    }

    pub fn under(parent: &Path, release: &'static PinnedRelease) -> Self {
        let folder = parent.join(format!("cuda-{}", release.version));
        Self {
            release,
            folder,
            is_tile_tools: false,
        }
    }

    /// Returns the install of the Tile IR tools into this toolkit, if they work with it.
    pub fn tile_tools(&self) -> Option<Self> {
        (self.release.version == TILE_TOOLS.version).then(|| Self {
            release: &TILE_TOOLS,
            folder: self.folder.clone(),
            is_tile_tools: true,
        })
    }

    pub fn title(&self) -> String {
        match self.is_tile_tools {
            true => "Tile IR support".to_owned(),
            false => format!("CUDA {}", self.release.version),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.folder.join(RECEIPT).is_file() && self.missing_tool(&self.folder).is_none()
    }

    /// Returns the name of this install's main tool, unless `folder` has that tool.
    fn missing_tool(&self, folder: &Path) -> Option<&'static str> {
        let mut toolkits = ToolkitFolder::all_in(folder, ToolkitOrigin::Setup).into_iter();
        if self.is_tile_tools {
            let lacks_it = toolkits.all(|it| it.tileiras.is_none() || it.tileirdisasm.is_none());
            return lacks_it.then_some("tileiras");
        }
        toolkits
            .all(|it| it.linker.is_none())
            .then_some("nvJitLink")
    }

    pub fn total_bytes(&self) -> u64 {
        (self.release.download_mb + self.release.installed_mb) * 1_000_000
    }

    /// Installs into a staging folder and then renames it, while holding a lock.
    pub fn run(
        &self,
        cancel: &CancelToken,
        progress: &(dyn Fn(InstallProgress) + Sync),
    ) -> Result<(), InstallError> {
        let version = self.release.version;
        let sibling = |ending| self.folder.with_file_name(format!(".{version}.{ending}"));
        let cannot_write = |source| InstallError::Write {
            path: self.folder.clone(),
            source,
        };
        let lock = open_lock(&sibling("lock")).map_err(cannot_write)?;
        while let Err(failure) = lock.try_lock() {
            if let fs::TryLockError::Error(error) = failure {
                return Err(cannot_write(error));
            }
            cancel.check().map_err(ToolError::from)?;
            progress(InstallProgress::Waiting);
            thread::sleep(Duration::from_millis(200));
        }
        if self.is_complete() {
            return Ok(());
        }

        let staging = sibling("partial");
        let (target, temporary) = (staging.join("target"), staging.join("tmp"));
        // An existing staging folder was left by an install that was killed.
        let _ = fs::remove_dir_all(&staging);
        fs::create_dir_all(&temporary).map_err(cannot_write)?;
        let download = || self.download(&target, &temporary, cancel);
        let result = with_size_reports(&staging, progress, download)
            .and_then(|()| self.publish(&target).map_err(cannot_write));
        let _ = fs::remove_dir_all(&staging);
        result
    }

    fn download(
        &self,
        target: &Path,
        temporary: &Path,
        cancel: &CancelToken,
    ) -> Result<(), InstallError> {
        let (installer, mut command) = installer().ok_or(InstallError::NoInstaller)?;
        command.args(["--no-deps", "--only-binary", ":all:", "--target"]);
        command.arg(target).args(self.release.packages);
        // Downloads into the staging folder count as progress, and are removed with it. Running
        // there also keeps a project's settings and Python modules from affecting the install.
        child::set_temporary_folder(command.current_dir(temporary), temporary);
        let limits = ToolLimits::new(cancel.clone(), Duration::MAX);
        let output = child::run(installer, command, &[], &limits)?;
        if !output.status.success() {
            let lines: Vec<&str> = output.stderr.trim().lines().collect();
            let message = lines[lines.len().saturating_sub(6)..].join("\n");
            let message = text::printable_lines(&message).into_owned();
            return Err(InstallError::Refused { installer, message });
        }
        match self.missing_tool(target) {
            Some(tool) => Err(InstallError::Lacks(tool)),
            None => Ok(()),
        }
    }

    fn publish(&self, target: &Path) -> io::Result<()> {
        if self.is_tile_tools {
            return move_files(target, &self.folder);
        }
        let receipt = serde_json::json!({"version": 1, "packages": self.release.packages});
        fs::write(target.join(RECEIPT), receipt.to_string())?;
        if self.folder.exists() {
            fs::remove_dir_all(&self.folder)?;
        }
        platform::retry_while_locked(|| fs::rename(target, &self.folder))
    }
}

/// Returns the name of the installer that would be used.
pub(crate) fn installer_name() -> Option<&'static str> {
    installer().map(|(name, _)| name)
}

/// Builds a command that installs packages for fatscope's CPU architecture, not for Python's.
fn installer() -> Option<(&'static str, Command)> {
    let found = |program: &str| platform::find_program(program).map(Command::new);
    if let Some(mut uv) = found("uv") {
        uv.args(["pip", "install", "--no-cache"]);
        uv.args(["--python-platform", NAMES.uv_platform]);
        return Some(("uv", uv));
    }
    let mut pip = found("pip3").or_else(|| found("pip")).or_else(|| {
        let mut python = NAMES.pythons.iter().find_map(|name| found(name))?;
        python.args(["-m", "pip"]);
        Some(python)
    })?;
    pip.args(["install", "--no-compile", "--no-input", "--no-user"]);
    for tag in NAMES.wheel_tags {
        pip.arg(format!("--platform={tag}"));
    }
    Some(("pip", pip))
}

/// Moves each file to the same place under `to`. A file appears whole or not at all.
fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        let destination = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            fs::create_dir_all(&destination)?;
            move_files(&entry.path(), &destination)?;
        } else {
            platform::retry_while_locked(|| fs::rename(entry.path(), &destination))?;
        }
    }
    Ok(())
}

fn open_lock(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create(path)
}

fn with_size_reports<T>(
    folder: &Path,
    progress: &(dyn Fn(InstallProgress) + Sync),
    work: impl FnOnce() -> T,
) -> T {
    let (working, finished) = crossbeam_channel::bounded::<()>(0);
    thread::scope(|scope| {
        scope.spawn(move || {
            let pause = Duration::from_millis(300);
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let files = walkdir::WalkDir::new(folder).into_iter().flatten();
                let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
                progress(InstallProgress::Bytes(sizes.sum()));
            }
        });
        let result = work();
        drop(working);
        result
    })
}
