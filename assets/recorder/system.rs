//! Reads the program's memory, makes system calls, and stands in for the C library.

use core::arch::asm;
use core::slice;

pub const PATH_MAX: usize = 4096;

/// An `iovec`. Only the kernel reads its bytes, so a bad pointer fails the write, not the program.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Field {
    pub start: usize,
    pub length: usize,
}

impl Field {
    pub const NONE: Self = Self::at(0, 0);

    pub const fn at(start: usize, length: usize) -> Self {
        Self {
            start,
            length: if start == 0 { 0 } else { length },
        }
    }

    pub fn of<T>(items: &[T]) -> Self {
        Self::at(items.as_ptr() as usize, size_of_val(items))
    }

    pub fn string(start: usize) -> Self {
        Self::of(string(start))
    }

    /// Only for a field that `with_memory` has mapped.
    pub fn bytes(&self) -> &[u8] {
        if self.length == 0 {
            return &[];
        }
        // SAFETY: the mapping has this length, and outlives the field.
        unsafe { slice::from_raw_parts(self.start as *const u8, self.length) }
    }
}

/// `byte`, `read_u32` and `word` are given only memory that the loader has mapped, or that the
/// program passes to a function that is about to read it too. `word` reads a null array as zeros.
pub fn byte(address: usize) -> u8 {
    // SAFETY: the address is mapped, as the comment on `byte` explains.
    unsafe { (address as *const u8).read_volatile() }
}

pub fn read_u32(array: usize, index: usize) -> usize {
    // SAFETY: the address is mapped, as the comment on `byte` explains.
    unsafe { (array as *const u32).add(index).read_unaligned() as usize }
}

pub fn word(array: usize, index: usize) -> usize {
    // SAFETY: the address is mapped, as the comment on `byte` explains.
    if array == 0 {
        0
    } else {
        unsafe { (array as *const usize).add(index).read_unaligned() }
    }
}

pub fn string(start: usize) -> &'static [u8] {
    if start == 0 {
        return &[];
    }
    let length = (0..).take_while(|&index| byte(start + index) != 0).count();
    // SAFETY: these bytes have just been read, and are used only during the call that they belong to.
    unsafe { slice::from_raw_parts(start as *const u8, length) }
}

/// Iterates over a null-terminated array of C strings.
pub fn strings(array: usize) -> impl Iterator<Item = usize> {
    (0..)
        .map(move |index| word(array, index))
        .take_while(|&start| start != 0)
}

/// Returns the value of a variable. `name` ends with the `=`.
pub fn variable(environment: usize, name: &[u8]) -> Option<&'static [u8]> {
    strings(environment).find_map(|entry| string(entry).strip_prefix(name))
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&letter| letter == b'/').next().unwrap_or(path)
}

pub const fn number(x86_64: usize, aarch64: usize) -> usize {
    if cfg!(target_arch = "x86_64") {
        x86_64
    } else {
        aarch64
    }
}

pub const OPENAT: usize = number(257, 56);
pub const CLOSE: usize = number(3, 57);
pub const LSEEK: usize = number(8, 62);
pub const WRITEV: usize = number(20, 66);
pub const READLINKAT: usize = number(267, 78);
pub const GETCWD: usize = number(79, 17);
pub const MMAP: usize = number(9, 222);
pub const MUNMAP: usize = number(11, 215);
pub const MPROTECT: usize = number(10, 226);
pub const MADVISE: usize = number(28, 233);
pub const GETPID: usize = number(39, 172);
pub const GETPPID: usize = number(110, 173);
pub const GETTID: usize = number(186, 178);
pub const CLOCK_GETTIME: usize = number(228, 113);
pub const SIGPROCMASK: usize = number(14, 135);
pub const SIGTIMEDWAIT: usize = number(128, 137);

pub const AT_FDCWD: usize = (-100_isize).cast_unsigned();
pub const EFBIG: isize = -27;
pub const PROT_WRITE: usize = 2;
/// Both flag sets have `O_CLOEXEC`. Neither has `O_CREAT`, so deleting the journal ends recording.
pub const APPEND_FLAGS: usize = 0o2_002_001;
pub const READ_FLAGS: usize = 0o2_004_000;

/// Returns false if the file cannot be opened.
pub fn with_file(path: usize, flags: usize, work: impl FnOnce(usize)) -> bool {
    let file = syscall(OPENAT, [AT_FDCWD, path, flags]);
    if file.cast_signed() >= 0 {
        work(file);
        syscall(CLOSE, [file]);
    }
    file.cast_signed() >= 0
}

/// Maps `file` privately, or zeros if `file` is `usize::MAX`. A failure gives an empty field.
pub fn with_memory(size: usize, file: usize, work: impl FnOnce(Field)) {
    let flags = if file == usize::MAX { 0x22 } else { 0x02 };
    let start = syscall(MMAP, [0, size, 1 | PROT_WRITE, flags, file, 0]);
    if start.cast_signed() < 0 {
        return work(Field::NONE);
    }
    work(Field::at(start, size));
    syscall(MUNMAP, [start, size]);
}

pub fn syscall<const N: usize>(call: usize, given: [usize; N]) -> usize {
    let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    let result;
    // SAFETY: each caller passes buffers of the sizes that it states, and unmaps only its own memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        asm!("syscall", inlateout("rax") call => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, out("rcx") _, out("r11") _, options(nostack));
    }
    // SAFETY: the reason given for x86-64 applies here too.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("svc 0", in("x8") call, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    // SAFETY: the compiler passes two ranges of this size.
    (0..count).for_each(|index| unsafe { to.add(index).write_volatile(*from.add(index)) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, value: i32, count: usize) -> *mut u8 {
    // SAFETY: the compiler passes a range of this size.
    (0..count).for_each(|index| unsafe { to.add(index).write_volatile(value as u8) });
    to
}

#[unsafe(no_mangle)]
extern "C" fn memcmp(one: usize, other: usize, count: usize) -> i32 {
    let mut differences =
        (0..count).map(|index| i32::from(byte(one + index)) - i32::from(byte(other + index)));
    differences.find(|&difference| difference != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn bcmp(one: usize, other: usize, count: usize) -> i32 {
    memcmp(one, other, count)
}

#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

/// No index in these libraries can be out of range, so this handler is never reached.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
