//! Runs one kernel on the GPU: finds it, checks its arguments, and reports the outcome.

mod argument;
mod kernel;
mod occupancy;
mod scalar;
mod signature;
mod verdict;

pub(crate) use argument::KernelArgument;
pub(crate) use kernel::LaunchableKernel;
pub(crate) use occupancy::{LoadedKernels, load_kernels};
pub(crate) use verdict::{KernelRun, run};
