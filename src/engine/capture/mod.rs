//! Runs a user's command under the recording library, and explains what went wrong in it.

mod diagnose;
mod failed_steps;
mod run;

pub(crate) use diagnose::diagnose_command;
pub(crate) use run::{CaptureError, CapturedRun, capture_command};
