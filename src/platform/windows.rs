//! The Windows implementation. `unix` and `linux` document what each item is for.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use std::{env, io, panic, ptr, thread};

use etcetera::BaseStrategy;
use tempfile::NamedTempFile;
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION};
use windows_sys::Win32::Globalization::{CP_ACP, MultiByteToWideChar, WideCharToMultiByte};
use windows_sys::Win32::Storage::FileSystem as files;
use windows_sys::Win32::System::Diagnostics::Debug as errors;
use windows_sys::Win32::System::{Console, JobObjects as jobs, LibraryLoader, Threading};

use super::common::FileState;
pub(crate) use super::windows_quoting::{join_command_line, split_command_line};

/// The length is counted in UTF-16 units.
const MAX_PATH_LENGTH: usize = 32_768;

fn checked(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// Calls `fill` with a buffer and its capacity. `fill` returns the path's length, or 0 on failure.
fn path_from(fill: impl FnOnce(*mut u16, u32) -> u32) -> Option<OsString> {
    let mut buffer = vec![0; MAX_PATH_LENGTH];
    let length = fill(buffer.as_mut_ptr(), MAX_PATH_LENGTH as u32) as usize;
    let path = buffer.get(..length).filter(|path| !path.is_empty())?;
    Some(OsString::from_wide(path))
}

/// The file is opened without access rights, so that the handle blocks no other program.
pub(crate) fn state_of(path: &Path) -> io::Result<FileState> {
    let mut options = File::options();
    options.access_mode(0);
    options.custom_flags(files::FILE_FLAG_BACKUP_SEMANTICS);
    state_of_open(&options.open(path)?)
}

pub(crate) fn stdin_state() -> io::Result<FileState> {
    state_of_open(&io::stdin())
}

fn state_of_open(file: &impl AsRawHandle) -> io::Result<FileState> {
    const TICKS_PER_SECOND: i64 = 10_000_000;
    const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;
    let mut info = files::BY_HANDLE_FILE_INFORMATION::default();
    let mut times = files::FILE_BASIC_INFO::default();
    let (handle, size) = (file.as_raw_handle(), size_of_val(&times) as u32);
    // SAFETY: the handle is open, and each call fills the structure that is declared for it.
    unsafe {
        checked(files::GetFileInformationByHandle(handle, &mut info))?;
        let times = ptr::from_mut(&mut times).cast();
        let succeeded =
            files::GetFileInformationByHandleEx(handle, files::FileBasicInfo, times, size);
        checked(succeeded)?;
    }
    let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    // FAT does not store a change time.
    let ticks = match times.ChangeTime {
        0 => times.LastWriteTime,
        ticks => ticks,
    };
    let seconds = ticks / TICKS_PER_SECOND - SECONDS_FROM_1601_TO_1970;
    let index = joined(info.nFileIndexHigh, info.nFileIndexLow);
    Ok(FileState {
        identity: (info.dwVolumeSerialNumber.into(), index),
        size: joined(info.nFileSizeHigh, info.nFileSizeLow),
        changed: (seconds, ticks % TICKS_PER_SECOND * 100),
    })
}

/// An open handle would keep a build from replacing the file, so it is open only around reads.
pub(crate) enum PositionedFile {
    Anonymous(Arc<File>),
    /// The file's path, its state when it was first opened, and the handle if that is still open.
    Named(PathBuf, FileState, Mutex<Weak<File>>),
}

/// Keeps `file` open for a short time, so that a burst of reads shares one handle.
fn keep_open_briefly(file: &Arc<File>) -> Weak<File> {
    const OPEN_TIME: Duration = Duration::from_millis(30);
    static OPEN: Mutex<Vec<Arc<File>>> = Mutex::new(Vec::new());
    let open = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut all = open();
    if all.is_empty() {
        thread::spawn(move || {
            thread::sleep(OPEN_TIME);
            open().clear();
        });
    }
    all.push(Arc::clone(file));
    Arc::downgrade(file)
}

impl PositionedFile {
    pub fn new(file: File, path: Option<&Path>) -> io::Result<Self> {
        let file = Arc::new(file);
        let Some(path) = path else {
            return Ok(Self::Anonymous(file));
        };
        let path = std::path::absolute(path)?;
        let state = state_of_open(&*file)?;
        let handle = Mutex::new(keep_open_briefly(&file));
        Ok(Self::Named(path, state, handle))
    }

    fn file(&self) -> io::Result<Arc<File>> {
        let (path, state, handle) = match self {
            Self::Anonymous(file) => return Ok(Arc::clone(file)),
            Self::Named(path, state, handle) => (path, state, handle),
        };
        let mut handle = handle.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = handle.upgrade() {
            return Ok(file);
        }
        let file = Arc::new(File::open(path)?);
        if state_of_open(&*file)? != *state {
            // The file has changed, so report it like a file that a build is still writing.
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        *handle = keep_open_briefly(&file);
        Ok(file)
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let file = self.file()?;
        let mut done = 0;
        while done < buffer.len() {
            match file.seek_read(&mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                count => done += count,
            }
        }
        Ok(())
    }
}

/// Recognizes `NUL`, `CON` and named pipes.
pub(crate) fn is_device(path: &Path) -> bool {
    let full = std::path::absolute(path).unwrap_or_default();
    full.as_os_str().as_encoded_bytes().starts_with(br"\\.\")
        || path.as_os_str().eq_ignore_ascii_case("nul")
        || path.is_dir()
}

pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    retry_while_locked(|| {
        let mut file = temporary_file_in(&std::path::absolute(path)?.with_file_name(""))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    })
}

/// Retries a rename, which fails while an editor or a virus scanner is reading its target.
pub(crate) fn retry_while_locked<T>(mut replace: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_busy = |error: &io::Error| {
        let code = error.raw_os_error().map(i32::cast_unsigned);
        matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
    };
    for pause in [10, 40, 100, 250, 600, 1000] {
        match replace() {
            Err(error) if is_busy(&error) => thread::sleep(Duration::from_millis(pause)),
            result => return result,
        }
    }
    replace()
}

pub(crate) fn temporary_file_in(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

/// Copies a file or makes a junction, because a symbolic link would need a privilege.
pub(crate) fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    match target.is_file() {
        true => fs::copy(target, link).map(drop),
        false => junction::create(target, link),
    }
}

/// A watcher would hold its folder open, and so stop a clean build from deleting it.
#[cfg(feature = "cli")]
pub(crate) fn supports_watching(_folder: &Path) -> bool {
    false
}

pub(crate) fn portable_path(path: &Path) -> String {
    path.display().to_string().replace('\\', "/")
}

/// NVRTC reads paths in the ANSI code page. Other characters need the 8.3 short name, if any.
pub(crate) fn encode_for_nvrtc(path: &str) -> Vec<u8> {
    let short_name = |part: &Path| {
        let long = wide(part.to_str()?);
        // SAFETY: `long` ends in a NUL, and `short` has the given capacity.
        let short = path_from(|short, capacity| unsafe {
            files::GetShortPathNameW(long.as_ptr(), short, capacity)
        })?;
        let rest = Path::new(path).strip_prefix(part).ok()?;
        let parts = Path::new(&short).components().chain(rest.components());
        Some(parts.collect::<PathBuf>())
    };
    // The last components of the path may not exist yet.
    let shortened = || in_code_page(Path::new(path).ancestors().find_map(short_name)?.to_str()?);
    let encoded = in_code_page(path).or_else(shortened);
    encoded.unwrap_or_else(|| path.into())
}

fn in_code_page(text: &str) -> Option<Vec<u8>> {
    let (units, mut bytes) = (wide(text), vec![0; 2 * text.len() + 1]);
    // SAFETY: `units` ends in a NUL, and `bytes` has the length that is given.
    let length = unsafe {
        WideCharToMultiByte(
            CP_ACP,
            0,
            units.as_ptr(),
            -1,
            bytes.as_mut_ptr(),
            bytes.len() as i32,
            ptr::null(),
            ptr::null_mut(),
        )
    };
    bytes.truncate((length as usize).checked_sub(1)?);
    (decode_as_nvrtc(&bytes) == text).then_some(bytes)
}

pub(crate) fn decode_as_nvrtc(bytes: &[u8]) -> String {
    let (mut units, count) = (vec![0; bytes.len()], bytes.len() as i32);
    let (from, to) = (bytes.as_ptr(), units.as_mut_ptr());
    // SAFETY: both buffers have the length that is given.
    let length = unsafe { MultiByteToWideChar(CP_ACP, 0, from, count, to, count) };
    String::from_utf16_lossy(&units[..length as usize])
}

pub(crate) fn normalize_newlines(printed: String) -> String {
    printed.replace("\r\n", "\n")
}

/// XDG variables apply on Windows too, because scripts and CI jobs are shared between systems.
fn xdg_folder(variable: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os(variable)?);
    folder.is_absolute().then(|| folder.join("fatscope"))
}

/// The roaming folder is avoided, because it is copied at every login.
fn local_folder() -> Option<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.cache_dir().join("fatscope"))
}

pub(crate) fn toolkits_folder() -> Option<PathBuf> {
    let data = xdg_folder("XDG_DATA_HOME").or_else(local_folder)?;
    Some(data.join("toolkits"))
}

pub(crate) fn captures_folder() -> Option<PathBuf> {
    Some(toolkits_folder()?.with_file_name("captures"))
}

pub(crate) fn cache_folder() -> Option<PathBuf> {
    xdg_folder("XDG_CACHE_HOME").or_else(|| Some(local_folder()?.join("cache")))
}

pub(crate) fn settings_folder() -> Option<PathBuf> {
    xdg_folder("XDG_CONFIG_HOME").or_else(local_folder)
}

/// uv and pipx copy the executable out of its environment, so its own path does not lead there.
pub(crate) fn user_python_prefixes() -> Vec<PathBuf> {
    const LOCATIONS: [(&str, &str); 7] = [
        ("APPDATA", "Python"),
        ("UV_TOOL_DIR", "fatscope"),
        ("APPDATA", r"uv\tools\fatscope"),
        ("APPDATA", r"uv\data\tools\fatscope"),
        ("PIPX_HOME", r"venvs\fatscope"),
        ("USERPROFILE", r"pipx\venvs\fatscope"),
        ("LOCALAPPDATA", r"pipx\pipx\venvs\fatscope"),
    ];
    let place = |(variable, rest)| Some(Path::new(&env::var_os(variable)?).join(rest));
    LOCATIONS.into_iter().filter_map(place).collect()
}

pub(crate) fn allow_many_open_files() {}

pub(crate) fn allows_execution(_folder: &Path) -> bool {
    true
}

/// cmd and PowerShell interpret these characters between double quotes.
#[cfg(feature = "cli")]
pub(crate) fn can_be_pasted(word: &str) -> bool {
    !word.contains(['%', '$', '`', '"', '“', '”', '„'])
}

/// A job object. Its processes end when its handle is closed, at the latest when fatscope exits.
pub(crate) struct ProcessTree(OwnedHandle);

impl ProcessTree {
    fn limit(&self, memory: Option<u64>) -> io::Result<()> {
        let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | jobs::JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
            | memory.map_or(0, |_| jobs::JOB_OBJECT_LIMIT_PROCESS_MEMORY);
        limits.ProcessMemoryLimit = memory.unwrap_or(0) as usize;
        // SAFETY: the job is open, and `limits` is the structure of this class.
        checked(unsafe {
            jobs::SetInformationJobObject(
                self.0.as_raw_handle(),
                jobs::JobObjectExtendedLimitInformation,
                ptr::from_ref(&limits).cast(),
                size_of_val(&limits) as u32,
            )
        })
    }

    pub fn kill(&self, _: &Child) {
        // SAFETY: the job is open.
        unsafe { jobs::TerminateJobObject(self.0.as_raw_handle(), 1) };
    }
}

pub(crate) fn start_child(command: &mut Command) -> io::Result<(Child, ProcessTree)> {
    // SAFETY: both arguments may be null, and the new handle has no other owner.
    let job =
        unsafe { HandleOrNull::from_raw_handle(jobs::CreateJobObjectW(ptr::null(), ptr::null())) };
    let tree = ProcessTree(job.try_into().map_err(|_| io::Error::last_os_error())?);
    tree.limit(None)?;
    command.creation_flags(Threading::CREATE_NEW_PROCESS_GROUP);
    let mut child = command.spawn()?;
    // SAFETY: both handles are open.
    let joined = checked(unsafe {
        jobs::AssignProcessToJobObject(tree.0.as_raw_handle(), child.as_raw_handle())
    });
    // A child that has already exited cannot join the job, and does not need to.
    if joined.is_err() && child.try_wait()?.is_none() {
        child.kill()?;
        joined?;
    }
    Ok((child, tree))
}

pub(crate) fn limit_memory(_: &Child, tree: &ProcessTree, bytes: u64) {
    let _ = tree.limit(Some(bytes));
}

/// A crash is an exit code in the range of exceptions. NVIDIA's tools report errors with -1.
pub(crate) fn describe_crash(status: ExitStatus) -> Option<String> {
    let code = status.code()?.cast_unsigned();
    let name = match code {
        0xC000_0005 => "access violation",
        0xC000_00FD => "stack overflow",
        0xC000_0409 => "abort",
        0x8000_0000..0xF000_0000 => "exception",
        _ => return None,
    };
    Some(format!("{name}: {code:#X}"))
}

/// Runs `work` on a new thread, because the main thread has only one or two megabytes of stack.
pub(crate) fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(64 << 20);
        let deep = builder.spawn_scoped(scope, work);
        let ended = deep.expect("a new process can start a thread").join();
        ended.unwrap_or_else(|reason| panic::resume_unwind(reason))
    })
}

pub(crate) fn current_exe_command() -> Command {
    Command::new(env::current_exe().unwrap_or_default())
}

pub(crate) fn loaded_library(name: &str) -> Option<PathBuf> {
    // SAFETY: the name ends in a NUL.
    let module = unsafe { LibraryLoader::GetModuleHandleW(wide(name).as_ptr()) };
    let module = Some(module).filter(|module| !module.is_null())?;
    // SAFETY: no library is ever unloaded, and `path` has the given capacity.
    let path = path_from(|path, capacity| unsafe {
        LibraryLoader::GetModuleFileNameW(module, path, capacity)
    });
    path.map(PathBuf::from)
}

/// Each NVIDIA library has its own C runtime, which copies the standard handles when it loads.
pub(crate) fn claim_stdout() -> io::Result<File> {
    let claimed = io::stdout().as_handle().try_clone_to_owned()?;
    let stderr = io::stderr().as_raw_handle();
    // SAFETY: standard error stays open, and the other call takes only flags.
    unsafe {
        checked(Console::SetStdHandle(Console::STD_OUTPUT_HANDLE, stderr))?;
        // A crash must not wait in a message box.
        errors::SetErrorMode(errors::SEM_FAILCRITICALERRORS | errors::SEM_NOGPFAULTERRORBOX);
    }
    Ok(claimed.into())
}

/// Terminates the process, because even `_exit` would run each library's cleanup.
pub(crate) fn exit_immediately(status: u8) -> ! {
    // SAFETY: neither call takes a pointer.
    unsafe { Threading::TerminateProcess(Threading::GetCurrentProcess(), status.into()) };
    std::process::abort()
}

#[cfg(feature = "cli")]
pub(crate) mod signal {
    use std::io;
    use std::sync::{Mutex, PoisonError};

    use crossbeam_channel::Receiver;
    use windows_sys::Win32::System::Console::{CTRL_C_EVENT, SetConsoleCtrlHandler};

    use crate::platform::common::TerminationSignal;

    type Listener = Box<dyn FnMut(TerminationSignal) + Send>;

    static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

    /// Windows calls this on a new thread. If the console is closing, the process ends on return.
    extern "system" fn handle(event: u32) -> i32 {
        if let Some(handler) = &mut *LISTENER.lock().unwrap_or_else(PoisonError::into_inner) {
            handler(match event {
                CTRL_C_EVENT => TerminationSignal::Interrupt,
                other => TerminationSignal::End(other.cast_signed()),
            });
        }
        1
    }

    pub(crate) fn on_stop(
        handler: impl FnMut(TerminationSignal) + Send + 'static,
    ) -> io::Result<()> {
        *LISTENER.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(handler));
        // SAFETY: `handle` has the signature of a handler, and lives as long as the process.
        super::checked(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })
    }

    pub(crate) fn exit_as_signalled(_: TerminationSignal) {
        super::exit_immediately(130)
    }

    /// Does nothing, because no Windows shell can resume a suspended program.
    pub(crate) fn suspend() -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn is_in_background() -> bool {
        false
    }

    pub(crate) fn resume_events() -> io::Result<Receiver<()>> {
        Ok(crossbeam_channel::never())
    }
}
