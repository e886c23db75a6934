//! The library that `fatscope record --time` has the driver load, through `CUDA_INJECTION64_PATH`.
//!
//! It asks CUPTI for every kernel that runs and every cubin that is loaded, and appends them to the
//! journal. `src/recording/launches.rs` reads those records.
#![no_std]
#![no_builtins]

#[allow(dead_code, reason = "the recording library uses the rest")]
#[path = "recorder/journal.rs"]
mod journal;
#[allow(dead_code, reason = "the recording library uses the rest")]
#[path = "recorder/system.rs"]
mod system;

use core::ffi::CStr;
use core::slice;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use journal::*;
use system::*;

const KIND_CONCURRENT_KERNEL: usize = 10;
const DOMAIN_RESOURCE: usize = 3;
const MODULE_LOADED: usize = 6;
const FLUSH_FORCED: usize = 1;
const RTLD_NOW: i32 = 2;
const RTLD_NOLOAD: i32 = 4;
const BUFFER_SIZE: usize = 1 << 20;
/// A buffer holds fewer records than this, so the table of its shapes never fills.
const TABLE_SIZE: usize = BUFFER_SIZE / 128;

unsafe extern "C" {
    static environ: usize;
    safe fn usleep(microseconds: u32) -> i32;
    fn dlopen(path: *const u8, flags: i32) -> usize;
    fn dlsym(library: usize, name: *const u8) -> usize;
    fn pthread_create(
        thread: &mut usize,
        _: usize,
        run: extern "C" fn(usize) -> usize,
        _: usize,
    ) -> i32;
    fn __cxa_atexit(run: extern "C" fn(usize), _: usize, _: usize) -> i32;
}

static CUPTI: AtomicUsize = AtomicUsize::new(0);
static NEXT_RECORD: AtomicUsize = AtomicUsize::new(0);
static IS_FLUSHING: AtomicBool = AtomicBool::new(false);

/// The launches of one kernel in one shape. The journal has these words as they are.
#[repr(C)]
struct Shape {
    /// The address of the name, the registers, the grid, the block, and the static and dynamic
    /// shared memory.
    key: [usize; 10],
    count: usize,
    nanoseconds: usize,
    first_start: usize,
}

fn find(name: &CStr) -> usize {
    // SAFETY: `CUPTI` is a handle from `dlopen`, and the name ends with a NUL.
    unsafe { dlsym(CUPTI.load(SeqCst), name.as_ptr().cast()) }
}

/// Returns the status of one of CUPTI's functions, which all take integers and pointers.
fn call(function: usize, [a, b, c, d]: [usize; 4]) -> usize {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> u32;
    match function {
        0 => usize::MAX,
        // SAFETY: the callers pass the arguments that cupti.h declares, and the rest are ignored.
        _ => unsafe { core::mem::transmute::<usize, Function>(function)(a, b, c, d) as usize },
    }
}

/// Prefers the program's own CUPTI, since two in one process would compete.
fn open_cupti(environment: usize) -> usize {
    let own =
        [&b"libcupti.so.13\0"[..], b"libcupti.so.12\0"].map(|name| (name, RTLD_NOW | RTLD_NOLOAD));
    let named = variable(environment, b"FATSCOPE_CUPTI=").map(|path| (path, RTLD_NOW));
    // SAFETY: each name is followed by a NUL.
    let open = |(path, flags): (&[u8], i32)| unsafe { dlopen(path.as_ptr(), flags) };
    own.into_iter()
        .chain(named)
        .map(open)
        .find(|&library| library != 0)
        .unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    // SAFETY: the C library defines the variable.
    let environment = unsafe { environ };
    find_journal(environment);
    let library = open_cupti(environment);
    CUPTI.store(library, SeqCst);
    let status = if library == 0 {
        usize::MAX
    } else {
        subscribe()
    };
    append("timing", 0, status, &[]);
    if status == 0 {
        // SAFETY: both functions have the signatures that the C library expects.
        unsafe {
            __cxa_atexit(finish, syscall(GETPID, []), 0);
            pthread_create(&mut 0, 0, flush_periodically, 0);
        }
    }
    1
}

fn subscribe() -> usize {
    let mut subscriber = 0_usize;
    NEXT_RECORD.store(find(c"cuptiActivityGetNextRecord"), SeqCst);
    let on_resource = on_resource as *const () as usize;
    let status = call(
        find(c"cuptiSubscribe"),
        [&raw mut subscriber as usize, on_resource, 0, 0],
    );
    if status != 0 {
        return status;
    }
    let callbacks = [
        give_buffer as *const () as usize,
        take_buffer as *const () as usize,
        0,
        0,
    ];
    let steps = [
        (
            c"cuptiEnableCallback",
            [1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED],
        ),
        (c"cuptiActivityRegisterCallbacks", callbacks),
        (c"cuptiActivityEnable", [KIND_CONCURRENT_KERNEL, 0, 0, 0]),
    ];
    let mut statuses = steps
        .into_iter()
        .map(|(name, arguments)| call(find(name), arguments));
    statuses.find(|&status| status != 0).unwrap_or(0)
}

/// A program that ends by `_exit` loses what has not been flushed. A long run is flushed less
/// often, since each flush repeats its shapes in the journal.
extern "C" fn flush_periodically(_: usize) -> usize {
    // The program's signals are for its own threads.
    let every_signal = usize::MAX;
    syscall(SIGPROCMASK, [0, &raw const every_signal as usize, 0, 8]);
    let mut waited = 0_u32;
    loop {
        let period = (waited / 50).clamp(100_000, 5_000_000);
        usleep(period);
        waited = waited.saturating_add(period);
        if IS_FLUSHING.swap(true, SeqCst) {
            return 0;
        }
        call(find(c"cuptiActivityFlushAll"), [0; 4]);
        IS_FLUSHING.store(false, SeqCst);
    }
}

/// A forked child inherits this handler, but neither CUPTI's state nor the thread.
extern "C" fn finish(process: usize) {
    if process == syscall(GETPID, []) {
        while IS_FLUSHING.swap(true, SeqCst) {
            usleep(1000);
        }
        call(find(c"cuptiActivityFlushAll"), [FLUSH_FORCED, 0, 0, 0]);
        append("timing-ended", 0, 0, &[]);
    }
}

extern "C" fn on_resource(_: usize, domain: u32, event: u32, data: usize) {
    if (domain as usize, event as usize) == (DOMAIN_RESOURCE, MODULE_LOADED) {
        let module = word(data, 2);
        let mut now = 0_usize;
        call(find(c"cuptiGetTimestamp"), [&raw mut now as usize, 0, 0, 0]);
        append(
            "module",
            now,
            0,
            &[Field::at(word(module, 2), word(module, 1))],
        );
    }
}

extern "C" fn give_buffer(start: &mut usize, size: &mut usize, most_records: &mut usize) {
    let memory = syscall(MMAP, [0, BUFFER_SIZE, 1 | PROT_WRITE, 0x22, usize::MAX, 0]);
    let is_mapped = memory.cast_signed() > 0;
    (*start, *size) = if is_mapped {
        (memory, BUFFER_SIZE)
    } else {
        (0, 0)
    };
    *most_records = 0;
}

/// Sums a buffer's records by shape, so that the journal does not grow with every launch.
extern "C" fn take_buffer(context: usize, stream: u32, buffer: usize, size: usize, used: usize) {
    with_memory(TABLE_SIZE * size_of::<Shape>(), usize::MAX, |memory| {
        let count = memory.length / size_of::<Shape>();
        if count == 0 {
            return;
        }
        // SAFETY: the mapping has room for this many shapes, and is zeroed and aligned.
        let table = unsafe { slice::from_raw_parts_mut(memory.start as *mut Shape, count) };
        let mut record = 0_usize;
        let mut filled = 0;
        while call(
            NEXT_RECORD.load(SeqCst),
            [buffer, used, &raw mut record as usize, 0],
        ) == 0
        {
            if read_u32(record, 0) == KIND_CONCURRENT_KERNEL {
                add_launch(table, &mut filled, record);
            }
        }
        for shape in table.iter().take(filled) {
            append(
                "ran",
                0,
                0,
                &[
                    Field::string(shape.key[0]),
                    Field::of(slice::from_ref(shape)),
                ],
            );
        }
    });
    let mut dropped = 0_usize;
    let arguments = [context, stream as usize, &raw mut dropped as usize, 0];
    if call(find(c"cuptiActivityGetNumDroppedRecords"), arguments) == 0 && dropped > 0 {
        append("dropped", 0, dropped, &[]);
    }
    syscall(MUNMAP, [buffer, size]);
}

/// `CUpti_ActivityKernel` grows only at its end, so these offsets hold from its version 8 on.
fn add_launch(table: &mut [Shape], filled: &mut usize, record: usize) {
    let (start, end) = (word(record, 2), word(record, 3));
    let key = core::array::from_fn(|index| match index {
        0 => word(record, 13),
        1 => read_u32(record, 1) >> 16,
        _ => read_u32(record, 11 + index),
    });
    let is_same = |shape: &Shape| shape.key[0] == key[0] && shape.key.iter().eq(&key);
    let known = table.iter().take(*filled).position(is_same);
    if let Some(shape) = table.get_mut(known.unwrap_or(*filled)) {
        if known.is_none() {
            (shape.key, shape.first_start) = (key, start);
            *filled += 1;
        }
        shape.count += 1;
        shape.nanoseconds += end.saturating_sub(start);
    }
}
