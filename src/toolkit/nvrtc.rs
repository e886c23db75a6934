//! Calls NVRTC, which compiles device-only sources about twenty times as fast as nvcc.
//!
//! cudarc's binding is not used, because it loads only the first `libnvrtc` that it finds.

use std::ffi::{CStr, OsString, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::ffi::{CStrings, DestroyFn, DynamicLibrary, RawHandle};
use super::linker::OutputKind;
use super::narrow_paths::NarrowPaths;
use super::worker::{self, TaskResult, WorkerTask};
use super::{CompilerOutput, ToolError, ToolLimits, VersionedTool, child, layout};
use crate::model::{Version, text};
use crate::platform::{self, NAMES};

type Text = *const c_char;
type Strings = *const Text;
type Create = unsafe extern "C" fn(*mut RawHandle, Text, Text, c_int, Strings, Strings) -> c_int;
type AddName = unsafe extern "C" fn(RawHandle, Text) -> c_int;
type Lower = unsafe extern "C" fn(RawHandle, Text, *mut Text) -> c_int;
type SetHeapSize = unsafe extern "C" fn(usize) -> c_int;
type Compile = unsafe extern "C" fn(RawHandle, c_int, Strings) -> c_int;

/// CUB needs 300 MB, which is more than NVRTC's default. Unused heap space takes no memory.
const PCH_HEAP_SIZE: usize = 1 << 30;

/// The first release that can report which headers it opened.
const FIRST_WITH_HEADER_TRACE: Version = Version::new(13, 0);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NvrtcProgram {
    /// The source's path. Quoted includes are resolved relative to it.
    pub name: String,
    /// Lines before `text` that a warm worker precompiles. They may include only the toolkit's
    /// headers, because NVRTC would not notice an edit to a precompiled header.
    pub prelude: String,
    pub text: String,
    /// The include name and the text of each in-memory header. These take precedence over files.
    pub headers: Vec<(String, String)>,
    pub options: Vec<String>,
    /// The name expressions of the kernels to instantiate, such as `gemm<float, 128>`.
    pub instances: Vec<String>,
    /// The output to fetch, which must match `options`.
    pub output: OutputKind,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NvrtcTask {
    library: OsString,
    builtins: Option<OsString>,
    program: NvrtcProgram,
}

pub(crate) fn compile(
    nvrtc: &VersionedTool,
    mut program: NvrtcProgram,
    trace_headers: bool,
    limits: &ToolLimits,
) -> Result<CompilerOutput, ToolError> {
    let tool = format!("NVRTC {}", nvrtc.version);
    let is_traced = trace_headers && nvrtc.version >= FIRST_WITH_HEADER_TRACE;
    // Without a temporary folder there is no header trace, so the result is just not cached.
    let scratch = is_traced.then(|| child::scratch_folder(&tool));
    let scratch = scratch.and_then(Result::ok);
    let trace = scratch.as_ref().map(|folder| folder.path().join("trace"));
    if let Some(trace) = &trace {
        let option = format!("--fdevice-time-trace={}", trace.display());
        program.options.push(option);
    }
    let request = request(nvrtc, program);
    let response = worker::call(&tool, &request, &[], limits)?;
    let (succeeded, log, lowered): (bool, String, Vec<String>) = response.body;
    let headers = trace.and_then(|trace| traced_headers(&trace, &request.program));
    Ok(CompilerOutput {
        output: succeeded.then_some(response.output),
        log: log + &response.stderr,
        headers,
        lowered_names: lowered,
    })
}

/// Warms up a worker for the next source, because a first compile takes 50% longer.
pub(crate) fn keep_ready(nvrtc: &VersionedTool) {
    let warm_up = NvrtcProgram {
        name: "warm-up.cu".to_owned(),
        prelude: String::new(),
        text: "__global__ void k(float *p) { p[threadIdx.x] *= 2; }".to_owned(),
        headers: Vec::new(),
        options: vec!["-dlto".to_owned()],
        instances: Vec::new(),
        output: OutputKind::LtoIr,
    };
    keep_ready_for(nvrtc, warm_up);
}

/// Warms up a worker for a program that will be similar to `warm_up`.
pub(crate) fn keep_ready_for(nvrtc: &VersionedTool, warm_up: NvrtcProgram) {
    let tool = format!("NVRTC {}", nvrtc.version);
    worker::keep_ready(tool, &nvrtc.path, &request(nvrtc, warm_up), 1);
}

fn request(nvrtc: &VersionedTool, program: NvrtcProgram) -> NvrtcTask {
    let builtins = layout::nvrtc_builtins(&nvrtc.path, NAMES);
    NvrtcTask {
        library: nvrtc.path.clone().into(),
        builtins: builtins.map(|builtins| builtins.path.into()),
        program,
    }
}

/// Returns the headers that were read from disk. NVRTC writes no trace after an error.
fn traced_headers(trace: &Path, program: &NvrtcProgram) -> Option<Vec<PathBuf>> {
    let trace = std::fs::read(trace.with_extension("json")).ok()?;
    let trace: serde_json::Value = serde_json::from_slice(&trace).ok()?;
    let mut headers = Vec::new();
    for event in trace["traceEvents"].as_array()? {
        if event["name"] == "Processing Header File" {
            let path = Path::new(event["args"]["detail"].as_str()?);
            let is_in_memory = path.ends_with("__nv_nvrtc_builtin_header.h")
                || program.headers.iter().any(|(name, _)| path.ends_with(name));
            if !is_in_memory || path.exists() {
                headers.push(path.to_owned());
            }
        }
    }
    Some(headers)
}

/// Returns the option that creates or uses the precompiled header. The header is valid only in the
/// process that made it, so such a worker is given its own temporary folder.
fn pch_option(api: DynamicLibrary, is_warm_up: bool) -> Option<String> {
    static PRECOMPILED: OnceLock<PathBuf> = OnceLock::new();
    if !is_warm_up {
        return Some(format!("--use-pch={}", PRECOMPILED.get()?.display()));
    }
    // SAFETY: this is its signature in nvrtc.h. Releases before 12.8 lack it.
    unsafe { api.function::<SetHeapSize>("nvrtcSetPCHHeapSize").ok()?(PCH_HEAP_SIZE) };
    let path = PRECOMPILED.get_or_init(|| std::env::temp_dir().join("prelude.pch"));
    Some(format!("--create-pch={}", path.display()))
}

impl WorkerTask for NvrtcTask {
    const NAME: &'static str = "compile";

    /// The response's body is the success flag, the log, and the lowered names.
    fn execute(&self, _: &[&[u8]], is_warm_up: bool) -> TaskResult {
        // pip's NVRTC 13.0 does not find its builtins unless they are loaded already.
        if let Some(builtins) = &self.builtins {
            DynamicLibrary::open(builtins)?;
        }
        let api = DynamicLibrary::open(&self.library)?;

        let source = &self.program;

        let mut paths = NarrowPaths::default();
        let text = paths.text(&format!("{}{}", source.prelude, source.text));
        let main = CStrings::new([text, paths.path(&source.name)]);
        let names = source.headers.iter().map(|(name, _)| name.as_bytes());
        let header_names = CStrings::new(names.map(platform::decode_as_nvrtc));
        let header_texts = CStrings::new(source.headers.iter().map(|(_, text)| paths.text(text)));
        let mut options = source.options.clone();
        if !source.prelude.is_empty() {
            options.extend(pch_option(api, is_warm_up));
        }
        let options = CStrings::new(options.iter().map(|option| paths.option(option)));
        let instances = CStrings::new(&source.instances);
        let mut program: RawHandle = ptr::null_mut();

        // SAFETY: each type is the function's signature in nvrtc.h. Every pointer is to live
        // strings, in arrays of the stated lengths. The program is used only after it was created,
        // and its lowered names are copied before it is destroyed.
        unsafe {
            let create = api.function::<Create>("nvrtcCreateProgram")?;
            let compile = api.function::<Compile>("nvrtcCompileProgram")?;
            let destroy = api.function::<DestroyFn>("nvrtcDestroyProgram")?;
            let created = create(
                &mut program,
                main.pointers()[0],
                main.pointers()[1],
                source.headers.len() as c_int,
                header_texts.pointers().as_ptr(),
                header_names.pointers().as_ptr(),
            );
            if created != 0 {
                return Err(format!("nvrtcCreateProgram returned error {created}"));
            }
            let add_name = api.function::<AddName>("nvrtcAddNameExpression")?;
            // An expression that names no kernel makes the compile fail with a message.
            for &instance in instances.pointers() {
                add_name(program, instance);
            }
            let options = options.pointers();
            let status = compile(program, options.len() as c_int, options.as_ptr());

            let fetch = |what: &str| {
                let getter = format!("nvrtcGet{what}");
                api.fetch(program, &format!("{getter}Size"), &getter)
            };
            let log = text::decode(&paths.restore_paths(fetch("ProgramLog")?));
            let output = fetch(match source.output {
                OutputKind::Cubin => "CUBIN",
                OutputKind::Ptx => "PTX",
                OutputKind::LtoIr => "LTOIR",
            })?;

            let lower = api.function::<Lower>("nvrtcGetLoweredName")?;
            let mut lowered = Vec::new();
            for &instance in instances.pointers() {
                let mut symbol = ptr::null();
                if status != 0 || lower(program, instance, &mut symbol) != 0 || symbol.is_null() {
                    break;
                }
                lowered.push(CStr::from_ptr(symbol).to_string_lossy().into_owned());
            }
            if worker::must_clean_up() {
                destroy(&mut program);
            }
            worker::response((status == 0, log, lowered), output)
        }
    }

    fn library(&self) -> Option<&Path> {
        Some(self.library.as_ref())
    }

    fn prelude_key(&self) -> String {
        match &*self.program.prelude {
            "" => String::new(),
            prelude => format!("{prelude}{:?}", self.program.options),
        }
    }
}
