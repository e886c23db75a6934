//! Calls nvFatbin, which packs cubins for several architectures into one fatbin.

use std::ffi::{CStr, OsString, c_char, c_int};
use std::ptr;

use serde::{Deserialize, Serialize};

use super::ffi::{CStrings, DestroyFn, DynamicLibrary, RawHandle};
use super::worker::{self, TaskResult, WorkerResponse, WorkerTask};
use super::{ToolError, ToolLimits, Toolchain};
use crate::model::Arch;

const TOOL: &str = "nvFatbin";

type Create = unsafe extern "C" fn(*mut RawHandle, *const *const c_char, usize) -> c_int;
type AddCubin =
    unsafe extern "C" fn(RawHandle, *const u8, usize, *const c_char, *const c_char) -> c_int;
type GetErrorString = unsafe extern "C" fn(c_int) -> *const c_char;

#[derive(Serialize, Deserialize)]
pub(super) struct NvFatbinTask {
    library: OsString,
    /// The architecture of each cubin, without `sm_`.
    architectures: Vec<String>,
}

pub(crate) fn pack(
    toolchain: &Toolchain,
    cubins: &[(Arch, &[u8])],
    limits: &ToolLimits,
) -> Result<Vec<u8>, ToolError> {
    let number = |(arch, _): &(Arch, _)| arch.to_string().replacen("sm_", "", 1);
    let request = NvFatbinTask {
        library: toolchain.nvfatbin()?.into(),
        architectures: cubins.iter().map(number).collect(),
    };
    let cubins: Vec<&[u8]> = cubins.iter().map(|&(_, bytes)| bytes).collect();
    let response: WorkerResponse<Option<String>> = worker::call(TOOL, &request, &cubins, limits)?;
    match response.body {
        Some(message) => Err(ToolError::failed(TOOL, message)),
        None if response.output.is_empty() => Err(ToolError::failed(TOOL, "it produced no output")),
        None => Ok(response.output),
    }
}

impl WorkerTask for NvFatbinTask {
    const NAME: &'static str = "pack";

    /// The response's body is nvFatbin's error message, if it failed.
    fn execute(&self, cubins: &[&[u8]], _: bool) -> TaskResult {
        let api = DynamicLibrary::open(&self.library)?;
        let architectures = CStrings::new(&self.architectures);
        let mut handle: RawHandle = ptr::null_mut();

        // SAFETY: each type is the function's signature in nvFatbin.h. Every pointer is to live
        // data of the stated length, and the handle is used only after Create has succeeded.
        unsafe {
            let create = api.function::<Create>("nvFatbinCreate")?;
            let add = api.function::<AddCubin>("nvFatbinAddCubin")?;
            let destroy = api.function::<DestroyFn>("nvFatbinDestroy")?;
            let describe = api.function::<GetErrorString>("nvFatbinGetErrorString")?;
            let message = |status| match describe(status) {
                unknown if unknown.is_null() => format!("error {status}"),
                known => CStr::from_ptr(known).to_string_lossy().into_owned(),
            };

            let status = create(&mut handle, ptr::null(), 0);
            if status != 0 {
                return worker::response(Some(message(status)), Vec::new());
            }
            let error = cubins.iter().enumerate().find_map(|(index, cubin)| {
                let arch = architectures.pointers()[index];
                let status = add(handle, cubin.as_ptr(), cubin.len(), arch, c"".as_ptr());
                let arch = &self.architectures[index];
                (status != 0).then(|| format!("{} (the cubin for sm_{arch})", message(status)))
            });
            let fatbin = api.fetch(handle, "nvFatbinSize", "nvFatbinGet")?;
            destroy(&mut handle);
            worker::response(error, fatbin)
        }
    }
}
