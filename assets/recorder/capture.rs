//! What `fatscope explain` records beside NVIDIA's calls: every process, its exit status, and the
//! libraries that it loads. `src/recording/capture.rs` reads these records.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::{
    Arguments, Field, GETCWD, LSEEK, LinkMap, MAX_FIELDS, PATH_MAX, READ_FLAGS, append,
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

const NEWFSTATAT: usize = number(262, 79);

pub static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_MAKE: AtomicBool = AtomicBool::new(false);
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
    append(
        "process",
        output_pipe(),
        0,
        fields.get(..count).unwrap_or_default(),
    );

    let name = file_name(string(first));
    IS_MAKE.store(matches!(name, b"make" | b"gmake"), SeqCst);
    let bare = name.rsplit(|&letter| letter == b'-').next().unwrap_or(name);
    if TOOLS.iter().any(|tool| tool.as_bytes() == bare) {
        let temporary = strings(environment).find_map(|it| string(it).strip_prefix(b"TMPDIR="));
        keep_inputs(arguments, temporary.unwrap_or(b"/tmp"));
    }
}

/// Returns the inode of standard output if it is a pipe, or else 0.
fn output_pipe() -> usize {
    const AT_EMPTY_PATH: usize = 0x1000;
    let mut status = [0_usize; 20];
    let address = status.as_mut_ptr() as usize;
    syscall(
        NEWFSTATAT,
        [1, c"".as_ptr() as usize, address, AT_EMPTY_PATH],
    );
    let is_pipe = read_u32(address, number(6, 4)) & 0o170_000 == 0o010_000;
    if is_pipe { word(address, 1) } else { 0 }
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
    let [first, second, ..] = arguments;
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
                append("waited", status as usize, read_u32(address, 0), &[]);
            }
        }
        LibcCall::LoaderError if result != 0 => append("dlerror", 0, 0, &[]),
        _ => {}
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
}
