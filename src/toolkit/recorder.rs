//! Starts the user's program with the recording library loaded through `LD_AUDIT`, and with
//! the timer if its kernels are timed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::layout::expand;
use super::{ToolError, Toolchain, driver, python_package_folders};
use crate::platform;

/// `build.rs` compiles this library. It is empty on systems that cannot record.
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
const TIMER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/timer.so"));
const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const JOURNAL_VARIABLE: &str = "FATSCOPE_JOURNAL";

#[derive(Debug, thiserror::Error)]
pub(crate) enum RecorderError {
    #[error("capturing or recording a command works only on Linux, because it relies on LD_AUDIT")]
    Unsupported,
    #[error(
        "this shell is being recorded already, and a second recording would duplicate every link"
    )]
    Nested,
    #[error(
        "the recording library needs a cache or temporary folder that allows execution \
         and has no colon in its path"
    )]
    NoUsableFolder,
}

pub(crate) struct RecorderLibrary(PathBuf);

impl RecorderLibrary {
    pub fn check_support() -> Result<(), RecorderError> {
        match LIBRARY.is_empty() {
            true => Err(RecorderError::Unsupported),
            false => Ok(()),
        }
    }

    pub fn refuse_nesting() -> Result<(), RecorderError> {
        match env::var_os(JOURNAL_VARIABLE).is_some_and(|journal| Path::new(&journal).exists()) {
            true => Err(RecorderError::Nested),
            false => Ok(()),
        }
    }

    /// Writes the library to disk and leaves it there, for processes that outlive fatscope.
    pub fn install() -> Result<Self, RecorderError> {
        Self::check_support()?;
        install(LIBRARY).map(Self)
    }

    /// Prepares to run the program with fatscope's environment, terminal and process group.
    pub fn command(
        &self,
        program: &OsString,
        arguments: &[OsString],
        journal: &Path,
    ) -> io::Result<Command> {
        let mut libraries = self.0.clone().into_os_string();
        // The library of an outer fatscope would write every record a second time.
        for other in env::split_paths(&env::var_os("LD_AUDIT").unwrap_or_default()) {
            let name = other.file_name().unwrap_or_default().to_string_lossy();
            let is_ours = ["recorder-", "fatscope-recorder-"].map(|start| name.starts_with(start));
            if !name.is_empty() && !is_ours.contains(&true) {
                libraries.extend([":".into(), other.into_os_string()]);
            }
        }
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env("LD_AUDIT", libraries)
            .env(JOURNAL_VARIABLE, std::path::absolute(journal)?);
        Ok(command)
    }
}

/// Returns the variables that make a program time its kernels, or what this machine lacks for that.
pub(crate) fn timing_variables(
    toolchain: &Toolchain,
) -> Result<[(&'static str, PathBuf); 2], Vec<ToolError>> {
    let mut lacking = Vec::new();
    let driver = driver::find().map_err(|error| lacking.push(error)).ok();
    let cupti = find_cupti(toolchain, driver.map(|driver| driver.cuda.major));
    if cupti.is_none() {
        let package = match driver {
            Some(driver) if driver.cuda.major == 12 => "nvidia-cuda-cupti-cu12",
            _ => "nvidia-cuda-cupti",
        };
        let fix =
            format!("run `pip install {package}`, or name a toolkit that has it with --toolkit");
        lacking.push(ToolError::missing(
            "--time needs CUPTI, and no toolkit has it".to_owned(),
            fix,
        ));
    }
    if env::var_os(INJECTION_VARIABLE).is_some_and(|other| !other.is_empty()) {
        let problem = format!("--time clashes with the profiler that has set {INJECTION_VARIABLE}");
        lacking.push(ToolError::missing(problem, "use one of the two at a time"));
    }
    match cupti.filter(|_| lacking.is_empty()) {
        Some(cupti) => {
            let timer = install(TIMER)
                .map_err(|error| vec![ToolError::failed("--time", error.to_string())])?;
            Ok([(INJECTION_VARIABLE, timer), ("FATSCOPE_CUPTI", cupti)])
        }
        None => Err(lacking),
    }
}

/// Returns the first CUPTI that is no newer than the driver, starting in the Python environment.
fn find_cupti(toolchain: &Toolchain, driver: Option<u16>) -> Option<PathBuf> {
    #[rustfmt::skip]
    let folders = [
        "nvidia/cu*/lib", "lib*/python3*/*-packages/nvidia/cu*/lib", "extras/CUPTI/lib64", "lib64", "lib",
        "targets/*/lib", "lib/*-linux-gnu",
    ];
    let mut roots = python_package_folders();
    roots.extend(platform::absolute_entries("PYTHONPATH"));
    roots.extend(toolchain.toolkits().map(|toolkit| toolkit.root.clone()));
    for root in roots {
        for folder in expand(&root, &folders) {
            let names = (12..=driver.unwrap_or(13))
                .rev()
                .map(|major| format!("libcupti.so.{major}"));
            if let Some(found) = names
                .map(|name| folder.join(name))
                .find(|path| path.is_file())
            {
                return Some(found);
            }
        }
    }
    None
}

/// Returns the names of the processes that are still writing to this journal.
pub(crate) fn processes_recording_to(journal: &Path) -> Vec<String> {
    let journal = std::path::absolute(journal).unwrap_or_default();
    let entry = [
        JOURNAL_VARIABLE.as_bytes(),
        b"=",
        journal.as_os_str().as_encoded_bytes(),
    ]
    .concat();
    let mut names = Vec::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let environment = fs::read(process.path().join("environ")).unwrap_or_default();
        if environment
            .split(|&byte| byte == 0)
            .any(|other| other == entry)
        {
            let name = fs::read_to_string(process.path().join("comm")).unwrap_or_default();
            names.push(format!(
                "{} ({})",
                name.trim(),
                process.file_name().display()
            ));
        }
    }
    names
}

fn install(library: &[u8]) -> Result<PathBuf, RecorderError> {
    let path = install_in_cache(library).or_else(|| install_in_temporary_folder(library));
    path.ok_or(RecorderError::NoUsableFolder)
}

fn install_in_cache(library: &[u8]) -> Option<PathBuf> {
    let folder = platform::cache_folder().filter(|folder| is_suitable(folder))?;
    let hash = blake3::hash(library).to_hex();
    let path = folder.join(format!("recorder-{}.so", &hash[..16]));
    if !fs::read(&path).is_ok_and(|bytes| bytes == library) {
        write_library(&folder, library)?.persist(&path).ok()?;
    }
    Some(path)
}

fn install_in_temporary_folder(library: &[u8]) -> Option<PathBuf> {
    let folder = Some(env::temp_dir()).filter(|folder| is_suitable(folder))?;
    write_library(&folder, library)?
        .into_temp_path()
        .keep()
        .ok()
}

fn is_suitable(folder: &Path) -> bool {
    folder.is_absolute()
        && !folder.to_string_lossy().contains([':', '$'])
        && fs::create_dir_all(folder).is_ok()
        && platform::allows_execution(folder)
}

fn write_library(folder: &Path, library: &[u8]) -> Option<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::with_prefix_in("fatscope-recorder-", folder).ok()?;
    io::Write::write_all(&mut file, library).ok()?;
    Some(file)
}
