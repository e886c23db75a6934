//! Running one kernel on the GPU: finding it, checking its arguments, and judging what happened.

mod argument;
mod kernel;
mod scalar;
mod signature;
mod verdict;

pub(crate) use argument::Argument;
pub(crate) use kernel::Kernel;
pub(crate) use verdict::{Ran, not_loaded, run};
