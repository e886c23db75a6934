//! Reads, compiles and links CUDA device code, as the `fatscope` workbench does.
//!
//! [`ObjectCode`] is compiled code, [`Program`] is a source, and a [`Linker`] takes any mix of them
//! and gives a [`LinkResult`] per architecture. None of it needs a GPU or the `fatscope` program.
//! Depend on the crate with `default-features = false` to leave out the terminal.
//!
//! ```
//! use fatscope::{Linker, Program, Toolkit};
//!
//! let toolkit = Toolkit::find()?;
//! # let toolkit = Toolkit::install("13.5", "target/tmp/data/fatscope/toolkits")?;
//! let arch = "sm_90".parse()?;
//! let library = Program::new("twice.cu", "__device__ int twice(int x) { return 2 * x; }")
//!     .to_lto_ir(&toolkit, arch)?;
//! let kernel = Program::new(
//!     "kernel.cu",
//!     "__device__ int twice(int); __global__ void kernel(int *p) { *p = twice(*p); }",
//! );
//!
//! let result = Linker::new(&toolkit).program(kernel.clone()).code(library).link(arch)?;
//! assert!(result.cubin()?.starts_with(b"\x7FELF"));
//! assert!(result.ptx().is_some_and(|ptx| !ptx.contains("call")));
//!
//! let broken = Linker::new(&toolkit).program(kernel).link(arch)?;
//! assert_eq!(broken.diagnostics()[0].code, "missing-definition");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! NVIDIA's libraries run in your process, where a crash of theirs is yours, unless you call
//! [`isolate`] at the start of `main`.
#![deny(unsafe_code, missing_docs)]
// The lower layers also hold what only the program uses.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The modules are layers, from the bottom up: see docs/architecture.md.
mod platform;

mod model;

mod source;

mod store;

mod format;

#[cfg(feature = "cli")]
mod code;

mod inspect;

mod toolkit;

mod project;

mod compile;
#[cfg(feature = "cli")]
mod recording;

mod link;

#[cfg(feature = "cli")]
mod host_link;

#[cfg(feature = "cli")]
mod loader;

mod explain;

mod engine;

mod api;

#[cfg(feature = "cli")]
mod listing;

#[cfg(feature = "cli")]
mod live;

#[cfg(feature = "cli")]
mod workbench;

#[cfg(feature = "cli")]
mod tui;

#[cfg(feature = "cli")]
mod cli;

pub use api::{
    CompileOption, Diagnostic, Entry, Error, FastCompile, Function, LinkOption, LinkResult,
    LinkResults, Linker, Location, ObjectCode, Origin, Program, Standard, Toolkit, isolate,
};
pub use model::{Arch, Backend, CodeKind, FileKind, ParseArchError, Severity, Suffix};

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::run_command_line;

#[cfg(any(test, fuzzing))]
#[path = "../tests/fuzz/parsers.rs"]
pub mod parsers;

#[cfg(all(test, feature = "cli"))]
#[path = "../tests/code/mod.rs"]
mod code_tests;
