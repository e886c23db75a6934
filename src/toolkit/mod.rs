//! NVIDIA's code: finding it, installing it and running it. All `unsafe` is here, and NVIDIA's
//! libraries are only ever called through `worker`.
#![allow(unsafe_code)]

mod child;
mod context;
mod discover;
pub(crate) mod driver;
mod error;
mod foreign;
pub(crate) mod install;
mod layout;
pub(crate) mod linker;
pub(crate) mod nvcc;
pub(crate) mod nvdisasm;
pub(crate) mod nvfatbin;
mod nvjitlink;
pub(crate) mod nvrtc;
pub(crate) mod packages;
mod spares;
mod toolchain;
pub(crate) mod worker;

pub(crate) use child::Limits;
pub(crate) use context::{Context, Progress};
pub(crate) use discover::Origin;
pub(crate) use error::ToolError;
pub(crate) use layout::{Library, Toolkit};
pub(crate) use linker::Linker;
pub(crate) use spares::dismiss as dismiss_workers;
pub(crate) use toolchain::{Choice, Compiler, Toolchain, architectures_of};
