//! Everything that differs between operating systems. No other module may use `std::os`.
//!
//! `linux` and `macos` each extend `unix`, and `windows` stands alone. All export the same items.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(all(feature = "cli", target_os = "linux"))]
mod background_command;
mod common;
mod names;
pub(crate) mod parallel;
mod process_exit;
mod search_path;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod signal_relay;
#[cfg(any(windows, test))]
mod windows_quoting;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(target_os = "macos")]
pub(crate) use macos::*;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use background_command::{poll_exit, start_in_background, stop_in_background};
#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) use common::SignalRelay;
pub(crate) use common::{FileState, RealPath, TerminationSignal, release_freed_memory};
#[cfg(all(feature = "cli", not(target_os = "linux")))]
pub(crate) use common::{poll_exit, start_in_background, stop_in_background};
pub(crate) use names::{NAMES, PlatformNames, advice_on_temporary_folder};
pub(crate) use process_exit::ProcessExit;
pub(crate) use search_path::{
    CODE_SEARCH_VARIABLES, absolute_entries, drop_relative_search_entries, find_program,
    set_search_path,
};
#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) use signal_relay::SignalRelay;
