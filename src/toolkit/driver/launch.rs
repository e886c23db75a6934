//! Launches one kernel once. The worker then exits, which frees the GPU whatever happened.

use std::ffi::c_void;
use std::thread;
use std::time::{Duration, Instant};

use cudarc::driver::result::{self, DriverError, function::set_function_attribute};
use cudarc::driver::sys::{CUdeviceptr, CUevent_flags, CUfunction_attribute, CUresult};
use serde::{Deserialize, Serialize};

use super::load::{DriverKernel, DriverModule, ModuleLoadError};
use super::{TOOL, context};
use crate::model::LaunchShape;
use crate::toolkit::worker::{self, TaskResult, WorkerResponse, WorkerTask};
use crate::toolkit::{ToolError, ToolLimits};

/// A guard on each side of a buffer detects small out-of-bounds writes. Its length preserves the
/// alignment that `cudaMalloc` gives.
const GUARD: [u8; 1024] = [0xA5; 1024];

#[derive(Serialize, Deserialize)]
pub(in crate::toolkit) struct LaunchTask {
    kernel: String,
    shape: LaunchShape,
    /// Whether each argument is a buffer.
    is_buffer: Vec<bool>,
}

#[derive(Clone, Copy)]
pub(crate) enum LaunchArgument<'a> {
    Value(&'a [u8]),
    Buffer(&'a [u8]),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum LaunchFailure {
    NotLoaded(ModuleLoadError),
    /// An allocation failed, or the driver rejected the launch.
    NotLaunched(String),
    Faulted(String),
    TimedOut,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct FinishedLaunch {
    pub time: Duration,
    /// The indices of the arguments whose guards were overwritten.
    pub overrun: Vec<usize>,
}

pub(crate) struct LaunchOutcome {
    pub result: Result<FinishedLaunch, LaunchFailure>,
    /// The contents of all buffers after the launch, concatenated.
    pub buffers: Vec<u8>,
    /// The kernel's `printf` output and failed assertions.
    pub printed: String,
}

pub(crate) fn launch(
    image: &[u8],
    kernel: &str,
    shape: &LaunchShape,
    arguments: &[LaunchArgument],
    limits: &ToolLimits,
) -> Result<LaunchOutcome, ToolError> {
    super::find()?;
    let mut attachments = vec![image];
    let mut is_buffer = Vec::new();
    for &argument in arguments {
        let (LaunchArgument::Value(bytes) | LaunchArgument::Buffer(bytes)) = argument;
        attachments.push(bytes);
        is_buffer.push(matches!(argument, LaunchArgument::Buffer(_)));
    }
    let request = LaunchTask {
        kernel: kernel.to_owned(),
        shape: shape.clone(),
        is_buffer,
    };
    // The kernel has its own time limit. This one catches a hang in the driver.
    let mut limits = limits.clone();
    limits.timeout = limits.timeout.saturating_add(shape.time_limit);
    let response: WorkerResponse<_> = worker::call(TOOL, &request, &attachments, &limits)?;
    Ok(LaunchOutcome {
        result: response.body,
        buffers: response.output,
        printed: response.stderr,
    })
}

fn run(
    task: &LaunchTask,
    image: &[u8],
    arguments: &[&[u8]],
    buffers: &mut Vec<u8>,
) -> Result<FinishedLaunch, LaunchFailure> {
    let module = DriverModule::load(image).map_err(LaunchFailure::NotLoaded)?;
    let kernel = module.kernel(&task.kernel);
    let kernel = kernel.map_err(|error| LaunchFailure::NotLoaded(error.into()))?;

    let mut values = Vec::new();
    let mut allocations = Vec::new();
    for (index, (bytes, &is_buffer)) in arguments.iter().zip(&task.is_buffer).enumerate() {
        if is_buffer {
            let start = upload(bytes).map_err(not_launched)?;
            allocations.push((index, start));
            values.push(vec![start + GUARD.len() as u64]);
        } else {
            values.push(context::aligned(bytes));
        }
    }
    let time = time_launch(kernel, &task.shape, &mut values)?;

    let mut overrun = Vec::new();
    for (index, start) in allocations {
        let mut guarded = vec![0_u8; arguments[index].len() + 2 * GUARD.len()];
        // SAFETY: `upload` allocated this many bytes there.
        unsafe { result::memcpy_dtoh_sync(&mut guarded, start) }.map_err(faulted)?;
        if !guarded.starts_with(&GUARD) || !guarded.ends_with(&GUARD) {
            overrun.push(index);
        }
        buffers.extend_from_slice(&guarded[GUARD.len()..][..arguments[index].len()]);
    }
    Ok(FinishedLaunch { time, overrun })
}

/// Copies a buffer to the GPU between two guards, and returns the address of the first guard.
fn upload(bytes: &[u8]) -> Result<CUdeviceptr, DriverError> {
    let guarded = [&GUARD, bytes, &GUARD].concat();
    // SAFETY: a context is current, and the copy fills the allocation exactly.
    unsafe {
        let start = result::malloc_sync(guarded.len())?;
        result::memcpy_htod_sync(start, &guarded)?;
        Ok(start)
    }
}

fn time_launch(
    kernel: DriverKernel,
    shape: &LaunchShape,
    values: &mut [Vec<u64>],
) -> Result<Duration, LaunchFailure> {
    let pointers = values.iter_mut().map(|value| value.as_mut_ptr().cast());
    let mut pointers: Vec<*mut c_void> = pointers.collect();
    let new_event = || result::event::create(CUevent_flags::CU_EVENT_DEFAULT).map_err(not_launched);
    let (start, end) = (new_event()?, new_event()?);
    let stream = result::stream::null();
    let (grid, block) = (shape.grid.into(), shape.block.into());

    // SAFETY: the kernel and the events are live, and the arguments have been checked against the
    // number and the sizes of the kernel's parameters. What the kernel does harms only this worker.
    unsafe {
        if shape.shared > 0 {
            // More than 48 KB of dynamic shared memory needs an explicit opt-in.
            let max_shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let bytes = shape.shared.cast_signed();
            set_function_attribute(kernel.0, max_shared, bytes).map_err(not_launched)?;
        }
        result::event::record(start, stream).map_err(not_launched)?;
        result::launch_kernel(kernel.0, grid, block, shape.shared, stream, &mut pointers)
            .map_err(not_launched)?;
        result::event::record(end, stream).map_err(faulted)?;

        let started = Instant::now();
        while result::event::query(end) == Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) {
            if started.elapsed() > shape.time_limit {
                return Err(LaunchFailure::TimedOut);
            }
            thread::sleep(Duration::from_millis(1));
        }
        // Synchronizing reports a kernel fault, and flushes the kernel's `printf` output.
        result::ctx::synchronize().map_err(faulted)?;
        let millis = result::event::elapsed(start, end).map_err(faulted)?;
        Ok(Duration::try_from_secs_f32(millis / 1000.0).unwrap_or_default())
    }
}

fn not_launched(error: DriverError) -> LaunchFailure {
    LaunchFailure::NotLaunched(context::error_message(error))
}

fn faulted(error: DriverError) -> LaunchFailure {
    LaunchFailure::Faulted(context::error_message(error))
}

impl WorkerTask for LaunchTask {
    const NAME: &'static str = "launch";

    fn execute(&self, attachments: &[&[u8]], _: bool) -> TaskResult {
        context::with_context(|| {
            let (image, arguments) = attachments
                .split_first()
                .ok_or("the request contains no module")?;
            let mut buffers = Vec::new();
            let result = run(self, image, arguments, &mut buffers);
            worker::response(result, buffers)
        })
    }
}
