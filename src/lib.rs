//! A terminal workbench for CUDA device code.
//!
//! The modules are layers, listed here from the bottom up. Each imports only from those before it;
//! `docs/architecture.md` says what each is for.
#![deny(unsafe_code)]

mod model;

mod format;

mod inspect;

mod toolkit;

mod link;

mod explain;

mod listing;

mod workbench;

mod tui;

mod cli;

#[doc(hidden)]
pub use cli::run_command_line;
