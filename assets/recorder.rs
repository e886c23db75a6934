//! The `LD_AUDIT` library that `fatscope record` and `fatscope explain` inject into a program.
//!
//! It points the symbols of NVIDIA's compilers, linkers and driver at thunks, which append each call
//! to a journal. `src/recording/journal.rs` reads that. It uses no C library, heap, lock or
//! thread-local storage, keeps no descriptor open, and ignores its own failures, so that the program
//! cannot tell that it is there.
#![no_std]
#![no_builtins]

#[path = "recorder/capture.rs"]
mod capture;
#[path = "recorder/journal.rs"]
mod journal;
#[path = "recorder/system.rs"]
mod system;
#[path = "recorder/tools.rs"]
mod tools;

use core::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use core::{ptr, slice};

use capture::LibcCall;
use journal::*;
use system::*;

/// The arguments of a call. Every wrapped function has at most eight, all integers or pointers.
type Arguments = [usize; 8];
type Function =
    unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

/// Says how to interpret a function's arguments.
#[derive(Clone, Copy, PartialEq)]
enum Signature {
    /// The recorder calls this function itself, and does not wrap it.
    Helper,
    CreateLink,
    CreateDriverLink,
    CreateProgram,
    CreateModules,
    AddData,
    AddFile,
    AddName,
    AddModule,
    Complete,
    CompleteDriverLink,
    Compile,
    /// The function has a helper with the same name plus `Size`.
    Get,
    Destroy,
    DestroyDriverLink,
    Load,
    LoadFile,
    LookUp,
    /// The function claims CUPTI for a profiler.
    Profile,
    Open,
    Libc(LibcCall),
}

#[rustfmt::skip]
const FUNCTIONS: [(&str, Signature); 79] = {
    use LibcCall::*;
    use Signature::*;
    [
        ("nvJitLinkCreate", CreateLink), ("nvJitLinkAddData", AddData), ("nvJitLinkAddFile", AddFile),
        ("nvJitLinkComplete", Complete), ("nvJitLinkDestroy", Destroy), ("nvJitLinkVersion", Helper),
        ("nvJitLinkGetLinkedCubin", Get), ("nvJitLinkGetLinkedCubinSize", Helper),
        ("nvJitLinkGetLinkedPtx", Get), ("nvJitLinkGetLinkedPtxSize", Helper),
        ("nvJitLinkGetLinkedLTOIR", Get), ("nvJitLinkGetLinkedLTOIRSize", Helper),
        ("nvJitLinkGetErrorLog", Helper), ("nvJitLinkGetErrorLogSize", Helper),
        ("nvJitLinkGetInfoLog", Helper), ("nvJitLinkGetInfoLogSize", Helper),

        ("nvrtcCreateProgram", CreateProgram), ("nvrtcAddNameExpression", AddName),
        ("nvrtcCompileProgram", Compile), ("nvrtcDestroyProgram", Destroy), ("nvrtcVersion", Helper),
        ("nvrtcGetCUBIN", Get), ("nvrtcGetCUBINSize", Helper), ("nvrtcGetPTX", Get), ("nvrtcGetPTXSize", Helper),
        ("nvrtcGetLTOIR", Get), ("nvrtcGetLTOIRSize", Helper),
        ("nvrtcGetProgramLog", Helper), ("nvrtcGetProgramLogSize", Helper),

        ("nvvmCreateProgram", CreateModules), ("nvvmAddModuleToProgram", AddModule),
        ("nvvmLazyAddModuleToProgram", AddModule), ("nvvmCompileProgram", Compile),
        ("nvvmVerifyProgram", Compile), ("nvvmDestroyProgram", Destroy), ("nvvmVersion", Helper),
        ("nvvmGetCompiledResult", Get), ("nvvmGetCompiledResultSize", Helper),
        ("nvvmGetProgramLog", Helper), ("nvvmGetProgramLogSize", Helper),

        ("cuLinkCreate", CreateDriverLink), ("cuLinkAddData", AddData), ("cuLinkAddFile", AddFile),
        ("cuLinkComplete", CompleteDriverLink), ("cuLinkDestroy", DestroyDriverLink),
        ("cuModuleLoadData", Load), ("cuModuleLoadDataEx", Load), ("cuModuleLoadFatBinary", Load),
        ("cuLibraryLoadData", Load), ("cuModuleLoad", LoadFile), ("cuLibraryLoadFromFile", LoadFile),
        ("cuGetProcAddress", LookUp), ("cuDriverGetVersion", Helper),

        ("cuptiSubscribe", Profile), ("cuptiActivityRegisterCallbacks", Profile),

        ("open", Open), ("open64", Open), ("fopen", Open), ("fopen64", Open), ("__open_2", Open),

        ("fork", Libc(Fork)), ("execv", Libc(Exec)), ("execve", Libc(Exec)), ("execvp", Libc(Exec)),
        ("execvpe", Libc(Exec)), ("posix_spawn", Libc(Spawn)), ("posix_spawnp", Libc(Spawn)),
        ("wait", Libc(Wait(0))), ("wait3", Libc(Wait(0))), ("wait4", Libc(Wait(1))), ("waitpid", Libc(Wait(1))),
        ("waitid", Libc(WaitId)), ("system", Libc(System)), ("popen", Libc(OpenPipe)), ("pclose", Libc(ClosePipe)),
        ("unlink", Libc(Unlink)), ("dlopen", Libc(OpenLibrary)), ("dlerror", Libc(LoaderError)),
        ("on_exit", Helper),
    ]
};

const LIBRARY_NAMES: [&str; 5] = [
    "libnvJitLink",
    "libnvrtc",
    "libnvvm",
    "libcuda.so",
    "libcupti",
];
/// Before glibc 2.34, some of the C library's functions are in the last two.
const LIBC_NAMES: [&str; 3] = ["libc.so", "libdl.so", "libpthread.so"];
/// The functions of the C library are the last in `FUNCTIONS`.
const FIRST_LIBC_FUNCTION: usize = 60;
const ON_EXIT: usize = FUNCTIONS.len() - 1;
const CAPTURE_VARIABLE: &[u8] = b"FATSCOPE_CAPTURE=1";

// The calls -----------------------------------------------------------------------------------------

/// One loaded copy of a library.
struct Library {
    base: AtomicUsize,
    path: AtomicUsize,
    functions: [AtomicUsize; FUNCTIONS.len()],
}

static LIBRARIES: [Library; 64] = [const {
    Library {
        base: AtomicUsize::new(0),
        path: AtomicUsize::new(0),
        functions: [const { AtomicUsize::new(0) }; FUNCTIONS.len()],
    }
}; 64];

impl Library {
    /// Calls the helper named `name` plus `ending`. Returns `None` if it is missing or fails.
    fn call_helper(&self, name: &str, ending: &str, first: usize, second: usize) -> Option<()> {
        let place = FUNCTIONS
            .iter()
            .position(|(own, _)| own.strip_prefix(name) == Some(ending))?;
        let address =
            Some(self.functions.get(place)?.load(SeqCst)).filter(|&address| address != 0)?;
        (call(address, [first, second, 0, 0, 0, 0, 0, 0]) as u32 == 0).then_some(())
    }

    fn size_of(&self, getter: &str, handle: usize) -> Option<usize> {
        let mut size = 0_usize;
        self.call_helper(getter, "Size", handle, &raw mut size as usize)?;
        Some(size)
    }

    fn append_identity(&self, name: &str) {
        let mut version = [0_u32; 2];
        let [major, minor] = version.each_mut().map(|part| ptr::from_mut(part) as usize);
        let tool = ["nvJitLink", "nvrtc", "nvvm"]
            .into_iter()
            .find(|tool| name.starts_with(tool));
        self.call_helper(tool.unwrap_or("cuDriverGet"), "Version", major, minor);
        append(
            "library",
            0,
            0,
            &[Field::string(self.path.load(SeqCst)), Field::of(&version)],
        );
    }

    /// Fetches and records the logs, because many programs never ask for them.
    fn append_logs(&self, handle: usize, name: &str) {
        let logs = FUNCTIONS
            .iter()
            .filter(|(own, _)| own.ends_with("Log") && own.get(..4) == name.get(..4));
        for (getter, _) in logs {
            let size = self.size_of(getter, handle).filter(|&size| size > 1);
            with_memory(size.map_or(0, |size| size + 1), usize::MAX, |buffer| {
                if buffer.length > 0 && self.call_helper(getter, "", handle, buffer.start).is_some()
                {
                    append("log", handle, 0, &[Field::string(buffer.start)]);
                }
            });
        }
    }
}

fn call(address: usize, [a, b, c, d, e, f, g, h]: Arguments) -> usize {
    // SAFETY: `address` is a loaded function from `FUNCTIONS`. On x86-64 and aarch64, a function
    // that takes fewer arguments ignores the rest.
    unsafe { core::mem::transmute::<usize, Function>(address)(a, b, c, d, e, f, g, h) }
}

/// Writes the inputs before the call, so that a crash inside it loses nothing.
fn before(
    library: &Library,
    name: &str,
    signature: Signature,
    [a, b, c, d, e, f, ..]: Arguments,
) -> bool {
    let list = |start: usize, count: usize| {
        (0..count as u32 as usize).map(move |index| Field::string(word(start, index)))
    };
    let log_call = |handle, fields: &[Field]| append(name, handle, 0, fields);
    if matches!(
        signature,
        Signature::CreateLink
            | Signature::CreateDriverLink
            | Signature::CreateProgram
            | Signature::CreateModules
    ) {
        library.append_identity(name);
    }
    match signature {
        Signature::CreateLink => {
            append_list("options", list(c, b));
            log_call(0, &[]);
        }
        Signature::CreateDriverLink => log_call(
            0,
            &[
                Field::at(b, 4 * (a as u32 as usize)),
                Field::at(c, 8 * (a as u32 as usize)),
            ],
        ),
        Signature::CreateProgram => {
            append_list(
                "headers",
                list(f, d).zip(list(e, d)).flat_map(<[Field; 2]>::from),
            );
            log_call(0, &[Field::string(c), Field::string(b)]);
        }
        Signature::CreateModules => log_call(0, &[]),
        Signature::AddData => log_call(a, &[Field::string(e), Field::at(c, d)]),
        Signature::AddModule => log_call(a, &[Field::string(d), Field::at(b, c)]),
        Signature::AddFile => append_file(name, a, c),
        Signature::AddName => log_call(a, &[Field::string(b)]),
        Signature::Complete | Signature::CompleteDriverLink => log_call(a, &[]),
        Signature::Compile => {
            append_folder();
            append_list("options", list(c, b));
            log_call(a, &[]);
        }
        Signature::Destroy => append("destroy", word(a, 0), 0, &[]),
        Signature::DestroyDriverLink => append("destroy", a, 0, &[]),
        Signature::Load => match loaded_code(b) {
            Some(code) => log_call(0, &[Field::NONE, code]),
            None => return false,
        },
        Signature::LoadFile => append_file(name, 0, b),
        Signature::Profile => append("profiler", 0, 0, &[]),
        Signature::Libc(call) => capture::before(call, [a, b, c, d, e, f, 0, 0]),
        Signature::Get | Signature::LookUp | Signature::Open | Signature::Helper => {}
    }
    true
}

fn after(
    library: &Library,
    name: &str,
    signature: Signature,
    [a, b, c, d, ..]: Arguments,
    result: usize,
) {
    let status = result as u32 as usize;
    let log_return = |handle| append("return", handle, status, &[]);
    match signature {
        Signature::CreateLink | Signature::CreateProgram | Signature::CreateModules => {
            log_return(word(a, 0))
        }
        Signature::CreateDriverLink => log_return(word(d, 0)),
        Signature::Complete | Signature::Compile | Signature::AddData | Signature::AddFile => {
            if status != 0 || matches!(signature, Signature::Complete | Signature::Compile) {
                library.append_logs(a, name);
            }
            log_return(a);
        }
        Signature::AddName | Signature::AddModule | Signature::Load | Signature::LoadFile => {
            log_return(a)
        }
        Signature::CompleteDriverLink => {
            log_return(a);
            if status == 0 {
                append("output", a, 0, &[Field::at(word(b, 0), word(c, 0))]);
            }
        }
        Signature::Get if status == 0 => append(
            "output",
            a,
            0,
            &[Field::at(b, library.size_of(name, a).unwrap_or(0))],
        ),
        // The CUDA runtime and Python reach the driver through `cuGetProcAddress`.
        Signature::LookUp if status == 0 && word(b, 0) != 0 => {
            let thunk = function_index(string(a))
                .and_then(|function| thunk_for(word(b, 0), function, library));
            if let Some(thunk) = thunk {
                // SAFETY: the driver has just written a pointer there.
                unsafe { (b as *mut usize).write(thunk) };
            }
        }
        Signature::Libc(call) => capture::after(call, [a, b, c, d, 0, 0, 0, 0], result),
        // Headers on disk are not passed to any NVRTC function, so its opens are recorded.
        Signature::Open => {
            let was_read = match name.starts_with('f') {
                true => result != 0 && string(b).starts_with(b"r"),
                false => result as i32 >= 0 && b & 3 == 0,
            };
            if was_read
                && ![&b"/proc/"[..], b"/sys/", b"/dev/"]
                    .iter()
                    .any(|start| string(a).starts_with(start))
            {
                append_file("file", 0, a);
            }
        }
        _ => {}
    }
}

/// Measures a cubin, a fatbin or PTX, since a load call gives no length. The fatbins that are
/// compiled into the program and its libraries are skipped: they would be most of the journal.
fn loaded_code(start: usize) -> Option<Field> {
    let number = |at: usize, size: usize| {
        (0..size).rev().fold(0, |sum, index| {
            sum << 8 | usize::from(byte(start + at + index))
        })
    };
    if start == 0 || byte(start) == 0xB1 {
        return None;
    }
    if byte(start) == 0x50 {
        let is_inside = |[first, end]: &[AtomicUsize; 2]| {
            (first.load(SeqCst)..end.load(SeqCst)).contains(&start)
        };
        let is_fatbin = number(0, 4) == 0xBA55_ED50 && !EXTENTS.iter().any(is_inside);
        return is_fatbin.then(|| Field::at(start, number(6, 2).wrapping_add(number(8, 8))));
    }
    if byte(start) != 0x7F {
        return Some(Field::string(start));
    }
    // A cubin ends with its section header table and its program header table.
    let end = (number(0x28, 8) + 64 * number(0x3C, 2)).max(number(0x20, 8) + 56 * number(0x38, 2));
    (number(1, 4) == 0x0246_4C45).then_some(Field::at(start, end))
}

/// The addresses of each loaded library, from its start to its dynamic section, which follows its
/// constant data.
static EXTENTS: [[AtomicUsize; 2]; 1024] = [const { [const { AtomicUsize::new(0) }; 2] }; 1024];

fn note_extent(map: &LinkMap) {
    let mut extents = EXTENTS.iter();
    if let Some([first, end]) = extents.find(|[_, end]| end.load(SeqCst) == 0) {
        first.store(map.base, SeqCst);
        end.store(map.dynamic, SeqCst);
    }
}

fn forget_extent(map: &LinkMap) {
    for [_, end] in &EXTENTS {
        _ = end.compare_exchange(map.dynamic, 0, SeqCst, SeqCst);
    }
}

// The thunks ----------------------------------------------------------------------------------------

/// Each slot holds a function's real address, its index in `FUNCTIONS`, and its `Library`.
static SLOTS: [[AtomicUsize; 3]; THUNKS.len() * 16] =
    [const { [const { AtomicUsize::new(0) }; 3] }; THUNKS.len() * 16];
static SLOTS_TAKEN: AtomicUsize = AtomicUsize::new(0);

#[allow(clippy::too_many_arguments, reason = "it stands in for any function")]
extern "C" fn thunk<const ROW: usize, const COLUMN: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> usize {
    dispatch(ROW * 16 + COLUMN, &[a, b, c, d, e, f, g, h])
}

macro_rules! thunks {
    ($($row:literal)*) => { [$(thunks!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (@ $row:literal: $($column:literal)*) => { [$(thunk::<$row, $column>),*] };
}

/// Each release of nvJitLink adds eight names to wrap.
const THUNKS: [[Function; 16]; 24] =
    thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);

#[inline(never)]
fn dispatch(slot: usize, arguments: &Arguments) -> usize {
    let [real, function, library] = SLOTS[slot % SLOTS.len()]
        .each_ref()
        .map(|part| part.load(SeqCst));
    let (name, signature) = FUNCTIONS[function % FUNCTIONS.len()];
    // SAFETY: `thunk_for` stored the address of one of `LIBRARIES` before it gave this thunk out.
    let library = unsafe { &*(library as *const Library) };
    let is_recorded = before(library, name, signature, *arguments);
    let result = call(real, *arguments);
    if is_recorded {
        after(library, name, signature, *arguments, result);
    }
    result
}

/// Returns `None` if the function is a helper or already a thunk, or if no thunk is left.
fn thunk_for(real: usize, function: usize, library: &Library) -> Option<usize> {
    let thunks = THUNKS.as_flattened();
    if FUNCTIONS.get(function)?.1 == Signature::Helper
        || thunks.iter().any(|&thunk| thunk as usize == real)
    {
        return None;
    }
    if FUNCTIONS.get(function)?.1 == Signature::Libc(LibcCall::OpenLibrary) {
        // A second C library, in another namespace, keeps its own `dlopen`.
        _ = capture::REAL_DLOPEN.compare_exchange(0, real, SeqCst, SeqCst);
        let is_first = capture::REAL_DLOPEN.load(SeqCst) == real;
        return is_first.then_some(capture::dlopen_thunk as *const () as usize);
    }
    let wanted = [real, function, ptr::from_ref(library) as usize];
    let is_match = |slot: &[AtomicUsize; 3]| {
        slot.iter()
            .zip(wanted)
            .all(|(part, value)| part.load(SeqCst) == value)
    };
    let slot = SLOTS
        .iter()
        .position(is_match)
        .unwrap_or_else(|| SLOTS_TAKEN.fetch_add(1, SeqCst));
    for (part, value) in SLOTS.get(slot)?.iter().zip(wanted) {
        part.store(value, SeqCst);
    }
    Some(*thunks.get(slot)? as usize)
}

/// Finds a symbol in `FUNCTIONS`, also as `__nvJitLinkCreate_13_5` or `cuLinkCreate_v2`.
fn function_index(symbol: &[u8]) -> Option<usize> {
    let bare = symbol
        .strip_prefix(b"__")
        .filter(|rest| rest.starts_with(b"nv"))
        .unwrap_or(symbol);
    let is_suffix = |rest: &[u8]| {
        rest.is_empty()
            || (rest[0] == b'_' && rest.iter().all(|letter| b"_v0123456789".contains(letter)))
    };
    FUNCTIONS
        .iter()
        .position(|(name, _)| bare.strip_prefix(name.as_bytes()).is_some_and(is_suffix))
}

fn libc_function_index(symbol: &[u8]) -> Option<usize> {
    let mut functions = FUNCTIONS[FIRST_LIBC_FUNCTION..].iter();
    Some(FIRST_LIBC_FUNCTION + functions.position(|(name, _)| name.as_bytes() == symbol)?)
}

// The loader's hooks --------------------------------------------------------------------------------

#[repr(C)]
struct LinkMap {
    base: usize,
    path: usize,
    dynamic: usize,
    next: Option<&'static LinkMap>,
}

#[repr(C)]
struct Symbol {
    name: u32,
    kind: [u8; 2],
    section: u16,
    value: usize,
    size: usize,
}

#[unsafe(no_mangle)]
extern "C" fn la_version(loaders: u32) -> u32 {
    // On aarch64, a version 2 loader rejects version 1. The differences do not matter here.
    loaders.min(2)
}

#[unsafe(no_mangle)]
extern "C" fn la_objopen(map: &LinkMap, _: isize, _: usize) -> u32 {
    const BINDS_TO: u32 = 1;
    const BINDS_FROM: u32 = 2;
    let name = file_name(string(map.path));
    if LIBRARY_NAMES
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
        && !name.starts_with(b"libnvrtc-builtins")
    {
        append("loaded", 0, 0, &[Field::of(name)]);
        redirect(map, function_index);
    }
    capture::log_library("opened", map);
    note_extent(map);
    let is_libc = LIBC_NAMES
        .iter()
        .any(|start| name.starts_with(start.as_bytes()));
    if is_libc && capture::IS_ON.load(SeqCst) {
        redirect(map, libc_function_index);
    } else if is_libc && tools::is_tool() {
        redirect(map, |symbol| (symbol == b"on_exit").then_some(ON_EXIT));
    }
    match name {
        _ if name.starts_with(b"libc.so") => BINDS_TO,
        _ if name.starts_with(b"libnvrtc") => BINDS_FROM,
        _ => 0,
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_symbind64(
    symbol: &Symbol,
    _: u32,
    _: usize,
    _: usize,
    flags: &mut u32,
    name: usize,
) -> usize {
    const WITHOUT_PLT_HOOKS: u32 = 3;
    const FROM_DLSYM: u32 = 8;
    *flags |= WITHOUT_PLT_HOOKS;
    let opener = FUNCTIONS.iter().position(|&(own, signature)| {
        signature == Signature::Open && own.as_bytes() == string(name)
    });
    let thunk = opener
        .filter(|_| *flags & FROM_DLSYM == 0)
        .and_then(|function| thunk_for(symbol.value, function, &LIBRARIES[0]));
    thunk.unwrap_or(symbol.value)
}

/// Rewrites the library's dynamic symbols, so that every kind of lookup finds the thunks.
fn redirect(map: &LinkMap, find_function: fn(&[u8]) -> Option<usize>) -> Option<()> {
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    let try_claim = |library: &&Library| {
        library
            .base
            .compare_exchange(0, map.base, SeqCst, SeqCst)
            .is_ok()
            || library.base.load(SeqCst) == map.base
    };
    let library = LIBRARIES.iter().find(try_claim)?;
    library.path.store(map.path, SeqCst);
    for function in &library.functions {
        function.store(0, SeqCst);
    }
    let names = table_of(map, DT_STRTAB)?;
    let table = table_of(map, DT_SYMTAB)?;
    let count = symbol_count(map)?;

    let start = table & !(PAGE_SIZE.load(SeqCst) - 1);
    let length = table + count * size_of::<Symbol>() - start;
    let protection = protection_at(map, table)?;
    if syscall(MPROTECT, [start, length, protection | PROT_WRITE]) != 0 {
        return None;
    }
    // SAFETY: this is the library's symbol table, now writable, and nothing is bound to it yet.
    let symbols = unsafe { slice::from_raw_parts_mut(table as *mut Symbol, count) };
    for symbol in symbols.iter_mut().filter(|symbol| symbol.section != 0) {
        let real = map.base.wrapping_add(symbol.value);
        if let Some(function) = find_function(string(names + symbol.name as usize)) {
            library.functions.get(function)?.store(real, SeqCst);
            symbol.value = thunk_for(real, function, library)
                .unwrap_or(real)
                .wrapping_sub(map.base);
        }
    }
    syscall(MPROTECT, [start, length, protection]);
    Some(())
}

/// Looks up an address in the dynamic section. Only some loaders have added the base to it by now.
fn table_of(map: &LinkMap, tag: usize) -> Option<usize> {
    let entries = (0..).map(|index| {
        [
            word(map.dynamic, 2 * index),
            word(map.dynamic, 2 * index + 1),
        ]
    });
    let [_, address] = entries
        .take_while(|entry| entry[0] != 0)
        .find(|entry| entry[0] == tag)?;
    Some(if address < map.base {
        map.base + address
    } else {
        address
    })
}

/// Counts the dynamic symbols from a hash table, because ELF records their number nowhere else.
fn symbol_count(map: &LinkMap) -> Option<usize> {
    const HASH: usize = 4;
    const GNU_HASH: usize = 0x6FFF_FEF5;
    if let Some(table) = table_of(map, HASH) {
        return Some(read_u32(table, 1));
    }
    let table = table_of(map, GNU_HASH)?;
    let bucket_count = read_u32(table, 0);
    let first = read_u32(table, 1);
    let buckets = table + 16 + 8 * read_u32(table, 2);
    let last_chain = (0..bucket_count)
        .map(|index| read_u32(buckets, index))
        .max()
        .filter(|&last| last >= first)?;
    (last_chain..)
        .find(|index| read_u32(buckets, bucket_count + index - first) & 1 == 1)
        .map(|last| last + 1)
}

/// Reads the protection flags from the program header of the segment that holds the address.
fn protection_at(map: &LinkMap, address: usize) -> Option<usize> {
    let mut headers =
        (0..read_u32(map.base, 14) & 0xFFFF).map(|index| map.base + word(map.base, 4) + 56 * index);
    let contains_address = |&header: &usize| {
        read_u32(header, 0) == 1
            && (address - map.base).wrapping_sub(word(header, 2)) < word(header, 5)
    };
    let flags = read_u32(headers.find(contains_address)?, 1);
    Some(flags >> 2 & 1 | flags & 2 | (flags & 1) << 2)
}

// The start and the end of a process ----------------------------------------------------------------

static PAGE_SIZE: AtomicUsize = AtomicUsize::new(4096);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn(i32, usize, usize) = start;

extern "C" fn start(_: i32, arguments: usize, environment: usize) {
    find_journal(environment);
    // `madvise` succeeds only on a page boundary, which reveals the page size.
    let here = &raw const PAGE_SIZE as usize & !0xFFFF;
    let size = (12..=16)
        .map(|bits| 1 << bits)
        .find(|size| syscall(MADVISE, [here + size, 0, 0]) == 0);
    PAGE_SIZE.store(size.unwrap_or(4096), SeqCst);

    let mut program = [0_u8; PATH_MAX];
    syscall(
        READLINKAT,
        [
            AT_FDCWD,
            c"/proc/self/exe".as_ptr() as usize,
            program.as_mut_ptr() as usize,
            PATH_MAX - 1,
        ],
    );
    let program = Field::string(program.as_ptr() as usize);
    if strings(environment).any(|entry| string(entry) == CAPTURE_VARIABLE) {
        return capture::start(program, arguments, environment);
    }
    append("started", 0, 0, &[program]);
    tools::start(arguments);
}

/// Has the C library report the exit status, if this process is ptxas or nvlink.
fn ask_for_exit_status() {
    let mut addresses = LIBRARIES
        .iter()
        .map(|it| it.functions[ON_EXIT].load(SeqCst));
    if let Some(on_exit) = addresses
        .find(|&address| address != 0)
        .filter(|_| tools::is_tool())
    {
        call(
            on_exit,
            [
                tools::append_status as *const () as usize,
                0,
                0,
                0,
                0,
                0,
                0,
                0,
            ],
        );
    }
}

/// The loader calls this for each object when it is unloaded, and when the process exits.
#[unsafe(no_mangle)]
extern "C" fn la_objclose(map: &&LinkMap) -> u32 {
    capture::log_library("closed", map);
    capture::keep_rejected_inputs();
    tools::append_output();
    forget_extent(map);
    0
}
