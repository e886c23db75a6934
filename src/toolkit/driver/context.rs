//! Driver initialization, and the helpers that linking and loading share.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUjit_option, CUresult};

use crate::model::text;
use crate::toolkit::worker::{self, TaskResult};

/// The logs are large, because `-verbose` writes a few lines for each function.
const LOG_SIZE: usize = 8 << 20;

pub(super) fn start_driver() -> Result<(), String> {
    // SAFETY: this loads the system's driver. cudarc would panic on any other call if it is absent.
    if !unsafe { sys::is_culib_present() } {
        return Err("NVIDIA's driver is not installed".to_owned());
    }
    result::init().map_err(|error| match error.0 {
        CUresult::CUDA_ERROR_NO_DEVICE => "the driver reports no CUDA device".to_owned(),
        // The stub library cannot even name its errors.
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "the toolkit's stub library was loaded instead of the driver".to_owned()
        }
        _ => format!("the driver failed to initialize: {}", error_message(error)),
    })
}

/// Runs `work` in the first GPU's primary context.
pub(super) fn with_context(work: impl FnOnce() -> TaskResult) -> TaskResult {
    start_driver()?;
    let device = result::device::get(0).map_err(error_message)?;
    // SAFETY: the device and the context come from the driver, and the context is released once,
    // after its last use.
    unsafe {
        let context = result::primary_ctx::retain(device).map_err(error_message)?;
        let made_current = result::ctx::set_current(context).map_err(error_message);
        let outcome = made_current.and_then(|()| work());
        if worker::must_clean_up() {
            let _ = result::primary_ctx::release(device);
        }
        outcome
    }
}

/// Formats an error like `invalid argument (CUDA_ERROR_INVALID_VALUE)`.
pub(super) fn error_message(error: DriverError) -> String {
    match (error.error_string(), error.error_name()) {
        (Ok(what), Ok(name)) => format!("{} ({})", what.to_string_lossy(), name.to_string_lossy()),
        _ => format!("error {}", error.0 as u32),
    }
}

/// JIT options and their log buffers. The driver keeps pointers to them until the link ends.
pub(super) struct JitOptions {
    names: Vec<CUjit_option>,
    values: Vec<*mut c_void>,
    errors: Vec<u8>,
    info: Vec<u8>,
}

impl JitOptions {
    pub fn new() -> Self {
        let mut options = Self {
            names: Vec::new(),
            values: Vec::new(),
            errors: vec![0; LOG_SIZE],
            info: vec![0; LOG_SIZE],
        };
        options.names.push(CUjit_option::CU_JIT_ERROR_LOG_BUFFER);
        options.values.push(options.errors.as_mut_ptr().cast());
        options.names.push(CUjit_option::CU_JIT_INFO_LOG_BUFFER);
        options.values.push(options.info.as_mut_ptr().cast());
        options.set(CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, LOG_SIZE);
        options.set(CUjit_option::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, LOG_SIZE);
        options
    }

    /// Adds a numeric option, whose value the driver expects in place of a pointer.
    pub fn set(&mut self, name: CUjit_option, value: usize) {
        self.names.push(name);
        self.values.push(ptr::without_provenance_mut(value));
    }

    /// Returns the option count and the two arrays, as the driver's functions take them.
    pub fn raw_parts(&mut self) -> (u32, *mut CUjit_option, *mut *mut c_void) {
        let count = self.names.len() as u32;
        (count, self.names.as_mut_ptr(), self.values.as_mut_ptr())
    }

    pub fn error_log(&self) -> String {
        up_to_nul(&self.errors)
    }

    pub fn info_log(&self) -> String {
        up_to_nul(&self.info)
    }
}

fn up_to_nul(log: &[u8]) -> String {
    text::decode(&log[..memchr::memchr(0, log).unwrap_or(log.len())])
}

/// Copies bytes to an 8-byte boundary for the driver, and appends the NUL that PTX needs.
pub(super) fn aligned(bytes: &[u8]) -> Vec<u64> {
    let word = |chunk: &[u8]| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        u64::from_ne_bytes(word)
    };
    bytes.chunks(8).map(word).chain([0]).collect()
}
