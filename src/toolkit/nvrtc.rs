//! NVRTC, which compiles device-only sources some twenty times as fast as nvcc.

use std::env;
use std::ffi::{OsString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr;

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use serde::{Deserialize, Serialize};

use super::worker::{self, CStrings, Refusal, Reply, Stage};
use super::{Library, Limits, ToolError, child, layout, platform};
use crate::model::{Version, text};

/// The first release that can report which headers it opened.
const TRACES_HEADERS: Version = Version::new(13, 0);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Program {
    /// The source's path: quoted includes are looked for beside it.
    pub name: String,
    pub text: String,
    /// Headers to take from here instead of from disk: the name as included, and the text.
    pub headers: Vec<(String, String)>,
    pub options: Vec<String>,
}

/// What a compiler made of one source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Compilation {
    /// `None` if the source has errors.
    pub output: Option<Vec<u8>>,
    pub log: String,
    /// The headers that it says it read. Not every compiler says.
    pub headers: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    libraries: Vec<OsString>,
    version: Version,
    program: Program,
}

/// Compiles in a fresh process: to LTO-IR if the options have `-dlto`, else to PTX.
pub(crate) fn compile(
    nvrtc: &Library,
    mut program: Program,
    trace_headers: bool,
    limits: &Limits,
) -> Result<Compilation, ToolError> {
    let tool = format!("NVRTC {}", nvrtc.version);
    let scratch = child::scratch_folder(&tool)?;
    let trace = scratch.path().join("trace");
    if trace_headers && nvrtc.version >= TRACES_HEADERS {
        program
            .options
            .push(format!("--fdevice-time-trace={}", trace.display()));
    }

    // cudarc takes no path, and loads the first `libnvrtc.so` that the loader finds. Make that ours.
    let alias = scratch.path().join("libnvrtc.so");
    platform::symlink(&nvrtc.path, &alias).map_err(ToolError::start(&tool))?;
    let mut search_path = scratch.path().as_os_str().to_owned();
    if let Some(rest) = env::var_os(platform::LIBRARY_PATH).filter(|rest| !rest.is_empty()) {
        search_path.extend([":".as_ref(), rest.as_os_str()]);
    }
    let mut command = worker::command(&tool)?;
    command.env(platform::LIBRARY_PATH, search_path);

    // pip's NVRTC 13.0 does not find its builtins unless they are loaded already.
    let builtins = layout::nvrtc_builtins(&nvrtc.path).map(|builtins| builtins.path);
    let libraries = builtins.into_iter().chain([nvrtc.path.clone()]);
    let request = worker::Request::Compile(Request {
        libraries: libraries.map(OsString::from).collect(),
        version: nvrtc.version,
        program,
    });
    let reply = worker::call(&tool, command, &request, &[], limits)?;
    Ok(Compilation {
        output: reply.refusal.is_none().then_some(reply.output),
        log: reply.error_log + &reply.stderr,
        headers: traced_headers(&trace.with_extension("json")).unwrap_or_default(),
    })
}

fn traced_headers(trace: &Path) -> Option<Vec<PathBuf>> {
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(trace).ok()?).ok()?;
    let events = trace["traceEvents"].as_array()?.iter();
    let headers = events.filter(|event| event["name"] == "Processing Header File");
    let paths = headers.filter_map(|event| event["args"]["detail"].as_str());
    Some(paths.map(PathBuf::from).collect())
}

pub(super) fn compile_here(request: &Request) -> Result<Reply, String> {
    for library in &request.libraries {
        worker::load(library)?;
    }
    check_version(request.version)?;

    let source = &request.program;
    let main = CStrings::new([&source.text, &source.name]);
    let header_names = CStrings::new(source.headers.iter().map(|(name, _)| name));
    let header_texts = CStrings::new(source.headers.iter().map(|(_, text)| text));
    let options = CStrings::new(&source.options);
    let mut program: nvrtcProgram = ptr::null_mut();

    // SAFETY: the library is loaded, and every pointer is to live strings, in arrays of the stated
    // lengths. The program is used only after it was created.
    unsafe {
        let created = sys::nvrtcCreateProgram(
            &mut program,
            main.pointers()[0],
            main.pointers()[1],
            source.headers.len() as c_int,
            header_texts.pointers().as_ptr(),
            header_names.pointers().as_ptr(),
        );
        created.result().map_err(|error| error.to_string())?;
        let options = options.pointers();
        let status = sys::nvrtcCompileProgram(program, options.len() as c_int, options.as_ptr());
        let log = fetch(
            program,
            sys::nvrtcGetProgramLogSize,
            sys::nvrtcGetProgramLog,
        );
        let output = if source.options.iter().any(|option| option == "-dlto") {
            fetch(program, sys::nvrtcGetLTOIRSize, sys::nvrtcGetLTOIR)
        } else {
            fetch(program, sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)
        };
        Ok(Reply {
            refusal: (status != nvrtcResult::NVRTC_SUCCESS).then_some(Refusal {
                stage: Stage::Work,
                status: status as i32,
            }),
            error_log: text::decode(&log),
            output,
            ..Reply::default()
        })
    }
}

/// Makes sure that cudarc has found the library that we chose.
fn check_version(expected: Version) -> Result<(), String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: cudarc panics on a missing library, which the first call rules out. The second
    // writes two integers.
    unsafe {
        if !sys::is_culib_present() {
            return Err("the loader does not find it".to_owned());
        }
        sys::nvrtcVersion(&mut major, &mut minor);
    }
    if (major, minor) != (expected.major.into(), expected.minor.into()) {
        return Err(format!("the loader gave NVRTC {major}.{minor} instead"));
    }
    Ok(())
}

/// # Safety
/// `program` must be live, and the two functions a pair.
unsafe fn fetch(
    program: nvrtcProgram,
    get_size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
    get: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
) -> Vec<u8> {
    let mut size = 0;
    // SAFETY: the caller vouches for the program, and the buffer has the size that NVRTC asked for.
    unsafe {
        if get_size(program, &mut size).result().is_err() || size == 0 {
            return Vec::new();
        }
        let mut bytes = vec![0_u8; size];
        match get(program, bytes.as_mut_ptr().cast()).result() {
            Ok(()) => bytes,
            Err(_) => Vec::new(),
        }
    }
}
