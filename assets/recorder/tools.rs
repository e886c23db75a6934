//! Records a process that is ptxas or nvlink: its command, its files and its exit status.

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::journal::*;
use super::system::*;

/// Both tools have this text, for `--version`.
const BANNER: &[u8] = b"Cuda compilation tools, release";

/// The path that the tool is going to write, or 0 if this process is no such tool.
static OUTPUT: AtomicUsize = AtomicUsize::new(0);

pub fn start(arguments: usize) {
    let name = file_name(string(word(arguments, 0)));
    let mut tools = ["ptxas", "nvlink"].into_iter();
    if let Some(tool) = tools.find(|tool| name.starts_with(tool.as_bytes()))
        && has_banner()
    {
        OUTPUT.store(c"elf.o".as_ptr() as usize, SeqCst);
        append_command(tool, arguments + 8);
    }
}

pub fn is_tool() -> bool {
    OUTPUT.load(SeqCst) != 0
}

/// Searches this program with Horspool's method, which skips most of its 30 MB.
fn has_banner() -> bool {
    let mut skips = [BANNER.len(); 256];
    for (distance, &letter) in BANNER.iter().rev().enumerate().skip(1).rev() {
        skips[usize::from(letter)] = distance;
    }
    let mut is_found = false;
    with_file(c"/proc/self/exe".as_ptr() as usize, READ_FLAGS, |file| {
        with_memory(syscall(LSEEK, [file, 0, 2]), file, |content| {
            let mut at = 0;
            while !is_found
                && let Some(window @ [.., last]) = content.bytes().get(at..at + BANNER.len())
            {
                is_found = window.iter().eq(BANNER);
                at += skips[usize::from(*last)];
            }
        });
    });
    is_found
}

/// The C library calls this on exit, once it has been given to `on_exit`.
pub extern "C" fn append_status(status: i32, _: usize) {
    append("status", 0, status as u8 as usize, &[]);
}

pub fn append_output() {
    match OUTPUT.swap(0, SeqCst) {
        0 => {}
        path => append_file("exit", 0, path),
    }
}

/// Records a ptxas or nvlink command. Its input files are temporary, so they are copied now.
fn append_command(tool: &str, arguments: usize) {
    append_list("options", strings(arguments).map(Field::string));
    append(tool, 0, 0, &[]);
    let mut previous: &[u8] = b"";
    for argument in strings(arguments) {
        let text = string(argument);
        let last = core::mem::replace(&mut previous, text);
        if matches!(last, b"-o" | b"--output-file") {
            OUTPUT.store(argument, SeqCst);
        } else if let Some(path) = text
            .strip_prefix(b"--output-file=")
            .or(text.strip_prefix(b"-o="))
        {
            OUTPUT.store(path.as_ptr() as usize, SeqCst);
        } else if let Some(library) = text.strip_prefix(b"-l").filter(|_| tool == "nvlink") {
            append_library(library, arguments);
        } else if !text.starts_with(b"-") && last != b"--register-link-binaries" {
            append_file("file", 0, argument);
        }
    }
}

fn append_library(name: &[u8], arguments: usize) {
    let mut folders =
        strings(arguments).filter_map(|argument| string(argument).strip_prefix(b"-L"));
    folders.any(|folder| {
        let mut path = [0_u8; PATH_MAX];
        let parts = [folder, b"/lib", name, b".a"];
        path[..PATH_MAX - 1]
            .iter_mut()
            .zip(parts.into_iter().flatten())
            .for_each(|(place, letter)| *place = *letter);
        let path = path.as_ptr() as usize;
        with_file(path, READ_FLAGS, |_| append_file("archive", 0, path))
    });
}
