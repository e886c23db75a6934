//! What `fatscope explain` records beside NVIDIA's calls: every process, its exit status, and the
//! libraries that it loads. `src/recording/capture.rs` reads these records.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::{
    AT_FDCWD, Arguments, Field, GETCWD, LSEEK, LinkMap, MAX_FIELDS, PATH_MAX, READ_FLAGS, append,
    append_file, append_list, file_name, number, read_u32, string, strings, syscall, with_file,
    with_memory, word,
};

/// A function of the C library that is wrapped while a command is captured.
#[derive(Clone, Copy, PartialEq)]
pub enum LibcCall {
    Fork,
    Exec,
    Spawn,
    /// The number is the position of the argument that receives the status.
    Wait(u8),
    WaitId,
    /// The C library starts and awaits the shell of `system` and `popen` by calls that are not seen.
    System,
    OpenPipe,
    ClosePipe,
    Unlink,
    OpenLibrary,
    LoaderError,
}

/// Only the variables that decide what a compiler, a linker or the loader finds are recorded.
#[rustfmt::skip]
const VARIABLES: [&str; 14] = [
    "PATH=", "LD_LIBRARY_PATH=", "LD_PRELOAD=", "LD_RUN_PATH=", "LD_BIND_NOW=", "LIBRARY_PATH=",
    "CPATH=", "C_INCLUDE_PATH=", "CPLUS_INCLUDE_PATH=", "NVCC_", "CUDA_HOME=", "CUDA_PATH=",
    "MAKEFLAGS=", "PYTHONPATH=",
];

/// The tools whose inputs can be temporary files. A name may have a target's prefix.
#[rustfmt::skip]
const TOOLS: [&str; 9] = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "lld", "mold", "nvlink", "nvcc"];

/// The programs that wait for a linker, and have its inputs among their own arguments.
const LINK_DRIVERS: [&str; 2] = ["collect2", "clang"];
const MAX_SPARE_SIZE: usize = 64 << 20;

const NEWFSTATAT: usize = number(262, 79);

const CLD_EXITED: usize = 1;
const CLD_KILLED: usize = 2;
const CLD_DUMPED: usize = 3;

pub static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_MAKE: AtomicBool = AtomicBool::new(false);
/// The arguments of this process if it is ptxas or nvlink, and if it is one of `LINK_DRIVERS`.
static DEVICE_TOOL_ARGUMENTS: AtomicUsize = AtomicUsize::new(0);
static DRIVER_ARGUMENTS: AtomicUsize = AtomicUsize::new(0);
static TEMPORARY_FOLDER: AtomicUsize = AtomicUsize::new(0);
static HAS_CALLED_DLOPEN: AtomicBool = AtomicBool::new(false);
pub static REAL_DLOPEN: AtomicUsize = AtomicUsize::new(0);

/// Records the process that has just started.
pub fn start(program: Field, arguments: usize, environment: usize) {
    IS_ON.store(true, SeqCst);
    let mut folder = [0_u8; PATH_MAX];
    syscall(GETCWD, [folder.as_mut_ptr() as usize, PATH_MAX - 1]);
    // The kernel lays the arguments out one after another.
    let first = word(arguments, 0);
    let last = strings(arguments).last().unwrap_or(0);
    let block = Field::at(first, (last + string(last).len()).saturating_sub(first));
    let is_wanted = |&entry: &usize| {
        let entry = string(entry);
        VARIABLES
            .iter()
            .any(|name| entry.starts_with(name.as_bytes()))
    };
    let variables = strings(environment).filter(is_wanted).map(Field::string);
    let known = [program, Field::string(folder.as_ptr() as usize), block];
    let mut fields = [Field::NONE; MAX_FIELDS];
    let places = fields.iter_mut().zip(known.into_iter().chain(variables));
    let count = places.map(|(place, field)| *place = field).count();
    let output = file_status(1, c"".as_ptr() as usize);
    let errors = file_status(2, c"".as_ptr() as usize);
    append(
        "process",
        if output.is_pipe { output.inode } else { 0 },
        errors.inode ^ errors.device.rotate_left(40),
        fields.get(..count).unwrap_or_default(),
    );

    let name = file_name(string(first));
    IS_MAKE.store(matches!(name, b"make" | b"gmake"), SeqCst);
    let temporary = strings(environment).find_map(|it| string(it).strip_prefix(b"TMPDIR="));
    let temporary = temporary.filter(|folder| !folder.is_empty());
    let temporary = temporary.unwrap_or(c"/tmp".to_bytes());
    TEMPORARY_FOLDER.store(temporary.as_ptr() as usize, SeqCst);
    let bare = name.rsplit(|&letter| letter == b'-').next().unwrap_or(name);
    if TOOLS.iter().any(|tool| tool.as_bytes() == bare) {
        keep_inputs(arguments, temporary);
    }
    if matches!(name, b"ptxas" | b"nvlink") {
        DEVICE_TOOL_ARGUMENTS.store(arguments, SeqCst);
    }
    if LINK_DRIVERS
        .iter()
        .any(|it| name.starts_with(it.as_bytes()))
    {
        DRIVER_ARGUMENTS.store(arguments, SeqCst);
    }
}

/// Every field is zero if there is no such file.
struct FileStatus {
    device: usize,
    inode: usize,
    size: usize,
    is_pipe: bool,
}

/// An empty path stands for the descriptor itself.
fn file_status(descriptor: usize, path: usize) -> FileStatus {
    const AT_EMPTY_PATH: usize = 0x1000;
    let mut status = [0_usize; 20];
    let address = status.as_mut_ptr() as usize;
    syscall(NEWFSTATAT, [descriptor, path, address, AT_EMPTY_PATH]);
    FileStatus {
        device: word(address, 0),
        inode: word(address, 1),
        size: word(address, 6),
        is_pipe: read_u32(address, number(6, 4)) & 0o170_000 == 0o010_000,
    }
}

/// Copies the inputs of a ptxas or an nvlink that is exiting without an output.
pub fn keep_rejected_inputs() {
    let arguments = DEVICE_TOOL_ARGUMENTS.swap(0, SeqCst);
    let mut rest = strings(arguments).skip_while(|&argument| string(argument) != b"-o");
    let Some(output) = rest.nth(1) else { return };
    if file_status(AT_FDCWD, output).size == 0 {
        for input in strings(arguments).filter(|&it| string(it).ends_with(b".ptx")) {
            append_file("kept", 0, input);
        }
        keep_spare_inputs(arguments);
    }
}

/// Copies the inputs of a failed link that lie below the temporary folder. pip builds there, and
/// deletes the whole build before it exits.
fn keep_spare_inputs(arguments: usize) {
    if arguments == 0 {
        return;
    }
    let mut folder = [0_u8; PATH_MAX];
    syscall(GETCWD, [folder.as_mut_ptr() as usize, PATH_MAX - 1]);
    let temporary = string(TEMPORARY_FOLDER.load(SeqCst));
    for argument in strings(arguments) {
        let path = string(argument);
        let place = if path.starts_with(b"/") {
            path
        } else {
            &folder
        };
        if (path.ends_with(b".o") || path.ends_with(b".a"))
            && place.starts_with(temporary)
            && file_status(AT_FDCWD, argument).size <= MAX_SPARE_SIZE
        {
            append_file("spare", 0, argument);
        }
    }
}

/// Copies the response files and temporary files of a command, which its caller will delete.
fn keep_inputs(arguments: usize, temporary_folder: &[u8]) {
    let mut previous: &[u8] = b"";
    for argument in strings(arguments).skip(1) {
        let text = string(argument);
        let option = core::mem::replace(&mut previous, text);
        if text.starts_with(b"@") {
            keep_response_file(argument + 1, temporary_folder);
        } else if matches!(option, b"--options-file" | b"-optf") {
            keep_response_file(argument, temporary_folder);
        } else if option != b"-o" {
            keep_if_temporary(text, temporary_folder);
        }
    }
}

fn keep_response_file(path: usize, temporary_folder: &[u8]) {
    append_file("kept", 0, path);
    with_file(path, READ_FLAGS, |file| {
        with_memory(syscall(LSEEK, [file, 0, 2]), file, |content| {
            let is_separator = |letter: &u8| letter.is_ascii_whitespace() || *letter == b'"';
            for name in content.bytes().split(is_separator) {
                keep_if_temporary(name, temporary_folder);
            }
        });
    });
}

fn keep_if_temporary(path: &[u8], temporary_folder: &[u8]) {
    let name = file_name(path);
    let is_directly_in = |folder: &[u8]| {
        let rest = path
            .strip_prefix(folder)
            .and_then(|it| it.strip_suffix(name));
        rest.is_some_and(|rest| rest.iter().all(|&letter| letter == b'/'))
    };
    let is_temporary =
        name.starts_with(b"tmpxft_") || is_directly_in(temporary_folder) || is_directly_in(b"/tmp");
    if is_temporary && (name.ends_with(b".o") || name.ends_with(b".cubin")) {
        let mut terminated = [0_u8; PATH_MAX];
        for (place, letter) in terminated[..PATH_MAX - 1].iter_mut().zip(path) {
            *place = *letter;
        }
        append_file("kept", 0, terminated.as_ptr() as usize);
    }
}

pub fn before(call: LibcCall, [path, ..]: Arguments) {
    match call {
        LibcCall::Exec => append("exec", 0, 0, &[Field::string(path)]),
        // make deletes its intermediate objects, even after a link has failed.
        LibcCall::Unlink if IS_MAKE.load(SeqCst) && string(path).ends_with(b".o") => {
            append_file("kept", 0, path);
        }
        _ => {}
    }
}

pub fn after(call: LibcCall, arguments: Arguments, result: usize) {
    let [first, second, third, ..] = arguments;
    let status = result as i32;
    match call {
        LibcCall::Fork if status == 0 => append("forked", 0, 0, &[]),
        LibcCall::Exec => append("exec-failed", 0, 0, &[]),
        LibcCall::Spawn if status == 0 && first != 0 => {
            append("spawned", read_u32(first, 0), 0, &[Field::string(second)]);
        }
        LibcCall::Wait(position) if status > 0 => {
            let address = if position == 0 { first } else { second };
            if address != 0 {
                log_wait(status as usize, read_u32(address, 0));
            }
        }
        // These are `si_code`, `si_pid` and `si_status`.
        LibcCall::WaitId if status == 0 && third != 0 => {
            match [2, 4, 6].map(|index| read_u32(third, index)) {
                [CLD_EXITED, child, code] => log_wait(child, code << 8),
                [CLD_KILLED | CLD_DUMPED, child, signal] => log_wait(child, signal),
                _ => {}
            }
        }
        LibcCall::System if status >= 0 => {
            append("system", 0, status as usize, &[Field::string(first)]);
        }
        LibcCall::OpenPipe if result != 0 => append("popen", result, 0, &[Field::string(first)]),
        LibcCall::ClosePipe if status >= 0 => append("pclose", first, status as usize, &[]),
        LibcCall::LoaderError if result != 0 => append("dlerror", 0, 0, &[]),
        _ => {}
    }
}

fn log_wait(child: usize, status: usize) {
    append("waited", child, status, &[]);
    if status != 0 {
        keep_spare_inputs(DRIVER_ARGUMENTS.swap(0, SeqCst));
    }
}

/// Stands in for `dlopen`. It jumps to the real one, whose return address selects the search path.
// SAFETY: the code restores the stack and both arguments before it jumps.
#[unsafe(naked)]
pub extern "C" fn dlopen_thunk() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("endbr64", "push rdi", "push rsi", "push rsi", "call {log}", "pop rsi", "pop rsi",
        "pop rdi", "jmp rax", log = sym log_dlopen);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("hint 34", "stp x0, x1, [sp, -32]!", "str x30, [sp, 16]", "bl {log}", "mov x16, x0",
        "ldr x30, [sp, 16]", "ldp x0, x1, [sp], 32", "br x16", log = sym log_dlopen);
}

/// Returns the address of the real `dlopen`.
extern "C" fn log_dlopen(name: usize, flags: u32) -> usize {
    if name != 0 {
        HAS_CALLED_DLOPEN.store(true, SeqCst);
        append("dlopen", 0, flags as usize, &[Field::string(name)]);
    }
    REAL_DLOPEN.load(SeqCst)
}

/// Records a step of the loader after a `dlopen`. `la_preinit` lists the libraries before that.
pub fn log_library(event: &str, map: &LinkMap) {
    if HAS_CALLED_DLOPEN.load(SeqCst) {
        append(event, 0, 0, &[Field::string(map.path)]);
    }
}

/// The loader calls this before it searches for a library. The cookie is the requester's map.
#[unsafe(no_mangle)]
extern "C" fn la_objsearch(name: usize, requester: &&LinkMap, step: u32) -> usize {
    const ORIGINAL_NAME: u32 = 1;
    if step == ORIGINAL_NAME {
        log_library("requested", requester);
    }
    name
}

/// The loader calls this when the program and its libraries are ready, just before `main`.
#[unsafe(no_mangle)]
extern "C" fn la_preinit(program: &&LinkMap) {
    if IS_ON.load(SeqCst) {
        let maps = core::iter::successors(Some(*program), |map| map.next);
        append_list("main", maps.map(|map| Field::string(map.path)));
    }
    super::ask_for_exit_status();
}
