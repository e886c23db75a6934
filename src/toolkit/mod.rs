//! Finds, installs and runs NVIDIA's tools. Only this module and `platform` contain `unsafe`, and
//! NVIDIA's libraries are only ever called through `worker`.
#![allow(unsafe_code)]

mod child;
mod compilation;
mod context;
mod discover;
pub(crate) mod driver;
mod error;
mod ffi;
pub(crate) mod install;
mod layout;
pub(crate) mod linker;
mod linker_library;
mod narrow_paths;
pub(crate) mod nvcc;
pub(crate) mod nvdisasm;
pub(crate) mod nvfatbin;
mod nvjitlink;
pub(crate) mod nvrtc;
pub(crate) mod packages;
pub(crate) mod ptxas;
pub(crate) mod python;
#[cfg(feature = "cli")]
pub(crate) mod recorder;
pub(crate) mod script;
mod serve;
pub(crate) mod tile_tools;
mod toolchain;
mod warm_workers;
pub(crate) mod worker;
mod worker_command;

pub(crate) use child::ToolLimits;
pub(crate) use compilation::{CompilerOutput, CompilerSetup};
pub(crate) use context::{ToolContext, ToolProgress};
pub(crate) use discover::python_package_folders;
pub(crate) use error::ToolError;
pub(crate) use layout::{ToolkitFolder, ToolkitOrigin, VersionedTool};
pub(crate) use linker_library::LinkerLibrary;
pub(crate) use serve::enable as enable_workers;
pub(crate) use toolchain::{NvrtcCompiler, Toolchain, ToolkitChoice, architectures_of};
pub(crate) use warm_workers::dismiss as dismiss_workers;
