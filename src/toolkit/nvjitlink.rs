//! nvJitLink, NVIDIA's device linker, bound by hand: cudarc has no binding for it.

use std::ffi::{OsString, c_char, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::worker::{self, CStrings, Refusal, Reply, Stage};
use super::{Library, Limits, ToolError};
use crate::model::{Version, text};

/// Device code in a form that the linker accepts.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// What the linker calls it in its log.
    pub name: String,
    pub kind: InputKind,
    pub bytes: Arc<Vec<u8>>,
}

/// The values of `nvJitLinkInputType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum InputKind {
    Cubin = 1,
    Ptx = 2,
    LtoIr = 3,
    Fatbin = 4,
}

impl Input {
    pub fn new(name: &str, kind: InputKind, bytes: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            bytes: Arc::new(bytes),
        }
    }

    /// The linker wants PTX to end in a NUL, and 12.9 and 13.0 refuse anything but ASCII, even in
    /// a comment.
    pub fn ptx(name: &str, text: &str) -> Self {
        let ascii = text
            .bytes()
            .map(|byte| if byte.is_ascii() { byte } else { b'?' });
        Self::new(name, InputKind::Ptx, ascii.chain([0]).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    library: OsString,
    options: Vec<String>,
    inputs: Vec<(String, InputKind)>,
}

/// Links in a fresh process. The output is PTX if `options` has `-ptx`, else a cubin.
pub(crate) fn link(
    linker: &Library,
    options: &[String],
    inputs: &[Input],
    limits: &Limits,
) -> Result<Reply, ToolError> {
    let mut options = options.to_vec();
    // With a driver installed, a cached result could come back without its diagnostics.
    if linker.version >= Version::new(12, 9) {
        options.push("-no-cache".to_owned());
    }
    let request = worker::Request::Link(Request {
        library: linker.path.clone().into(),
        options,
        inputs: inputs
            .iter()
            .map(|input| (input.name.clone(), input.kind))
            .collect(),
    });
    let attachments: Vec<&[u8]> = inputs.iter().map(|input| input.bytes.as_slice()).collect();
    let tool = format!("nvJitLink {}", linker.version);
    worker::call(
        &tool,
        worker::command(&tool)?,
        &request,
        &attachments,
        limits,
    )
}

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle, u32, *const *const c_char) -> c_int;
type AddData = unsafe extern "C" fn(Handle, c_int, *const u8, usize, *const c_char) -> c_int;
type Complete = unsafe extern "C" fn(Handle) -> c_int;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(Handle, *mut u8) -> c_int;

/// Links in this process. The handle is never destroyed: the process is about to end, and 12.1
/// and 12.4 crash on destroying one whose options they refused.
pub(super) fn link_here(request: &Request, data: &[&[u8]]) -> Result<Reply, String> {
    let api = Api(worker::load(&request.library)?);
    let options = CStrings::new(&request.options);
    // The linker keeps these pointers until the link ends.
    let names = CStrings::new(request.inputs.iter().map(|(name, _)| name));
    let refused = |stage, status| (status != 0).then_some(Refusal { stage, status });
    let mut handle: Handle = ptr::null_mut();

    // SAFETY: each type is the function's signature in nvJitLink.h. Every pointer is to live data
    // of the stated length, and the handle is used only after Create has succeeded.
    let refusal = unsafe {
        let create = api.function::<Create>("Create")?;
        let add = api.function::<AddData>("AddData")?;
        let complete = api.function::<Complete>("Complete")?;
        let options = options.pointers();
        let status = create(&mut handle, options.len() as u32, options.as_ptr());
        let add_input = |index: usize| {
            let (kind, bytes) = (request.inputs[index].1 as c_int, data[index]);
            let status = add(
                handle,
                kind,
                bytes.as_ptr(),
                bytes.len(),
                names.pointers()[index],
            );
            refused(Stage::Input(index), status)
        };
        refused(Stage::Options, status)
            .or_else(|| (0..data.len()).find_map(add_input))
            .or_else(|| refused(Stage::Work, complete(handle)))
    };

    let wants_ptx = request.options.iter().any(|option| option == "-ptx");
    let output = match refusal {
        Some(_) => Vec::new(),
        None if wants_ptx => api.fetch(handle, "LinkedPtx")?,
        None => api.fetch(handle, "LinkedCubin")?,
    };
    Ok(Reply {
        refusal,
        error_log: text::decode(&api.fetch(handle, "ErrorLog")?),
        info_log: text::decode(&api.fetch(handle, "InfoLog")?),
        stderr: String::new(),
        output,
    })
}

struct Api(&'static libloading::Library);

impl Api {
    /// # Safety
    /// `T` must be the signature of the named function.
    unsafe fn function<T: Copy>(&self, name: &str) -> Result<T, String> {
        // Before 12.3 the functions have only versioned names.
        let spellings = [
            format!("nvJitLink{name}"),
            format!("__nvJitLink{name}_12_0"),
        ];
        // SAFETY: the caller vouches for `T`, and the library stays loaded.
        let found = spellings
            .iter()
            .find_map(|s| unsafe { self.0.get::<T>(s.as_str()) }.ok());
        found
            .map(|symbol| *symbol)
            .ok_or_else(|| format!("it has no function nvJitLink{name}"))
    }

    /// Empty if the linker has no such thing to give.
    fn fetch(&self, handle: Handle, what: &str) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: all getters have these two signatures. The handle came from Create, which yields
        // a readable one even when it fails, and the buffer is larger than the linker asked for.
        unsafe {
            let get_size = self.function::<GetSize>(&format!("Get{what}Size"))?;
            let get = self.function::<Get>(&format!("Get{what}"))?;
            if handle.is_null() || get_size(handle, &mut size) != 0 || size == 0 {
                return Ok(Vec::new());
            }
            // Some versions write a closing NUL that they did not count.
            let mut bytes = vec![0; size + 1];
            let status = get(handle, bytes.as_mut_ptr());
            bytes.truncate(if status == 0 { size } else { 0 });
            Ok(bytes)
        }
    }
}
