//! Loads code onto the GPU and queries its kernels, without launching them.

use std::ffi::CString;
use std::ptr;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUfunction, CUfunction_attribute as Attribute, CUmodule};
use serde::{Deserialize, Serialize};

use super::TOOL;
use super::context::{self, JitOptions};
use crate::toolkit::worker::{self, TaskResult, WorkerTask};
use crate::toolkit::{ToolError, ToolLimits};

/// Occupancy is reported for these block sizes, and for the best one.
pub(crate) const BLOCK_SIZES: [u32; 5] = [64, 128, 256, 512, 1024];

/// Why the driver cannot load a module, or cannot find a kernel in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ModuleLoadError {
    pub message: String,
    pub log: String,
}

/// The attributes and occupancy that the driver reports for a kernel. Sizes are in bytes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KernelAttributes {
    pub registers: u32,
    pub local: u32,
    pub shared: u32,
    pub max_threads: u32,
    /// The driver's choice of threads per block, with no dynamic shared memory.
    pub best_block: u32,
    /// The active threads per multiprocessor with `best_block`, and with each of `BLOCK_SIZES`.
    pub best_active: u32,
    pub active: Vec<u32>,
}

/// The result of loading a module, with one item for each requested kernel, in order.
pub(crate) type ModuleLoadResult =
    Result<Vec<Result<KernelAttributes, ModuleLoadError>>, ModuleLoadError>;

pub(crate) fn load(
    image: &[u8],
    kernels: Vec<String>,
    limits: &ToolLimits,
) -> Result<ModuleLoadResult, ToolError> {
    super::find()?;

    Ok(worker::call(TOOL, &LoadModuleTask(kernels), &[image], limits)?.body)
}

impl From<DriverError> for ModuleLoadError {
    fn from(error: DriverError) -> Self {
        Self {
            message: context::error_message(error),
            log: String::new(),
        }
    }
}

fn load_and_query(image: &[u8], kernels: &[String]) -> ModuleLoadResult {
    let module = DriverModule::load(image)?;
    let describe = |name: &String| Ok(module.kernel(name)?.attributes()?);
    Ok(kernels.iter().map(describe).collect())
}

/// A loaded module. It is never unloaded, because only short-lived workers load code.
pub(super) struct DriverModule(CUmodule);

#[derive(Clone, Copy)]
pub(super) struct DriverKernel(pub CUfunction);

impl DriverModule {
    pub fn load(image: &[u8]) -> Result<Self, ModuleLoadError> {
        let image = context::aligned(image);
        let code = image.as_ptr().cast();
        let mut options = JitOptions::new();
        let (count, keys, values) = options.raw_parts();
        let mut module = ptr::null_mut();
        // SAFETY: a context is current, the image has been checked to be whole, and both arrays
        // have the stated length.
        let status = unsafe { sys::cuModuleLoadDataEx(&mut module, code, count, keys, values) };
        status.result().map_err(|error| ModuleLoadError {
            message: context::error_message(error),
            log: options.error_log(),
        })?;
        Ok(Self(module))
    }

    pub fn kernel(&self, name: &str) -> Result<DriverKernel, DriverError> {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the module is loaded.
        unsafe { result::module::get_function(self.0, name) }.map(DriverKernel)
    }
}

impl DriverKernel {
    pub fn attributes(self) -> Result<KernelAttributes, DriverError> {
        let (mut grid, mut best_block) = (0, 0);
        // SAFETY: the kernel's module is loaded, and the driver writes two integers.
        unsafe {
            sys::cuOccupancyMaxPotentialBlockSize(&mut grid, &mut best_block, self.0, None, 0, 0)
        }
        .result()?;
        let best_block = best_block.cast_unsigned();
        let max_threads = self.attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        let active = |block| match (1..=max_threads).contains(&block) {
            true => self.active_threads(block),
            false => Ok(0),
        };
        let by_block_size = BLOCK_SIZES.into_iter().map(active);
        Ok(KernelAttributes {
            registers: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            local: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            shared: self.attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            max_threads,
            best_block,
            best_active: active(best_block)?,
            active: by_block_size.collect::<Result<_, _>>()?,
        })
    }

    fn attribute(self, which: Attribute) -> Result<u32, DriverError> {
        // SAFETY: the kernel's module is loaded.
        unsafe { result::function::get_function_attribute(self.0, which) }.map(i32::cast_unsigned)
    }

    fn active_threads(self, block: u32) -> Result<u32, DriverError> {
        let size = block.cast_signed();
        // SAFETY: the kernel's module is loaded.
        let blocks =
            unsafe { result::occupancy::max_active_block_per_multiprocessor(self.0, size, 0) }?;
        Ok(blocks.cast_unsigned() * block)
    }
}

/// Loads a module, and looks up the named kernels.
#[derive(Serialize, Deserialize)]
pub(in crate::toolkit) struct LoadModuleTask(Vec<String>);

impl WorkerTask for LoadModuleTask {
    const NAME: &'static str = "driver-load";

    fn execute(&self, attachments: &[&[u8]], _: bool) -> TaskResult {
        let image = attachments.first().copied().unwrap_or_default();
        context::with_context(|| worker::response(load_and_query(image, &self.0), Vec::new()))
    }
}
