//! Runs a user's command under the recording library, and explains what went wrong in it.

mod cmake_lists;
mod definitions;
mod device_steps;
mod diagnose;
mod failed_steps;
mod host_links;
mod run;
mod runtime_links;
mod unseen;

pub(crate) use diagnose::{diagnose_command, toolkit_for_capture};
pub(crate) use run::{CaptureError, CapturedRun, capture_command};
