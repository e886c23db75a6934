//! NVIDIA's code: finding it, installing it and running it. All `unsafe` is here, and NVIDIA's
//! libraries are only ever loaded in a child process.
#![allow(unsafe_code)]

mod child;
mod discover;
mod error;
pub(crate) mod install;
mod layout;
pub(crate) mod nvcc;
pub(crate) mod nvdisasm;
pub(crate) mod nvjitlink;
pub(crate) mod nvrtc;
pub(crate) mod packages;
pub(crate) mod platform;
mod toolchain;
pub(crate) mod worker;

pub(crate) use child::Limits;
pub(crate) use discover::Origin;
pub(crate) use error::ToolError;
pub(crate) use layout::{Library, Toolkit};
pub(crate) use toolchain::{Choice, Toolchain, architectures_of};
